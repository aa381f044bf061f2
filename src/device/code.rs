//! One parsed function with its graphs, as every analysis sees it.

use std::sync::Arc;

use crate::flow::{Blocks, Liveness};
use crate::model::Site;
use crate::ptx::{Body, Function, Instruction, Loc, Module, Op, Operand, RegisterId};
use crate::source::{Location, Span};

/// Finds a span of the module's text in the user's file.
pub type Locate<'a> = &'a (dyn Fn(Span) -> Location + Sync);

const NEVER: u32 = u32::MAX;
const SEVERAL: u32 = u32::MAX - 1;
/// How far back to look for the `.loc` that an `inlined_at` refers to.
const INLINE_SEARCH: usize = 2000;

pub struct Code<'a> {
    pub module: &'a Module<'a>,
    pub function: &'a Function<'a>,
    pub body: &'a Body<'a>,
    pub blocks: Blocks,
    pub name: Arc<str>,
    definitions: Vec<u32>,
    locate: Locate<'a>,
}

impl<'a> Code<'a> {
    pub fn new(
        module: &'a Module<'a>,
        function: &'a Function<'a>,
        body: &'a Body<'a>,
        locate: Locate<'a>,
    ) -> Self {
        let mut definitions = vec![NEVER; body.registers.len()];
        for (index, instruction) in (0..).zip(&body.instructions) {
            for register in body.writes(instruction) {
                let known = &mut definitions[register as usize];
                *known = if *known == NEVER { index } else { SEVERAL };
            }
        }
        let (blocks, name) = (Blocks::of(body), function.name.into());
        Self { module, function, body, blocks, name, definitions, locate }
    }

    pub fn liveness(&self) -> Liveness {
        Liveness::of(self.body, &self.blocks)
    }

    /// The instruction that writes `register`, if only one does.
    pub fn definition(&self, register: RegisterId) -> Option<usize> {
        Some(self.definitions[register as usize])
            .filter(|&index| index < SEVERAL)
            .map(|index| index as usize)
    }

    /// An integer, written out or moved into a register once.
    pub fn constant(&self, operand: &Operand) -> Option<i64> {
        let Some(register) = operand.register() else { return operand.integer() };
        let definition = &self.body.instructions[self.definition(register)?];
        self.body.inputs(definition).first().filter(|_| definition.op() == Op::Mov)?.integer()
    }

    pub fn instructions(&self) -> impl Iterator<Item = (usize, &'a Instruction<'a>)> + use<'a> {
        self.body.instructions.iter().enumerate()
    }

    /// A place in the PTX alone.
    pub fn locate(&self, span: Span) -> Location {
        (self.locate)(span)
    }

    /// A declaration, which in source is shown at the function's first line.
    pub fn declaration(&self, span: Span) -> Location {
        self.locate(span).compiled_from(self.origin(0))
    }

    pub fn location(&self, instruction: usize) -> Location {
        let entries = self
            .body
            .lines
            .partition_point(|entry| entry.first_instruction as usize <= instruction);
        let origin = entries.checked_sub(1).and_then(|entry| self.origin(entry));
        self.locate(self.body.instructions[instruction].span).compiled_from(origin)
    }

    pub fn site(&self, instruction: usize) -> Site {
        Site { function: self.name.clone(), location: self.location(instruction) }
    }

    /// The line of a `.loc`; of its caller where it lies in a library header.
    fn origin(&self, entry: usize) -> Option<Location> {
        let path = |loc: Loc| self.module.files.get(&loc.file).map(|path| &**path);
        let mut earlier = self.body.lines.get(..=entry)?.iter().rev().take(INLINE_SEARCH);
        let found = earlier.find(|entry| entry.at.line > 0)?;
        let (mut at, mut caller) = (found.at, found.inlined_at);
        while let Some(outer) = caller.filter(|_| path(at).is_none_or(is_library_header)) {
            (at, caller) =
                (outer, earlier.find(|entry| entry.at == outer).and_then(|entry| entry.inlined_at));
        }
        Some(Location::point(path(at)?.into(), at.line, at.column)).filter(|_| at.line > 0)
    }
}

fn is_library_header(path: &str) -> bool {
    let path = path.replace('\\', "/").to_ascii_lowercase();
    [
        "/bin/../",
        "/usr/include/",
        "/usr/local/cuda",
        "/usr/lib/",
        "-packages/",
        "/nvidia gpu computing toolkit/",
    ]
    .iter()
    .any(|part| path.contains(part))
}
