//! Follows pointers from the device heap through arithmetic, memory and calls.
//!
//! Each function is solved once, callees first, into a summary of what it does to the memory that
//! its caller can see. A call applies that summary. Within a function the order of stores is not
//! kept, so a load may give any value that is stored at its address.

mod apply;
mod effects;
mod memory;
mod solve;

use rustc_hash::FxHashMap;

use super::calls::Calls;
use super::code::{Code, Locate};
use crate::model::{Hazards, Param, name};
use crate::ptx::Module;
use effects::Effects;
use solve::Solver;

pub struct Pointers<'a> {
    module: &'a Module<'a>,
    effects: FxHashMap<u32, Effects>,
}

/// Solves `kernels` and all that they call. Their bodies are parsed again, as few kernels need this.
pub fn analyse<'a>(
    module: &'a Module<'a>,
    calls: &Calls,
    kernels: Vec<u32>,
    locate: Locate,
) -> Pointers<'a> {
    let mut effects = FxHashMap::default();
    if kernels.is_empty() {
        return Pointers { module, effects };
    }
    let reached = calls.graph.reached_from(kernels);
    for members in calls.graph.components().iter().filter(|members| reached[members[0] as usize]) {
        let is_cycle = calls
            .graph
            .callees(members[0])
            .any(|callee| calls.graph.closes_cycle(members[0], callee));
        for &member in members.iter().cycle().take(members.len() * if is_cycle { 2 } else { 1 }) {
            if let Some(function) =
                module.functions.get(member as usize).filter(|function| function.body.is_some())
            {
                let (body, _) = module.body(function);
                let code = Code::new(module, function, &body, locate);
                let solved = match code.form() {
                    Some(form) => Effects::of(&Solver::solve(&code, form, calls, &effects)),
                    None => Effects { is_incomplete: true, ..Effects::default() },
                };
                effects.insert(member, solved);
            }
        }
    }
    Pointers { module, effects }
}

impl Pointers<'_> {
    pub fn gaps(&self) -> impl Iterator<Item = String> {
        let cut_short = self.effects.iter().filter(|(_, effects)| effects.is_incomplete);
        cut_short.map(|(&function, _)| {
            let function = name::short(self.module.functions[function as usize].name);
            format!("`{function}` moves too many device-heap pointers to follow them all")
        })
    }

    /// Adds what was found of a kernel, if it was among those solved.
    pub fn describe(&self, kernel: u32, hazards: &mut Hazards, params: &mut [Param]) {
        let Some(effects) = self.effects.get(&kernel) else { return };
        hazards.heap_escapes = effects.escapes(self.module);
        hazards.unchecked_allocations.clone_from(&effects.unchecked);
        for (param, offset) in effects.pointer_params() {
            if let Some(param) =
                params.get_mut(param as usize).filter(|param| !param.pointers.contains(&offset))
            {
                param.pointers.push(offset);
                param.pointers.sort_unstable();
            }
        }
    }
}
