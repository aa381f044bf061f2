//! A function that is running, with the values that its plan needs.

use super::control::{Arrival, Merged};
use super::loops::Rounds;
use super::plan::Plan;
use super::program::Routine;
use crate::block::{Mask, Path, SiteId, Value};
use crate::device::code::{Code, Form};
use crate::ptx::Instruction;
use crate::ssa::{Input, ValueId};
use std::collections::BTreeMap;

pub struct Frame<'r> {
    pub routine: Routine<'r>,
    pub code: &'r Code<'r>,
    pub form: &'r Form,
    pub plan: &'r Plan,
    pub slots: Vec<Value>,
    pub first_site: u32,
    /// The addresses of the caller's variables that its parameters and results stand for.
    pub signature: Vec<Option<Value>>,
    /// The threads that wait at each block, by its position.
    pub pending: BTreeMap<u32, Arrival>,
    pub loops: Vec<Rounds>,
    /// Who has returned, and each result that is passed in a register.
    pub returned: Option<(Mask, Path)>,
    pub results: Vec<Option<Merged>>,
    /// Earlier paths belong to its callers.
    pub first_path: usize,
    /// Some threads have left it other than by returning.
    pub has_lost_threads: bool,
    /// The block that is running.
    pub block: u32,
}

impl<'r> Frame<'r> {
    pub fn get(&self, value: ValueId) -> &Value {
        &self.slots[self.plan.slot(value)]
    }

    pub fn set(&mut self, id: ValueId, value: Value) {
        let slot = self.plan.slot(id);
        if slot != 0 {
            self.slots[slot] = value;
        }
    }

    pub fn site(&self, instruction: usize) -> SiteId {
        SiteId(self.first_site + instruction as u32)
    }

    pub fn instruction_at(&self, site: SiteId) -> usize {
        (site.0 - self.first_site) as usize
    }

    pub fn results(&self, instruction: &Instruction) -> &'r [ValueId] {
        self.form.ssa.results(self.code.body, instruction)
    }

    pub fn inputs(
        &self,
        instruction: &Instruction,
    ) -> impl Iterator<Item = Input<'r>> + Clone + use<'r> {
        self.form.ssa.inputs(self.code.body, instruction)
    }

    pub fn needs_any(&self, instruction: &Instruction) -> bool {
        self.results(instruction).iter().any(|&result| self.plan.needs(result))
    }

    /// Sets an instruction's results in order, as far as there are any.
    pub fn give(&mut self, instruction: &Instruction, values: impl IntoIterator<Item = Value>) {
        for (&result, value) in self.results(instruction).iter().zip(values) {
            self.set(result, value);
        }
    }
}
