//! Functions: the declarations that make up each, and its instances.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashMap;

use super::body::Builder;
use super::class::Lazy;
use super::deduce::Match;
use super::ir::{Body, Node};
use super::lookup::Declared;
use super::template::Binding;
use super::types::{Identity, identity_of, with_arguments};
use super::{Argument, Class, Entity, Loc, Scope, Sema, Type, TypeKind};
use crate::cpp::syntax::ast::{self, Flags, FunctionKind, Item, Name, TemplateParameter};

/// A declaration of a function, with the scope in which it stands.
pub type Site<'p> = (&'p ast::Function, &'p Scope<'p>);

/// The functions of one name in one scope.
pub struct OverloadSet<'p> {
    pub name: Name,
    declared: Vec<Site<'p>>,
    /// Brought in by `using`.
    used: Vec<&'p OverloadSet<'p>>,
    overloads: Lazy<Vec<&'p Overload<'p>>>,
    /// Those of a large set by their parameters' plain types; under `None` the templates.
    by_types: OnceCell<FxHashMap<Option<Identity>, Vec<&'p Overload<'p>>>>,
}

/// One function or function template.
pub struct Overload<'p> {
    /// Its definition first, if that is among them.
    pub declarations: Vec<Site<'p>>,
    /// The explicit specialisations of every template of its name.
    pub specializations: Vec<Site<'p>>,
    pub class: Option<&'p Class<'p>>,
    pub flags: Flags,
    /// The types of its parameters, in terms of its template parameters.
    pub pattern: &'p [Argument<'p>],
    /// Its template parameters, counting each `auto` among its parameters.
    pub arity: usize,
    instances: RefCell<FxHashMap<Identity, Option<&'p Instance<'p>>>>,
}

pub struct Instance<'p> {
    pub overload: &'p Overload<'p>,
    /// That of its first declaration, with its template parameters bound.
    pub scope: &'p Scope<'p>,
    pub arguments: &'p [Argument<'p>],
    pub parameters: Vec<Parameter<'p>>,
    pub identity: Identity,
    /// `Maybe` if a condition on its arguments could not be settled.
    pub validity: Match,
    declared_result: Option<Type<'p>>,
    pub(super) definition: Lazy<Option<Site<'p>>>,
    body: Lazy<Option<Body<'p>>>,
    qualified_name: OnceCell<String>,
}

#[derive(Clone, Copy)]
pub struct Parameter<'p> {
    pub ty: Type<'p>,
    /// Its position in the declaration, which the elements of a pack share.
    pub position: usize,
}

/// The function's own template parameters, without those of its class.
pub fn template_head(function: &ast::Function) -> &[TemplateParameter] {
    let of_classes = function.name.qualifiers.iter().filter(|it| it.arguments.is_some()).count();
    function.templates.get(of_classes..).and_then(<[_]>::last).map_or(&[], Vec::as_slice)
}

pub fn is_specialization(function: &ast::Function) -> bool {
    function.templates.last().is_some_and(Vec::is_empty)
        && function.name.qualifiers.iter().filter(|it| it.arguments.is_some()).count()
            < function.templates.len()
}

impl<'p> Overload<'p> {
    pub fn declaration(&self) -> &'p ast::Function {
        self.declarations[0].0
    }

    pub fn is_library(&self) -> bool {
        self.declarations[0].1.part.is_library
    }

    /// It is called on an object.
    pub fn is_method(&self) -> bool {
        self.class.is_some() && !self.flags.contains(Flags::STATIC)
    }

    /// Where a default is written for the parameter at this position.
    pub fn default_for(&self, position: usize) -> Option<(&'p ast::Expr, Site<'p>)> {
        self.declarations
            .iter()
            .find_map(|site| Some((site.0.parameters.get(position)?.default.as_ref()?, *site)))
    }
}

impl<'p> Instance<'p> {
    pub fn declaration(&self) -> &'p ast::Function {
        self.overload.declaration()
    }

    pub fn name(&self) -> Name {
        self.declaration().name.last.name
    }

    pub fn kind(&self) -> FunctionKind {
        self.declaration().kind
    }

    pub fn has(&self, flags: Flags) -> bool {
        self.overload.flags.intersects(flags)
    }

    pub fn is_library(&self) -> bool {
        self.overload.is_library()
    }

    /// Its name with its namespaces and classes, and no template arguments of its own.
    pub fn template_name(&self) -> String {
        let name = match (self.kind(), self.overload.class) {
            (FunctionKind::Constructor, Some(class)) => class.name.to_string(),
            (FunctionKind::Destructor, Some(class)) => format!("~{}", class.name),
            _ => self.name().to_string(),
        };
        self.scope.prefix() + &name
    }

    pub fn qualified_name(&self) -> &str {
        self.qualified_name.get_or_init(|| with_arguments(self.template_name(), self.arguments))
    }
}

impl<'p> Sema<'p> {
    pub(super) fn overload_set(
        &self,
        name: Name,
        declared: &[Declared<'p>],
        used: &[Entity<'p>],
    ) -> &'p OverloadSet<'p> {
        let sites = declared.iter().filter_map(|(item, scope)| {
            if let Item::Function(it) = item { Some((&**it, *scope)) } else { None }
        });
        let used = used.iter().filter_map(|entity| {
            if let Entity::Functions(set) = entity { Some(*set) } else { None }
        });
        self.set_of(name, sites.collect(), used.collect())
    }

    pub(super) fn set_of(
        &self,
        name: Name,
        declared: Vec<Site<'p>>,
        used: Vec<&'p OverloadSet<'p>>,
    ) -> &'p OverloadSet<'p> {
        self.arenas.sets.alloc(OverloadSet {
            name,
            declared,
            used,
            overloads: Lazy::default(),
            by_types: OnceCell::new(),
        })
    }

    pub fn overloads(&self, set: &'p OverloadSet<'p>) -> &'p [&'p Overload<'p>] {
        let group = || {
            let mut all = self.group(&set.declared);
            let signature =
                |it: &Overload| (it.arity, identity_of(it.pattern), it.declaration().is_const);
            let own: Vec<_> =
                all.iter().filter(|it| it.class.is_some()).map(|it| signature(it)).collect();
            // A class's own function hides one with the same parameters that it brings in.
            all.extend(
                set.used
                    .iter()
                    .flat_map(|used| self.overloads(used))
                    .filter(|it| !own.contains(&signature(it))),
            );
            all
        };
        set.overloads.get_or_make(group).map_or(&[], Vec::as_slice)
    }

    /// Of a large set, the overloads that no other could beat, if they take these arguments at all.
    pub fn closest_overloads(
        &self,
        set: &'p OverloadSet<'p>,
        arguments: &[Node<'p>],
    ) -> Option<Vec<&'p Overload<'p>>> {
        const LARGE_SET: usize = 32;
        let all = Some(self.overloads(set)).filter(|all| all.len() > LARGE_SET)?;
        let key = |types: &mut dyn Iterator<Item = Type<'p>>| {
            identity_of(
                types
                    .map(|ty| self.decayed(ty.without_reference()).unqualified())
                    .collect::<Vec<_>>(),
            )
        };
        let by_types = set.by_types.get_or_init(|| {
            let mut groups = FxHashMap::<_, Vec<_>>::default();
            for overload in all {
                let types = (overload.arity == 0)
                    .then(|| key(&mut overload.pattern.iter().filter_map(|it| it.ty())));
                groups.entry(types).or_default().push(*overload);
            }
            groups
        });
        let exact = by_types.get(&Some(key(&mut arguments.iter().map(|it| it.ty))))?;
        Some(exact.iter().chain(by_types.get(&None).into_iter().flatten()).copied().collect())
    }

    /// Puts each definition together with the declarations that have its parameters.
    fn group(&self, declared: &[Site<'p>]) -> Vec<&'p Overload<'p>> {
        let (specializations, mut sites): (Vec<Site>, Vec<Site>) =
            declared.iter().partition(|it| is_specialization(it.0));
        sites.sort_by_key(|site| matches!(site.0.body, ast::Body::None));
        let (mut overloads, mut positions) = (Vec::<Overload>::new(), FxHashMap::default());
        for site in sites {
            let overload =
                Overload { specializations: specializations.clone(), ..self.lone_overload(site) };
            let key = (site.1.identity, signature_key(&overload));
            match positions.get(&key) {
                Some(&position)
                    if matches!(site.0.body, ast::Body::None) && site.1.class().is_none() =>
                {
                    let known: &mut Overload = &mut overloads[position];
                    known.declarations.push(site);
                    known.flags |= overload.flags;
                }
                _ => {
                    positions.entry(key).or_insert(overloads.len());
                    overloads.push(overload);
                }
            }
        }
        overloads.into_iter().map(|overload| &*self.arenas.overloads.alloc(overload)).collect()
    }

    /// The function that one declaration makes.
    pub(super) fn lone_overload(&self, site: Site<'p>) -> Overload<'p> {
        let (function, outer) = site;
        let head = template_head(function);
        let mut placeholders = self.placeholders(head);
        for parameter in function.parameters.iter().filter(|it| it.ty.is_deduced()) {
            placeholders.push(Some(self.placeholder(
                placeholders.len() as u32,
                true,
                parameter.is_pack,
            )));
        }
        let pattern = match self.bind(head, &placeholders, outer, &[]) {
            Some(binding) => {
                self.parameters_of(function, &binding).into_iter().map(|it| it.0).collect()
            }
            None => vec![Argument::Type(self.basic.unknown); function.parameters.len()],
        };
        let is_member = !function.has(Flags::FRIEND)
            && (function.kind == FunctionKind::Lambda
                || function.name.is_qualified()
                || outer.class().is_some());
        Overload {
            declarations: vec![site],
            specializations: Vec::new(),
            class: outer.chain().find_map(Scope::class).filter(|_| is_member),
            flags: function.specifiers.flags,
            pattern: self.list(pattern),
            arity: placeholders.len(),
            instances: RefCell::default(),
        }
    }

    /// Each type with the position of its declaration.
    fn parameters_of(
        &self,
        function: &'p ast::Function,
        binding: &Binding<'p>,
    ) -> Vec<(Argument<'p>, usize)> {
        let mut invented = binding.arguments.iter().skip(template_head(function).len());
        let mut all = Vec::new();
        for (position, parameter) in function.parameters.iter().enumerate() {
            let placeholder =
                if parameter.ty.is_deduced() { invented.next().copied() } else { None };
            let placeholder = match placeholder {
                Some(Argument::Unknown) if parameter.is_pack => Some(Argument::Pack(&[])),
                other => other,
            };
            all.extend(
                self.parameter_types(parameter, binding.scope, placeholder)
                    .into_iter()
                    .map(|ty| (ty, position)),
            );
        }
        all
    }

    /// `None` if the arguments do not make a valid function.
    pub fn instance(
        &self,
        overload: &'p Overload<'p>,
        found: &[Option<Argument<'p>>],
    ) -> Option<&'p Instance<'p>> {
        let key = identity_of(found);
        if let Some(known) = overload.instances.borrow().get(&key) {
            return *known;
        }
        overload.instances.borrow_mut().insert(key, None);
        let made = self.nested(|| self.substitute(overload, found)).flatten();
        overload.instances.borrow_mut().insert(key, made);
        made
    }

    fn substitute(
        &self,
        overload: &'p Overload<'p>,
        found: &[Option<Argument<'p>>],
    ) -> Option<&'p Instance<'p>> {
        let (function, outer) = overload.declarations[0];
        let defaults: Vec<_> =
            overload.declarations[1..].iter().map(|it| (template_head(it.0), it.1)).collect();
        let binding = self.bind(template_head(function), found, outer, &defaults)?;
        let whole = identity_of(("bound", binding.arguments));
        if let Some(known) = overload.instances.borrow().get(&whole) {
            return *known;
        }
        let each = self.parameters_of(function, &binding).into_iter();
        let parameters: Vec<_> = each
            .map(|(ty, position)| Parameter { ty: ty.ty().unwrap_or(self.basic.unknown), position })
            .collect();
        let declared_result = (!function.result.is_deduced()).then(|| {
            self.resolve_type(
                &function.result,
                self.scope_with_parameters(function, &parameters, binding.scope),
            )
        });
        let is_template = overload.arity > 0;
        if is_template
            && parameters.iter().map(|it| it.ty).chain(declared_result).any(Type::is_invalid)
        {
            return None;
        }
        let is_doubtful = function.has(Flags::CONSTRAINED)
            || is_template
                && declared_result.is_some_and(|ty| matches!(ty.kind(), TypeKind::Unknown));
        let (file, place) = outer.part.place(function.name.at);
        let instance = self.arenas.instances.alloc(Instance {
            overload,
            scope: binding.scope,
            arguments: binding.arguments,
            parameters,
            identity: identity_of((
                outer.identity,
                file.name(),
                place,
                function.name.last.name,
                overload.pattern,
                binding.arguments,
            )),
            validity: binding.validity.min(if is_doubtful { Match::Maybe } else { Match::Yes }),
            declared_result,
            definition: Lazy::default(),
            body: Lazy::default(),
            qualified_name: OnceCell::new(),
        });
        overload.instances.borrow_mut().insert(whole, Some(instance));
        Some(instance)
    }

    /// For a result type that names the parameters.
    fn scope_with_parameters(
        &self,
        function: &'p ast::Function,
        parameters: &[Parameter<'p>],
        outer: &'p Scope<'p>,
    ) -> &'p Scope<'p> {
        if matches!(function.result, ast::Type::Builtin(_)) {
            return outer;
        }
        let scope = self.inner_scope(outer, "parameters");
        for (position, written) in function.parameters.iter().enumerate() {
            let mut each = parameters
                .iter()
                .filter(|it| it.position == position)
                .map(|it| self.unevaluated_name(it.ty));
            let entity =
                if written.is_pack { Some(self.pack(each.collect())) } else { each.next() };
            written
                .name
                .into_iter()
                .zip(entity)
                .for_each(|(name, entity)| scope.declare(name, entity));
        }
        scope
    }

    /// The function with nothing known of its template arguments.
    pub fn open_instance(&self, overload: &'p Overload<'p>) -> Option<&'p Instance<'p>> {
        self.instance(overload, &vec![Some(Argument::Unknown); overload.arity])
    }

    /// `None` if it is out of view, or is being built.
    pub fn body(&self, instance: &'p Instance<'p>) -> Option<&'p Body<'p>> {
        let build = || {
            self.nested(|| Some(Builder::function(self, instance, self.definition(instance)?)))?
        };
        instance.body.get_or_make(build)?.as_ref()
    }

    pub fn result(&self, instance: &'p Instance<'p>) -> Type<'p> {
        instance
            .declared_result
            .or_else(|| Some(self.body(instance)?.result))
            .unwrap_or(self.basic.unknown)
    }

    pub(super) fn declared_result(&self, instance: &'p Instance<'p>) -> Option<Type<'p>> {
        instance.declared_result
    }

    pub fn type_of_function(&self, instance: &'p Instance<'p>) -> Type<'p> {
        let parameters = self.list(instance.parameters.iter().map(|it| Argument::Type(it.ty)));
        self.make_type(TypeKind::Function(self.result(instance), parameters))
    }

    /// Its name in its definition, or else in its declaration.
    pub fn loc_of(&self, instance: &'p Instance<'p>) -> Loc<'p> {
        let (function, scope) =
            self.definition(instance).unwrap_or(instance.overload.declarations[0]);
        scope.loc(function.name.at)
    }
}

/// Equal for two declarations of one function.
pub(super) fn signature_key(overload: &Overload) -> Identity {
    let function = overload.declaration();
    let conversion = (function.kind == FunctionKind::Conversion)
        .then_some(function.name.at.end - function.name.at.start);
    identity_of((
        overload.arity,
        overload.pattern,
        function.is_const,
        function.wants_rvalue,
        conversion,
    ))
}
