//! What a kernel is whatever its launch: what it calls, declares and computes in. It is read off the
//! typed bodies of the kernel and of all that it may call, and nothing is run.

mod precision;
mod reach;
mod stack;

use std::cell::RefCell;

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::reach::Reach;
use super::sema::ir::{Body, ExprKind, Node, Stmt};
use super::sema::{Argument, Identity, Instance, Loc, Sema, Storage, Type, flattened, identity_of};
use super::summary::destructors;
use super::syntax::ast::Name;
use crate::figure::{Figure, Origin};
use crate::model::{Calls, Hazards, Input, Kernel, Recursion, Site};
use crate::source::Location;
use crate::target::Arch;

/// Calls deeper than this are not looked into.
const MAX_CALL_DEPTH: usize = 2_000;

pub struct Survey {
    pub kernel: Kernel,
    /// The functions that it reaches and that could not be parsed in full, each with the place.
    pub unparsed: Vec<(Name, Location)>,
}

type Key = (Identity, Option<Arch>);

/// The surveys of one file's kernels.
#[derive(Default)]
pub struct Surveys {
    kernels: RefCell<FxHashMap<Key, Rc<Survey>>>,
    /// What each of the user's functions reaches, unless that depends on the way to it.
    functions: RefCell<FxHashMap<Key, Rc<Reach>>>,
}

impl Surveys {
    /// One for each way in which the architectures that are asked for see the kernel, with those
    /// architectures; or one with none, if they all see it alike.
    pub fn for_each_pass<'p>(
        &self,
        sema: &Sema<'p>,
        kernel: &'p Instance<'p>,
    ) -> Vec<(Rc<Survey>, &'p [Arch])> {
        let home = sema.definition(kernel).map_or(kernel.scope.view, |site| site.1.view);
        match sema.index.device_views(home) {
            passes @ [_, _, ..] => passes
                .iter()
                .map(|(archs, _)| (self.of(sema, kernel, archs.first().copied()), &archs[..]))
                .collect(),
            _ => vec![(self.of(sema, kernel, None), &[])],
        }
    }

    pub fn of<'p>(
        &self,
        sema: &Sema<'p>,
        kernel: &'p Instance<'p>,
        arch: Option<Arch>,
    ) -> Rc<Survey> {
        if let Some(known) = self.kernels.borrow().get(&(kernel.identity, arch)) {
            return known.clone();
        }
        let survey = Rc::new(survey(self, sema, kernel, arch));
        self.kernels.borrow_mut().insert((kernel.identity, arch), survey.clone());
        survey
    }
}

/// A compiler may drop any variable, so sizes from source are estimates.
fn survey<'p>(
    surveys: &Surveys,
    sema: &Sema<'p>,
    named: &'p Instance<'p>,
    arch: Option<Arch>,
) -> Survey {
    let kernel = sema.on_device(named, arch);
    let mut walk = Walk {
        sema,
        arch,
        surveys,
        open: Vec::new(),
        unsettled: FxHashMap::default(),
        found: Reach::default(),
    };
    let Reach { calls, shared, has_dynamic_shared, precision, unparsed, stack, .. } =
        Rc::unwrap_or_clone(walk.function(kernel, sema.loc_of(kernel)));
    let mut record = Kernel::new(
        named.qualified_name().into(),
        sema.loc_of(kernel).location(),
        Input::Source,
        None,
    );
    record.bounds = sema.bounds(kernel);
    record.uses_dynamic_shared = has_dynamic_shared;
    record.resources.shared_bytes = Figure::estimate(
        shared.values().fold(0, |all, bytes| all.saturating_add(*bytes)),
        Origin::Source,
    );
    if stack.bytes > 0 {
        record.resources.stack_bytes = Figure::estimate(stack.bytes, Origin::Source);
    }
    record.stack = stack.into_record();
    record.calls = calls;
    record.hazards =
        Arc::new(Hazards { promotions: precision.into_promotions(), ..Hazards::default() });
    Survey { kernel: record, unparsed }
}

struct Walk<'s, 'p> {
    sema: &'s Sema<'p>,
    arch: Option<Arch>,
    surveys: &'s Surveys,
    /// The functions on the way here, each with the user's call that led to it.
    open: Vec<(&'p Instance<'p>, Loc<'p>)>,
    /// What holds for this walk alone. A library's function is kept apart for each call of the user's.
    unsettled: FxHashMap<Identity, Rc<Reach>>,
    /// Of the innermost open function, so far.
    found: Reach,
}

impl<'p> Walk<'_, 'p> {
    fn function(&mut self, function: &'p Instance<'p>, called_at: Loc<'p>) -> Rc<Reach> {
        let key = (function.identity, self.arch);
        let own_key =
            identity_of((function.identity, function.is_library().then(|| called_at.key())));
        if let Some(known) =
            self.surveys.functions.borrow().get(&key).or(self.unsettled.get(&own_key))
        {
            return known.clone();
        }
        let Some(body) = self.sema.body(function) else { return Rc::default() };
        let cut_short = Rc::new(Reach { is_partial: true, ..Reach::default() });
        if self.open.len() >= MAX_CALL_DEPTH {
            return cut_short;
        }
        self.unsettled.insert(own_key, cut_short);
        self.open.push((function, called_at));
        let outer = std::mem::take(&mut self.found);
        self.look_into(function, body);
        self.open.pop();
        let own = std::mem::replace(&mut self.found, outer);
        let reach = Rc::new(own.finish(stack::frame(self.sema, function, body)));
        if reach.is_partial || function.is_library() {
            self.unsettled.insert(own_key, reach.clone());
        } else {
            self.surveys.functions.borrow_mut().insert(key, reach.clone());
        }
        reach
    }

    fn look_into(&mut self, function: &'p Instance<'p>, body: &'p Body<'p>) {
        self.found.unparsed.extend(body.unparsed.map(|at| (function.name(), at.location())));
        if !function.is_library() {
            self.found.precision.look_at(self.sema, function, body);
        }
        let tails = tail_calls(body);
        for statement in &body.statements {
            statement.walk_exprs(&mut |node| self.node(node, body, &tails));
        }
        for local in &body.locals {
            for destructor in destructors(self.sema, local.ty) {
                let reach = self.function(
                    self.sema.on_device(destructor, self.arch),
                    self.users_code(local.at),
                );
                self.found.add(&reach);
            }
        }
    }

    fn users_code(&self, at: Loc<'p>) -> Loc<'p> {
        if at.is_library() { self.open.last().map_or(at, |open| open.1) } else { at }
    }

    fn site(&self, at: Loc<'p>) -> Site {
        let function = self.open.iter().rev().map(|open| open.0).find(|it| !it.is_library());
        Site {
            function: function.map_or("", |it| it.name().as_str()).into(),
            location: self.users_code(at).location(),
        }
    }

    fn node(&mut self, node: Node<'p>, body: &'p Body<'p>, tails: &FxHashSet<usize>) {
        let mut note = |slot: fn(&mut Calls) -> &mut Option<Arc<Site>>| {
            let site = self.site(node.at);
            slot(&mut self.found.calls).get_or_insert_with(|| Arc::new(site));
        };
        match &node.kind {
            ExprKind::New { placement: None, .. } => note(|calls| &mut calls.malloc),
            ExprKind::Delete { frees: true, .. } => note(|calls| &mut calls.free),
            ExprKind::LibraryCall { name: "printf" | "vprintf", .. } => {
                note(|calls| &mut calls.printf)
            }
            ExprKind::Call(call) if call.callee.is_library() && call.callee.name() == "malloc" => {
                note(|calls| &mut calls.malloc)
            }
            ExprKind::Call(call) if call.callee.is_library() && call.callee.name() == "free" => {
                note(|calls| &mut calls.free)
            }
            ExprKind::Call(call) if !call.is_virtual => {
                let callee = self.sema.on_device(call.callee, self.arch);
                if self.sema.definition(callee).is_none() && !callee.is_library() {
                    self.found.unseen.push(Arc::new([callee.name().as_str().into()]));
                }
                // Compilers turn a tail call into a jump.
                let is_tail = tails.contains(&(std::ptr::from_ref(node) as usize));
                let reach = self.function(callee, self.users_code(node.at));
                if reach.is_partial
                    && call.is_certain
                    && !is_tail
                    && self.open.iter().any(|open| open.0.identity == callee.identity)
                {
                    self.note_recursion(node, callee, body);
                }
                self.found.add(&reach);
            }
            ExprKind::Call(_) | ExprKind::IndirectCall { .. } | ExprKind::Launch(_) => {
                self.found.calls.indirect = true
            }
            ExprKind::Global(global) if global.storage == Storage::DynamicShared => {
                self.found.has_dynamic_shared = true
            }
            ExprKind::Global(global) if global.storage == Storage::Shared => {
                let ty = self.sema.type_of_global(global);
                self.found.precision.note_declared(self.sema, ty);
                self.found
                    .shared
                    .insert(global.identity, self.sema.size_of(ty).exact().unwrap_or(0));
            }
            _ => {}
        }
    }

    fn note_recursion(&mut self, call: Node<'p>, callee: &'p Instance<'p>, body: &'p Body<'p>) {
        // Instances whose arguments are not known may be different functions.
        let mut cycle =
            self.open.iter().map(|open| open.0).skip_while(|it| it.identity != callee.identity);
        if cycle.any(|it| !it.arguments.is_empty())
            && self.open.iter().any(|open| is_partly_unknown(open.0.arguments))
        {
            return;
        }
        let is_direct = self.open.last().is_some_and(|open| open.0.identity == callee.identity);
        let bytes = if is_direct { stack::bytes_per_level(self.sema, body) } else { 0 };
        let recursion =
            Recursion { call: self.site(call.at), bytes_per_level: (bytes > 0).then_some(bytes) };
        self.found.calls.recursion.get_or_insert_with(|| Arc::new(recursion));
    }
}

/// The addresses of the expressions after which the function does nothing more.
fn tail_calls(body: &Body) -> FxHashSet<usize> {
    let mut tails = FxHashSet::default();
    let mut pending: Vec<Node> = Vec::new();
    for statement in &body.statements {
        statement.walk(&mut |inner| {
            pending.extend(if let Stmt::Return(value, _) = inner { *value } else { None })
        });
    }
    let mut last: Vec<&Stmt> = Vec::from_iter(body.statements.last());
    while let Some(statement) = last.pop() {
        match statement {
            Stmt::Evaluate(node) => pending.push(node),
            Stmt::Block(inner) => last.extend(inner.last()),
            Stmt::If { arms, otherwise } => {
                last.extend(arms.iter().map(|arm| &arm.1).chain(otherwise.as_deref()))
            }
            _ => {}
        }
    }
    while let Some(node) = pending.pop() {
        match node.kind {
            ExprKind::Conditional([_, yes, no]) => pending.extend([yes, no]),
            _ => _ = tails.insert(std::ptr::from_ref(node) as usize),
        }
    }
    tails
}

/// Whether an unknown stands among template arguments, at any depth.
fn is_partly_unknown(arguments: &[Argument]) -> bool {
    let (mut pending, mut seen) = (vec![arguments], FxHashSet::default());
    while let Some(arguments) = pending.pop() {
        for argument in flattened(arguments) {
            let ty = argument.ty().map(|ty| ty.without_reference());
            if matches!(argument, Argument::Unknown) || ty.is_some_and(Type::is_unknown) {
                return true;
            }
            let class = ty.and_then(Type::class).filter(|class| seen.insert(class.identity));
            pending.extend(class.map(|class| class.arguments));
        }
    }
    false
}
