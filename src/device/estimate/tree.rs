//! Joins the profiles of a kernel and all that it calls.

use rayon::prelude::*;

use crate::device::callee::{Callee, mentioned};
use crate::device::calls::Calls;
use crate::device::ptxas::class::{Class, Work};
use crate::device::ptxas::memory::{
    SharedVariable, aligned, dynamic_alignment, is_dynamic_shared, shared_bytes,
};
use crate::device::ptxas::outline::Outline;
use crate::device::ptxas::schedule::Peaks;
use crate::device::runtime::Runtime;
use crate::device::summary::Summary;
use crate::figure::Figure;
use crate::ptx::Module;

pub const FRAME_ALIGNMENT: u64 = 8;
const RETURN_ADDRESS_BYTES: u64 = 8;
/// What a callee can hold in registers that it need not save.
const SCRATCH_BYTES: u64 = 40;
/// The registers that a conventional call may overwrite, and the run after them that it keeps.
const CLOBBERED_BYTES: u32 = 60;
const PRESERVED_RUN_BYTES: u32 = 64;

/// What holds along the calls below a function.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chain {
    pub peaks: Peaks,
    /// Without the callees that spill into frames of their own.
    pub own_peaks: Peaks,
    /// Some call follows the standard convention, rather than one that ptxas makes up for it.
    pub uses_convention: bool,
    pub is_recursive: bool,
    /// On the deepest path: with the local variables, and as if they had all become registers.
    frames_bytes: u64,
    saved_bytes: u64,
    keeps_locals: bool,
    pub proven_stack_bytes: u64,
}

impl Chain {
    pub fn stack_bytes(&self) -> u64 {
        if self.keeps_locals { self.frames_bytes } else { self.saved_bytes }
    }
}

/// All that the figures of one kernel rest on.
#[derive(Clone, Debug)]
pub struct Tree {
    pub chain: Chain,
    pub work: Work,
    pub outline: Outline,
    pub shared_bytes: Figure,
    pub requested_registers: Option<u32>,
    pub is_debug: bool,
    /// It is for a ptxas that pads double precision with waits on consumer Blackwell, as 13.0 does.
    pub pads_doubles: bool,
}

/// What adds up over the functions that a kernel reaches.
#[derive(Default)]
struct Totals {
    work: Work,
    /// Of the functions that pointers lead to.
    pointed_work: Work,
    outline: Outline,
    has_pointers: bool,
    is_open: bool,
    has_dynamic_shared: bool,
    shared: Vec<SharedVariable>,
    requested_registers: Option<u32>,
}

struct Functions<'a> {
    module: &'a Module<'a>,
    summaries: &'a [Summary<'a>],
    calls: &'a Calls,
    /// By function: its address is taken, or that of one that calls it.
    is_pointed_to: Vec<bool>,
}

pub fn trees(module: &Module, summaries: &[Summary], calls: &Calls, kernels: &[u32]) -> Vec<Tree> {
    let in_tables = module.globals.iter().flat_map(|variable| mentioned(module, variable));
    let in_code = summaries.iter().flat_map(|summary| summary.addresses_taken.iter().copied());
    let pointed =
        in_tables.chain(in_code).filter(|&function| !module.functions[function as usize].is_kernel);
    let functions =
        Functions { module, summaries, calls, is_pointed_to: calls.graph.reached_from(pointed) };
    // Code that has one function's address gets a copy of all that have their address taken.
    let mut all_pointed = Work::default();
    for (summary, _) in
        summaries.iter().zip(&functions.is_pointed_to).filter(|(_, is_pointed_to)| **is_pointed_to)
    {
        all_pointed.merge(&summary.profile.work);
    }
    let (chains, alignment) = (functions.chains(), dynamic_alignment(module));
    let totals = calls.graph.totals(kernels, |node| functions.totals(node), Totals::add, |_| ());
    let trees = kernels.par_iter().zip(totals).map(|(&kernel, mut totals)| {
        let alignment = if module.is_debug && !totals.has_dynamic_shared { 1 } else { alignment };
        totals.work.merge(if totals.has_pointers { &all_pointed } else { &totals.pointed_work });
        Tree {
            chain: chains[kernel as usize],
            outline: totals.outline,
            // In a debug build, each function has a section of its own.
            work: if module.is_debug {
                summaries[kernel as usize].profile.work.clone()
            } else {
                totals.work
            },
            shared_bytes: shared_bytes(&mut totals.shared, alignment, !totals.is_open),
            requested_registers: totals.requested_registers,
            is_debug: module.is_debug,
            pads_doubles: module
                .version
                .is_none_or(|(version, _)| (version.major, version.minor) <= (9, 0)),
        }
    });
    trees.collect()
}

impl Totals {
    fn add(&mut self, other: &Self) {
        self.work.merge(&other.work);
        self.pointed_work.merge(&other.pointed_work);
        self.outline.merge(other.outline);
        self.has_pointers |= other.has_pointers;
        self.is_open |= other.is_open;
        self.has_dynamic_shared |= other.has_dynamic_shared;
        self.shared.extend(&other.shared);
        self.requested_registers = self.requested_registers.max(other.requested_registers);
    }
}

impl Functions<'_> {
    fn totals(&self, node: u32) -> Totals {
        let Some(summary) = self.summaries.get(node as usize) else { return Totals::default() };
        let (profile, module) = (&summary.profile, self.module);
        let globals = || summary.globals.iter().map(|&global| &module.globals[global as usize]);
        let calls_pointer = summary
            .calls
            .iter()
            .any(|call| matches!(call.callee, Callee::Pointer(_) | Callee::OneOf(_)));
        let mut unseen = summary.calls.iter().filter_map(|call| call.callee.unseen_name(module));
        let has_pointers = calls_pointer
            || !summary.addresses_taken.is_empty()
            || globals().any(|variable| mentioned(module, variable).next().is_some());
        let mut totals = Totals {
            outline: profile.outline,
            has_pointers,
            is_open: has_pointers || unseen.any(|name| !Runtime::is_driver_call(name)),
            has_dynamic_shared: globals().any(is_dynamic_shared),
            shared: globals()
                .filter_map(SharedVariable::of_module)
                .chain(profile.shared.iter().copied())
                .collect(),
            requested_registers: profile.requested_registers,
            ..Totals::default()
        };
        let work = if self.is_pointed_to[node as usize] {
            &mut totals.pointed_work
        } else {
            &mut totals.work
        };
        work.merge(&profile.work);
        totals
    }

    /// One for each node of the call graph. Calls that close a cycle are left out.
    fn chains(&self) -> Vec<Chain> {
        let graph = &self.calls.graph;
        let mut chains = vec![Chain::default(); self.is_pointed_to.len()];
        for &node in graph.components().iter().flatten() {
            let mut below = Chain::default();
            for callee in graph.callees(node).filter(|&callee| !graph.closes_cycle(node, callee)) {
                let chain = &chains[callee as usize];
                below.peaks = below.peaks.zip(chain.peaks, u32::max);
                below.own_peaks = below.own_peaks.zip(chain.own_peaks, u32::max);
                below.uses_convention |= chain.uses_convention;
                below.frames_bytes = below.frames_bytes.max(chain.frames_bytes);
                below.saved_bytes = below.saved_bytes.max(chain.saved_bytes);
                below.keeps_locals |= chain.keeps_locals;
                below.is_recursive |= chain.is_recursive;
            }
            chains[node as usize] = match self.summaries.get(node as usize) {
                Some(summary) => self.chain(node, summary, below, &chains),
                None => Chain { uses_convention: true, ..below },
            };
        }
        chains
    }

    fn chain(&self, node: u32, summary: &Summary, below: Chain, chains: &[Chain]) -> Chain {
        let (graph, profile) = (&self.calls.graph, &summary.profile);
        let function = &self.module.functions[node as usize];
        let is_recursive = graph.callees(node).any(|callee| graph.closes_cycle(node, callee));
        let has_convention = !function.is_kernel
            && (is_recursive
                || self.module.is_debug
                || self.is_pointed_to[node as usize]
                || function.body.is_none());
        let saved = if has_convention && function.body.is_some() {
            self.saved_bytes(node, summary)
        } else {
            0
        };
        let frame = |bytes: u64| aligned(bytes.saturating_add(saved), FRAME_ALIGNMENT);
        let with_calls =
            |below: Peaks| profile.peaks.zip(below.plus(profile.bytes_across_calls), u32::max);
        // Past the first few, only every other group of registers survives a conventional call.
        let across = profile.bytes_across_calls;
        let by_convention = !self.module.is_debug && (is_recursive || below.uses_convention);
        let preserved = Peaks::default().plus(if by_convention {
            across + across.saturating_sub(PRESERVED_RUN_BYTES) + CLOBBERED_BYTES
        } else {
            0
        });
        let proven_below = summary.calls.iter().filter_map(|call| match call.callee {
            Callee::Function(callee) if !graph.closes_cycle(node, callee) => {
                Some(chains[callee as usize].proven_stack_bytes)
            }
            _ => None,
        });
        Chain {
            peaks: with_calls(below.peaks).zip(preserved, u32::max),
            own_peaks: if has_convention { Peaks::default() } else { with_calls(below.own_peaks) },
            uses_convention: below.uses_convention
                || has_convention
                || (self.module.is_debug && profile.work.calls_routine()),
            frames_bytes: frame(profile.locals.bytes).saturating_add(below.frames_bytes),
            saved_bytes: frame(0).saturating_add(below.saved_bytes),
            is_recursive: is_recursive || below.is_recursive,
            keeps_locals: below.keeps_locals || profile.locals.are_kept,
            proven_stack_bytes: profile
                .locals
                .proven_bytes
                .saturating_add(proven_below.max().unwrap_or(0)),
        }
    }

    /// What a function under the standard convention saves of its caller's registers.
    fn saved_bytes(&self, node: u32, summary: &Summary) -> u64 {
        let across = u64::from(summary.profile.bytes_across_calls);
        let params = self.module.functions[node as usize]
            .params
            .iter()
            .map(|param| aligned(param.bytes.min(64), 4));
        let has_joins = summary.profile.work.of(Class::Join) > 0;
        let beyond_scratch = u64::from(summary.profile.peaks.written).saturating_sub(SCRATCH_BYTES);
        match (self.module.is_debug, summary.calls.is_empty()) {
            (true, true) if summary.profile.work.calls_routine() => RETURN_ADDRESS_BYTES + 4,
            (true, true) => 0,
            // Parameters are kept for the debugger.
            (true, false) => {
                RETURN_ADDRESS_BYTES + params.sum::<u64>() + across + if has_joins { 4 } else { 0 }
            }
            (false, true) => beyond_scratch.max(4),
            (false, false) => beyond_scratch.max(4 + across) + RETURN_ADDRESS_BYTES,
        }
    }
}
