//! A cubin or a listing of one, reduced to what the analyses read. `None` means not shown.

use std::sync::Arc;

use super::Body;
use crate::figure::Figure;
use crate::model::{Bounds, Input, Param, Spot};
use crate::source::Location;
use crate::target::Arch;

#[derive(Clone, Debug)]
pub struct Module {
    pub input: Input,
    pub arch: Option<Arch>,
    /// The CUDA release that built it: 129 for 12.9.
    pub toolkit: Option<u16>,
    /// It has yet to be linked, which can raise its figures.
    pub is_relocatable: bool,
    pub is_debug: bool,
    pub constant_bytes: Option<u64>,
    pub functions: Vec<Function>,
}

impl Module {
    pub fn new(input: Input, arch: Option<Arch>) -> Self {
        Self {
            input,
            arch,
            toolkit: None,
            is_relocatable: false,
            is_debug: false,
            constant_bytes: None,
            functions: Vec::new(),
        }
    }
}

/// The recorded stack of a function and its callees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stack {
    #[default]
    Unrecorded,
    /// The compiler says that it cannot tell.
    Unbounded,
    Bytes(u32),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Spills {
    /// Any access to local memory may be one.
    #[default]
    Unmarked,
    /// The offsets of the instructions that spill and refill, sorted.
    Marked(Vec<u32>),
}

impl Spills {
    /// Where the compiler is known or seen to mark spills, a function without marks has none.
    pub fn mark_rest(functions: &mut [Function], is_known_to_mark: bool) {
        let is_unmarked = |function: &Function| function.spills == Self::Unmarked;
        if is_known_to_mark || !functions.iter().all(is_unmarked) {
            for function in functions.iter_mut().filter(|function| is_unmarked(function)) {
                function.spills = Self::Marked(Vec::new());
            }
        }
    }
}

/// One code section: a function, and the callees that were copied in after it.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: Arc<str>,
    pub location: Location,
    pub is_kernel: bool,
    pub body: Option<Body>,
    /// The instructions of sm_70 and later, if their operands were asked for.
    pub words: Vec<u128>,
    /// Padding included.
    pub instructions: Option<u64>,
    pub code_hash: Option<u64>,
    /// The embedded callees and their offsets.
    pub subroutines: Option<Vec<(u32, Arc<str>)>>,
    /// By offset: the place of the code from there on.
    pub places: Vec<(u32, Location)>,
    pub registers: Figure,
    pub frame_bytes: Option<u32>,
    pub stack: Stack,
    /// The size of its shared section, which may hold the reserved KiB.
    pub shared_section_bytes: Option<u64>,
    /// Of that section, if it is shown.
    pub shared_alignment: u64,
    pub param_bytes: Option<u32>,
    pub barriers: Option<u32>,
    pub bounds: Bounds,
    pub params: Vec<Param>,
    pub spills: Spills,
    /// Functions that it is recorded to call, wherever in its code.
    pub callees: Vec<Arc<str>>,
    /// The offsets of calls into the runtime, sorted.
    pub system_calls: Vec<u32>,
    /// Pairs of an indirect branch and one of its targets.
    pub jumps: Vec<(u32, u32)>,
}

impl Function {
    pub fn new(name: Arc<str>, location: Location, input: Input) -> Self {
        Self {
            name,
            location,
            is_kernel: false,
            body: None,
            words: Vec::new(),
            instructions: None,
            code_hash: None,
            subroutines: None,
            places: Vec::new(),
            registers: Figure::unknown(input.origin()),
            frame_bytes: None,
            stack: Stack::Unrecorded,
            shared_section_bytes: None,
            shared_alignment: 0,
            param_bytes: None,
            barriers: None,
            bounds: Bounds::default(),
            params: Vec::new(),
            spills: Spills::Unmarked,
            callees: Vec::new(),
            system_calls: Vec::new(),
            jumps: Vec::new(),
        }
    }

    /// The line of an instruction, or without one its offset.
    pub fn spot(&self, offset: u32) -> Spot {
        let location = self.locate(offset).clone();
        Spot { offset: location.shown().range.is_none().then_some(offset), location }
    }

    pub fn locate(&self, offset: u32) -> &Location {
        let after = self.places.partition_point(|(start, _)| *start <= offset);
        after.checked_sub(1).map_or(&self.location, |index| &self.places[index].1)
    }
}
