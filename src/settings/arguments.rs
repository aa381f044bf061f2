//! The arguments that `ptxlint verify` passes to a kernel.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Argument {
    /// Stored at the width of its parameter.
    Number(Number),
    /// The address of new device memory, filled with 32-bit copies of `fill` or else zeroed.
    Buffer { buffer: u64, fill: Option<Number> },
    /// A struct passed by value; what no field covers is zero.
    Struct { fields: Vec<Field> },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Number {
    Integer(i64),
    Float(f64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Field {
    pub offset: u32,
    /// 8 for a buffer and 4 for a number, unless given.
    pub size: Option<u32>,
    pub value: Argument,
}

/// What a configured launch says beyond its sizes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trial {
    /// `None`: they are made up.
    pub args: Option<Vec<Argument>>,
    /// `cudaLimitMallocHeapSize`.
    pub heap_limit: Option<u64>,
}
