//! What a function of device code may do, with all that it calls, read off its typed body.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::library::assembly;
use super::sema::ir::{Body, Expr, ExprKind, Node, Stmt};
use super::sema::{Instance, Sema, Storage, Type};
use crate::target::Arch;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Effects: u16 {
        /// A barrier, an operation of a warp, or code out of view, which may be either.
        const SYNCHRONIZES = 1;
        const NAMES_SHARED = 1 << 1;
        /// `malloc`, `free`, `new` or `delete`.
        const USES_HEAP = 1 << 2;
        const LAUNCHES = 1 << 3;
        /// It stores to something that may not be its own.
        const WRITES = 1 << 4;
        const RECURSES = 1 << 5;
/// A barrier of the block.
const HAS_BARRIER = 1 << 6;
/// It names these axes of `threadIdx`.
const THREAD_X = 1 << 7;
const THREAD_Y = 1 << 8;
const THREAD_Z = 1 << 9;
/// It synchronizes in code that is in view.
const WAITS = 1 << 10;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    pub effects: Effects,
    /// How many expressions it would have with every call inlined.
    pub size: u64,
}

/// An instance's address, and the architecture that it is seen for.
type Key = (usize, Option<Arch>);

/// The summaries of one file's functions, for one architecture at a time.
#[derive(Default)]
pub struct Summaries {
    /// `None` while it is being made.
    known: RefCell<FxHashMap<Key, Option<Summary>>>,
}

/// The library's waits and operations of a warp.
const SYNCHRONIZING: [&str; 19] = [
    "__syncwarp",
    "__barrier_sync_count",
    "__synchronize_somehow",
    "__activemask",
    "__all_sync",
    "__any_sync",
    "__ballot_sync",
    "__warp_reduce",
    "__shfl",
    "__shfl_down",
    "__shfl_up",
    "__shfl_xor",
    "__shfl_sync",
    "__shfl_down_sync",
    "__shfl_up_sync",
    "__shfl_xor_sync",
    "__pipeline_commit",
    "__pipeline_memcpy_async",
    "__pipeline_wait_prior",
];

impl Summaries {
    /// `instance` is already as the device sees it.
    pub fn of<'p>(
        &self,
        sema: &Sema<'p>,
        instance: &'p Instance<'p>,
        arch: Option<Arch>,
    ) -> Summary {
        let key = (std::ptr::from_ref(instance) as usize, arch);
        if let Some(known) = self.known.borrow().get(&key) {
            return known.unwrap_or(Summary { effects: Effects::RECURSES, size: 1 });
        }
        self.known.borrow_mut().insert(key, None);
        let summary = match sema.body(instance) {
            Some(body) => self.of_body(sema, body, arch),
            None => Summary { effects: effects_without_body(instance), size: 1 },
        };
        self.known.borrow_mut().insert(key, Some(summary));
        summary
    }

    fn of_body<'p>(&self, sema: &Sema<'p>, body: &Body<'p>, arch: Option<Arch>) -> Summary {
        let mut summary = Summary::default();
        body.statements
            .iter()
            .for_each(|statement| summary.add(self.of_statement(sema, statement, arch)));
        for local in &body.locals {
            for destructor in destructors(sema, local.ty) {
                summary.add(self.of(sema, sema.on_device(destructor, arch), arch));
            }
        }
        summary
    }

    pub fn of_statement<'p>(
        &self,
        sema: &Sema<'p>,
        statement: &Stmt<'p>,
        arch: Option<Arch>,
    ) -> Summary {
        let mut summary = Summary::default();
        statement.walk(&mut |inner| {
            let Stmt::Asm(asm) = inner else { return };
            for instruction in assembly::instructions(asm.text) {
                if matches!(instruction.parts[0], "bar" | "barrier") {
                    summary.effects |= Effects::HAS_BARRIER;
                }
                if !instruction.only_computes() && !instruction.is_plain_global_access() {
                    summary.effects |= Effects::SYNCHRONIZES | Effects::WAITS;
                }
            }
            summary.effects |= Effects::WRITES;
        });
        statement.walk_exprs(&mut |node| summary.add(self.of_node(sema, node, arch)));
        summary
    }

    /// Without its operands.
    fn of_node<'p>(&self, sema: &Sema<'p>, node: Node<'p>, arch: Option<Arch>) -> Summary {
        let effects = match &node.kind {
            ExprKind::Call(call) if call.is_virtual => Effects::SYNCHRONIZES | Effects::WRITES,
            ExprKind::Call(call) => {
                let callee = self.of(sema, sema.on_device(call.callee, arch), arch);
                return Summary { size: callee.size.saturating_add(1), ..callee };
            }
            // A conversion to or from a type that is out of view.
            ExprKind::UnknownCall { name: None, arguments }
                if arguments.iter().all(|it| it.ty.is_arithmetic()) =>
            {
                Effects::empty()
            }
            ExprKind::UnknownCall { .. } | ExprKind::IndirectCall { .. } => {
                Effects::SYNCHRONIZES | Effects::WRITES
            }
            ExprKind::Global(global)
                if matches!(global.storage, Storage::Shared | Storage::DynamicShared) =>
            {
                Effects::NAMES_SHARED
            }
            ExprKind::Field {
                object: Expr { kind: ExprKind::Global(global), .. }, offset, ..
            } if global.name() == "threadIdx" => match offset {
                0 => Effects::THREAD_X,
                4 => Effects::THREAD_Y,
                _ => Effects::THREAD_Z,
            },
            ExprKind::New { placement: None, .. } | ExprKind::Delete { .. } => Effects::USES_HEAP,
            ExprKind::Launch(_) => Effects::LAUNCHES | Effects::WRITES,
            ExprKind::Assign { place, .. } | ExprKind::Update { place, .. } if !is_own(place) => {
                Effects::WRITES
            }
            ExprKind::LibraryCall { arguments, .. }
                if arguments.iter().any(|it| is_writable_pointer(it.ty)) =>
            {
                Effects::WRITES
            }
            _ => Effects::empty(),
        };
        Summary { effects, size: 1 }
    }
}

impl Summary {
    fn add(&mut self, other: Self) {
        self.effects |= other.effects;
        self.size = self.size.saturating_add(other.size);
    }
}

fn effects_without_body(instance: &Instance) -> Effects {
    let writes = instance.parameters.iter().any(|it| is_writable_pointer(it.ty));
    match instance.name().as_str() {
        _ if !instance.is_library() => Effects::SYNCHRONIZES | Effects::WRITES,
        "malloc" | "free" => Effects::USES_HEAP,
        "__syncthreads"
        | "__syncthreads_and"
        | "__syncthreads_count"
        | "__syncthreads_or"
        | "__barrier_sync"
        | "__synchronize_grid"
        | "__collective" => Effects::SYNCHRONIZES | Effects::HAS_BARRIER | Effects::WAITS,
        name if SYNCHRONIZING.contains(&name) => {
            Effects::SYNCHRONIZES
                | Effects::WAITS
                | if writes { Effects::WRITES } else { Effects::empty() }
        }
        _ if writes => Effects::WRITES,
        _ => Effects::empty(),
    }
}

pub fn is_writable_pointer(ty: Type) -> bool {
    let to = if ty.is_reference() { Some(ty.without_reference()) } else { ty.pointee() };
    to.is_some_and(|to| !to.is_const)
}

/// Whether the place lies in one of the function's own variables.
pub fn is_own(place: Node) -> bool {
    match place.kind {
        ExprKind::Local(_) | ExprKind::Temporary { .. } => true,
        ExprKind::Field { object: inner, .. }
        | ExprKind::Same(inner)
        | ExprKind::Advance { pointer: inner, .. } => is_own(inner),
        _ => false,
    }
}

/// Those that run when an object of the type ends.
pub fn destructors<'p>(sema: &Sema<'p>, ty: Type<'p>) -> Vec<&'p Instance<'p>> {
    let Some(class) =
        ty.innermost().class().filter(|class| !sema.layout(class).is_trivially_destroyed)
    else {
        return Vec::new();
    };
    let inner = sema.layout(class).fields.iter().flat_map(|field| destructors(sema, field.ty));
    sema.destructor(class).into_iter().chain(inner).collect()
}
