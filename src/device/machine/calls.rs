//! What each routine can reach through calls, summarised once for each.

use std::sync::Arc;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;

use super::routines::{Routine, Routines};
use crate::model::{Calls, Frame, Recursion, Site, Stack};
use crate::sass::{Callee, Function, Module, Op};

/// Stands for a callee that a listing does not name.
const UNNAMED: &str = "(unnamed)";
const MAX_UNSEEN: usize = 256;

#[derive(Clone, Default)]
pub struct Reach {
    pub calls: Calls,
    pub stack: Stack,
    /// The frames of the deepest chain, each function of a cycle counted once at most.
    pub stack_bytes: u64,
    /// It calls code that the linker has yet to join to it.
    pub leaves_section: bool,
}

/// An edge is a call at an offset, or `None` for one that may happen through a pointer.
type Graph = DiGraph<(), Option<u32>>;

/// One summary for each routine.
pub fn summarise(module: &Module, routines: &Routines) -> Vec<Reach> {
    let by_name = module.functions.iter().enumerate();
    let mut linker = Linker {
        module,
        routines,
        by_name: by_name.map(|(index, f)| (&*f.name, routines.of(index).start)).collect(),
        graph: Graph::with_capacity(routines.all.len(), 0),
    };
    routines.all.iter().for_each(|_| _ = linker.graph.add_node(()));
    let mut reaches: Vec<Reach> = (0..routines.all.len()).map(|index| linker.link(index)).collect();
    // Callees come before their callers.
    let mut component_of = vec![usize::MAX; reaches.len()];
    for (number, component) in kosaraju_scc(&linker.graph).iter().enumerate() {
        component.iter().for_each(|node| component_of[node.index()] = number);
        linker.fold(component, |node| component_of[node] == number, &mut reaches);
    }
    reaches
}

struct Linker<'a> {
    module: &'a Module,
    routines: &'a Routines<'a>,
    by_name: FxHashMap<&'a str, usize>,
    graph: Graph,
}

impl Linker<'_> {
    fn site(&self, routine: usize, offset: u32) -> Site {
        let routine = &self.routines.all[routine];
        routine.site(&self.module.functions[routine.function], offset)
    }

    fn connect(&mut self, caller: usize, callee: usize, offset: Option<u32>) {
        self.graph.add_edge(NodeIndex::new(caller), NodeIndex::new(callee), offset);
    }

    /// Adds a routine's edges, and gives what it does itself.
    fn link(&mut self, index: usize) -> Reach {
        let routine = &self.routines.all[index];
        let function = &self.module.functions[routine.function];
        let own = self.routines.of(routine.function);
        let mut reach = Reach::default();
        let mut unseen = Vec::new();
        for event in routine.events {
            let offset = event.offset;
            match &event.op {
                Op::Alloca if reach.stack.alloca.is_none() => {
                    reach.stack.alloca = Some(Arc::new(self.site(index, offset)));
                }
                Op::Call(Callee::At(target)) => {
                    if let Some(callee) = self.routines.starting_at(routine.function, *target) {
                        self.connect(index, callee, Some(offset));
                    }
                }
                Op::Call(Callee::Named(name)) => {
                    self.call(index, name, offset, &mut reach, &mut unseen)
                }
                Op::Call(_) if function.system_calls.binary_search(&offset).is_ok() => {}
                Op::Call(_) if function.subroutines.is_none() => unseen.push(UNNAMED.into()),
                Op::Call(Callee::Pointer) => reach.calls.indirect = true,
                _ => {}
            }
        }
        if index == own.start {
            for name in &function.callees {
                self.call(index, name, only_system_call(function), &mut reach, &mut unseen);
            }
            (own.start + 1..own.end).for_each(|embedded| self.connect(index, embedded, None));
        }
        reach.calls.unseen = sorted(unseen);
        reach.stack_bytes = frame_bytes(routine, function, own.len() == 1);
        reach
    }

    fn call(
        &mut self,
        caller: usize,
        name: &Arc<str>,
        offset: u32,
        reach: &mut Reach,
        unseen: &mut Vec<Arc<str>>,
    ) {
        reach.leaves_section = true;
        let slot = match &**name {
            "malloc" | "__nv_aligned_device_malloc" => Some(&mut reach.calls.malloc),
            "free" => Some(&mut reach.calls.free),
            "vprintf" => Some(&mut reach.calls.printf),
            _ => None,
        };
        let is_runtime = slot.is_some() || name.starts_with("__cuda_") || &**name == "__assertfail";
        if let Some(slot) = slot {
            slot.get_or_insert_with(|| Arc::new(self.site(caller, offset)));
        }
        match self.by_name.get(&**name) {
            // A kernel that is named here is launched, not called.
            Some(&callee) if self.is_kernel(callee) => {}
            Some(&callee) => self.connect(caller, callee, Some(offset)),
            None if is_runtime => {}
            None => unseen.push(name.clone()),
        }
    }

    fn is_kernel(&self, routine: usize) -> bool {
        self.module.functions[self.routines.all[routine].function].is_kernel
    }

    /// Gives each routine of a cycle, or a lone one, what all of them and their callees do.
    fn fold(
        &self,
        component: &[NodeIndex],
        is_inside: impl Fn(usize) -> bool,
        reaches: &mut [Reach],
    ) {
        let mut all = Reach::default();
        let mut deepest: Option<usize> = None;
        let mut cycle: Option<(usize, u32)> = None;
        let mut unseen = Vec::new();
        for node in component {
            absorb(&mut all, &reaches[node.index()], &mut unseen);
            for edge in self.graph.edges(*node) {
                let callee = edge.target().index();
                if is_inside(callee) {
                    // Offset 0 stands for a call whose place is not known.
                    let call = edge.weight().map(|offset| (node.index(), offset));
                    cycle = call.filter(|call| call.1 > 0).or(cycle).or(call);
                    continue;
                }
                absorb(&mut all, &reaches[callee], &mut unseen);
                if reaches[callee].stack_bytes > deepest.map_or(0, |d| reaches[d].stack_bytes) {
                    deepest = Some(callee);
                }
            }
        }
        all.calls.unseen = sorted(unseen);
        if let Some((caller, offset)) = cycle {
            let least = component.iter().map(|node| reaches[node.index()].stack_bytes).min();
            let bytes_per_level = least.filter(|&bytes| bytes > 0);
            let call = self.site(caller, offset);
            all.calls.recursion = Some(Arc::new(Recursion { call, bytes_per_level }));
        }
        if let Some(deepest) = deepest.map(|callee| &reaches[callee]) {
            all.stack = Stack { alloca: all.stack.alloca, ..deepest.stack.clone() };
            all.stack_bytes = deepest.stack_bytes;
        }
        for node in component {
            let own = &mut reaches[node.index()];
            *own = called_from(&all, &self.routines.all[node.index()].name, own.stack_bytes);
        }
    }
}

/// The cubin lists the runtime's functions and the calls of them, but not which is which.
fn only_system_call(function: &Function) -> u32 {
    let is_alone = function.callees.iter().all(|name| *name == function.callees[0]);
    function.system_calls.first().copied().filter(|_| is_alone).unwrap_or(0)
}

/// The recorded frame of a section may cover its embedded callees; the code's own does not.
fn frame_bytes(routine: &Routine, function: &Function, is_alone: bool) -> u64 {
    let reserved = routine.events.iter().find_map(|event| match event.op {
        Op::Reserve(bytes) => Some(bytes),
        _ => None,
    });
    function.frame_bytes.filter(|_| is_alone).or(reserved).unwrap_or(0).into()
}

fn absorb(all: &mut Reach, part: &Reach, unseen: &mut Vec<Arc<str>>) {
    fn keep_first<T>(kept: &mut Option<Arc<T>>, other: &Option<Arc<T>>) {
        if kept.is_none() {
            kept.clone_from(other);
        }
    }
    keep_first(&mut all.calls.malloc, &part.calls.malloc);
    keep_first(&mut all.calls.free, &part.calls.free);
    keep_first(&mut all.calls.printf, &part.calls.printf);
    keep_first(&mut all.calls.recursion, &part.calls.recursion);
    keep_first(&mut all.stack.alloca, &part.stack.alloca);
    all.calls.indirect |= part.calls.indirect;
    all.leaves_section |= part.leaves_section;
    unseen.extend_from_slice(&part.calls.unseen);
}

fn sorted(mut names: Vec<Arc<str>>) -> Arc<[Arc<str>]> {
    names.sort_unstable();
    names.dedup();
    names.truncate(MAX_UNSEEN);
    if names.is_empty() { Arc::default() } else { names.into() }
}

/// `inner` with one more frame on the outside of its chain.
fn called_from(inner: &Reach, function: &Arc<str>, bytes: u64) -> Reach {
    let mut reach = inner.clone();
    reach.stack_bytes = reach.stack_bytes.saturating_add(bytes);
    if reach.stack_bytes == 0 {
        return reach;
    }
    let frames = &mut reach.stack.frames;
    frames.insert(0, Arc::new(Frame { function: function.clone(), bytes, arrays: Vec::new() }));
    if frames.len() > Stack::MAX_FRAMES {
        let smallest = (0..frames.len()).rev().min_by_key(|&index| frames[index].bytes);
        frames.remove(smallest.unwrap_or(0));
    }
    reach.stack.depth += 1;
    reach
}
