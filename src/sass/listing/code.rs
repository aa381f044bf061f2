//! Collects the lines of one function, and reduces them once all its labels are known.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::instruction::Instruction;
use crate::figure::{Figure, Origin};
use crate::model::InstructionClass;
use crate::sass::decode::Encoding;
use crate::sass::{Body, Callee, Function, Op, Spills};
use crate::source::{Location, SourceFile, Span};
use crate::target::limits::MAX_REGISTERS_PER_THREAD;

/// From sm_70 on, ptxas counts two registers beyond those that the code names.
const HIDDEN_REGISTERS: u64 = 2;

#[derive(Default)]
pub struct Code<'a> {
    lines: Vec<(Instruction<'a>, Span, Option<Arc<Location>>)>,
    /// Each with the index of the instruction after it.
    labels: FxHashMap<&'a str, usize>,
    /// The user's line that the instructions now being read were compiled from.
    pub source: Option<Arc<Location>>,
}

impl<'a> Code<'a> {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// `false` if it does not come after the one before.
    pub fn push(&mut self, instruction: Instruction<'a>, span: Span) -> bool {
        let is_next = self.lines.last().is_none_or(|(last, ..)| last.offset < instruction.offset);
        if is_next {
            self.lines.push((instruction, span, self.source.clone()));
        }
        is_next
    }

    /// The second half of the last instruction's encoding.
    pub fn complete(&mut self, half: u128) {
        if let Some((Instruction { word: Some(word), .. }, ..)) = self.lines.last_mut() {
            *word |= half << 64;
        }
    }

    pub fn label(&mut self, name: &'a str) {
        self.labels.insert(name, self.lines.len());
    }

    fn find(&self, label: &str) -> Option<u32> {
        Some(self.lines.get(*self.labels.get(label)?)?.0.offset)
    }

    /// The last line, if no function could end with it.
    pub fn cut_off_at(&self) -> Option<Span> {
        let (last, span, _) = self.lines.last()?;
        let ends =
            last.is_nop() || (last.class() == InstructionClass::Branch && !last.is_conditional());
        (!ends).then_some(*span)
    }

    /// Only nvdisasm prints labels, and so the names of embedded callees.
    pub fn finish(self, function: &mut Function, encoding: Encoding, file: &SourceFile) {
        let Some((last, ..)) = self.lines.last() else { return };
        let end_of = |instruction: &Instruction| instruction.offset + encoding.instruction_bytes();
        function.instructions = Some(encoding.instructions(end_of(last).into()));
        function.location.origin.clone_from(&self.lines[0].2);
        if !self.labels.is_empty() {
            let callees = self.labels.keys().filter(|label| label.starts_with('$'));
            let mut callees: Vec<_> =
                callees.filter_map(|&name| Some((self.find(name)?, name.into()))).collect();
            callees.sort();
            function.subroutines = Some(callees);
        }
        self.count_resources(function, encoding);

        let op = |instruction: &Instruction| match instruction.op(|label| self.find(label)) {
            Some(Op::Branch(target)) => Some(Op::Branch(encoding.entry(target))),
            Some(Op::Call(Callee::At(target))) => {
                Some(Op::Call(Callee::At(encoding.entry(target))))
            }
            other => other,
        };
        let is_padding = |i: &Instruction| i.is_nop() || op(i) == Some(Op::Branch(i.offset));
        let length = self.lines.iter().rposition(|line| !is_padding(&line.0)).map_or(0, |i| i + 1);
        let mut body = Body::default();
        let mut spills = Vec::new();
        for (instruction, span, source) in &self.lines[..length] {
            let (op, offset, class) = (op(instruction), instruction.offset, instruction.class());
            let is_spill = instruction.annotation == "SpillRefill";
            spills.extend(is_spill.then_some(offset));
            function
                .places
                .push((offset, Location { origin: source.clone(), ..file.locate(*span) }));
            if op == Some(Op::Jump) {
                let labels = instruction.annotation.split([' ', ',']).skip(1);
                function.jumps.extend(labels.filter_map(|label| Some((offset, self.find(label)?))));
            }
            body.push(class, offset, op.map(|op| (op, instruction.is_conditional())));
            body.end = end_of(instruction);
        }
        if !spills.is_empty() {
            function.spills = Spills::Marked(spills);
        }
        function.body = Some(body);
        let is_in_place =
            |index: usize, it: &Instruction| it.offset as usize == index * size_of::<u128>();
        let word = |(index, (it, ..)): (usize, &(Instruction, _, _))| {
            it.word.filter(|word| word >> 64 != 0 && is_in_place(index, it))
        };
        function.words =
            self.lines.iter().enumerate().map(word).collect::<Option<_>>().unwrap_or_default();
    }

    /// What the instructions prove, where the listing gives no figure.
    fn count_resources(&self, function: &mut Function, encoding: Encoding) {
        let instructions = || self.lines.iter().map(|line| &line.0);
        let named = instructions().filter_map(Instruction::highest_register).max();
        let named = named.map_or(0, |highest| u64::from(highest) + 1);
        let guess = named + if encoding == Encoding::Volta { HIDDEN_REGISTERS } else { 0 };
        let registers =
            Figure::new(named, Some(MAX_REGISTERS_PER_THREAD), Some(guess), Origin::Sass);
        if !instructions().any(Instruction::trades_registers) {
            function.registers = function.registers.or_better(registers);
        }
        let barriers = instructions().try_fold(0, |most, next| Some(next.barriers()?.max(most)));
        let leaves =
            instructions().any(|instruction| instruction.class() == InstructionClass::Call);
        function.barriers = function.barriers.or(barriers.filter(|_| !leaves));
    }
}
