//! The conditions of branches and guarded instructions, and what is assumed of those that are not known.

use super::frame::Frame;
use super::integers::comparison_of;
use super::outline::{Effects, is_integral};
use super::run::{Run, int_of};
use crate::block::search::{Choice, Inputs, first_left_out};
use crate::block::{Basis, Binary, Int, Step, Test, Value};
use crate::device::values::Variation;
use crate::ptx::{Instruction, Op};
use crate::ssa::ValueId;
use smallvec::SmallVec;

/// How far the `and`, `or` and `not` of a condition are taken apart.
const MAX_CONDITION_DEPTH: u32 = 6;
const MAX_PARTIAL_BLOCKS: usize = 2;

/// A branch's condition, after what can be assumed of it has been.
pub struct Guard {
    pub truth: Value,
    /// What it rested on, if it is unknown but for assumptions.
    pub assumed: Option<Basis>,
    pub limits_index: bool,
}

impl<'r> Run<'r> {
    /// The guard of an instruction, assumed to be `wanted` as far as it can be.
    pub fn guard_of(
        &mut self,
        frame: &Frame<'r>,
        step: &Step,
        index: usize,
        wanted: Option<bool>,
    ) -> Guard {
        let is_negated = frame.code.body.instructions[index].guard.is_some_and(|it| it.is_negated);
        let predicate = frame.form.ssa.guard(index);
        let outline = frame.routine.outline;
        self.guards_others = match outline.effects(index) {
            Effects::NONE => outline.guards_others[frame.block as usize],
            effects => effects.has(Effects::FOR_OTHERS),
        };
        let may_assume = self.inputs != Inputs::Open && self.general_depth == 0;
        let wanted = wanted.filter(|_| may_assume).map(|wanted| wanted != is_negated);
        let mut guard = self.settle(frame, step, predicate, wanted, MAX_CONDITION_DEPTH);
        if !guard.truth.is_known() {
            let variation = frame.form.values.variation(predicate);
            let is_of_index =
                variation.has(Variation::THREAD_INDEX) && !variation.has(Variation::BLOCK_INDEX);
            // Data that steers a whole block, such as an opcode, obeys rules that the code does not show.
            let is_command = guard.truth.is_uniform() && guard.truth.basis() == Basis::Loaded;
            guard.limits_index |= is_of_index || is_command;
        }
        if is_negated {
            guard.truth = guard.truth.negated();
        }
        guard
    }

    /// A predicate for the threads of a step, in the light of the assumptions.
    pub fn settle(
        &mut self,
        frame: &Frame<'r>,
        step: &Step,
        predicate: ValueId,
        wanted: Option<bool>,
        depth: u32,
    ) -> Guard {
        let truth = frame.get(predicate);
        let unsettled = Guard { truth: truth.clone(), assumed: None, limits_index: false };
        if truth.is_known() || truth.basis() >= Basis::Guess {
            return unsettled;
        }
        self.leads.has_unknown_branch = true;
        let Some(definition) = frame.definition_in_view(predicate).filter(|_| depth > 0) else {
            return unsettled;
        };
        let inputs: SmallVec<[_; 3]> = frame.inputs(definition).collect();
        let is_plain =
            |&(operand, _): &crate::ssa::Input| operand.register().is_some() && !operand.is_negated;
        match (definition.op(), inputs.as_slice()) {
            (Op::Setp, [_, _])
                if is_integral(definition) && frame.results(definition)[0] == predicate =>
            {
                self.settle_test(frame, step, definition, wanted).unwrap_or(unsettled)
            }
            (Op::Not, [inner]) if is_plain(inner) => {
                let inner =
                    self.settle(frame, step, inner.1, wanted.map(|wanted| !wanted), depth - 1);
                Guard { truth: inner.truth.negated(), ..inner }
            }
            (op @ (Op::And | Op::Or), [left, right]) if is_plain(left) && is_plain(right) => {
                // Only a conjunction says what each of its parts must be.
                let wanted = wanted.filter(|&wanted| wanted == (op == Op::And));
                let [a, b] =
                    [left, right].map(|part| self.settle(frame, step, part.1, wanted, depth - 1));
                let op = if op == Op::And { Binary::And } else { Binary::Or };
                let Some(basis) = a.assumed.max(b.assumed) else { return unsettled };
                let truth = a.truth.binary(op, Int::BOOL, &b.truth);
                Guard {
                    truth,
                    assumed: Some(basis),
                    limits_index: a.limits_index || b.limits_index,
                }
            }
            _ => unsettled,
        }
    }

    fn settle_test(
        &mut self,
        frame: &Frame<'r>,
        step: &Step,
        setp: &Instruction,
        wanted: Option<bool>,
    ) -> Option<Guard> {
        let (ty, comparison) = (setp.mnemonic.ty, comparison_of(setp)?);
        let mut inputs = frame.inputs(setp);
        let (left, right) =
            (self.read(frame, inputs.next()?, ty), self.read(frame, inputs.next()?, ty));
        let test = Test { comparison, ty: int_of(ty), left: &left, right: &right };
        let variation = frame.form.values.variation(frame.results(setp)[0]);
        // The test of an index into the whole grid is passed by any input of ordinary size.
        let is_of_grid = variation.has(Variation::BLOCK_INDEX);
        let answer = match self.assumptions.decide(test, &step.threads) {
            Some(answer) => answer,
            None => {
                let comparison = if wanted? { comparison } else { comparison.negated() };
                if !self.assumptions.assume(Test { comparison, ..test }, &step.threads) {
                    return None;
                }
                if is_of_grid && self.guards_others {
                    self.note_partial_block(step, &left, &right);
                    self.note_partial_block(step, &right, &left);
                }
                wanted?
            }
        };
        let is_sign = |(value, other): (&Value, &Value)| {
            other.is_uniform() && value.constant().is_some_and(|it| it.unsigned_abs() <= 1)
        };
        let limits_index = !is_of_grid && !is_sign((&left, &right)) && !is_sign((&right, &left));
        Some(Guard {
            truth: Value::known(answer.into()),
            assumed: Some(left.basis().max(right.basis())),
            limits_index,
        })
    }

    /// Finds the value of a parameter for which a bounds test would cut a block short.
    fn note_partial_block(&mut self, step: &Step, index: &Value, bound: &Value) {
        let last = first_left_out(index, &step.threads, self.machine.threads());
        let choices = &mut self.leads.partial_blocks;
        if let Some(last) = last.filter(|_| choices.len() < MAX_PARTIAL_BLOCKS)
            && let Some((parameter, offset, excess)) = self.addresses.parameter_near(bound)
            && choices.iter().all(|known| (known.parameter, known.offset) != (parameter, offset))
        {
            choices.push(Choice {
                parameter,
                offset,
                value: index.identity_of(last).wrapping_sub(excess),
                is_remote: false,
            });
        }
    }
}
