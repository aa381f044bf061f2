//! Carries what was found in each function up to its callers.

use std::cmp::Reverse;
use std::sync::Arc;

use super::callee::Callee;
use super::calls::Calls;
use super::runtime::Runtime;
use super::summary::Summary;
use crate::model::{self, Hazards, Recursion, Site, Stack};
use crate::ptx::Module;

/// What holds for a function and all that it can call.
#[derive(Clone, Default)]
pub struct Reach {
    /// Without the unseen callees, which are a set and so cannot be merged cheaply.
    pub calls: model::Calls,
    pub stack: Stack,
    pub hazards: Arc<Hazards>,
    /// The function with the highest register pressure, after that pressure.
    pub peak: Option<(u32, u32)>,
    stack_bytes: u64,
}

/// One for each component of the call graph.
pub fn of_components(module: &Module, summaries: &[Summary], calls: &Calls) -> Vec<Reach> {
    let graph = &calls.graph;
    let mut all: Vec<Reach> = Vec::with_capacity(graph.components().len());
    let nothing = Reach::default();
    for members in graph.components() {
        let mut reach = nothing.clone();
        for callee in members.iter().flat_map(|&member| graph.callees(member)) {
            all.get(graph.component_of(callee)).inspect(|below| reach.add_callee(below));
        }
        let functions =
            members.iter().filter_map(|&member| Some((member, summaries.get(member as usize)?)));
        for (member, summary) in functions.clone() {
            reach.add_own(member, summary, module);
            reach.add_calls(member, summary, module, calls);
        }
        // Of a cycle, only one function is sure to be on the stack.
        if let Some((_, summary)) = functions.max_by_key(|(_, summary)| summary.frame.bytes) {
            reach.push_frame(summary);
        }
        all.push(reach);
    }
    all
}

fn fill<T: Clone>(slot: &mut Option<T>, with: &Option<T>) {
    if slot.is_none() {
        slot.clone_from(with);
    }
}

impl Reach {
    fn add_callee(&mut self, below: &Self) {
        fill(&mut self.calls.malloc, &below.calls.malloc);
        fill(&mut self.calls.free, &below.calls.free);
        fill(&mut self.calls.printf, &below.calls.printf);
        fill(&mut self.calls.recursion, &below.calls.recursion);
        fill(&mut self.stack.alloca, &below.stack.alloca);
        self.calls.indirect |= below.calls.indirect;
        self.peak = self.peak.max(below.peak);
        if (below.stack_bytes, below.stack.depth) > (self.stack_bytes, self.stack.depth) {
            (self.stack_bytes, self.stack.depth) = (below.stack_bytes, below.stack.depth);
            self.stack.frames.clone_from(&below.stack.frames);
        }
        if is_empty(&self.hazards) {
            self.hazards = below.hazards.clone();
        } else if !Arc::ptr_eq(&self.hazards, &below.hazards) {
            self.add_hazards(&below.hazards);
        }
    }

    fn add_own(&mut self, function: u32, summary: &Summary, module: &Module) {
        fill(&mut self.stack.alloca, &summary.alloca);
        self.peak = self
            .peak
            .max(summary.peak.as_ref().map(|(pressure, _)| (pressure.registers(), function)));
        self.add_hazards(&summary.hazards);
        // Through a pointer, the runtime's functions are reached with no call that names them.
        let own = &module.functions[function as usize];
        if own.body.is_none() {
            self.add_runtime(
                own.name,
                &Arc::new(Site { function: own.name.into(), location: summary.location.clone() }),
            );
        }
    }

    fn add_calls(&mut self, function: u32, summary: &Summary, module: &Module, calls: &Calls) {
        for call in summary.calls.iter().rev() {
            call.callee.unseen_name(module).inspect(|name| self.add_runtime(name, &call.first));
            self.calls.indirect |= matches!(call.callee, Callee::Pointer(_) | Callee::OneOf(_));
            for &callee in calls.nodes(&call.callee) {
                if calls.graph.closes_cycle(function, callee) {
                    let bytes_per_level = Some(summary.frame.bytes).filter(|&bytes| bytes > 0);
                    self.calls.recursion =
                        Some(Arc::new(Recursion { call: (*call.first).clone(), bytes_per_level }));
                }
            }
        }
    }

    fn add_runtime(&mut self, name: &str, site: &Arc<Site>) {
        let slot = match Runtime::named(name) {
            Some(runtime) if runtime.allocates() => &mut self.calls.malloc,
            Some(Runtime::Free) => &mut self.calls.free,
            Some(Runtime::Printf) => &mut self.calls.printf,
            _ => return,
        };
        *slot = Some(site.clone());
    }

    fn add_hazards(&mut self, more: &Hazards) {
        if !is_empty(more) {
            let hazards = Arc::make_mut(&mut self.hazards);
            Hazards::extend(&mut hazards.indexed_arrays, &more.indexed_arrays);
            Hazards::extend(&mut hazards.promotions, &more.promotions);
        }
    }

    fn push_frame(&mut self, summary: &Summary) {
        self.stack_bytes = self.stack_bytes.saturating_add(summary.frame.bytes);
        self.stack.depth += 1;
        let frames = &mut self.stack.frames;
        if frames.len() == Stack::MAX_FRAMES {
            let smallest = (0..frames.len()).max_by_key(|&index| Reverse(frames[index].bytes));
            frames.remove(smallest.unwrap_or(0));
        }
        frames.insert(0, summary.frame.clone());
    }
}

fn is_empty(hazards: &Hazards) -> bool {
    hazards.indexed_arrays.is_empty() && hazards.promotions.is_empty()
}
