//! Conversions and casts.

use super::initialize::Init;
use super::*;
use crate::cpp::sema::TypeKind;
use crate::cpp::sema::conversion::Conversion;
use crate::cpp::syntax::ast::CastKind;

impl<'p> Builder<'_, 'p> {
    /// The value of a scalar, or the address of an array's first element. A class stays as it is.
    pub(super) fn value(&mut self, node: Node<'p>) -> Node<'p> {
        let ty = self.sema.decayed(node.ty);
        let kind = match node.kind {
            ExprKind::Overloads { .. } => {
                let function = self.function_named(node, None);
                return self.value(function);
            }
            _ if node.ty.is_array() => ExprKind::Same(self.materialized(node)),
            _ if !node.is_place() || node.ty.class().is_some() => return node,
            _ if matches!(node.ty.kind(), TypeKind::Function(..)) => ExprKind::Same(node),
            _ if let Some(constant) = self.constant_at(node) => ExprKind::Integer(constant),
            ExprKind::Assign { place, value } => ExprKind::Assign { place, value },
            ExprKind::Update { place, value, gives_old } => {
                ExprKind::Update { place, value, gives_old }
            }
            ExprKind::Conditional([test, yes, no]) => {
                ExprKind::Conditional([test, self.value(yes), self.value(no)])
            }
            ExprKind::Sequence(first, second) => ExprKind::Sequence(first, self.value(second)),
            ExprKind::Unknown => ExprKind::Unknown,
            _ => ExprKind::Load(node),
        };
        self.derived(kind, ty, node)
    }

    fn constant_at(&self, place: Node<'p>) -> Option<i128> {
        match place.kind {
            ExprKind::Local(id) => self.constants.get(&id).copied(),
            ExprKind::Global(global) => self.sema.constant_of(global, place.ty),
            _ => None,
        }
    }

    /// The node where only its effects count.
    pub(super) fn discard(&mut self, node: Node<'p>) -> Node<'p> {
        match node.kind {
            ExprKind::Local(_) | ExprKind::Overloads { .. } | ExprKind::Global(_) => {
                self.derived(ExprKind::Unknown, self.sema.basic.void, node)
            }
            ExprKind::Assign { .. } | ExprKind::Update { .. } if !node.ty.is_aggregate() => {
                self.value(node)
            }
            ExprKind::Sequence(first, second) => {
                let second = self.discard(second);
                self.derived(ExprKind::Sequence(first, second), self.sema.basic.void, node)
            }
            ExprKind::Conditional([test, yes, no]) if node.is_place() => {
                let kind = ExprKind::Conditional([test, self.discard(yes), self.discard(no)]);
                self.derived(kind, self.sema.basic.void, node)
            }
            _ if node.ty.is_aggregate() => self.materialized(node),
            _ => node,
        }
    }

    /// The node as a place: itself, or a temporary that holds it.
    pub(super) fn materialized(&mut self, node: Node<'p>) -> Node<'p> {
        if node.is_place() {
            return node;
        }
        let local = self.new_local(None, node.ty, node.at.range);
        self.locals[local.index()].at = node.at;
        self.node(
            ExprKind::Temporary { local, value: node, is_extended: false },
            node.ty,
            Category::Expiring,
            node.at,
        )
    }

    pub(super) fn address_of(&self, place: Node<'p>) -> Node<'p> {
        self.derived(ExprKind::Same(place), self.sema.pointer_to(place.ty), place)
    }

    pub(super) fn moved(&self, place: Node<'p>) -> Node<'p> {
        self.node(ExprKind::Same(place), place.ty, Category::Expiring, place.at)
    }

    /// The function that a name stands for, as a place; unknown if it could be several.
    pub(super) fn function_named(&mut self, name: Node<'p>, target: Option<Type<'p>>) -> Node<'p> {
        let ExprKind::Overloads { set, explicit } = name.kind else { return name };
        match self.sema.resolve_address(self.sema.overloads(set), explicit, target) {
            Some(instance) => self.function_value(instance, name.at),
            None => self.derived(ExprKind::Unknown, self.sema.basic.unknown, name),
        }
    }

    pub(super) fn function_value(&self, instance: &'p Instance<'p>, at: Loc<'p>) -> Node<'p> {
        self.node(
            ExprKind::Function(instance),
            self.sema.type_of_function(instance),
            Category::Place,
            at,
        )
    }

    /// A copy-initialised value of the type.
    pub(super) fn converted(&mut self, node: Node<'p>, to: Type<'p>) -> Node<'p> {
        let made = self.initialize(to, Init::Copy(node), node.at.range);
        made.unwrap_or_else(|| self.derived(ExprKind::Unknown, to, node))
    }

    /// The node as a condition.
    pub(super) fn truth(&mut self, node: Node<'p>) -> Node<'p> {
        self.scalar(node, self.sema.basic.bool, true)
    }

    /// A value that the built-in operators take: a class becomes what it converts to.
    pub(super) fn arithmetic_operand(&mut self, node: Node<'p>) -> Node<'p> {
        let Some(class) = node.ty.class() else { return self.value(node) };
        let all = self.sema.conversion_functions(class);
        let usable =
            all.iter().filter(|it| it.arity == 0 && !it.flags.contains(ast::Flags::EXPLICIT));
        let each = usable
            .filter_map(|it| self.sema.instance(it, &[]))
            .filter(|it| !self.sema.result(it).without_reference().is_aggregate());
        let best = each.min_by_key(|it| {
            (self.sema.result(it).is_bool(), it.declaration().is_const != node.ty.is_const)
        });
        let converted = match best {
            Some(instance) => self.call_instance(instance, Some(node), &[], true, node.at),
            None => self.unknown_operation(&[node], self.sema.basic.unknown, node.at),
        };
        self.value(converted)
    }

    /// Converts to a type that is no class, array or reference.
    pub(super) fn scalar(&mut self, node: Node<'p>, to: Type<'p>, is_explicit: bool) -> Node<'p> {
        let (sema, to) = (self.sema, to.unqualified());
        let node = match (&node.kind, node.ty.class()) {
            (ExprKind::Overloads { .. }, _) => self.function_named(node, Some(to)),
            (_, Some(class)) if let Some(closure) = class.closure.get() => {
                let function = sema.resolve_address(sema.overloads(closure.call), None, Some(to));
                function.map_or_else(
                    || self.derived(ExprKind::Unknown, to, node),
                    |it| self.function_value(it, node.at),
                )
            }
            (_, Some(class)) => {
                match sema.choose_conversion(class, node.ty.is_const, to, is_explicit) {
                    Some((instance, _)) => {
                        self.call_instance(instance, Some(node), &[], true, node.at)
                    }
                    None => self.unknown_operation(&[node], to, node.at),
                }
            }
            _ => node,
        };
        let node = self.value(node);
        match (node.ty.pointee().and_then(Type::class), to.pointee().and_then(Type::class)) {
            _ if node.ty == to && !to.is_unknown() => node,
            (Some(from), Some(class))
                if let Some(moved) = self.along_hierarchy(node, from, class, to) =>
            {
                moved
            }
            _ if let Some(value) = node.integer() => match to.width() {
                _ if to.is_bool() => self.derived(ExprKind::Integer((value != 0).into()), to, node),
                // A value that does not fit stays visible as one that has wrapped.
                Some(width)
                    if width.wrap(value) != value
                        && value > i128::from(u32::MAX >> 1)
                        && !is_explicit =>
                {
                    self.derived(ExprKind::Convert(node), to, node)
                }
                Some(width) => self.derived(ExprKind::Integer(width.wrap(value)), to, node),
                None if to.is_float() => self.derived(ExprKind::Convert(node), to, node),
                None => self.derived(ExprKind::Integer(value), to, node),
            },
            _ if node.ty.pointee().is_some() && to.pointee().is_some() => {
                self.derived(ExprKind::Same(node), to, node)
            }
            _ => self.derived(ExprKind::Convert(node), to, node),
        }
    }

    /// An address of one class as that of its base, or of the class that it is a base of.
    fn along_hierarchy(
        &self,
        address: Node<'p>,
        from: &'p Class<'p>,
        to: &'p Class<'p>,
        ty: Type<'p>,
    ) -> Option<Node<'p>> {
        let up = self.sema.subobject(from, to).map(|(offset, is_exact)| (offset as i64, is_exact));
        let (offset, is_exact) = up.or_else(|| {
            self.sema.subobject(to, from).map(|(offset, is_exact)| (-(offset as i64), is_exact))
        })?;
        let kind = if offset == 0 {
            ExprKind::Same(address)
        } else {
            ExprKind::Field { object: address, offset, is_exact, name: None }
        };
        Some(self.node(kind, ty, address.category, address.at))
    }

    /// The place as one of the type, which may be a base of its own or derived from it.
    pub(super) fn viewed_as(&self, place: Node<'p>, ty: Type<'p>) -> Node<'p> {
        match (place.ty.class(), ty.class()) {
            _ if place.ty.unqualified() == ty.unqualified() => place,
            (Some(from), Some(to))
                if let Some(moved) =
                    self.along_hierarchy(place, from, to, ty.qualified_like(place.ty)) =>
            {
                moved
            }
            _ => self.node(ExprKind::Same(place), ty, place.category, place.at),
        }
    }

    /// The place that a reference of this type is bound to.
    pub(super) fn bind_reference(&mut self, node: Node<'p>, reference: Type<'p>) -> Node<'p> {
        let to = reference.without_reference();
        let node = self.function_named(node, Some(to));
        let is_related = self.sema.relation(node.ty, to) != Conversion::Impossible
            || node.ty.is_unknown()
            || to.is_unknown();
        if is_related
            && !matches!(node.kind, ExprKind::List(_))
            && (self.constant_at(node).is_none() || !to.is_const)
        {
            let is_retyped = node.ty.is_unknown() && !node.is_place() && to.is_aggregate();
            let place = if is_retyped { self.converted(node, to) } else { node };
            let place = self.materialized(place);
            // A class that is out of view has no room here for the members of this one.
            if node.ty.is_unknown() && to.is_aggregate() && node.is_place() {
                return self.foreign_object(place, to);
            }
            return self.viewed_as(place, to);
        }
        if let Some(class) = node.ty.class()
            && let Some((instance, _)) =
                self.sema.choose_conversion(class, node.ty.is_const, to, false)
            && self.sema.result(instance).is_reference()
        {
            return self.call_instance(instance, Some(node), &[], true, node.at);
        }
        let value = self.converted(node, to.unqualified());
        self.materialized(value)
    }

    /// Something of unknown type, seen as an object of a known one.
    pub(super) fn foreign_object(&mut self, unknown: Node<'p>, ty: Type<'p>) -> Node<'p> {
        let object = self.value(unknown);
        self.node(
            ExprKind::UnknownMember { object, name: "(object)".into() },
            ty,
            Category::Place,
            unknown.at,
        )
    }

    pub(super) fn cast(
        &mut self,
        kind: CastKind,
        ty: Type<'p>,
        operand: Node<'p>,
        at: TokenRange,
    ) -> Node<'p> {
        let made = match kind {
            _ if ty.is_void() => {
                let effects = self.discard(operand);
                return self.value_of(ExprKind::Sequence(effects, self.unknown(ty, at)), ty, at);
            }
            CastKind::Dynamic => {
                let pointer =
                    if operand.ty.class().is_some() { operand } else { self.value(operand) };
                let kind = ExprKind::UnknownCall { name: None, arguments: vec![pointer] };
                return self.result_of(kind, ty, self.loc(at));
            }
            CastKind::Reinterpret if ty.is_reference() => self.materialized(operand),
            _ if ty.is_reference() && operand.is_place() && !ty.without_reference().is_const => {
                self.viewed_as(operand, ty.without_reference())
            }
            _ if ty.is_reference() => self.bind_reference(operand, ty),
            _ if ty.is_aggregate() => {
                return self
                    .initialize(ty, Init::Direct(&[operand]), at)
                    .unwrap_or_else(|| self.unknown(ty, at));
            }
            CastKind::Reinterpret if operand.ty.element().is_some() && ty.pointee().is_some() => {
                self.value(operand)
            }
            _ if ty.is_unknown() => self.converted(operand, ty),
            _ => self.scalar(operand, ty, true),
        };
        let kind = made.integer().map_or(ExprKind::Same(made), ExprKind::Integer);
        self.result_of(kind, ty, self.loc(at))
    }
}
