//! One generic instruction: a guard, an opcode with modifiers, and operands.

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::sequence::preceded;

use super::body::BodyParser;
use super::expression::{Constant, expression};
use super::labels::Use;
use super::scope::split_number;
use super::token::{
    Parsed, between, dotted, expected, fail, mark, name, peek, skip, span_of, starts_name,
};
use super::{Base, Fault, Guard, Instruction, Mnemonic, Op, Operand, Relation, Special, call};
use crate::text::clipped;

const MAX_FAMILIAR_BYTES: usize = 96;

/// Where in an instruction an operand stands.
#[derive(Clone, Copy)]
struct Slot {
    op: Op,
    position: u8,
    is_address: bool,
}

impl<'a> BodyParser<'a, '_> {
    pub(super) fn guarded_instruction(&mut self, start: &'a str) -> Parsed<'a, ()> {
        let (rest, (negation, predicate, opcode)) =
            preceded(mark(b'@'), (opt(mark(b'!')), name, name)).parse(start)?;
        let guard = match self.names.resolve(predicate, &mut self.body) {
            Some((Base::Register(predicate), _)) => {
                Some(Guard { predicate, is_negated: negation.is_some() })
            }
            _ => return fail(&start[1..], "the predicate of this guard is not declared"),
        };
        self.instruction(start, opcode, rest, guard)
    }

    pub(super) fn instruction(
        &mut self,
        start: &'a str,
        opcode: &'a str,
        mut rest: &'a str,
        guard: Option<Guard>,
    ) -> Parsed<'a, ()> {
        let mut mnemonic = Mnemonic::new(opcode.as_bytes());
        while let Ok((after, word)) = dotted(rest) {
            mnemonic.modify(word.as_bytes());
            rest = after;
        }
        let span = |from: &str, rest: &str| {
            span_of(self.module.text, from).start as usize
                ..span_of(self.module.text, rest).start as usize
        };
        let text = &self.module.text[span(opcode, rest)];
        self.mnemonics.insert(text, mnemonic);
        self.finish_instruction(start, (text, mnemonic), rest, guard)
    }

    /// An instruction whose opcode and modifiers the body has had before, as nearly all have.
    pub(super) fn familiar_instruction(&mut self, start: &'a str) -> Option<Parsed<'a, ()>> {
        let head = &start.as_bytes()[..start.len().min(MAX_FAMILIAR_BYTES)];
        let (text, rest) = start.split_at(head.iter().position(|&byte| byte <= b' ')?);
        let mnemonic = *self.mnemonics.get(text)?;
        // A further modifier may follow, or it may be a label with an opcode's name.
        let is_whole = !matches!(peek(rest).1, b'.' | b':');
        is_whole.then(|| self.finish_instruction(start, (text, mnemonic), rest, None))
    }

    fn finish_instruction(
        &mut self,
        start: &'a str,
        (text, mnemonic): (&'a str, Mnemonic),
        mut rest: &'a str,
        guard: Option<Guard>,
    ) -> Parsed<'a, ()> {
        let first = self.body.operands.len();
        (rest, ()) = match (mnemonic.op, peek(rest).1) {
            (_, b';') => (rest, ()),
            (Op::Call, _) => self.call_operands(rest)?,
            (op, _) => self.operands(rest, op)?,
        };
        let (rest, ()) = mark(b';')(rest)?;
        let operands = &self.body.operands[first..];
        let Ok(operand_count) = u16::try_from(operands.len()) else {
            return fail(start, "this instruction has more operands than the limit of 65,535");
        };
        let is_result = |operand: &&Operand| {
            operand.position == 0 && !operand.is_address && operand.base != Base::Integer
        };
        let written = if mnemonic.writes_first_operand(text) {
            operands.iter().take_while(is_result).count()
        } else {
            0
        };
        self.body.instructions.push(Instruction {
            text,
            mnemonic,
            guard,
            span: span_of(self.module.text, between(start, rest)),
            first_operand: first as u32,
            operand_count,
            written: written as u16,
        });
        Ok((rest, ()))
    }

    fn operands(&mut self, mut input: &'a str, op: Op) -> Parsed<'a, ()> {
        let mut slot = Slot { op, position: 0, is_address: false };
        loop {
            let (rest, ()) = self.operand(input, slot)?;
            input = match peek(rest) {
                (comma, b',') => {
                    slot.position = slot.position.saturating_add(1);
                    &comma[1..]
                }
                (bar, b'|') => &bar[1..],
                _ => return Ok((rest, ())),
            };
        }
    }

    /// `(results), callee, (arguments), targets`, of which only the callee is required.
    fn call_operands(&mut self, mut input: &'a str) -> Parsed<'a, ()> {
        let slot = |position| Slot { op: Op::Call, position, is_address: false };
        if let (list, b'(') = peek(input) {
            let (rest, ()) = self.list(&list[1..], b')', slot(call::RESULTS))?;
            (input, ()) = mark(b',')(rest)?;
        }
        (input, ()) = self.value(input, slot(call::CALLEE))?;
        while let Ok((rest, ())) = mark(b',')(input) {
            (input, ()) = match peek(rest) {
                (list, b'(') => self.list(&list[1..], b')', slot(call::ARGUMENTS))?,
                _ => self.value(rest, slot(call::TARGETS))?,
            };
        }
        Ok((input, ()))
    }

    #[inline]
    fn operand(&mut self, input: &'a str, slot: Slot) -> Parsed<'a, ()> {
        match peek(input) {
            (list, b'[') => {
                let (rest, ()) = self.list(&list[1..], b']', Slot { is_address: true, ..slot })?;
                // `.unified` may follow.
                Ok((if rest.starts_with('.') { dotted(rest)?.0 } else { rest }, ()))
            }
            (list, b'{') => self.list(&list[1..], b'}', slot),
            (input, _) => self.value(input, slot),
        }
    }

    /// Values between commas, up to `close`. Only an address can hold a further list.
    fn list(&mut self, mut input: &'a str, close: u8, slot: Slot) -> Parsed<'a, ()> {
        if let Ok(done) = mark(close)(input) {
            return Ok(done);
        }
        loop {
            let (rest, ()) = match peek(input) {
                (list, b'{') if close == b']' => self.list(&list[1..], b'}', slot)?,
                (input, _) => self.value(input, slot)?,
            };
            match peek(rest) {
                (comma, b',') => input = &comma[1..],
                _ => return mark(close)(rest),
            }
        }
    }

    #[inline(always)]
    fn value(&mut self, input: &'a str, slot: Slot) -> Parsed<'a, ()> {
        let is_label = matches!(slot.op, Op::Branch | Op::BranchTable);
        if !is_label
            && let Some((rest, (base, offset))) =
                self.names.whole_member(skip(input), &mut self.body)
        {
            self.push(base, offset, slot);
            return Ok((rest, ()));
        }
        self.any_value(input, slot)
    }

    fn any_value(&mut self, input: &'a str, slot: Slot) -> Parsed<'a, ()> {
        let (start, first) = peek(input);
        let is_negated = matches!(first, b'!' | b'-');
        let (word, letter) = if is_negated { peek(&start[1..]) } else { (start, first) };
        if starts_name(letter) && !(letter == b'W' && matches!(name(word), Ok((_, "WARP_SZ")))) {
            return self.named_value(word, slot, is_negated);
        }
        let (rest, (base, number)) = match expression(start) {
            Ok((rest, Constant::Float(value))) => (rest, (Base::Float, value.to_bits() as i64)),
            Ok((rest, value)) => (rest, (Base::Integer, value.integer())),
            Err(nom::Err::Error(_)) => return expected(start, "an operand"),
            Err(failure) => return Err(failure),
        };
        self.push(base, number, slot);
        Ok((rest, ()))
    }

    /// A name with a selector (`v.x`), an offset (`a+4`) or an index (`a[%r1]`).
    #[inline]
    fn named_value(&mut self, input: &'a str, slot: Slot, is_negated: bool) -> Parsed<'a, ()> {
        let (mut rest, word) = name(input)?;
        let mut selector = "";
        let (mut next, mut byte) = peek(rest);
        if byte == b'.' && !between(rest, next).contains('\n') {
            (rest, selector) = dotted(rest)?;
            (next, byte) = peek(rest);
        }
        let (base, mut offset) = self.resolve(word, selector, slot);
        if matches!(byte, b'+' | b'-') {
            let (after, added) = cut(expression).parse(next)?;
            (rest, offset) = (after, offset.wrapping_add(added.integer()));
        }
        let is_indexed = byte == b'[' && !slot.is_address;
        let slot =
            Slot { is_address: slot.is_address || (is_indexed && slot.op != Op::Mov), ..slot };
        let operand = self.push(base, offset, slot);
        (operand.is_partial, operand.is_negated) = (!selector.is_empty(), is_negated);
        if is_indexed { self.index(&next[1..], slot) } else { Ok((rest, ())) }
    }

    #[cold]
    fn index(&mut self, input: &'a str, slot: Slot) -> Parsed<'a, ()> {
        let (rest, ()) = self.value(input, Slot { is_address: true, ..slot })?;
        if let [.., array, index] = &mut self.body.operands[..] {
            index.is_address = slot.is_address;
            if let (Base::Variable(variable), Some(index)) = (array.base, index.integer()) {
                array.number =
                    index.wrapping_mul(self.body.variables[variable as usize].ty.bytes().into());
                self.body.operands.pop();
            }
        }
        mark(b']')(rest)
    }

    #[inline]
    fn push(
        &mut self,
        base: Base,
        number: i64,
        Slot { position, is_address, .. }: Slot,
    ) -> &mut Operand {
        self.body.operands.push_mut(Operand {
            base,
            number,
            position,
            is_address,
            is_partial: false,
            is_negated: false,
        })
    }

    #[inline]
    fn resolve(&mut self, word: &'a str, selector: &str, slot: Slot) -> (Base, i64) {
        let is_label = matches!((slot.op, slot.position), (Op::Branch, 0) | (Op::BranchTable, 1));
        if !is_label && let Some(found) = self.names.resolve(word, &mut self.body) {
            return found;
        }
        (self.resolve_outside(word, selector, slot, is_label), 0)
    }

    /// A name that the body has not declared. Labels get their meaning when their scope ends.
    fn resolve_outside(
        &mut self,
        word: &'a str,
        selector: &str,
        slot: Slot,
        is_label: bool,
    ) -> Base {
        let (span, operand) = (span_of(self.module.text, word), self.body.operands.len());
        if is_label {
            self.labels.mention(word.into(), span, Use::Branch(operand));
        } else if let Some(base) = self.module.symbol(word).or_else(|| self.global_range(word)) {
            return base;
        } else if let Some(bare) = word.strip_prefix('%') {
            let is_result =
                slot.position == 0 && !slot.is_address && matches!(slot.op, Op::Mov | Op::Load);
            if !is_result && !self.names.is_past_a_range(word) {
                return Base::Special(special(bare, selector));
            }
            let message = format!("the register `{}` is not declared", clipped(word, 60));
            self.faults.push(Fault { span, message });
        } else if word != "_" {
            self.labels.mention(word.into(), span, Use::Operand(operand));
        }
        Base::Sink
    }

    fn global_range(&self, word: &str) -> Option<Base> {
        let Base::Global(index) = self.module.symbol(split_number(word).0)? else { return None };
        self.module.globals[index as usize].count.map(|_| Base::Global(index))
    }
}

fn special(word: &str, selector: &str) -> Special {
    let axis = match selector {
        "y" => 1,
        "z" => 2,
        _ => 0,
    };
    match word {
        "tid" => Special::ThreadIndex(axis),
        "ctaid" => Special::BlockIndex(axis),
        "ntid" => Special::BlockSize(axis),
        "nctaid" => Special::GridSize(axis),
        "laneid" => Special::Lane,
        "warpid" => Special::Warp,
        "lanemask_eq" => Special::LaneMask(Relation::Equal),
        "lanemask_lt" => Special::LaneMask(Relation::Less),
        "lanemask_le" => Special::LaneMask(Relation::LessOrEqual),
        "lanemask_gt" => Special::LaneMask(Relation::Greater),
        "lanemask_ge" => Special::LaneMask(Relation::GreaterOrEqual),
        _ if ["clock", "globaltimer", "pm"].iter().any(|prefix| word.starts_with(prefix)) => {
            Special::Volatile
        }
        _ => Special::Uniform,
    }
}
