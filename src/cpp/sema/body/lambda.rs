//! Lambdas, as classes that hold what they capture.

use super::*;
use crate::cpp::sema::OverloadSet;
use crate::cpp::sema::layout::Layout;
use crate::cpp::syntax::ast::CaptureMode;

pub struct Closure<'p> {
    pub call: &'p OverloadSet<'p>,
}

/// A closure that is being put together.
struct Captures<'p> {
    layout: Layout<'p>,
    parts: Vec<(u64, Node<'p>)>,
}

impl<'p> Builder<'_, 'p> {
    pub(super) fn lambda(&mut self, lambda: &'p ast::Lambda, at: TokenRange) -> Node<'p> {
        let sema = self.sema;
        let class = sema.new_class("lambda".into(), sema.inner_scope(self.scope, at), None, &[]);
        let inside = sema.inner_scope(sema.class_scope(class, class.outer), "captures");
        let mut captures = Captures { layout: Layout::empty(), parts: Vec::new() };
        let mut needs_this = lambda.copies_this
            || self.scope.part.tokens.all()[at.indices()].iter().any(|token| token.is("this"));
        for name in self.names_in(at) {
            let listed = lambda.captures.iter().find(|capture| capture.name == name);
            let Some(mode) = listed.map(|capture| capture.mode).or(lambda.default) else {
                continue;
            };
            let entity = match (
                listed.and_then(|capture| capture.initializer.as_ref()),
                sema.look_up(name, self.scope, Wanted::Anything),
            ) {
                (Some(initializer), _) => {
                    let value = self.expression(initializer);
                    self.capture(value, mode, &mut captures)
                }
                (None, Some(found @ Entity::Local(local))) if local.constant.is_none() => {
                    let place = self.local_named(found, at);
                    self.capture(place, mode, &mut captures)
                }
                (None, Some(Entity::Pack { elements: all @ [Entity::Local(_), ..], .. })) => {
                    let each = all.iter().map(|element| {
                        let place = self.local_named(*element, at);
                        self.capture(place, mode, &mut captures)
                    });
                    sema.pack(each.collect())
                }
                (None, found) => {
                    needs_this |= matches!(found, Some(Entity::Field(..)))
                        || matches!(found, Some(Entity::Functions(set)) if sema.overloads(set).iter().any(|it| it.is_method()));
                    continue;
                }
            };
            inside.declare(name, entity);
        }
        let this = match self.object.filter(|_| needs_this) {
            Some(object) => self.capture(
                object,
                if lambda.copies_this { CaptureMode::ByValue } else { CaptureMode::ByReference },
                &mut captures,
            ),
            None => Entity::Unknown,
        };
        inside.declare(sema.names.this, this);
        let Captures { mut layout, parts } = captures;
        // The compiler may leave out, or add, what is named but never used.
        (layout.size.is_exact, layout.has_constructors) = (false, true);
        class.layout.get_or_make(|| layout.finish());
        let call = sema.set_of(
            lambda.function.name.last.name,
            vec![(&lambda.function, inside)],
            Vec::new(),
        );
        class.closure.get_or_init(|| Closure { call });
        self.value_of(
            ExprKind::Aggregate { parts, is_zeroed: false, address: None },
            class.ty(),
            at,
        )
    }

    fn capture(
        &mut self,
        source: Node<'p>,
        mode: CaptureMode,
        captures: &mut Captures<'p>,
    ) -> Entity<'p> {
        let is_indirect = mode == CaptureMode::ByReference;
        let (ty, value) = if is_indirect {
            let place = self.materialized(source);
            (source.ty, self.address_of(place))
        } else {
            let ty = if source.ty.is_array() { source.ty } else { self.sema.decayed(source.ty) };
            (ty, self.converted(source, ty))
        };
        let offset = captures.layout.add(
            self.sema,
            FieldKind::Capture,
            if is_indirect { value.ty } else { ty },
            1,
        );
        captures.parts.push((offset, value));
        let name = LocalName {
            owner: 0,
            storage: LocalStorage::Captured(offset),
            ty,
            is_indirect,
            constant: None,
        };
        Entity::Local(self.sema.arenas.locals.alloc(name))
    }

    /// In a lambda's body, `this` is what the closure holds of it.
    pub(super) fn enter_closure(&mut self, closure: Node<'p>) {
        self.closure = Some(closure);
        let captured = self.sema.look_up(self.sema.names.this, self.scope, Wanted::Anything);
        self.object = captured
            .filter(|it| matches!(it, Entity::Local(_)))
            .map(|it| self.local_named(it, closure.at.range));
    }
}
