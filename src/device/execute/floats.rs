//! Instructions on floats. They matter only for whether two threads hold the same value.

use smallvec::SmallVec;

use super::frame::Frame;
use super::integers::{name_of, predicates};
use super::plan::Detail;
use super::run::{Run, int_of};
use crate::block::{Basis, Int, Value};
use crate::ptx::{Flag, Instruction, Op, Relation, Type};

/// The bits of a float, as a register holds them.
pub fn single(number: f32) -> i64 {
    number.to_bits().cast_signed().into()
}

impl<'r> Run<'r> {
    pub fn compute_float(&mut self, frame: &mut Frame<'r>, instruction: &Instruction) {
        let (mnemonic, name) = (instruction.mnemonic, name_of(instruction));
        if self.detail < Detail::Data {
            return self.give_unknown(frame, instruction, Basis::Loaded);
        }
        let inputs: SmallVec<[Value; 3]> = frame
            .inputs(instruction)
            .map(|input| self.read(frame, input, mnemonic.source_ty))
            .collect();
        let count = frame.results(instruction).len();
        let compared = if mnemonic.op == Op::Setp { inputs.len().min(2) } else { inputs.len() };
        let operands: SmallVec<[&Value; 3]> = inputs[..compared].iter().collect();
        let result = folded(instruction, &operands).unwrap_or_else(|| {
            match (mnemonic.op, operands.as_slice()) {
                // Lanes that add up the same numbers in mirrored order get the same sum.
                (Op::Add | Op::Mul | Op::MinMax, [left, right]) => {
                    Value::opaque_commutative(name, left, right)
                }
                (Op::Texture, _) => Value::opaque(name, &operands).resting_on(Basis::Loaded),
                _ => Value::opaque(name, &operands),
            }
        });
        if mnemonic.op == Op::Setp {
            return frame.give(
                instruction,
                predicates(instruction, result.within(Int::BOOL.range()), inputs.get(2), count),
            );
        }
        let others: Vec<_> =
            (1..count as i64).map(|index| Value::opaque(index, &[&result])).collect();
        frame.give(instruction, std::iter::once(result).chain(others));
    }
}

/// The result of plain arithmetic on known numbers.
fn folded(instruction: &Instruction, operands: &[&Value]) -> Option<Value> {
    let mnemonic = instruction.mnemonic;
    let is_plain = |ty: Type| ty.is_integer() || matches!(ty, Type::F32 | Type::F64);
    let is_exact =
        !mnemonic.is(Flag::Saturated) && is_plain(mnemonic.ty) && is_plain(mnemonic.source_ty);
    if !is_exact || operands.len() > 3 || !operands.iter().all(|operand| operand.is_known()) {
        return None;
    }
    let apply: fn(f64, f64, f64) -> f64 = match (mnemonic.op, mnemonic.relation) {
        (Op::Add, _) => |a, b, _| a + b,
        (Op::Sub, _) => |a, b, _| a - b,
        (Op::Mul, _) => |a, b, _| a * b,
        (Op::Mad, _) => f64::mul_add,
        (Op::Div, _) => |a, b, _| a / b,
        (Op::Rcp, _) => |a, _, _| 1.0 / a,
        (Op::Neg, _) => |a, _, _| -a,
        (Op::Abs, _) => |a, _, _| a.abs(),
        (Op::Cvt, _) if instruction.has("rzi") => |a, _, _| a.trunc(),
        (Op::Cvt, _) if instruction.has("rmi") => |a, _, _| a.floor(),
        (Op::Cvt, _) if instruction.has("rpi") => |a, _, _| a.ceil(),
        (Op::Cvt, _) if instruction.has("rni") => |a, _, _| a.round_ties_even(),
        (Op::Cvt, _) => |a, _, _| a,
        (Op::Setp, Some(Relation::Equal)) => |a, b, _| (a == b).into(),
        (Op::Setp, Some(Relation::NotEqual)) => |a, b, _| (a != b).into(),
        (Op::Setp, Some(Relation::Less)) => |a, b, _| (a < b).into(),
        (Op::Setp, Some(Relation::LessOrEqual)) => |a, b, _| (a <= b).into(),
        (Op::Setp, Some(Relation::Greater)) => |a, b, _| (a > b).into(),
        (Op::Setp, Some(Relation::GreaterOrEqual)) => |a, b, _| (a >= b).into(),
        _ => return None,
    };
    let decode = |bits: i64| match mnemonic.source_ty {
        Type::F32 => f32::from_bits(bits as u32).into(),
        Type::F64 => f64::from_bits(bits as u64),
        Type::Unsigned(64) => bits as u64 as f64,
        ty => int_of(ty).wrap(bits) as f64,
    };
    let encode = |number: f64| match mnemonic.ty {
        _ if mnemonic.op == Op::Setp => number as i64,
        Type::F32 => single(number as f32),
        Type::F64 => number.to_bits().cast_signed(),
        Type::Unsigned(64) => (number as u64).cast_signed(),
        ty => (number as i64).clamp(int_of(ty).range().low, int_of(ty).range().high),
    };
    // An index that a directed or approximate rounding decides may be off by one here.
    let is_rough =
        mnemonic.is(Flag::Approx) || ["rz", "rm", "rp"].iter().any(|mode| instruction.has(mode));
    let result =
        Value::function(0, operands, |[a, b, c, _]| encode(apply(decode(a), decode(b), decode(c))));
    Some(if is_rough { result.resting_on(Basis::Guess) } else { result })
}
