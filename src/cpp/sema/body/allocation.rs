//! `new` and `delete`, and the operators by which a class or a program does its own allocation.

use super::*;
use crate::cpp::sema::function::Overload;
use crate::cpp::sema::index::NamespaceId;
use crate::cpp::sema::{Extent, OverloadSet, TypeKind};
use crate::symbolic::Op;

impl<'p> Builder<'_, 'p> {
    pub(super) fn new_expression(&mut self, new: &'p ast::New, at: TokenRange) -> Node<'p> {
        let sema = self.sema;
        let ty = sema.resolve_type(&new.ty, self.scope);
        let count = new.count.as_ref().map(|count| {
            let count = self.expression(count);
            self.converted(count, sema.basic.size)
        });
        let made = match count.map(Expr::integer) {
            None => ty,
            Some(count) => sema.make_type(TypeKind::Array(
                ty,
                count.map_or(Extent::Unknown, |it| Extent::Known(it as u64)),
            )),
        };
        let extra = self.expressions(&new.placement);
        let address = extra.last().copied().filter(|it| it.ty.element().is_some());
        let name = if count.is_some() { "operatornew[]" } else { "operatornew" };
        let own = self.class_operator(ty, name).filter(|_| !new.is_global);
        let replaced = || self.global_operator(name).filter(|_| address.is_none());
        let placement = match own.or_else(replaced) {
            Some(set) => {
                let each = self.bytes_of(ty, at);
                let bytes = count.map_or(each, |count| self.built_in(Op::Mul, count, each, at));
                let arguments = [bytes].into_iter().chain(extra).collect();
                Some(self.call_set(&[set], None, None, arguments, at))
            }
            None => address.map(|it| self.value(it)),
        };
        let value = self.initialize_as_written(made, &new.initializer, at);
        self.value_of(ExprKind::New { ty, count, placement, value }, sema.pointer_to(ty), at)
    }

    pub(super) fn delete_expression(
        &mut self,
        delete: &'p ast::Delete,
        at: TokenRange,
    ) -> Node<'p> {
        let (sema, is_array) = (self.sema, delete.is_array);
        let operand = self.expression(&delete.operand);
        let pointer = self.arithmetic_operand(operand);
        let ty = pointer.ty.pointee().unwrap_or(sema.basic.unknown);
        let name = if is_array { "operatordelete[]" } else { "operatordelete" };
        let own = self.class_operator(ty, name).filter(|_| !delete.is_global);
        let Some(set) = own.or_else(|| self.global_operator(name)) else {
            let kind = ExprKind::Delete { pointer, is_array, frees: true };
            return self.value_of(kind, sema.basic.void, at);
        };
        let kind = ExprKind::Delete { pointer, is_array, frees: false };
        let mut arguments = vec![self.value_of(kind, sema.pointer_to(sema.basic.void), at)];
        if sema.overloads(set).iter().all(|it| it.declarations[0].0.parameters.len() > 1) {
            arguments.push(self.unknown(sema.basic.size, at));
        }
        self.call_set(&[set], None, None, arguments, at)
    }

    fn bytes_of(&mut self, ty: Type<'p>, at: TokenRange) -> Node<'p> {
        match self.sema.size_of(ty).exact() {
            Some(bytes) => self.integer(bytes.into(), self.sema.basic.size, at),
            None => self.unknown(self.sema.basic.size, at),
        }
    }

    fn class_operator(&self, ty: Type<'p>, name: &str) -> Option<&'p OverloadSet<'p>> {
        match self.sema.look_up_in_class(ty.class()?, name.into(), Wanted::Anything)? {
            Entity::Functions(set) => Some(set),
            _ => None,
        }
    }

    /// The program's replacement for the library's own. Device code keeps the device heap.
    fn global_operator(&self, name: &str) -> Option<&'p OverloadSet<'p>> {
        let (sema, view) = (self.sema, self.scope.view);
        let found =
            sema.look_up_in_namespace(NamespaceId::GLOBAL, name.into(), view, Wanted::Anything);
        let Entity::Functions(set) = found? else { return None };
        let replaces = |it: &Overload| it.declarations[0].0.parameters.len() == 1;
        (!self.is_device_only && sema.overloads(set).iter().any(|it| replaces(it))).then_some(set)
    }
}
