//! Expressions, from their syntax to typed nodes.

use super::initialize::Init;
use super::*;
use crate::cpp::sema::types::Traits;
use crate::cpp::sema::{Extent, TypeKind, identity_of};
use crate::cpp::syntax::ast::{CastKind, ExprKind as Written};
use crate::symbolic::Op;

impl<'p> Builder<'_, 'p> {
    pub fn expression(&mut self, written: &'p ast::Expr) -> Node<'p> {
        let (sema, at) = (self.sema, written.at);
        match &written.kind {
            Written::Integer(value, ty) => {
                self.integer((*value).into(), sema.basic.builtin(*ty), at)
            }
            Written::Real(value, ty) => {
                self.value_of(ExprKind::Real(*value), sema.basic.builtin(*ty), at)
            }
            Written::Text(text) => {
                let ty = sema.make_type(TypeKind::Array(
                    sema.basic.char,
                    Extent::Known(text.len() as u64 + 1),
                ));
                self.place(ExprKind::Text(text), ty.qualified(true, false), at)
            }
            Written::Null => self.integer(0, sema.basic.null, at),
            Written::This => match self.object {
                Some(object) => {
                    self.value_of(ExprKind::Same(object), sema.pointer_to(object.ty), at)
                }
                None => self.unknown(sema.basic.unknown, at),
            },
            Written::Name(path) => self.name(path),
            Written::Parenthesized(inner) | Written::Expansion(inner) => self.expression(inner),
            Written::Unary(op, operand) => {
                let operand = self.expression(operand);
                self.unary(*op, operand, at)
            }
            Written::Binary(op, left, right) => {
                let left = self.expression(left);
                match (op, left.integer()) {
                    (Op::And, Some(0)) => return self.integer(0, sema.basic.bool, at),
                    (Op::Or, Some(value)) if value != 0 => {
                        return self.integer(1, sema.basic.bool, at);
                    }
                    _ => {}
                }
                let right = self.expression(right);
                self.binary(*op, left, right, at)
            }
            Written::Assign(op, place, value) => {
                let (place, value) = (self.expression(place), self.expression(value));
                self.assign(*op, place, value, at)
            }
            Written::Increment { operand, op, is_prefix } => {
                let operand = self.expression(operand);
                self.increment(operand, *op, *is_prefix, at)
            }
            Written::Conditional(parts) => {
                let [test, yes, no] = parts.each_ref().map(|part| self.expression(part));
                self.conditional(test, yes, no, at)
            }
            Written::Comma(first, second) => {
                let (first, second) = (self.expression(first), self.expression(second));
                self.sequence(first, second, at)
            }
            Written::Call(callee, arguments) => self.call(callee, arguments, at),
            Written::Launch { kernel, configuration, arguments } => {
                self.launch(kernel, configuration, arguments, at)
            }
            Written::Member { object, name, is_arrow } => {
                let object = self.object_of(object, *is_arrow);
                match self.member_entity(object, name) {
                    Some(Entity::Field(owner, position)) => {
                        self.member(object, owner, position, at)
                    }
                    Some(entity @ (Entity::Global(_) | Entity::Argument(_))) => {
                        self.entity(entity, name)
                    }
                    _ => self.unknown_member(object, name.last.name, at),
                }
            }
            Written::Index(array, index) => {
                let (array, index) = (self.expression(array), self.expression(index));
                self.subscript(array, index, at)
            }
            Written::Cast(kind, ty, operand) => {
                let operand = self.expression(operand);
                self.cast(*kind, sema.resolve_type(ty, self.scope), operand, at)
            }
            Written::Construct(ty, initializer) => {
                let arguments = self.initializer_arguments(initializer);
                self.construct(sema.resolve_type(ty, self.scope), &arguments, at)
            }
            Written::List(elements) => {
                let mut all = Vec::new();
                for (name, element) in elements {
                    all.extend(
                        self.expressions(std::slice::from_ref(element))
                            .into_iter()
                            .map(|node| (*name, node)),
                    );
                }
                self.value_of(ExprKind::List(all), sema.basic.unknown, at)
            }
            Written::SizeOf(operand) => self.measure(operand, |size| size.bytes, at),
            Written::AlignOf(operand) => self.measure(operand, |size| size.alignment, at),
            Written::PackSize(name) => match sema.look_up_pack(*name, self.scope) {
                Some(all) if !matches!(all, [only] if is_open(only)) => {
                    self.integer(all.len() as i128, sema.basic.size, at)
                }
                _ => self.unknown(sema.basic.size, at),
            },
            Written::New(new) => self.new_expression(new, at),
            Written::Delete(delete) => self.delete_expression(delete, at),
            Written::Lambda(lambda) => self.lambda(lambda, at),
            Written::Fold { op, operands, is_left } => self.fold(*op, operands, *is_left, at),
            Written::Statements(statements) => {
                self.scoped(at, |it| it.statement_expression(statements, at))
            }
            Written::Throw(thrown) => {
                let throw = self.value_of(ExprKind::Throw, sema.basic.void, at);
                let thrown = thrown.as_ref().map(|thrown| self.expression(thrown));
                thrown.map_or(throw, |thrown| self.sequence(thrown, throw, at))
            }
            Written::Unknown => self.unknown(sema.basic.unknown, at),
            Written::Unparsed => self.unparsed(at),
        }
    }

    /// With each `pack...` expanded.
    pub(super) fn expressions(&mut self, written: &'p [ast::Expr]) -> Vec<Node<'p>> {
        let mut all = Vec::with_capacity(written.len());
        for each in written {
            match &each.kind {
                Written::Expansion(pattern) if let Some(expanded) = self.expanded(pattern) => {
                    all.extend(expanded)
                }
                _ => all.push(self.expression(each)),
            }
        }
        all
    }

    fn expanded(&mut self, pattern: &'p ast::Expr) -> Option<Vec<Node<'p>>> {
        let scopes = self.sema.expansions(pattern.at, self.scope)?;
        Some(
            scopes
                .into_iter()
                .map(|scope| self.within(scope, |it| it.expression(pattern)))
                .collect(),
        )
    }

    fn fold(
        &mut self,
        op: Option<Op>,
        operands: &'p [ast::Expr],
        is_left: bool,
        at: TokenRange,
    ) -> Node<'p> {
        let mut all = Vec::new();
        for operand in operands {
            match self.expanded(operand) {
                Some(expanded) => all.extend(expanded),
                None => all.push(self.expression(operand)),
            }
        }
        let combine = |a, b| match op {
            Some(op) => self.binary(op, a, b, at),
            None => self.sequence(a, b, at),
        };
        let mut combine = combine;
        let folded = if is_left {
            all.into_iter().reduce(combine)
        } else {
            all.into_iter().rev().reduce(|b, a| combine(a, b))
        };
        folded
            .unwrap_or_else(|| self.integer((op == Some(Op::And)).into(), self.sema.basic.bool, at))
    }

    fn statement_expression(&mut self, written: &'p [ast::Stmt], at: TokenRange) -> Node<'p> {
        let mut statements = Vec::new();
        let value = match written.split_last() {
            Some((ast::Stmt { kind: ast::StmtKind::Expr(last), .. }, earlier)) => {
                self.add_statements(earlier, &mut statements);
                let last = self.expression(last);
                self.converted(last, self.sema.decayed(last.ty))
            }
            _ => {
                self.add_statements(written, &mut statements);
                self.unknown(self.sema.basic.void, at)
            }
        };
        self.value_of(ExprKind::After(statements, value), value.ty, at)
    }

    pub(super) fn unparsed(&mut self, at: TokenRange) -> Node<'p> {
        self.unparsed.get_or_insert(self.scope.loc(at));
        self.unread(at)
    }

    /// Code that is not followed, which may change every variable that it names.
    pub(super) fn unread(&mut self, at: TokenRange) -> Node<'p> {
        let mut named = Vec::from_iter(self.object);
        for name in self.names_in(at) {
            match self.sema.look_up(name, self.scope, Wanted::Anything) {
                Some(entity @ Entity::Local(_)) => named.push(self.local_named(entity, at)),
                Some(Entity::Global(global)) => named.push(self.global(global, at)),
                _ => {}
            }
        }
        self.value_of(
            ExprKind::UnknownCall { name: None, arguments: named },
            self.sema.basic.unknown,
            at,
        )
    }

    /// The unqualified names in the code, each once.
    pub(super) fn names_in(&self, at: TokenRange) -> Vec<Name> {
        let tokens = &self.scope.part.tokens;
        let mut seen = ustr::UstrSet::default();
        let plain = at.indices().filter(|it| {
            tokens.is_identifier(*it) && !matches!(tokens.before(*it), "." | "->" | "::")
        });
        plain.map(|it| tokens.all()[it].text).filter(|name| seen.insert(*name)).collect()
    }

    fn measure(
        &mut self,
        operand: &'p ast::Argument,
        figure: fn(crate::cpp::sema::Size) -> u64,
        at: TokenRange,
    ) -> Node<'p> {
        let sema = self.sema;
        let ty = match operand {
            ast::Argument::Type(ast::Type::Named(path)) => {
                match sema.resolve_path(path, self.scope, Wanted::Anything) {
                    Some(Entity::Type(ty)) => ty,
                    Some(entity) => self.entity(entity, path).ty,
                    None => sema
                        .resolve_argument(operand, self.scope)
                        .ty()
                        .unwrap_or(sema.basic.unknown),
                }
            }
            ast::Argument::Value(value) => self.expression(value).ty,
            ast::Argument::Either(ty, value) if sema.names_values(ty, self.scope) => {
                self.expression(value).ty
            }
            _ => sema.resolve_argument(operand, self.scope).ty().unwrap_or(sema.basic.unknown),
        };
        let size = sema.size_of(ty.without_reference());
        let class = ty.without_reference().innermost().class();
        let kind = match size.is_exact && !class.is_some_and(|it| sema.layout(it).is_abridged) {
            true => ExprKind::Integer(figure(size).into()),
            false if matches!(ty.kind(), TypeKind::Array(_, Extent::Unknown)) => ExprKind::Unknown,
            false => ExprKind::Opaque(identity_of((
                ty.unqualified(),
                figure(size),
                ty.traits().contains(Traits::VAGUE),
            ))),
        };
        self.value_of(kind, sema.basic.size, at)
    }

    /// `T(arguments)` or `T{...}`.
    pub(super) fn construct(
        &mut self,
        ty: Type<'p>,
        arguments: &[Node<'p>],
        at: TokenRange,
    ) -> Node<'p> {
        match arguments {
            [only]
                if !ty.is_aggregate()
                    && !ty.is_unknown()
                    && !matches!(only.kind, ExprKind::List(_)) =>
            {
                self.cast(CastKind::Plain, ty, only, at)
            }
            _ if ty.is_void() => self.unknown(ty, at),
            _ => self
                .initialize(ty, Init::Direct(arguments), at)
                .unwrap_or_else(|| self.unknown(ty, at)),
        }
    }
}

/// Whether it stands for a whole pack of which nothing is known.
fn is_open(element: &Entity) -> bool {
    match element {
        Entity::Type(ty) => ty.is_unknown(),
        Entity::Local(local) => local.ty.without_reference().is_unknown(),
        Entity::Argument(argument) => !argument.traits().is_empty(),
        _ => false,
    }
}

pub(super) fn spelled(path: &ast::Path) -> Name {
    if path.qualifiers.is_empty() {
        return path.last.name;
    }
    path.qualifiers
        .iter()
        .chain([&path.last])
        .map(|it| it.name.as_str())
        .collect::<Vec<_>>()
        .join("::")
        .into()
}
