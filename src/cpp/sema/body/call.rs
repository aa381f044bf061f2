//! Calls.

use super::expression::spelled;
use super::*;
use crate::cpp::library::{self, Known};
use crate::cpp::sema::conversion::Reach;
use crate::cpp::sema::function::Overload;
use crate::cpp::sema::index::NamespaceId;
use crate::cpp::sema::overload::{Candidates, Object, Resolution};
use crate::cpp::sema::{OverloadSet, TypeKind};
use crate::cpp::syntax::ast::{ExprKind as Written, Flags};
use crate::symbolic::Op;

impl<'p> Builder<'_, 'p> {
    pub(super) fn call(
        &mut self,
        callee: &'p ast::Expr,
        written: &'p [ast::Expr],
        at: TokenRange,
    ) -> Node<'p> {
        match &callee.kind {
            Written::Name(path) => self.call_by_name(path, written, at),
            Written::Parenthesized(inner)
                if matches!(inner.kind, Written::Name(_) | Written::Member { .. }) =>
            {
                self.call(inner, written, at)
            }
            Written::Member { object, name, is_arrow } => {
                let object = self.object_of(object, *is_arrow);
                if name.last.name == self.sema.names.destructor {
                    return self.unknown_call(None, vec![object], self.sema.basic.void, at);
                }
                match self.member_entity(object, name) {
                    Some(Entity::Functions(set)) => {
                        let arguments = self.expressions(written);
                        let call = self.call_set(
                            &[set],
                            self.explicit_arguments(name),
                            Some(object),
                            arguments,
                            at,
                        );
                        if name.is_qualified() { self.without_dispatch(call) } else { call }
                    }
                    Some(Entity::Field(..) | Entity::Global(_)) => {
                        self.call_value(callee, written, at)
                    }
                    _ => {
                        let arguments = self.expressions(written);
                        self.unknown_method(object, name.last.name, arguments, at)
                    }
                }
            }
            _ => self.call_value(callee, written, at),
        }
    }

    fn explicit_arguments(&self, path: &'p ast::Path) -> Option<&'p [Argument<'p>]> {
        Some(self.sema.list(self.sema.resolve_arguments(path.last.arguments.as_ref()?, self.scope)))
    }

    fn call_by_name(
        &mut self,
        path: &'p ast::Path,
        written: &'p [ast::Expr],
        at: TokenRange,
    ) -> Node<'p> {
        let sema = self.sema;
        let (found, arguments) =
            (sema.resolve_path(path, self.scope, Wanted::Anything), self.expressions(written));
        let mut sets = match found {
            Some(Entity::Type(ty)) if !ty.is_invalid() => {
                return self.construct(ty, &arguments, at);
            }
            Some(Entity::Functions(set)) => vec![set],
            None | Some(Entity::Unknown | Entity::Template(_) | Entity::Type(_)) => Vec::new(),
            Some(entity) => {
                let callee = self.entity(entity, path);
                return self.call_node(callee, arguments, at);
            }
        };
        let is_member =
            sets.iter().flat_map(|set| sema.overloads(set)).any(|it| it.class.is_some());
        if !path.is_qualified() && !is_member {
            let types: Vec<_> = arguments.iter().map(|it| it.ty).collect();
            sets.extend(sema.associated_functions(path.last.name, &types, self.scope.view));
        }
        if sets.is_empty() {
            if let Some(known) = library::known_function(&spelled(path)) {
                return self.library_call(known, &arguments, at);
            }
            // It may be a method of a base that is out of view.
            let is_open = |it: &Node<'p>| {
                !path.is_qualified()
                    && it.ty.class().is_some_and(|class| {
                        sema.ancestors(class).iter().any(|base| base.is_unknown())
                    })
            };
            let object = self.object.filter(is_open);
            return self.unknown_call(
                Some(spelled(path)),
                object.into_iter().chain(arguments).collect(),
                sema.basic.unknown,
                at,
            );
        }
        let call = self.call_set(
            &sets,
            self.explicit_arguments(path),
            self.object.filter(|_| is_member),
            arguments,
            at,
        );
        if path.is_qualified() { self.without_dispatch(call) } else { call }
    }

    fn library_call(&mut self, known: Known, arguments: &[Node<'p>], at: TokenRange) -> Node<'p> {
        let (sema, basic) = (self.sema, &self.sema.basic);
        let ty = match known.result {
            "void" => basic.void,
            "bool" => basic.bool,
            "int" => basic.int,
            "unsigned" => basic.unsigned,
            "long" => basic.long,
            "float" => basic.float,
            "double" => basic.double,
            name => match sema.look_up_in_namespace(
                NamespaceId::GLOBAL,
                name.into(),
                self.scope.view,
                Wanted::Types,
            ) {
                Some(Entity::Type(ty)) => ty,
                _ => basic.unknown,
            },
        };
        let each = arguments.iter().map(|argument| match argument.ty.class() {
            Some(class)
                if sema.conversion_functions(class).is_empty() || class.outer.part.is_library =>
            {
                self.materialized(argument)
            }
            _ => self.arithmetic_operand(argument),
        });
        let arguments = each.collect();
        self.value_of(ExprKind::LibraryCall { name: known.name, arguments }, ty, at)
    }

    fn without_dispatch(&self, node: Node<'p>) -> Node<'p> {
        let ExprKind::Call(call @ Call { is_virtual: true, .. }) = &node.kind else { return node };
        let call = Call { is_virtual: false, arguments: call.arguments.clone(), ..*call };
        self.node(ExprKind::Call(call), node.ty, node.category, node.at)
    }

    pub(super) fn call_method(
        &mut self,
        object: Node<'p>,
        name: Name,
        arguments: Vec<Node<'p>>,
        at: TokenRange,
    ) -> Node<'p> {
        match object
            .ty
            .class()
            .and_then(|class| self.sema.look_up_in_class(class, name, Wanted::Anything))
        {
            Some(Entity::Functions(set)) => {
                self.call_set(&[set], None, Some(object), arguments, at)
            }
            _ => self.unknown_method(object, name, arguments, at),
        }
    }

    fn unknown_method(
        &mut self,
        object: Node<'p>,
        name: Name,
        mut arguments: Vec<Node<'p>>,
        at: TokenRange,
    ) -> Node<'p> {
        let is_handle = object.ty.class().is_some_and(|class| self.sema.is_handle(class));
        if is_handle {
            // No method that is not modelled changes what the handle leads to.
            let call = self.unknown_call(Some(name), arguments, self.sema.basic.unknown, at);
            return self.sequence(object, call, at);
        }
        arguments.insert(0, object);
        self.unknown_call(Some(format!(".{name}").into()), arguments, self.sema.basic.unknown, at)
    }

    pub(super) fn call_set(
        &mut self,
        sets: &[&'p OverloadSet<'p>],
        explicit: Option<&'p [Argument<'p>]>,
        object: Option<Node<'p>>,
        arguments: Vec<Node<'p>>,
        at: TokenRange,
    ) -> Node<'p> {
        let sema = self.sema;
        if let ([set, same @ ..], None, None) = (sets, explicit, object)
            && same.iter().all(|it| std::ptr::eq(*it, *set))
            && let Some(overloads) = sema.closest_overloads(set, &arguments)
            && let Resolution::Chosen { instance, is_certain: true } = sema.resolve_call(
                &Candidates { overloads, explicit, object: None, reach: Reach::User },
                &arguments,
            )
            && instance.overload.arity == 0
        {
            return self.call_instance(instance, None, &arguments, true, self.loc(at));
        }
        let mut overloads: Vec<&Overload> = Vec::new();
        for (position, set) in sets.iter().enumerate() {
            if !sets[..position].iter().any(|earlier| std::ptr::eq(*earlier, *set)) {
                overloads.extend(sema.overloads(set));
            }
        }
        let candidates = Candidates {
            overloads,
            explicit,
            object: object.map(Object::Named),
            reach: Reach::User,
        };
        match self.narrowed(sema.resolve_call(&candidates, &arguments)) {
            Resolution::Chosen { instance, is_certain } => {
                self.call_instance(instance, object, &arguments, is_certain, self.loc(at))
            }
            // The overloads of a built-in function all do the same, though their results differ in type.
            Resolution::Undecided(all)
                if all.iter().all(|it| it.is_library() && !it.declaration().has_body()) =>
            {
                let call = self.call_instance(all[0], object, &arguments, false, self.loc(at));
                if call.is_place() || call.ty.is_aggregate() {
                    call
                } else {
                    self.derived(ExprKind::Same(call), sema.basic.unknown, call)
                }
            }
            _ if object.is_none()
                && let Some(known) = library::known_function(&sets[0].name) =>
            {
                self.library_call(known, &arguments, at)
            }
            _ => match object {
                Some(object) => self.unknown_method(object, sets[0].name, arguments, at),
                None => self.unknown_call(Some(sets[0].name), arguments, sema.basic.unknown, at),
            },
        }
    }

    /// Device code cannot mean a function that only the host has.
    pub(super) fn narrowed(&self, resolution: Resolution<'p>) -> Resolution<'p> {
        let is_host_only = |it: &Instance| {
            !it.has(Flags::DEVICE | Flags::GLOBAL | Flags::UNKNOWN_MACRO | Flags::CONSTEXPR)
                && !it.is_library()
                && it.kind() != FunctionKind::Lambda
                && !matches!(it.declaration().body, ast::Body::Defaulted)
        };
        match resolution {
            Resolution::Undecided(mut all) if self.is_device_only => {
                all.retain(|it| !is_host_only(it));
                match all[..] {
                    [] => Resolution::None,
                    [instance] => Resolution::Chosen { instance, is_certain: false },
                    _ => Resolution::Undecided(all),
                }
            }
            Resolution::Chosen { instance, is_certain: false }
                if self.is_device_only && is_host_only(instance) =>
            {
                Resolution::None
            }
            other => other,
        }
    }

    pub(super) fn call_instance(
        &mut self,
        callee: &'p Instance<'p>,
        object: Option<Node<'p>>,
        arguments: &[Node<'p>],
        is_certain: bool,
        at: Loc<'p>,
    ) -> Node<'p> {
        let sema = self.sema;
        let is_constructor = callee.kind() == FunctionKind::Constructor;
        let class = callee.overload.class.filter(|_| callee.overload.is_method());
        let object = match (class, object) {
            _ if is_constructor => None,
            (Some(class), Some(object)) => {
                let object = self.materialized(object);
                Some(self.viewed_as(object, class.ty()))
            }
            (Some(class), None) => {
                Some(self.node(ExprKind::Unknown, class.ty(), Category::Place, at))
            }
            (None, _) => None,
        };
        let arguments = self.passed(callee, arguments);
        let result =
            class.filter(|_| is_constructor).map_or_else(|| sema.result(callee), Class::ty);
        // These only change how their operand is seen, and so need not be called.
        if let ([only], true) = (&arguments[..], callee.is_library())
            && matches!(callee.name().as_str(), "move" | "forward")
        {
            return self.result_of(ExprKind::Same(only), result, at);
        }
        if let (&[a, b], "min" | "max", true) = (
            &arguments[..],
            callee.name().as_str(),
            callee.is_library() && !callee.declaration().has_body(),
        ) {
            let op = if callee.name() == "min" { Op::Min } else { Op::Max };
            let (a, b) = (self.arithmetic_operand(a), self.arithmetic_operand(b));
            let chosen = self.built_in(op, a, b, at.range);
            return if result.is_aggregate() { self.converted(chosen, result) } else { chosen };
        }
        let is_virtual = object.is_some() && sema.is_virtual(callee);
        self.result_of(
            ExprKind::Call(Call { callee, object, arguments, is_virtual, is_certain }),
            result,
            at,
        )
    }

    /// The arguments as the function takes them, with its defaults.
    pub(super) fn passed(
        &mut self,
        callee: &'p Instance<'p>,
        arguments: &[Node<'p>],
    ) -> Vec<Node<'p>> {
        let mut passed = Vec::with_capacity(callee.parameters.len());
        for (position, parameter) in callee.parameters.iter().enumerate() {
            let argument = arguments
                .get(position)
                .copied()
                .or_else(|| self.default_argument(callee, parameter.position));
            let argument = argument
                .unwrap_or_else(|| self.unknown(self.sema.basic.unknown, TokenRange::default()));
            passed.push(self.pass(argument, parameter.ty));
        }
        for extra in arguments.iter().skip(passed.len()) {
            passed.push(if extra.ty.class().is_some() {
                self.materialized(extra)
            } else {
                self.value(extra)
            });
        }
        passed
    }

    fn default_argument(&mut self, callee: &'p Instance<'p>, position: usize) -> Option<Node<'p>> {
        let (default, (function, outer)) = callee.overload.default_for(position)?;
        let arguments: Vec<_> = callee.arguments.iter().copied().map(Some).collect();
        let scope = self
            .sema
            .bind(crate::cpp::sema::function::template_head(function), &arguments, outer, &[])?
            .scope;
        let sema = self.sema;
        sema.nested(|| self.within(scope, |it| it.expression(default)))
    }

    fn pass(&mut self, argument: Node<'p>, ty: Type<'p>) -> Node<'p> {
        let value = self.converted(argument, ty);
        if ty.is_aggregate() { self.materialized(value) } else { value }
    }

    fn call_value(
        &mut self,
        callee: &'p ast::Expr,
        written: &'p [ast::Expr],
        at: TokenRange,
    ) -> Node<'p> {
        let (callee, arguments) = (self.expression(callee), self.expressions(written));
        self.call_node(callee, arguments, at)
    }

    fn call_node(
        &mut self,
        callee: Node<'p>,
        mut arguments: Vec<Node<'p>>,
        at: TokenRange,
    ) -> Node<'p> {
        match callee.kind {
            ExprKind::Overloads { set, explicit } => {
                return self.call_set(&[set], explicit, None, arguments, at);
            }
            ExprKind::Function(instance) => {
                return self.call_instance(instance, None, &arguments, true, self.loc(at));
            }
            _ if callee.ty.class().is_some() => {
                return self.call_method(callee, ast::special::CALL.into(), arguments, at);
            }
            _ => {}
        }
        let function = self.value(callee);
        let Some((result, arguments)) = self.passed_through(function, &arguments) else {
            arguments.insert(0, function);
            return self.unknown_call(None, arguments, self.sema.basic.unknown, at);
        };
        self.result_of(ExprKind::IndirectCall { function, arguments }, result, self.loc(at))
    }

    /// The result of a pointer to a function, and the arguments as it takes them.
    pub(super) fn passed_through(
        &mut self,
        pointer: Node<'p>,
        arguments: &[Node<'p>],
    ) -> Option<(Type<'p>, Vec<Node<'p>>)> {
        let TypeKind::Function(result, parameters) = pointer.ty.pointee()?.kind() else {
            return None;
        };
        let types = parameters
            .iter()
            .map(|it| it.ty().unwrap_or(self.sema.basic.unknown))
            .collect::<Vec<_>>();
        Some((
            result,
            arguments.iter().zip(types).map(|(argument, ty)| self.pass(argument, ty)).collect(),
        ))
    }

    /// Variables are given as places, since it may take them by reference.
    pub(super) fn unknown_call(
        &mut self,
        name: Option<Name>,
        arguments: Vec<Node<'p>>,
        ty: Type<'p>,
        at: TokenRange,
    ) -> Node<'p> {
        let is_variable = |builder: &Self, mut place: Node<'p>| loop {
            match place.kind {
                // Nothing but its own loop changes a counter.
                ExprKind::Local(id) => break !builder.counters.contains(&id),
                ExprKind::Global(_) | ExprKind::This | ExprKind::UnknownMember { .. } => {
                    break true;
                }
                ExprKind::Field { object, .. } => place = object,
                ExprKind::Same(pointer) => {
                    break matches!(pointer.kind, ExprKind::Load(_)) || pointer.is_place();
                }
                _ => break false,
            }
        };
        let each = arguments.into_iter().map(|argument| match () {
            () if argument.ty.class().is_some() => self.materialized(argument),
            () if argument.category == Category::Place
                && !argument.ty.is_const
                && !argument.ty.is_array()
                && is_variable(self, argument) =>
            {
                argument
            }
            () => self.value(argument),
        });
        let arguments = each.collect();
        self.value_of(ExprKind::UnknownCall { name, arguments }, ty, at)
    }
}
