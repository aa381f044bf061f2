//! The shape of a kernel's code, for drawings and editors.

/// The control-flow graph of a kernel's own body.
#[derive(Clone, Debug, Default)]
pub struct Detail {
    /// In code order; the first is the entry.
    pub blocks: Vec<BlockDetail>,
    /// For each PTX instruction, its line and the 32-bit registers live there. Empty without PTX.
    pub pressure: Vec<(u32, u32)>,
}

#[derive(Clone, Debug, Default)]
pub struct BlockDetail {
    /// Its label, or its address in machine code.
    pub name: String,
    pub line: Option<u32>,
    pub instructions: u32,
    pub loop_depth: u32,
    pub peak_pressure: Option<u32>,
    pub successors: Vec<u32>,
}
