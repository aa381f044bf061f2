//! Inline PTX: barriers, asynchronous copies and the loads of matrices. Any other instruction that
//! waits or touches shared memory is not understood.

use super::Run;
use super::value::Lanes;
use crate::block::{CopyQueue, Value, WARP};
use crate::cpp::library::assembly::{Instruction, Operand, instructions};
use crate::cpp::sema::ir::Asm;

/// Each lane that takes part in `ldmatrix` names one row.
const MATRIX_ROW_BYTES: u64 = 16;

impl<'p> Run<'_, 'p> {
    pub(super) fn run_assembly(&mut self, asm: &'p Asm<'p>) {
        let mut given = vec![Lanes::Unset; asm.outputs.len()];
        given.extend(asm.inputs.iter().map(|input| self.evaluate(input)));
        let mut result = None;
        for instruction in instructions(asm.text) {
            if !self.is_alive() {
                return;
            }
            let operands = instruction.operands.iter().map(|operand| match *operand {
                Operand::Given(position) => given.get(position).cloned().unwrap_or_default(),
                Operand::Number(number) => Value::known(number).into(),
                Operand::Other("laneid") => self.lanes().into(),
                Operand::Other(_) => Lanes::Unset,
            });
            let operands: Vec<Lanes> = operands.collect();
            // A move gives the result only if it is all that there is.
            result = Some(
                self.run_instruction(&instruction, &operands, asm).filter(|_| result.is_none()),
            );
        }
        let result = result.flatten().filter(|_| asm.outputs.len() == 1);
        for output in &asm.outputs {
            let value = result.clone().unwrap_or_else(|| self.guess().into());
            self.write_to(output, value);
        }
    }

    /// Gives its result, if that is followed.
    fn run_instruction(
        &mut self,
        instruction: &Instruction,
        operands: &[Lanes<'p>],
        asm: &Asm<'p>,
    ) -> Option<Lanes<'p>> {
        let (at, constant) =
            (asm.at, |it: &mut Self, operand| u32::try_from(it.number(operand).constant()?).ok());
        let parts: Vec<&str> = instruction
            .parts
            .iter()
            .copied()
            .filter(|it| !matches!(*it, "cta" | "aligned"))
            .collect();
        match (&parts[..], operands) {
            (["mov", ..], [_, source]) if !instruction.is_guarded => return Some(source.clone()),
            _ if instruction.only_computes() => {}
            _ if instruction.is_plain_global_access() => {
                let step = self.step(at);
                self.machine.act(&step);
            }
            _ if instruction.is_guarded => self.do_anything(at),
            (["trap"], _) => self.trap(),
            (["exit"], _) => self.exit(),
            (["bar" | "barrier", kind @ ("sync" | "arrive")], [number, count @ ..]) => {
                let (number, count) =
                    (self.number(number), count.first().map(|it| self.number(it)));
                self.named_barrier(&number, count.as_ref(), *kind == "sync", at);
            }
            (["cp", "async", "ca" | "cg", ..], [to, from, bytes, ..]) => {
                let bytes = constant(self, bytes);
                // With a size of the source, nothing of it need be read.
                self.start_copy(
                    [to, if operands.len() > 3 { &Lanes::Unset } else { from }],
                    bytes,
                    at,
                );
            }
            (["cp", "async", "commit_group"], _) => {
                let step = self.wait(at);
                self.machine.commit_copies(&step, CopyQueue::Plain);
            }
            (["cp", "async", "wait_group" | "wait_all"], pending) => {
                let (pending, step) =
                    (pending.first().and_then(|it| constant(self, it)), self.wait(at));
                self.machine.wait_for_copies(&step, CopyQueue::Plain, pending);
            }
            (["ldmatrix", shape @ ..], [.., address])
                if let Some(rows) = self.access(address, MATRIX_ROW_BYTES, false) =>
            {
                let count =
                    ["x1", "x2", "x4"].iter().position(|it| shape.contains(it)).unwrap_or(0);
                let mut step = self.wait(at);
                let everyone = Value::known(u32::MAX.into());
                self.machine.warp_barrier(&step, &everyone);
                let whole = step;
                step.threads = step.threads.filter(|thread| thread % WARP < 8 << count);
                if !step.threads.is_empty() {
                    self.machine.read(&step, rows);
                }
                self.machine.warp_barrier(&whole, &everyone);
            }
            (["bar" | "barrier" | "mbarrier", ..], _) => {
                self.machine.lose_count();
                self.do_anything(at);
            }
            _ => self.do_anything(at),
        }
        None
    }
}
