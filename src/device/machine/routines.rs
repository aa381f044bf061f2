//! Splits each code section into the function that it is named for and its embedded callees.

use std::ops::Range;
use std::sync::Arc;

use crate::model::Site;
use crate::sass::decode::Encoding;
use crate::sass::{Callee, Event, Function, Module, Op};

pub struct Routine<'a> {
    /// The index of its section's function.
    pub function: usize,
    pub name: Arc<str>,
    pub code: Range<u32>,
    pub events: &'a [Event],
}

impl Routine<'_> {
    pub fn site(&self, function: &Function, offset: u32) -> Site {
        Site { function: self.name.clone(), location: function.locate(offset).clone() }
    }

    /// Where an instruction branches to inside the routine. A far branch is encoded as a call.
    pub fn branch_target(&self, op: &Op) -> Option<u32> {
        match *op {
            Op::Branch(target) => Some(target),
            Op::Call(Callee::At(target)) if target != self.code.start => Some(target),
            _ => None,
        }
        .filter(|target| self.code.contains(target))
    }
}

pub struct Routines<'a> {
    /// By function, then by offset.
    pub all: Vec<Routine<'a>>,
    /// Where each function's routines start, and where the last one's end.
    firsts: Vec<usize>,
}

impl<'a> Routines<'a> {
    pub fn new(module: &'a Module) -> Self {
        let encoding = Encoding::of(module.arch);
        let mut routines = Self { all: Vec::new(), firsts: vec![0] };
        for (index, function) in module.functions.iter().enumerate() {
            let (events, end) = function.body.as_ref().map_or((&[][..], 0), |b| (&b.events, b.end));
            let mut starts = match &function.subroutines {
                Some(named) => {
                    named.iter().map(|(at, name)| (*at, callee_name(name, function))).collect()
                }
                None => called(events, function),
            };
            starts.insert(0, (0, function.name.clone()));
            starts.iter_mut().for_each(|start| start.0 = encoding.entry(start.0));
            starts.sort_by_key(|start| start.0);
            starts.dedup_by_key(|start| start.0);
            let before = |offset| events.partition_point(|event| event.offset < offset);
            for (position, (start, name)) in starts.iter().enumerate() {
                let code = *start..starts.get(position + 1).map_or(end, |next| next.0).max(*start);
                let events = &events[before(code.start)..before(code.end)];
                routines.all.push(Routine { function: index, name: name.clone(), code, events });
            }
            routines.firsts.push(routines.all.len());
        }
        routines
    }

    /// The indices of a function's routines, its own first.
    pub fn of(&self, function: usize) -> Range<usize> {
        self.firsts[function]..self.firsts[function + 1]
    }

    pub fn starting_at(&self, function: usize, offset: u32) -> Option<usize> {
        let own = self.of(function);
        let found =
            self.all[own.clone()].binary_search_by_key(&offset, |routine| routine.code.start);
        Some(own.start + found.ok()?)
    }
}

/// `callee` of `$kernel$callee` and `$__internal_0_$callee`.
fn callee_name(symbol: &Arc<str>, function: &Function) -> Arc<str> {
    let inner = symbol.strip_prefix('$').and_then(|rest| {
        let after_kernel =
            rest.strip_prefix(&*function.name).and_then(|rest| rest.strip_prefix('$'));
        after_kernel.or(rest.split_once('$').map(|(_, callee)| callee))
    });
    inner.map_or_else(|| symbol.clone(), Arc::from)
}

/// Without symbols, a callee is what is called and is not fallen into. Far branches are guarded.
fn called(events: &[Event], function: &Function) -> Vec<(u32, Arc<str>)> {
    let last_exit_before = |target: u32| {
        let before = &events[..events.partition_point(|event| event.offset < target)];
        before.last().is_some_and(|event| {
            !event.is_conditional && matches!(event.op, Op::Exit | Op::Return | Op::Branch(_))
        })
    };
    let targets = events.iter().filter_map(|event| match event.op {
        Op::Call(Callee::At(target)) if !event.is_conditional => Some(target),
        _ => None,
    });
    let mut targets: Vec<u32> = targets.filter(|&target| last_exit_before(target)).collect();
    targets.sort_unstable();
    targets.dedup();
    let short = crate::model::name::short(&function.name);
    targets.into_iter().map(|target| (target, format!("{short}+{target:#x}").into())).collect()
}
