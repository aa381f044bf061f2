//! Code that is out of view may do anything with what it can reach, so that is forgotten.

use super::call::Site;
use super::memory::TO_THE_END;
use super::{Evaluator, Event, Value};
use crate::cpp::sema::ir::{ExprKind, Node};
use crate::cpp::sema::{Instance, Type, identity_of};
use crate::cpp::summary::{Effects, is_writable_pointer};
use crate::cpp::syntax::ast::{Flags, FunctionKind, Name};
use crate::model::host::Space;
use crate::symbolic::Source;

/// Deeper than this, a closure that is handed over is not run.
const MAX_CALLBACK_DEPTH: usize = 48;

impl<'p> Evaluator<'_, 'p> {
    /// It gets a pointer, and may keep it and write to all that it leads to.
    pub fn hand_over(&mut self, value: &Value<'p>) {
        self.escape(value);
        let mut reached: Vec<_> = self.reachable([value]).into_iter().collect();
        reached.sort_unstable();
        for id in reached {
            if self.thread.is_some() && self.block(id).space != Space::Local {
                self.forget_numbers(id)
            } else {
                self.erase(id)
            }
        }
    }

    /// `&x.member` reaches only that member, but any other pointer may reach its whole block.
    pub fn forget_pointee(&mut self, value: &Value<'p>, node: Node<'p>) {
        if !node.is_place()
            && node.ty.pointee().is_none_or(|to| to.is_const)
            && !node.ty.is_unknown()
            || node.is_place() && node.ty.is_const
        {
            return;
        }
        let object = named_object(node).map(|ty| self.sema.size_of(ty).bytes as i64);
        value.for_each_leaf(&mut |leaf| {
            let Some(block) = self.existing_block(leaf) else { return };
            let start = if let Value::Pointer(pointer) = leaf {
                self.range(pointer.offset).exact()
            } else {
                None
            };
            match (start.and_then(|it| i64::try_from(it).ok()), object) {
                _ if self.thread.is_some() && self.block(block).space != Space::Local => {
                    self.forget_numbers(block)
                }
                (Some(start), Some(bytes)) => self.forget_range(block, start, start + bytes),
                _ => self.forget_range(block, 0, TO_THE_END),
            }
            let members: Vec<_> =
                self.blocks.members.get(&block).into_iter().flatten().map(|it| it.2).collect();
            members.into_iter().for_each(|member| self.erase(member));
        });
    }

    /// The same, and all that the pointers there lead to.
    fn give(&mut self, value: &Value<'p>, node: Node<'p>) {
        if node.ty.class().is_some_and(|class| self.sema.is_handle(class)) {
            return;
        }
        let is_const = if node.is_place() {
            node.ty.is_const
        } else {
            node.ty.pointee().is_some_and(|to| to.is_const)
        };
        if let Some(closure) = node.ty.class().filter(|class| class.closure.get().is_some()) {
            self.call_back(closure, value);
        }
        value.for_each_leaf(&mut |leaf| {
            if let Value::Function(function) = leaf {
                if function.has(Flags::GLOBAL) {
                    self.state.machine.forget_attributes()
                } else {
                    self.forget_variables()
                }
            }
        });
        let inner = match (named_object(node), value) {
            (Some(ty), Value::Pointer(pointer))
                if let Some(start) = self.range(pointer.offset).exact() =>
            {
                let contents = self.contents(pointer.block);
                let cells = contents
                    .cells_in(start as i64, start as i64 + self.sema.size_of(ty).bytes as i64)
                    .iter();
                Some(
                    cells
                        .filter_map(|cell| {
                            if let super::contents::Held::Value(it) = &cell.held {
                                Some(it.clone())
                            } else {
                                None
                            }
                        })
                        .collect::<Vec<_>>(),
                )
            }
            _ => None,
        };
        match inner {
            _ if is_const => self.escape(value),
            // It could keep the address of a variable, but hardly ever does.
            Some(inner) => {
                inner.iter().for_each(|held| self.hand_over(held));
                self.forget_pointee(value, node);
            }
            None => self.hand_over(value),
        }
    }

    /// It may call the closure, at any time.
    fn call_back(&mut self, closure: &'p crate::cpp::sema::Class<'p>, object: &Value<'p>) {
        let Some(function) = self.sema.call_operator(closure) else { return };
        if self.frames.len() < MAX_CALLBACK_DEPTH
            && (self.thread.is_some() || !function.has(Flags::DEVICE))
        {
            let at = self.frame().at;
            self.perhaps(|it| {
                _ = it.invoke(
                    function,
                    Site {
                        object: Some(object.clone()),
                        arguments: Vec::new(),
                        destination: None,
                        at,
                        node: None,
                    },
                )
            });
        }
    }

    /// The program's global variables may have been changed.
    pub fn forget_variables(&mut self) {
        if self.thread.is_none() {
            self.are_globals_stale = true;
            for position in 0..self.variables.len() {
                let variable = self.variables[position];
                if !self.contents(variable).is_forgotten() {
                    self.hand_over(&variable.into());
                }
            }
        }
    }

    /// A call of something that is not even declared.
    pub(super) fn unknown_call(
        &mut self,
        name: Option<Name>,
        nodes: &[Node<'p>],
        mut site: Site<'p>,
        is_discarded: bool,
    ) -> Value<'p> {
        for node in nodes {
            if !node.is_place() || node.ty.is_aggregate() {
                site.arguments.push((self.evaluate(node), node));
                continue;
            }
            let (value, address) = self.read_place(node, node);
            // A pointer that is in use is hardly ever passed to be replaced.
            let is_in_use = self.pointer_in_use(&value)
                || node.ty.pointee().is_some()
                    && matches!(value, Value::Int(_))
                    && value != Value::ZERO
                    && address.is_none()
                    && self
                        .register(node)
                        .is_some_and(|id| !matches!(self.state.slots[id.index()], Value::Unset));
            if !is_in_use {
                let changed = self.unknown(node.ty);
                self.write_place(node, address.as_ref(), changed);
            }
            site.arguments.push((value, self.sema.unknown_node(node.ty, node.at)));
        }
        let is_method = name.is_some_and(|name| name.starts_with('.'));
        self.forget_reachable(&site, is_discarded && !is_method);
        self.result_of_unseen(&site)
    }

    fn pointer_in_use(&mut self, value: &Value<'p>) -> bool {
        matches!(value, Value::Pointer(_) | Value::Choice(_))
            && self
                .pointer(value)
                .is_some_and(|it| !self.state.machine.has_ended(it.block.number()))
    }

    /// A call of a function that is declared, or of a pointer to one.
    pub(super) fn unseen_call(
        &mut self,
        declared: Option<&'p Instance<'p>>,
        site: Site<'p>,
    ) -> Value<'p> {
        let is_discarded = self.discarded.take().is_some();
        let is_const = declared.is_some_and(|it| it.declaration().is_const);
        if let Some(input) = declared.and_then(|function| self.property(function, &site)) {
            return input;
        }
        if let Some(object) = &site.object {
            match (declared.and_then(|it| it.overload.class), self.as_address(object)) {
                _ if is_const => self.escape(object),
                (Some(class), Value::Pointer(pointer))
                    if let Some(start) = self.range(pointer.offset).exact() =>
                {
                    let held = self.contents(pointer.block).clone();
                    held.values().for_each(|value| self.hand_over(value));
                    self.forget_range(
                        pointer.block,
                        start as i64,
                        start as i64 + self.sema.size_of(class.ty()).bytes as i64,
                    );
                }
                _ => self.hand_over(object),
            }
        }
        self.forget_reachable(&site, is_discarded && site.object.is_none());
        if !is_const {
            self.forget_variables();
            self.state.machine.forget_limits();
        }
        if declared.is_some_and(|it| it.has(Flags::NO_RETURN)) {
            self.stop();
        }
        self.result_of_unseen(&site)
    }

    /// A `const` method of an input, on constant arguments, gives the same input each time. So does a
    /// function that only reads one, and gives a count of 64 bits.
    fn property(&mut self, method: &'p Instance<'p>, site: &Site<'p>) -> Option<Value<'p>> {
        let node = site.node.filter(|it| !it.ty.is_aggregate() && !it.ty.is_void())?;
        let (object, arguments) = match (&site.object, &site.arguments[..], &method.parameters[..])
        {
            (Some(object), arguments, _) if method.declaration().is_const => (object, arguments),
            (None, [(object, _)], [only])
                if node.ty.width().is_some_and(|it| it.bits == 64 && it.is_signed)
                    && only
                        .ty
                        .pointee()
                        .or(only.ty.is_reference().then(|| only.ty.without_reference()))
                        .is_some_and(|to| to.is_const && to.class().is_some()) =>
            {
                (object, &[][..])
            }
            _ => return None,
        };
        let pointer = self.pointer(object)?;
        let super::contents::Held::Fill(super::contents::Fill::Symbols { version, shift, source }) =
            self.contents(pointer.block).read(
                self.range(pointer.offset).exact()? as i64,
                self.range(pointer.offset).exact()? as i64 + 1,
            )?
        else {
            return None;
        };
        let arguments = arguments
            .iter()
            .map(|it| self.range(it.0.term()?).exact())
            .collect::<Option<Vec<_>>>()?;
        let key = identity_of((
            version,
            self.range(pointer.offset).exact()? + i128::from(shift),
            method.identity,
            arguments,
        ));
        let value = match self.opaques.get(&key) {
            Some(known) => (*known).into(),
            None => self.symbol(
                if source == Source::Input { source } else { Source::Unknown },
                if node.is_place() { self.sema.basic.unknown } else { node.ty },
            ),
        };
        self.opaques.extend(value.term().map(|term| (key, term)));
        self.name_input(&value, || None, node);
        Some(value)
    }

    /// `may_check`: it is called for its effect alone, which may be to refuse its arguments.
    fn forget_reachable(&mut self, site: &Site<'p>, may_check: bool) {
        self.frame_mut().at = site.at;
        if let Some(node) = site.node {
            self.emit(Event::Unseen { arguments: &site.arguments, node });
        }
        // One that is given memory to write is there to work on it.
        let is_output = |node: Node| node.ty.pointee().is_some_and(|to| !to.is_const);
        let checks_sizes = may_check && !site.arguments.iter().any(|it| is_output(it.1));
        for (value, node) in &site.arguments {
            if let (Some(term), true) =
                (value.term(), checks_sizes && self.thread.is_none() && node.ty.pointee().is_none())
            {
                self.terms.withdraw_inputs(term);
            }
            self.give(value, node);
        }
        self.forget_escaped();

        let only_computes = matches!(site.node.map(|it| &it.kind), Some(ExprKind::UnknownCall { name: Some(name), .. }) if crate::cpp::library::only_computes(name));
        if self.thread.is_none() && !only_computes {
            self.state.machine.forget_order();
            self.state.machine.doubt_capture_mode();
        }
        self.last_unseen = site.node.filter(|_| may_check);
    }

    fn result_of_unseen(&mut self, site: &Site<'p>) -> Value<'p> {
        let result = self.unknown_result(site);
        if let Some(result) = result.term() {
            self.emit(Event::Answer { result, arguments: &site.arguments });
        }
        result
    }

    fn unknown_result(&mut self, site: &Site<'p>) -> Value<'p> {
        let ty = site
            .node
            .filter(|node| !node.is_place())
            .map_or(self.sema.basic.unknown, |node| node.ty);
        if let Some(destination) = &site.destination {
            self.fill_with_unknowns(destination, Some(self.sema.size_of(ty).bytes));
        }
        self.unknown(ty)
    }

    /// A function of the library that has no model: it may write through its pointers, and no more.
    pub fn harmless_call(&mut self, site: &Site<'p>) -> Value<'p> {
        self.forget_arguments(&site.arguments);
        self.unknown_result(site)
    }

    pub fn forget_arguments(&mut self, arguments: &[(Value<'p>, Node<'p>)]) {
        for (value, node) in arguments.iter().filter(|it| {
            !it.1.ty.is_aggregate() || !matches!(it.1.kind, ExprKind::Temporary { .. })
        }) {
            if !node.ty.class().is_some_and(|class| {
                class.outer.part.is_library && self.sema.layout(class).is_trivially_copied
            }) {
                self.forget_pointee(value, node);
            }
        }
    }

    /// A function in view that has been followed often enough.
    pub(super) fn unfollowed_call(
        &mut self,
        callee: &'p Instance<'p>,
        site: Site<'p>,
    ) -> Value<'p> {
        let Some(thread) = &self.thread else { return self.unseen_call(Some(callee), site) };
        if self.summaries.of(self.sema, callee, thread.arch).effects.contains(Effects::WRITES) {
            self.emit(Event::Unfollowed);
            let given = site.arguments.iter().zip(&callee.parameters).filter(|(_, it)| {
                is_writable_pointer(it.ty) || it.ty.without_reference().is_aggregate()
            });
            let object = site.object.iter().filter(|_| {
                !callee.declaration().is_const || callee.kind() == FunctionKind::Lambda
            });
            let mut reached: Vec<_> =
                self.reachable(given.map(|it| &it.0.0).chain(object)).into_iter().collect();
            reached.sort_unstable();
            reached.retain(|id| !self.block(*id).ty.is_some_and(|ty| ty.is_const));
            reached.into_iter().for_each(|id| self.forget_numbers(id));
        }
        self.unknown_result(&site)
    }
}

/// The type of the one object that an argument names or points to, as `&x.member` does.
fn named_object<'p>(node: Node<'p>) -> Option<Type<'p>> {
    match node.kind {
        ExprKind::Same(inner) | ExprKind::Convert(inner) if !node.is_place() => named_object(inner),
        ExprKind::Same(pointer)
            if matches!(pointer.kind, ExprKind::Advance { .. }) && node.ty.pointee().is_none() =>
        {
            None
        }
        _ if node.is_place() && !node.ty.is_unknown() => Some(node.ty),
        _ => None,
    }
}
