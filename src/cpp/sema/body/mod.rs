//! Builds the typed form of a function's body, or of one expression.

mod allocation;
mod call;
mod convert;
mod declare;
mod expression;
mod initialize;
mod lambda;
mod launch;
mod loops;
mod names;
mod operator;
mod statement;

use rustc_hash::FxHashMap;

pub use lambda::Closure;

use super::function::Site;
use super::ir::*;
use super::layout::FieldKind;
use super::lookup::{NamesIn, Wanted};
use super::scope::{LocalName, LocalStorage};
use super::{Argument, Class, Entity, Global, Instance, Loc, Scope, Sema, Type};
use crate::cpp::syntax::ast::{self, FunctionKind, Name, TokenRange};
use initialize::Init;

pub struct Builder<'s, 'p> {
    sema: &'s Sema<'p>,
    scope: &'p Scope<'p>,
    /// Marks the locals that are this body's own.
    owner: u32,
    locals: Vec<Local<'p>>,
    /// The values of those that are constants.
    constants: FxHashMap<LocalId, i128>,
    /// The counters of the `for` loops that are open.
    counters: Vec<LocalId>,
    /// The object whose members may be named, as a place.
    object: Option<Node<'p>>,
    /// In a lambda: the closure, as a place.
    closure: Option<Node<'p>>,
    /// As it is written, and what that has turned out to mean.
    result: Option<(&'p ast::Type, Option<Type<'p>>)>,
    unparsed: Option<Loc<'p>>,

    is_device_only: bool,
}

impl<'s, 'p> Builder<'s, 'p> {
    pub fn new(sema: &'s Sema<'p>, scope: &'p Scope<'p>) -> Self {
        sema.bodies.update(|count| count + 1);
        Self {
            sema,
            scope,
            owner: sema.bodies.get(),
            locals: Vec::new(),
            constants: FxHashMap::default(),
            counters: Vec::new(),
            object: None,
            closure: None,
            result: None,
            unparsed: None,

            is_device_only: false,
        }
    }

    pub fn function(
        sema: &'s Sema<'p>,
        instance: &'p Instance<'p>,
        (function, outer): Site<'p>,
    ) -> Body<'p> {
        let mut builder = Self::new(sema, sema.inner_scope(outer, instance.identity));
        builder.is_device_only = instance.has(ast::Flags::DEVICE | ast::Flags::GLOBAL)
            && !instance.has(ast::Flags::HOST);
        builder.result = Some((&function.result, sema.declared_result(instance)));
        // A definition in another file knows the class as that file has it.
        let class = outer.chain().find_map(Scope::class).filter(|_| instance.overload.is_method());
        if let Some(class) = class {
            let this = builder.place(
                ExprKind::This,
                class.ty().qualified(function.is_const, false),
                function.name.at,
            );
            if function.kind == FunctionKind::Lambda {
                builder.enter_closure(this);
            } else {
                builder.object = Some(this);
            }
        }
        let parameters = builder.declare_parameters(instance, function, outer);
        let mut statements = match class {
            Some(class) if function.kind == FunctionKind::Constructor => {
                builder.initialize_members(class, function)
            }
            _ => Vec::new(),
        };
        let written = match &function.body {
            ast::Body::Deferred(deferred) => {
                deferred.statements(&outer.part.tokens, &NamesIn(sema, builder.scope))
            }
            ast::Body::Parsed(statements) => statements,
            _ => &[],
        };
        builder.add_statements(written, &mut statements);
        let result = builder.result.and_then(|result| result.1).unwrap_or(sema.basic.void);
        builder.finish(parameters, statements, result)
    }

    fn declare_parameters(
        &mut self,
        instance: &'p Instance<'p>,
        function: &'p ast::Function,
        outer: &'p Scope<'p>,
    ) -> Vec<LocalId> {
        let mut ids = Vec::new();
        let is_elsewhere = outer.view != instance.scope.view;
        for (position, written) in function.parameters.iter().enumerate() {
            let mut entities = Vec::new();
            for parameter in instance.parameters.iter().filter(|it| it.position == position) {
                let mut ty = parameter.ty;
                if is_elsewhere && !written.is_pack && !written.ty.is_deduced() {
                    let own = self.sema.parameter_types(written, outer, None)[0].ty();
                    ty = own.filter(|own| own.is_aggregate() == ty.is_aggregate()).unwrap_or(ty);
                }
                let ty = ty.qualified(matches!(written.ty, ast::Type::Const(_)), false);
                let is_indirect = ty.is_reference() || ty.is_aggregate();
                let id = self.new_local(
                    written.name,
                    if is_indirect { self.sema.pointer_to(ty) } else { ty },
                    written.at,
                );
                entities.push(self.name_of(id, ty, is_indirect, None));
                ids.push(id);
            }
            let entity =
                if written.is_pack { Some(self.sema.pack(entities)) } else { entities.pop() };
            if let (Some(name), Some(entity)) = (written.name, entity) {
                self.scope.declare(name, entity);
            }
        }
        ids
    }

    /// What a constructor does before its body.
    fn initialize_members(
        &mut self,
        class: &'p Class<'p>,
        function: &'p ast::Function,
    ) -> Vec<Stmt<'p>> {
        let Some(this) = self.object else { return Vec::new() };
        let (sema, at) = (self.sema, function.name.at);
        let layout = sema.layout(class);
        let mut given: Vec<(Option<Entity>, &ast::Initializer, TokenRange)> = Vec::new();
        for (path, initializer) in &function.initializers {
            // A parameter of the same name does not hide the member here.
            let member = if path.is_qualified() {
                None
            } else {
                sema.own_member(class, path.last.name, Wanted::Anything)
            };
            let member = member.filter(|it| matches!(it, Entity::Field(..)));
            given.push((
                member.or_else(|| sema.resolve_path(path, self.scope, Wanted::Types)),
                initializer,
                path.at,
            ));
        }
        let names_type = |entity: &Option<Entity<'p>>, ty: Type<'p>| matches!(entity, Some(Entity::Type(named)) if named.unqualified() == ty);
        if let [(target, initializer, at)] = given[..]
            && names_type(&target, class.ty())
        {
            let value = self.initialize_as_written(class.ty(), initializer, at);
            return value
                .map(|value| Stmt::Initialize { place: this, value })
                .into_iter()
                .collect();
        }
        let (mut statements, mut has_become) = (Vec::new(), !layout.is_polymorphic);
        let becomes = |builder: &mut Self| Stmt::Initialize {
            place: this,
            value: builder.value_of(ExprKind::Become(class), class.ty(), at),
        };
        for field in &layout.fields {
            if !matches!(field.kind, FieldKind::Base) && !std::mem::replace(&mut has_become, true) {
                statements.push(becomes(self));
            }
            let found = given.iter().position(|(target, ..)| match (field.kind, target) {
                (FieldKind::Member(_, position), Some(Entity::Field(owner, at))) => {
                    *at == position && owner.identity == class.identity
                }
                (FieldKind::Base, _) => names_type(target, field.ty),
                _ => false,
            });
            let value = match found.map(|position| given.remove(position)) {
                Some((_, initializer, at)) => self.initialize_as_written(field.ty, initializer, at),
                None => self.default_for_field(class, field, at),
            };
            statements.extend(
                value.map(|value| Stmt::Initialize {
                    place: self.storage_of(this, field, at),
                    value,
                }),
            );
        }
        statements.extend((!has_become).then(|| becomes(self)));
        for (target, initializer, at) in given {
            let inner = if let Some(Entity::Field(owner, position)) = target {
                sema.field(class, owner, position)
            } else {
                None
            };
            let value = self.initialize_as_written(
                inner.map_or(sema.basic.unknown, |it| it.ty),
                initializer,
                at,
            );
            statements.extend(value.map(|value| match inner {
                Some(field) => Stmt::Initialize { place: self.storage_of(this, &field, at), value },
                // A base that is out of view gets the arguments.
                None => Stmt::Evaluate(self.unknown_call(None, vec![value], sema.basic.void, at)),
            }));
        }
        statements
    }

    /// The type of a global, and code that returns its first value.
    pub fn initializer_of(mut self, global: &'p Global<'p>) -> (Type<'p>, Option<Body<'p>>) {
        let (ty, value) = self.type_and_value(global.declaration);
        let at = global.loc();
        let body = value
            .filter(|_| !global.is_external())
            .map(|value| self.finish(Vec::new(), vec![Stmt::Return(Some(value), at)], ty));
        (ty, body)
    }

    /// `decltype(operand)`.
    pub fn declared_type(&mut self, operand: &'p ast::Expr) -> Type<'p> {
        let sema = self.sema;
        if let ast::ExprKind::Name(path) = &operand.kind {
            match sema.resolve_path(path, self.scope, Wanted::Anything) {
                Some(Entity::Local(local)) => return local.ty,
                Some(Entity::Global(global)) => return sema.type_of_global(global),
                _ => {}
            }
        }
        let node = self.expression(operand);
        let node = if matches!(node.kind, ExprKind::Overloads { .. }) {
            self.function_named(node, None)
        } else {
            node
        };
        match node.category {
            _ if matches!(operand.kind, ast::ExprKind::Name(_) | ast::ExprKind::Member { .. }) => {
                node.ty
            }
            Category::Value => node.ty,
            _ if node.ty.is_unknown() => node.ty,
            category => sema.reference_to(node.ty, category == Category::Expiring),
        }
    }

    pub fn as_argument(&mut self, node: Node<'p>) -> Argument<'p> {
        let node = self.arithmetic_operand(node);
        self.sema.as_argument(node, &self.locals)
    }

    fn finish(
        mut self,
        parameters: Vec<LocalId>,
        statements: Vec<Stmt<'p>>,
        result: Type<'p>,
    ) -> Body<'p> {
        let mut visit = |full| self.mark_addressed(full);
        statements.iter().for_each(|statement| {
            statement.walk(&mut |inner| match inner {
                // Assembly writes to registers.
                Stmt::Asm(asm) => asm
                    .outputs
                    .iter()
                    .filter(|it| !matches!(it.kind, ExprKind::Local(_)))
                    .chain(&asm.inputs)
                    .for_each(|it| visit(it)),
                _ => inner.for_each_own_expr(&mut visit),
            });
        });
        let Self { locals, unparsed, .. } = self;
        Body { locals, parameters, statements, result, unparsed }
    }

    /// A local that is only ever read and assigned as a whole needs no memory.
    fn mark_addressed(&mut self, node: Node<'p>) {
        let is_whole = |operand: Node<'p>| match &node.kind {
            ExprKind::Load(_) | ExprKind::UnknownCall { .. } => true,
            ExprKind::Assign { place, .. } | ExprKind::Update { place, .. } => {
                !node.is_place() && std::ptr::eq(*place, operand)
            }
            _ => false,
        };
        if let ExprKind::Local(id) | ExprKind::Temporary { local: id, .. } = node.kind {
            self.locals[id.index()].is_in_memory = true;
        }
        node.for_each_operand(&mut |operand| {
            if !matches!(operand.kind, ExprKind::Local(_)) || !is_whole(operand) {
                self.mark_addressed(operand);
            }
        });
    }

    fn loc(&self, range: TokenRange) -> Loc<'p> {
        self.scope.loc(range)
    }

    fn node(&self, kind: ExprKind<'p>, ty: Type<'p>, category: Category, at: Loc<'p>) -> Node<'p> {
        self.sema.arenas.expressions.alloc(Expr { kind, ty, category, at })
    }

    fn value_of(&self, kind: ExprKind<'p>, ty: Type<'p>, at: TokenRange) -> Node<'p> {
        self.node(kind, ty, Category::Value, self.loc(at))
    }

    fn place(&self, kind: ExprKind<'p>, ty: Type<'p>, at: TokenRange) -> Node<'p> {
        self.node(kind, ty, Category::Place, self.loc(at))
    }

    /// A value that stands where `like` does.
    fn derived(&self, kind: ExprKind<'p>, ty: Type<'p>, like: Node<'p>) -> Node<'p> {
        self.node(kind, ty, Category::Value, like.at)
    }

    fn integer(&self, value: i128, ty: Type<'p>, at: TokenRange) -> Node<'p> {
        self.value_of(ExprKind::Integer(value), ty, at)
    }

    fn unknown(&self, ty: Type<'p>, at: TokenRange) -> Node<'p> {
        self.value_of(ExprKind::Unknown, ty, at)
    }

    /// What a call or cast gives, for a type that may be a reference.
    fn result_of(&self, kind: ExprKind<'p>, ty: Type<'p>, at: Loc<'p>) -> Node<'p> {
        match ty.kind() {
            super::TypeKind::Reference { to, is_rvalue: true } => {
                self.node(kind, to, Category::Expiring, at)
            }
            super::TypeKind::Reference { to, .. } => self.node(kind, to, Category::Place, at),
            _ => self.node(
                kind,
                if ty.is_aggregate() { ty } else { ty.unqualified() },
                Category::Value,
                at,
            ),
        }
    }

    fn new_local(&mut self, name: Option<Name>, ty: Type<'p>, at: TokenRange) -> LocalId {
        let local = Local {
            name,
            ty,
            at: self.loc(at),
            is_in_memory: ty.is_aggregate(),
            has_cleanup: false,
            alignment: 1,
        };
        self.locals.push(local);
        LocalId(self.locals.len() as u32 - 1)
    }

    fn local(&self, id: LocalId, at: TokenRange) -> Node<'p> {
        self.place(ExprKind::Local(id), self.locals[id.index()].ty, at)
    }

    fn name_of(
        &self,
        id: LocalId,
        ty: Type<'p>,
        is_indirect: bool,
        constant: Option<i128>,
    ) -> Entity<'p> {
        let name = LocalName {
            owner: self.owner,
            storage: LocalStorage::Own(id),
            ty,
            is_indirect,
            constant,
        };
        Entity::Local(self.sema.arenas.locals.alloc(name))
    }

    fn within<T>(&mut self, scope: &'p Scope<'p>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let result = work(self);
        self.scope = outer;
        result
    }

    /// Runs `work` in a scope of its own.
    fn scoped<T>(&mut self, at: TokenRange, work: impl FnOnce(&mut Self) -> T) -> T {
        self.within(self.sema.inner_scope(self.scope, at), work)
    }

    fn initialize_as_written(
        &mut self,
        ty: Type<'p>,
        initializer: &'p ast::Initializer,
        at: TokenRange,
    ) -> Option<Node<'p>> {
        let arguments = self.initializer_arguments(initializer);
        self.initialize(ty, Init::of(initializer, &arguments), at)
    }

    fn initializer_arguments(&mut self, initializer: &'p ast::Initializer) -> Vec<Node<'p>> {
        match initializer {
            ast::Initializer::None => Vec::new(),
            ast::Initializer::Copy(value) | ast::Initializer::List(value) => {
                vec![self.expression(value)]
            }
            ast::Initializer::Direct(arguments) => self.expressions(arguments),
        }
    }
}
