//! Names and members, as the expressions that they stand for.

use super::expression::spelled;
use super::*;
use crate::cpp::sema::identity_of;
use crate::cpp::sema::layout::Field;

impl<'p> Builder<'_, 'p> {
    pub(super) fn name(&mut self, path: &'p ast::Path) -> Node<'p> {
        match self.sema.resolve_path(path, self.scope, Wanted::Anything) {
            Some(entity) => self.entity(entity, path),
            None if let Some(value) = crate::cpp::library::constant(&path.last.name) => {
                self.integer(value, self.sema.basic.int, path.at)
            }
            None => {
                self.place(ExprKind::Undeclared(spelled(path)), self.sema.basic.unknown, path.at)
            }
        }
    }

    pub fn entity(&mut self, entity: Entity<'p>, path: &'p ast::Path) -> Node<'p> {
        let (sema, at) = (self.sema, path.at);
        match entity {
            Entity::Local(_) => self.local_named(entity, at),
            Entity::Global(global) => self.global(global, at),
            Entity::Argument(Argument::Value(value, ty)) => self.integer(value, ty, at),
            Entity::Argument(Argument::Function(instance)) => {
                self.function_value(instance, self.loc(at))
            }
            // A template's unknown argument is at least the same wherever it is named.
            Entity::Argument(_) => {
                self.value_of(ExprKind::Opaque(identity_of(path.last.name)), sema.basic.long, at)
            }
            Entity::Field(owner, position) => {
                let object =
                    self.object.unwrap_or_else(|| self.place(ExprKind::Unknown, owner.ty(), at));
                self.member(object, owner, position, at)
            }
            Entity::Functions(set) => {
                let explicit = path
                    .last
                    .arguments
                    .as_ref()
                    .map(|it| sema.list(sema.resolve_arguments(it, self.scope)));
                self.value_of(ExprKind::Overloads { set, explicit }, sema.basic.unknown, at)
            }
            // `cudaMemcpyKind::cudaMemcpyDefault`, where the library has only a plain integer.
            Entity::Type(_) if let Some(value) = crate::cpp::library::constant(&path.last.name) => {
                self.integer(value, sema.basic.int, at)
            }
            Entity::Type(ty) if ty.is_invalid() => self.unknown(ty, at),
            _ if path.qualifiers.iter().chain([&path.last]).any(|it| it.arguments.is_some()) => {
                self.unknown(sema.basic.unknown, at)
            }
            _ => self.value_of(
                ExprKind::Opaque(identity_of((spelled(path), self.owner))),
                sema.basic.unknown,
                at,
            ),
        }
    }

    pub(super) fn local_named(&mut self, entity: Entity<'p>, at: TokenRange) -> Node<'p> {
        let Entity::Local(local) = entity else { return self.unknown(self.sema.basic.unknown, at) };
        let ty = local.ty.without_reference();
        let held = if local.is_indirect { self.sema.pointer_to(ty) } else { ty };
        let storage = match (local.storage, self.closure, local.constant) {
            (LocalStorage::Own(id), ..) if local.owner == self.owner => self.local(id, at),
            (.., Some(constant)) => return self.integer(constant, ty.unqualified(), at),
            (LocalStorage::Captured(offset), Some(object), _) => self.place(
                ExprKind::Field { object, offset: offset as i64, is_exact: true, name: None },
                held,
                at,
            ),
            _ => return self.place(ExprKind::Unknown, ty, at),
        };
        if !local.is_indirect {
            return storage;
        }
        self.place(ExprKind::Same(self.derived(ExprKind::Load(storage), held, storage)), ty, at)
    }

    pub(super) fn global(&mut self, global: &'p Global<'p>, at: TokenRange) -> Node<'p> {
        let ty = self.sema.type_of_global(global);
        self.referent(self.place(ExprKind::Global(global), ty, at))
    }

    /// What the storage refers to, if its type is a reference.
    fn referent(&self, storage: Node<'p>) -> Node<'p> {
        if !storage.ty.is_reference() {
            return storage;
        }
        let pointer = self.sema.pointer_to(storage.ty);
        let storage = self.node(ExprKind::Same(storage), pointer, Category::Place, storage.at);
        let to = pointer.pointee().unwrap_or(self.sema.basic.unknown);
        self.node(
            ExprKind::Same(self.derived(ExprKind::Load(storage), pointer, storage)),
            to,
            Category::Place,
            storage.at,
        )
    }

    /// What stands before `.` or `->`, as a place if it is a class.
    pub(super) fn object_of(&mut self, written: &'p ast::Expr, is_arrow: bool) -> Node<'p> {
        const MAX_ARROWS: usize = 8;
        let mut object = self.expression(written);
        if !is_arrow {
            return if object.ty.class().is_some() { self.materialized(object) } else { object };
        }
        for _ in 0..MAX_ARROWS {
            if object.ty.class().is_none() {
                break;
            }
            object = self.call_method(object, "operator->".into(), Vec::new(), written.at);
        }
        if object.ty.is_unknown() { object } else { self.dereference(object, written.at) }
    }

    pub(super) fn member_entity(
        &mut self,
        object: Node<'p>,
        name: &'p ast::Path,
    ) -> Option<Entity<'p>> {
        let class = object.ty.class()?;
        if name.is_qualified() {
            let inside = self.sema.class_scope(class, self.scope);
            return self.sema.resolve_path(name, inside, Wanted::Anything);
        }
        let found = self.sema.look_up_in_class(class, name.last.name, Wanted::Anything)?;
        Some(self.sema.with_arguments(found, &name.last, self.scope))
    }

    pub(super) fn member(
        &mut self,
        object: Node<'p>,
        owner: &'p Class<'p>,
        position: u32,
        at: TokenRange,
    ) -> Node<'p> {
        match object.ty.class().and_then(|class| self.sema.field(class, owner, position)) {
            Some(field) => self.field(object, &field, at),
            None => {
                let ty = self
                    .sema
                    .field(owner, owner, position)
                    .map_or(self.sema.basic.unknown, |it| it.ty);
                self.place(ExprKind::Unknown, ty.without_reference(), at)
            }
        }
    }

    /// Where a member is kept, which for a reference is not what it names.
    pub(super) fn storage_of(
        &self,
        object: Node<'p>,
        field: &Field<'p>,
        at: TokenRange,
    ) -> Node<'p> {
        let is_mutable =
            field.variable().is_some_and(|it| it.specifiers.flags.contains(ast::Flags::MUTABLE));
        let ty = if is_mutable { field.ty } else { field.ty.qualified_like(object.ty) };
        let kind = ExprKind::Field {
            object,
            offset: field.offset as i64,
            is_exact: field.is_exact,
            name: field.name(),
        };
        self.node(kind, ty, object.category, self.loc(at))
    }

    pub(super) fn field(&self, object: Node<'p>, field: &Field<'p>, at: TokenRange) -> Node<'p> {
        let storage = self.storage_of(object, field, at);
        if field.variable().is_some_and(|it| it.is_bit_field) {
            let lost = self.place(ExprKind::Unknown, field.ty, at);
            return self.place(ExprKind::Sequence(self.address_of(storage), lost), field.ty, at);
        }
        self.referent(storage)
    }

    pub(super) fn unknown_member(
        &mut self,
        object: Node<'p>,
        name: Name,
        at: TokenRange,
    ) -> Node<'p> {
        let object = match object.kind {
            ExprKind::Same(pointer)
                if object.is_place() && pointer.ty.pointee().is_some() && !pointer.is_place() =>
            {
                pointer
            }
            _ if object.ty.is_aggregate() => {
                let place = self.materialized(object);
                self.address_of(place)
            }
            _ => self.value(object),
        };
        self.place(ExprKind::UnknownMember { object, name }, self.sema.basic.unknown, at)
    }
}
