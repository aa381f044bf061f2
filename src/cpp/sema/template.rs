//! Templates of classes, aliases and variables: their arguments, and which specialisation applies.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashMap;

use super::deduce::{Deduction, Match, is_unknown};
use super::lookup::Declared;
use super::types::{Identity, Traits, identity_of, traits_of};
use super::{Argument, Entity, Scope, Sema, TypeKind};
use crate::cpp::syntax::ast::{self, Flags, Item, Name, ParameterKind, TemplateParameter};

pub struct Template<'p> {
    pub name: Name,
    pub scope: &'p Scope<'p>,
    pub identity: Identity,
    /// Its declarations, the definition first.
    primary: Vec<Declared<'p>>,
    specializations: Vec<Specialization<'p>>,
    instances: RefCell<FxHashMap<Identity, Entity<'p>>>,
}

struct Specialization<'p> {
    declared: Declared<'p>,
    pattern: OnceCell<&'p [Argument<'p>]>,
}

fn head(item: &Item) -> &[TemplateParameter] {
    let head = match item {
        Item::Record(record) => record.templates.last(),
        Item::Variable(variable) => variable.templates.last(),
        Item::Alias(alias) => alias.template.as_ref(),
        _ => None,
    };
    head.map_or(&[], Vec::as_slice)
}

/// The arguments after the name, which make it a specialisation.
fn written_arguments(item: &Item) -> Option<&[ast::Argument]> {
    match item {
        Item::Record(record) => record.name.last.arguments.as_deref(),
        Item::Variable(variable) => variable.name.last.arguments.as_deref(),
        _ => None,
    }
}

fn is_only_declared(item: &Item) -> bool {
    matches!(item, Item::Record(record) if record.members.is_none())
}

/// Arguments for a template's parameters, in a scope that names them.
pub struct Binding<'p> {
    pub scope: &'p Scope<'p>,
    pub arguments: &'p [Argument<'p>],
    /// `Maybe` if a condition in a parameter's type or default could not be settled.
    pub validity: Match,
}

impl<'p> Sema<'p> {
    pub(super) fn template(&self, name: Name, mut declared: Vec<Declared<'p>>) -> &'p Template<'p> {
        declared.retain(|it| matches!(it.0, Item::Record(_) | Item::Variable(_) | Item::Alias(_)));
        declared.sort_by_key(|it| is_only_declared(it.0));
        let scope = declared[0].1;
        let (special, primary): (Vec<_>, _) =
            declared.into_iter().partition(|it| written_arguments(it.0).is_some());
        let specializations = special
            .into_iter()
            .map(|declared| Specialization { declared, pattern: OnceCell::new() });
        self.arenas.templates.alloc(Template {
            name,
            scope,
            identity: identity_of((scope.identity, name)),
            primary,
            specializations: specializations.collect(),
            instances: RefCell::default(),
        })
    }

    /// Gives each parameter its argument, or else its default. `defaults` are other declarations'
    /// parameters, which may hold those. `None` if one is left without, or is invalid.
    pub fn bind(
        &self,
        parameters: &'p [TemplateParameter],
        found: &[Option<Argument<'p>>],
        outer: &'p Scope<'p>,
        defaults: &[(&'p [TemplateParameter], &'p Scope<'p>)],
    ) -> Option<Binding<'p>> {
        let scope = self.inner_scope(outer, found);
        if found.iter().flatten().any(|it| it.traits().contains(Traits::PATTERN)) {
            scope.declare(self.names.pattern, Entity::Unknown);
        }
        let (mut arguments, mut validity) = (Vec::with_capacity(parameters.len()), Match::Yes);
        for (position, parameter) in parameters.iter().enumerate() {
            let given = found.get(position).copied().flatten();
            let argument = match (given, &parameter.default) {
                (Some(Argument::Pack(all)), _) if !parameter.is_pack => *all.first()?,
                (Some(Argument::Pack(all)), _) => Argument::Pack(all),
                (_, _) if parameter.is_pack => Argument::Pack(self.list(given)),
                (Some(given), _) => given,
                (None, Some(default)) => self.resolve_argument(default, scope),
                (None, None) => {
                    let has_default = |it: &&(&[TemplateParameter], _)| {
                        it.0.get(position).is_some_and(|it| it.default.is_some())
                    };
                    let (others, their_scope) = defaults.iter().find(has_default)?;
                    let earlier: Vec<_> = arguments.iter().copied().map(Some).collect();
                    self.bind(&others[..=position], &earlier, their_scope, &[])?.arguments[position]
                }
            };
            if given.is_none() && is_unknown(&argument) {
                validity = Match::Maybe;
            }
            let argument = self.fit(argument, parameter, scope, &mut validity)?;
            if let Some(name) = parameter.name {
                scope.declare(name, Entity::of(argument, self));
            }
            arguments.push(argument);
        }
        arguments.extend(
            found.iter().skip(parameters.len()).map(|extra| extra.unwrap_or(Argument::Unknown)),
        );
        Some(Binding { scope, arguments: self.list(arguments), validity })
    }

    /// The argument as the kind of thing that the parameter takes.
    fn fit(
        &self,
        argument: Argument<'p>,
        parameter: &'p TemplateParameter,
        scope: &'p Scope<'p>,
        validity: &mut Match,
    ) -> Option<Argument<'p>> {
        let is_open = argument.ty().is_some_and(|ty| ty.is_unknown() && !ty.is_pattern())
            || matches!(argument, Argument::Unknown);
        Some(match (&parameter.kind, argument) {
            _ if argument.is_invalid() => return None,
            (_, Argument::Pack(all)) => {
                let each = all.iter().map(|each| self.fit(*each, parameter, scope, validity));
                Argument::Pack(self.list(each.collect::<Option<Vec<_>>>()?))
            }
            _ if argument.traits().contains(Traits::PATTERN) => argument,
            (ParameterKind::Type, Argument::Type(_))
            | (ParameterKind::Template, Argument::Template(_)) => argument,
            (ParameterKind::Type, Argument::Unknown) => Argument::Type(self.basic.unknown),
            (ParameterKind::Template, Argument::Type(ty)) if let Some(class) = ty.class() => {
                Argument::Template(class.template?)
            }
            (ParameterKind::Template, _) if is_open => Argument::Unknown,
            (ParameterKind::Type | ParameterKind::Template, _) => return None,
            (ParameterKind::Value(written), _) => {
                let ty = self.resolve_type(written, scope).unqualified();
                if matches!(ty.pointee().unwrap_or(ty).kind(), TypeKind::Unknown)
                    && !written.is_deduced()
                {
                    *validity = Match::Maybe;
                }
                match argument {
                    _ if ty.is_invalid() => return None,
                    _ if is_open => Argument::Unknown,
                    Argument::Value(value, _) if ty.is_bool() => {
                        Argument::Value((value != 0).into(), ty)
                    }
                    Argument::Value(value, _) if let Some(width) = ty.width() => {
                        Argument::Value(width.wrap(value), ty)
                    }
                    Argument::Type(_) | Argument::Template(_) => return None,
                    _ => argument,
                }
            }
        })
    }

    /// Deals arguments out in order; a pack takes all that are left. `None` if there are too many.
    pub fn deal(
        &self,
        parameters: &[TemplateParameter],
        arguments: &[Argument<'p>],
    ) -> Option<Vec<Option<Argument<'p>>>> {
        let mut rest = arguments;
        let each = parameters.iter().map(|parameter| match rest.split_first()? {
            (Argument::Pack(_), others) | (_, others)
                if !parameter.is_pack || matches!(rest[0], Argument::Pack(_)) =>
            {
                Some(std::mem::replace(&mut rest, others)[0])
            }
            _ => Some(Argument::Pack(self.list(std::mem::take(&mut rest).iter().copied()))),
        });
        let dealt = each.collect();
        rest.is_empty().then_some(dealt)
    }

    /// Arguments that stand for the parameters themselves.
    pub fn placeholders(&self, parameters: &[TemplateParameter]) -> Vec<Option<Argument<'p>>> {
        let each = parameters.iter().zip(0..).map(|(parameter, position)| {
            Some(self.placeholder(
                position,
                matches!(parameter.kind, ParameterKind::Type),
                parameter.is_pack,
            ))
        });
        each.collect()
    }

    pub fn placeholder(&self, position: u32, is_type: bool, is_pack: bool) -> Argument<'p> {
        let single = if is_type {
            Argument::Type(self.make_type(TypeKind::Parameter(position)))
        } else {
            Argument::Parameter(position)
        };
        if is_pack { Argument::Pack(self.list([single])) } else { single }
    }

    /// `template<arguments>`.
    pub fn specialize(&self, template: Argument<'p>, arguments: Vec<Argument<'p>>) -> Entity<'p> {
        let Argument::Template(template) = template else {
            return Entity::Type(
                self.make_type(TypeKind::Applied(&self.list([template])[0], self.list(arguments))),
            );
        };
        let key = identity_of(&arguments);
        if let Some(known) = template.instances.borrow().get(&key) {
            return *known;
        }
        let made =
            self.nested(|| self.instantiate(template, &arguments)).unwrap_or(Entity::Unknown);
        template.instances.borrow_mut().insert(key, made);
        made
    }

    fn instantiate(&self, template: &'p Template<'p>, given: &[Argument<'p>]) -> Entity<'p> {
        let Some(&(item, outer)) = template.primary.first() else { return Entity::Unknown };
        let is_pattern = traits_of(given).contains(Traits::PATTERN);
        let applied = |arguments| {
            Entity::Type(self.make_type(TypeKind::Applied(
                &self.list([Argument::Template(template)])[0],
                arguments,
            )))
        };
        let has_open_expansion = given.iter().enumerate().any(|(position, argument)| {
            matches!(argument, Argument::Expansion(_))
                && !head(item).iter().take(position + 1).any(|it| it.is_pack)
        });
        match item {
            Item::Record(_) if has_open_expansion => {
                return applied(self.list(given.iter().copied()));
            }
            Item::Alias(_)
                if is_pattern
                    && given.iter().any(|it| matches!(it, Argument::Expansion(_)))
                    && has_open_expansion =>
            {
                return Entity::Type(self.basic.dependent);
            }
            Item::Variable(_) if is_pattern => return Entity::Type(self.basic.dependent),
            _ => {}
        }
        let defaults: Vec<_> = template.primary[1..].iter().map(|it| (head(it.0), it.1)).collect();
        let bound = self
            .deal(head(item), given)
            .and_then(|dealt| self.bind(head(item), &dealt, outer, &defaults));
        let Some(Binding { scope, arguments, .. }) = bound else {
            return if given.iter().any(Argument::is_invalid) {
                Entity::Type(self.basic.invalid)
            } else {
                Entity::Unknown
            };
        };
        match item {
            Item::Alias(alias) => {
                let ty = self.resolve_type(&alias.ty, scope);
                // As with `void_t`, an argument that is not used may still be what is being asked about.
                let is_ignored =
                    |traits| traits_of(given).contains(traits) && !ty.traits().contains(traits);
                Entity::Type(match () {
                    () if is_ignored(Traits::PATTERN) => self.basic.dependent,
                    () if ty.is_void() && given.iter().any(is_unknown) => self.basic.unknown,
                    () => ty,
                })
            }
            _ if is_pattern => applied(arguments),
            // Spelling out a default must not make a second class.
            _ if let Some(known) =
                template.instances.borrow().get(&identity_of(("bound", arguments))) =>
            {
                *known
            }
            _ => {
                let made = match item {
                    Item::Record(_) => Entity::Type(
                        self.new_class(template.name, template.scope, Some(template), arguments)
                            .ty(),
                    ),
                    _ => match self.select(template, arguments) {
                        Some((Item::Variable(variable), scope)) => {
                            Entity::Global(self.new_global(variable, scope, scope))
                        }
                        _ => Entity::Unknown,
                    },
                };
                template.instances.borrow_mut().insert(identity_of(("bound", arguments)), made);
                made
            }
        }
    }

    /// The declaration that applies, with its parameters bound. `None` if that cannot be told.
    pub(super) fn select(
        &self,
        template: &'p Template<'p>,
        arguments: &'p [Argument<'p>],
    ) -> Option<Declared<'p>> {
        let (mut matching, mut is_doubtful) = (Vec::new(), false);
        for specialization in &template.specializations {
            match self.try_specialization(template, specialization, arguments) {
                Some((scope, Match::Yes)) if head(specialization.declared.0).is_empty() => {
                    return Some((specialization.declared.0, scope));
                }
                Some((scope, Match::Yes)) => matching.push((specialization, scope)),
                Some((_, Match::Maybe)) => is_doubtful = true,
                _ => {}
            }
        }
        if is_doubtful {
            return None;
        }
        if matching.is_empty() {
            let &(item, outer) = template.primary.first()?;
            let given: Vec<_> = arguments.iter().copied().map(Some).collect();
            return Some((item, self.bind(head(item), &given, outer, &[])?.scope));
        }
        let covers = |general: &Specialization<'p>, special: &Specialization<'p>| {
            let mut deduction = Deduction::new(self, head(general.declared.0).len());
            deduction.lists(self.pattern_of(template, general), self.pattern_of(template, special))
                != Match::No
        };
        let is_best = |it: &&(&Specialization<'p>, _)| {
            matching.iter().all(|other| std::ptr::eq(it.0, other.0) || covers(other.0, it.0))
        };
        matching.iter().find(is_best).map(|(best, scope)| (best.declared.0, *scope))
    }

    fn pattern_of(
        &self,
        template: &'p Template<'p>,
        specialization: &Specialization<'p>,
    ) -> &'p [Argument<'p>] {
        if let Some(known) = specialization.pattern.get() {
            return known;
        }
        let (item, outer) = specialization.declared;
        let scope = self
            .bind(head(item), &self.placeholders(head(item)), outer, &[])
            .map_or(outer, |it| it.scope);
        let pattern = self
            .specialized_for(template, item, scope)
            .unwrap_or_else(|| self.list([Argument::Type(self.basic.invalid)]));
        specialization.pattern.get_or_init(|| pattern)
    }

    /// The arguments after a specialisation's name, with the template's defaults.
    fn specialized_for(
        &self,
        template: &'p Template<'p>,
        item: &'p Item,
        scope: &'p Scope<'p>,
    ) -> Option<&'p [Argument<'p>]> {
        let written = self.resolve_arguments(written_arguments(item)?, scope);
        let &(primary, outer) = template.primary.first()?;
        let defaults: Vec<_> = template.primary[1..].iter().map(|it| (head(it.0), it.1)).collect();
        Some(
            self.bind(head(primary), &self.deal(head(primary), &written)?, outer, &defaults)?
                .arguments,
        )
    }

    fn try_specialization(
        &self,
        template: &'p Template<'p>,
        specialization: &Specialization<'p>,
        arguments: &[Argument<'p>],
    ) -> Option<(&'p Scope<'p>, Match)> {
        let (item, outer) = specialization.declared;
        let mut deduction = Deduction::new(self, head(item).len());
        let agreement = deduction.lists(self.pattern_of(template, specialization), arguments);
        if agreement != Match::Yes || head(item).is_empty() {
            return Some((outer, agreement));
        }
        let Some(Binding { scope, .. }) = self.bind(head(item), &deduction.found, outer, &[])
        else {
            return Some((outer, Match::Maybe));
        };
        // What deduction passed over is held against the arguments now that it can be worked out.
        let (pattern, actual) = (
            self.pattern_of(template, specialization),
            self.specialized_for(template, item, scope)?,
        );
        let skipped =
            pattern.iter().zip(actual.iter().zip(arguments)).filter(|it| has_dependent(it.0));
        let agreement =
            skipped.map(|(_, (ours, theirs))| Deduction::compare(self, &[*ours], &[*theirs])).min();
        let is_constrained =
            matches!(item, Item::Record(it) if it.specifiers.flags.contains(Flags::CONSTRAINED));
        Some((
            scope,
            agreement.unwrap_or(Match::Yes).min(if is_constrained {
                Match::Maybe
            } else {
                Match::Yes
            }),
        ))
    }
}

fn has_dependent(pattern: &Argument) -> bool {
    match pattern {
        Argument::Pack(all) => all.iter().any(has_dependent),
        Argument::Expansion(inner) => has_dependent(inner),
        Argument::Type(ty) => match ty.kind() {
            TypeKind::Dependent => true,
            TypeKind::Pointer(inner) | TypeKind::Reference { to: inner, .. } => {
                has_dependent(&Argument::Type(inner))
            }
            TypeKind::Applied(_, all) => all.iter().any(has_dependent),
            _ => false,
        },
        _ => false,
    }
}
