//! Calls. A function in view is run; any other may do anything.

use super::frame::Frame;
use super::program::Routine;
use super::run::{Run, Stopped};
use crate::block::{Access, Basis, Mask, Step};
use crate::device::runtime::Runtime;
use crate::device::structure::aborts;
use crate::ptx::{Base, Instruction, Type, call};
use crate::ssa::Input;

const MAX_CALL_DEPTH: usize = 24;

impl<'r> Run<'r> {
    pub fn call(
        &mut self,
        frame: &mut Frame<'r>,
        step: &mut Step,
        instruction: &Instruction,
    ) -> Result<(), Stopped> {
        if aborts(frame.code, instruction) {
            self.abort(frame, step)?;
            step.threads = Mask::EMPTY;
            return Ok(());
        }
        let body = frame.code.body;
        let operands = body
            .operands(instruction)
            .iter()
            .zip(frame.form.ssa.operands(instruction).iter().copied());
        let passed: Vec<Input> = operands
            .filter(|(operand, _)| matches!(operand.position, call::RESULTS | call::ARGUMENTS))
            .collect();
        let callee = match body.at(instruction, call::CALLEE).next().map(|operand| operand.base) {
            Some(Base::Function(index)) => {
                Some((index, &frame.code.module.functions[index as usize]))
            }
            _ => None,
        };
        if let Some((index, function)) = callee
            && self.stack.len() < MAX_CALL_DEPTH
            && passed.len() == function.results.len() + function.params.len()
            && !self.stack.iter().any(|running| std::ptr::eq(running.function, function))
            && let Some(routine) = (self.callees)(index)
            && !routine.outline.is_opaque
        {
            return self.run_callee(frame, step, routine, &passed);
        }
        self.machine.act(step);
        self.give_unknown(frame, instruction, Basis::Guess);
        let is_runtime = callee.is_some_and(|(_, function)| {
            function.body.is_none() && Runtime::named(function.name).is_some()
        });
        if !is_runtime {
            self.machine.not_understood();
            self.machine.forget_local();
            self.machine.write_anywhere(step, None);
            self.machine.synchronise_somehow(step);
        }
        for (operand, _) in passed.iter().filter(|(operand, _)| operand.position == call::RESULTS) {
            if operand.register().is_none()
                && let Some(region) = self.address_of(frame, operand.base).origin()
            {
                self.machine.store(step, Access::new(region, 0.into(), 1), None);
            }
        }
        Ok(())
    }

    /// `passed` holds the results and then the arguments, as the callee's signature does.
    fn run_callee(
        &mut self,
        caller: &mut Frame<'r>,
        step: &mut Step,
        routine: Routine<'r>,
        passed: &[Input],
    ) -> Result<(), Stopped> {
        let mut frame = self.enter(routine, Some(step.site))?;
        for &input in passed {
            let is_variable = matches!(input.0.base, Base::Variable(_));
            frame.signature.push(is_variable.then(|| self.read(caller, input, Type::Bits(64))));
        }
        for &(index, parameter) in &frame.form.ssa.parameters {
            let (input, ty) = (passed[index as usize], frame.form.ssa.value(parameter).ty);
            let is_value = frame.signature[index as usize].is_none();
            let value = if is_value { self.read(caller, input, ty) } else { self.guess_each() };
            frame.set(parameter, value);
        }
        self.run_function(&mut frame, *step)?;
        for (&(_, result), merged) in passed.iter().zip(frame.results) {
            let value = merged.map_or_else(|| self.guess_each(), |merged| merged.value);
            caller.set(result, value);
        }
        let Some((threads, path)) = frame.returned else {
            step.threads = Mask::EMPTY;
            return Ok(());
        };
        step.threads = threads;
        if frame.has_lost_threads {
            // The blocks at which the callee's branches were to end mean nothing here.
            self.path_ends.truncate(frame.first_path);
            (step.path, caller.has_lost_threads) = (path, true);
        }
        self.machine.resume(step);
        Ok(())
    }
}
