//! Instructions on integers and bits.

use smallvec::SmallVec;

use super::frame::Frame;
use super::run::{Run, int_of};
use crate::block::{Basis, Binary, Comparison, Int, Interval, Step, Value, identity};
use crate::ptx::{Flag, Instruction, Op, Relation, Space, Type};

/// A compiler may write `4 * (i - 1)` as `4 * (i + 0x3FFFFFFF)`, so arithmetic on a literal this large
/// is meant to wrap.
const WRAPPING_LITERAL: u64 = 1 << 28;

pub fn comparison_of(setp: &Instruction) -> Option<Comparison> {
    Some(match setp.mnemonic.relation? {
        Relation::Equal => Comparison::Equal,
        Relation::NotEqual => Comparison::NotEqual,
        Relation::Less => Comparison::Less,
        Relation::LessOrEqual => Comparison::LessOrEqual,
        Relation::Greater => Comparison::Greater,
        Relation::GreaterOrEqual => Comparison::GreaterOrEqual,
    })
}

/// Tells the unknown results of one instruction from those of another.
pub fn name_of(instruction: &Instruction) -> i64 {
    instruction
        .text
        .bytes()
        .fold(0, |name: i64, byte| name.wrapping_mul(257).wrapping_add(byte.into()))
}

/// The results of `setp`, from the outcome of its comparison and the predicate to combine it with.
pub fn predicates(
    setp: &Instruction,
    truth: Value,
    other: Option<&Value>,
    count: usize,
) -> SmallVec<[Value; 2]> {
    let combine = |truth: Value| {
        let Some(other) = other else { return truth };
        let op =
            [("and", Binary::And), ("or", Binary::Or)].into_iter().find(|(name, _)| setp.has(name));
        truth.binary(op.map_or(Binary::Xor, |(_, op)| op), Int::BOOL, other)
    };
    let opposite = (count > 1).then(|| truth.negated());
    std::iter::once(truth).chain(opposite).map(combine).collect()
}

impl<'r> Run<'r> {
    pub fn compute_integer(
        &mut self,
        frame: &mut Frame<'r>,
        step: &Step,
        instruction: &Instruction,
    ) {
        let mnemonic = instruction.mnemonic;
        let mut inputs: SmallVec<[Value; 3]> = SmallVec::new();
        for (position, input) in frame.inputs(instruction).enumerate() {
            let is_wide_addend = position == 2 && mnemonic.is(Flag::Wide);
            inputs.push(self.read(
                frame,
                input,
                if is_wide_addend { Type::Bits(64) } else { mnemonic.source_ty },
            ));
        }
        let (results, ty) = (frame.results(instruction), int_of(mnemonic.ty));
        let result = match (mnemonic.op, inputs.as_slice()) {
            (Op::Mov, [whole]) if results.len() > 1 && mnemonic.lanes == 1 => {
                return frame.give(instruction, unpacked(whole, ty, results.len()));
            }
            (Op::Mov, _) if results.len() == inputs.len() => {
                return frame.give(instruction, inputs);
            }
            (Op::Setp, [left, right, rest @ ..])
                if let Some(comparison) = comparison_of(instruction) =>
            {
                let truth = left.compare(comparison, ty, right);
                return frame.give(
                    instruction,
                    predicates(instruction, truth, rest.first(), results.len()),
                );
            }
            (Op::Selp, [then, otherwise, truth]) => match frame.inputs(instruction).nth(2) {
                Some((operand, predicate))
                    if !truth.is_known() && operand.register().is_some() && !operand.is_negated =>
                {
                    Some(self.settle(frame, step, predicate, None, 1).truth.select(then, otherwise))
                }
                _ => Some(truth.select(then, otherwise)),
            },
            (Op::Cvta, [address]) => Some(self.convert_address(address, mnemonic.space)),
            (Op::Arithmetic, [address]) if instruction.opcode() == "isspacep" => {
                Some(self.is_in_space(address, mnemonic.space))
            }
            (Op::Arithmetic, _) if instruction.opcode() == "mapa" => None,
            (Op::Arithmetic, inputs) => bit_function(instruction, inputs).map(signed),
            _ if mnemonic.is(Flag::Saturated) => None,
            (_, inputs) => arithmetic(instruction, inputs)
                .map(|value| watched(frame, step, instruction, value)),
        };
        match (result, results) {
            (Some(value), &[result]) => frame.set(result, value),
            _ => self.give_unknown(frame, instruction, Basis::Guess),
        }
    }

    fn convert_address(&mut self, address: &Value, space: Space) -> Value {
        match space {
            Space::Global if address.origin().is_none() => {
                address.clone().pointing_into(self.other_global())
            }
            Space::Shared => {
                self.addresses.has_generic_shared = true;
                address.clone()
            }
            _ => address.clone(),
        }
    }
}

/// Keeps a result of 32 bits in one form, so that `0xFFFFFFFF + 5` is no overflow.
fn signed(value: Value) -> Value {
    let is_upper_half = value.is_known() && value.range().is_within(Int::U32.range());
    if is_upper_half { value.wrapped(Int::I32) } else { value }
}

/// Notes where a sum or a product passes 32 bits.
fn watched(frame: &Frame, step: &Step, instruction: &Instruction, value: Value) -> Value {
    let mnemonic = instruction.mnemonic;
    if mnemonic.ty.bytes() != 4
        || mnemonic.is(Flag::Wide)
        || !value.is_known()
        || value.range().is_within(Int::I32.range())
    {
        return value;
    }
    let is_exact = matches!(mnemonic.op, Op::Add | Op::Sub | Op::Mul | Op::Mad | Op::Shl | Op::Cvt)
        && !mnemonic.is(Flag::High);
    let mut literals =
        frame.inputs(instruction).filter_map(|input| frame.form.values.constant(input));
    if !is_exact
        || literals.any(|literal| Int::I32.wrap(literal).unsigned_abs() >= WRAPPING_LITERAL)
    {
        return value.wrapped(Int::I32);
    }
    value.computed_at(|| step.site, Int::I32)
}

fn arithmetic(instruction: &Instruction, inputs: &[Value]) -> Option<Value> {
    let mnemonic = instruction.mnemonic;
    let ty = int_of(mnemonic.ty);
    let product = |a: &Value, b: &Value| {
        if mnemonic.is(Flag::Wide) {
            let wide = Int { bits: (2 * ty.bits).min(64), ..ty };
            a.convert(ty, wide).times(&b.convert(ty, wide))
        } else {
            a.binary(if mnemonic.is(Flag::High) { Binary::MulHigh } else { Binary::Mul }, ty, b)
        }
    };
    let op = match (mnemonic.op, inputs) {
        (Op::Mul, [a, b]) => return Some(product(a, b)),
        (Op::Mad, [a, b, c]) => return Some(product(a, b).plus(c)),
        (Op::Neg, [a]) => return Some(Value::known(0).minus(a)),
        (Op::Abs, [a]) => return Some(a.binary(Binary::Max, ty, &Value::known(0).minus(a))),
        (Op::Not, [a]) if ty == Int::BOOL => return Some(a.negated()),
        (Op::Not, [a]) => return Some(Value::known(-1).minus(a)),
        (Op::Mov, parts @ [_, _, ..]) if mnemonic.lanes == 1 => return Some(packed(parts, ty)),
        // What is cut to 32 bits keeps its exact value until it is widened again.
        (Op::Cvt, [a]) if ty.bits == 32 && mnemonic.source_ty.bytes() >= 4 => {
            return Some(a.clone());
        }
        (Op::Cvt, [a]) => return Some(a.convert(int_of(mnemonic.source_ty), ty)),
        (Op::Add, _) => Binary::Add,
        (Op::Sub, _) => Binary::Sub,
        (Op::Div, _) => Binary::Div,
        (Op::Rem, _) => Binary::Rem,
        (Op::And, _) => Binary::And,
        (Op::Or, _) => Binary::Or,
        (Op::Xor, _) => Binary::Xor,
        (Op::Shl, _) => Binary::Shl,
        (Op::Shr, _) if matches!(mnemonic.ty, Type::Bits(_)) => {
            return Some(inputs.first()?.binary(
                Binary::Shr,
                Int::unsigned(ty.bits),
                inputs.get(1)?,
            ));
        }
        (Op::Shr, _) => Binary::Shr,
        (Op::MinMax, _) if instruction.has("relu") => return None,
        (Op::MinMax, _) if instruction.opcode() == "min" => Binary::Min,
        (Op::MinMax, _) => Binary::Max,
        _ => return None,
    };
    let [left, right] = inputs else { return None };
    Some(left.binary(op, ty, right))
}

fn unpacked(whole: &Value, ty: Int, count: usize) -> Vec<Value> {
    let bits = (usize::from(ty.bits) / count).max(1) as u8;
    let part = |index: usize| {
        let shifted = whole.binary(Binary::Shr, ty, &(index as i64 * i64::from(bits)).into());
        shifted.wrapped(if bits == 32 { Int::I32 } else { Int::unsigned(bits) })
    };
    (0..count).map(part).collect()
}

fn packed(parts: &[Value], ty: Int) -> Value {
    let bits = (usize::from(ty.bits) / parts.len()).max(1) as u8;
    let shifted = |(index, part): (usize, &Value)| {
        let amount = Value::known(index as i64 * i64::from(bits));
        part.wrapped(Int::unsigned(bits)).binary(Binary::Shl, Int::I64, &amount)
    };
    parts.iter().enumerate().map(shifted).fold(Value::known(0), |sum, part| sum.plus(&part))
}

/// The rarer instructions on bits, where they are followed.
fn bit_function(instruction: &Instruction, inputs: &[Value]) -> Option<Value> {
    let (ty, name) = (int_of(instruction.mnemonic.ty), name_of(instruction));
    let (bits, unsigned) = (u32::from(ty.bits), Int::unsigned(ty.bits));
    let operands: SmallVec<[&Value; 4]> = inputs.iter().collect();
    let function = |apply: &dyn Fn([i64; 4]) -> i64| Value::function(name, &operands, apply);
    let count = Interval::new(0, bits.into());
    Some(match (instruction.opcode(), inputs) {
        ("popc", [_]) => function(&|[a, ..]| unsigned.wrap(a).count_ones().into()).within(count),
        ("clz", [_]) => {
            function(&|[a, ..]| (unsigned.wrap(a).leading_zeros() + bits - 64).into()).within(count)
        }
        ("brev", [_]) => function(&|[a, ..]| (a.reverse_bits() as u64 >> (64 - bits)) as i64),
        ("bfind", [_]) if !ty.is_signed => {
            let is_shift = instruction.has("shiftamt");
            function(&|[a, ..]| match (unsigned.wrap(a) as u64).checked_ilog2() {
                Some(highest) => if is_shift { bits - 1 - highest } else { highest }.into(),
                None => -1,
            })
        }
        ("mul24", [a, b]) if instruction.has("lo") => a.times(b),
        ("mad24", [a, b, c]) if instruction.has("lo") => a.times(b).plus(c),
        ("bfe", [a, start, length]) => {
            let length =
                u8::try_from(length.constant()?).ok().filter(|length| (1..32).contains(length))?;
            a.binary(Binary::Shr, ty, start).wrapped(Int { bits: length, ..ty })
        }
        ("bfi", [_, _, _, _]) => function(&|[field, base, start, length]| {
            let mask = ((1_i128 << (length & 0xFF).min(64)) - 1) << (start & 0xFF).min(63);
            (base & !mask as i64) | (field.wrapping_shl(start as u32) & mask as i64)
        }),
        ("bmsk", [_, _]) if instruction.has("clamp") => function(&|[start, length, ..]| {
            ((1_i64 << length.clamp(0, 32)) - 1) << start.clamp(0, 32) & 0xFFFF_FFFF
        }),
        ("lop3", [_, _, _, _]) => function(&|[a, b, c, table]| {
            let pick = |bit: i64, value: i64| if bit != 0 { value } else { !value };
            let rows = (0..8).filter(|row| table >> row & 1 != 0);
            rows.fold(0, |result, row| {
                result | (pick(row & 4, a) & pick(row & 2, b) & pick(row & 1, c))
            })
        }),
        ("prmt", [_, _, _]) if instruction.text == "prmt.b32" => {
            function(&|[a, b, selectors, _]| {
                let bytes = (Int::U32.wrap(a) | b << 32).to_le_bytes();
                let byte = |index: i64| {
                    let selector = selectors >> (4 * index);
                    let byte = bytes[selector as usize & 7];
                    i64::from(if selector & 8 == 0 {
                        byte
                    } else {
                        (byte.cast_signed() >> 7).cast_unsigned()
                    })
                };
                (0..4).map(|index| byte(index) << (8 * index)).sum()
            })
        }
        ("shf", [_, _, _]) => {
            let (is_left, wraps) = (instruction.has("l"), instruction.has("wrap"));
            function(&|[low, high, amount, _]| {
                let amount = if wraps { amount & 31 } else { Int::U32.wrap(amount).min(32) };
                let both = Int::U32.wrap(low) | high << 32;
                Int::I32.wrap(if is_left { both << amount >> 32 } else { both >> amount })
            })
        }
        // These also read the carry flag.
        ("addc" | "subc" | "madc", _) => {
            Value::opaque(identity(name, 0), &operands).resting_on(Basis::Guess)
        }
        _ => Value::opaque(name, &operands),
    })
}
