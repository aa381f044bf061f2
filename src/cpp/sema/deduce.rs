//! Matches patterns against types, to find a template's arguments.

use super::types::{Extent, Traits, flattened, identity_of};
use super::{Argument, Sema, Type, TypeKind};

/// Whether two things agree, where a part of either may be out of view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

impl From<bool> for Match {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

/// The arguments found so far, by their parameters' positions.
#[derive(Clone)]
pub struct Deduction<'s, 'p> {
    sema: &'s Sema<'p>,
    pub found: Vec<Option<Argument<'p>>>,
}

impl<'s, 'p> Deduction<'s, 'p> {
    pub fn new(sema: &'s Sema<'p>, parameters: usize) -> Self {
        Self { sema, found: vec![None; parameters] }
    }

    /// Whether two lists without patterns are the same.
    pub fn compare(sema: &'s Sema<'p>, ours: &[Argument<'p>], theirs: &[Argument<'p>]) -> Match {
        Self::new(sema, 0).lists(ours, theirs)
    }

    fn bind(&mut self, position: u32, argument: Argument<'p>) -> Match {
        let Some(slot) = self.found.get_mut(position as usize) else { return Match::Maybe };
        let Some(earlier) = *slot else {
            *slot = Some(argument);
            return Match::Yes;
        };
        if identity_of(earlier) == identity_of(argument) && !is_unknown(&argument) {
            return Match::Yes;
        }
        if is_unknown(&earlier) {
            *slot = Some(argument);
        }
        if (earlier.traits() | argument.traits()).contains(Traits::PATTERN) {
            return Match::No;
        }
        Self::compare(self.sema, &[earlier], &[argument])
    }

    pub fn lists(&mut self, patterns: &[Argument<'p>], actual: &[Argument<'p>]) -> Match {
        let actual: Vec<Argument> = flattened(actual).copied().collect();
        let (mut rest, mut agreement) = (&actual[..], Match::Yes);
        for pattern in flattened(patterns) {
            let next = match (pattern, rest) {
                (Argument::Expansion(pattern), _) => self
                    .expansion(std::mem::take(&mut rest), |each, actual| {
                        each.argument(pattern, actual)
                    }),
                (_, []) | (_, [Argument::Expansion(_), ..]) => Match::No,
                (_, [first, others @ ..]) => {
                    rest = others;
                    self.argument(pattern, first)
                }
            };
            agreement = agreement.min(next);
            if agreement == Match::No {
                break;
            }
        }
        agreement.min(rest.is_empty().into())
    }

    /// Matches each item on its own, and gathers what each found into packs.
    pub fn expansion<T>(
        &mut self,
        items: &[T],
        mut each: impl FnMut(&mut Self, &T) -> Match,
    ) -> Match {
        let (mut agreement, mut packs) = (Match::Yes, vec![Vec::new(); self.found.len()]);
        for item in items {
            let mut one = Self::new(self.sema, self.found.len());
            agreement = agreement.min(each(&mut one, item));
            packs.iter_mut().zip(one.found).for_each(|(pack, found)| pack.extend(found));
        }
        for (position, pack) in packs.into_iter().enumerate().filter(|(_, pack)| !pack.is_empty()) {
            // A parameter that is no pack has been found elsewhere, or is mended when it is bound.
            let argument = match self.found[position] {
                Some(Argument::Pack(_)) | None => Argument::Pack(self.sema.list(pack)),
                Some(_) => pack[0],
            };
            agreement = agreement.min(self.bind(position as u32, argument));
        }
        agreement
    }

    fn argument(&mut self, pattern: &Argument<'p>, actual: &Argument<'p>) -> Match {
        match (*pattern, *actual) {
            (_, Argument::Expansion(actual)) => self.argument(pattern, actual),
            (Argument::Parameter(position), _) => self.bind(position, *actual),
            (Argument::Type(pattern), Argument::Type(actual)) => self.types(pattern, actual),
            (Argument::Type(pattern), _) if matches!(pattern.kind(), TypeKind::Dependent) => {
                Match::Yes
            }
            _ if is_unknown(pattern) || is_unknown(actual) => Match::Maybe,
            // A name that is not declared may be a value's.
            (Argument::Type(ty), _) | (_, Argument::Type(ty))
                if matches!(ty.kind(), TypeKind::Opaque(_)) =>
            {
                Match::Maybe
            }
            _ => (identity_of(pattern) == identity_of(actual)).into(),
        }
    }

    pub fn types(&mut self, pattern: Type<'p>, actual: Type<'p>) -> Match {
        if !pattern.is_pattern() && !(pattern.traits() | actual.traits()).contains(Traits::VAGUE) {
            return (pattern == actual).into();
        }
        let has_qualifiers =
            actual.is_const >= pattern.is_const && actual.is_volatile >= pattern.is_volatile;
        let is_vague = matches!(actual.kind(), TypeKind::Unknown | TypeKind::Opaque(_));
        match (pattern.kind(), actual.kind()) {
            (TypeKind::Dependent, _) => Match::Yes,
            (TypeKind::Invalid, _) | (_, TypeKind::Invalid) => Match::No,
            (TypeKind::Parameter(position), _) if has_qualifiers || is_vague => {
                let rest = actual.unqualified().qualified(
                    actual.is_const && !pattern.is_const,
                    actual.is_volatile && !pattern.is_volatile,
                );
                self.bind(position, Argument::Type(rest))
            }
            (TypeKind::Opaque(ours), TypeKind::Opaque(theirs)) if ours == theirs => {
                (pattern == actual).into()
            }
            // A type that is out of view is taken to have no qualifier, `*` or `&` that is not written.
            (
                TypeKind::Pointer(_) | TypeKind::Reference { .. } | TypeKind::Array(..),
                TypeKind::Opaque(_),
            ) => Match::No,
            _ if is_vague => self.give_up(Argument::Type(pattern)),
            (TypeKind::Unknown | TypeKind::Opaque(_), _) => Match::Maybe,
            (TypeKind::Array(ours, extent), TypeKind::Array(theirs, count)) => {
                let sizes = match (extent, count) {
                    (Extent::Parameter(position), Extent::Known(count)) => {
                        self.bind(position, Argument::Value(count.into(), self.sema.basic.size))
                    }
                    (Extent::Parameter(position), _) => self.bind(position, Argument::Unknown),
                    _ => (extent == count).into(),
                };
                sizes.min(self.types(ours.qualified_like(pattern), theirs.qualified_like(actual)))
            }
            _ if (pattern.is_const, pattern.is_volatile)
                != (actual.is_const, actual.is_volatile) =>
            {
                Match::No
            }
            (TypeKind::Pointer(ours), TypeKind::Pointer(theirs)) => self.types(ours, theirs),
            (
                TypeKind::Reference { to: ours, is_rvalue },
                TypeKind::Reference { to: theirs, is_rvalue: is_theirs },
            ) => Match::from(is_rvalue == is_theirs).min(self.types(ours, theirs)),
            (TypeKind::Function(result, ours), TypeKind::Function(other, theirs)) => {
                self.types(result, other).min(self.lists(ours, theirs))
            }
            _ => match (instantiation(pattern), instantiation(actual)) {
                (Some((template, ours)), Some((other, theirs))) => {
                    match self.argument(&template, &other) {
                        Match::No => Match::No,
                        agreement => agreement.min(self.lists(ours, theirs)),
                    }
                }
                _ => (pattern == actual).into(),
            },
        }
    }

    /// What the pattern is matched against is out of view, so its parameters are unknown.
    pub fn give_up(&mut self, pattern: Argument<'p>) -> Match {
        match pattern {
            Argument::Parameter(position) => _ = self.bind(position, Argument::Unknown),
            Argument::Pack(all) => all.iter().for_each(|each| _ = self.give_up(*each)),
            Argument::Expansion(inner) => _ = self.give_up(*inner),
            Argument::Type(ty) => match ty.kind() {
                TypeKind::Parameter(position) => {
                    _ = self.bind(position, Argument::Type(self.sema.basic.unknown))
                }
                TypeKind::Pointer(inner) | TypeKind::Reference { to: inner, .. } => {
                    _ = self.give_up(Argument::Type(inner))
                }
                TypeKind::Array(inner, extent) => {
                    if let Extent::Parameter(position) = extent {
                        self.bind(position, Argument::Unknown);
                    }
                    self.give_up(Argument::Type(inner));
                }
                TypeKind::Function(result, all) => {
                    _ = self.give_up(Argument::Type(result)).min(self.give_up(Argument::Pack(all)))
                }
                TypeKind::Applied(template, all) => {
                    _ = self.give_up(*template).min(self.give_up(Argument::Pack(all)))
                }
                _ => {}
            },
            _ => {}
        }
        Match::Maybe
    }

    /// Matches the type of a function's parameter against that of an argument, as a call does.
    pub fn call_argument(&mut self, pattern: Type<'p>, actual: Type<'p>, is_lvalue: bool) -> Match {
        let (pattern, actual) = match pattern.kind() {
            TypeKind::Reference { to, is_rvalue: true }
                if matches!(to.kind(), TypeKind::Parameter(_)) && !to.is_const =>
            {
                (to, if is_lvalue { self.sema.reference_to(actual, false) } else { actual })
            }
            TypeKind::Reference { to, .. } => (to, actual.qualified_like(to)),
            _ => (pattern, self.sema.decayed(actual)),
        };
        match (pattern.kind(), actual.kind()) {
            (TypeKind::Pointer(ours), TypeKind::Pointer(theirs)) => {
                self.object(ours, theirs.qualified_like(ours))
            }
            _ => self.object(pattern, actual),
        }
    }

    /// A class may stand in for one of its bases.
    fn object(&mut self, pattern: Type<'p>, actual: Type<'p>) -> Match {
        let (TypeKind::Applied(..), Some(class)) = (pattern.kind(), actual.class()) else {
            return self.types(pattern, actual);
        };
        for candidate in [class.ty()].into_iter().chain(self.sema.ancestors(class)) {
            let mut attempt = self.clone();
            let agreement = attempt.types(pattern, candidate.qualified_like(actual));
            if agreement != Match::No {
                *self = attempt;
                return agreement;
            }
        }
        Match::No
    }
}

pub fn is_unknown(argument: &Argument) -> bool {
    match argument {
        Argument::Type(ty) => matches!(ty.kind(), TypeKind::Unknown),
        other => matches!(other, Argument::Unknown),
    }
}

fn instantiation<'p>(ty: Type<'p>) -> Option<(Argument<'p>, &'p [Argument<'p>])> {
    match ty.kind() {
        TypeKind::Applied(template, arguments) => Some((*template, arguments)),
        TypeKind::Class(class) => Some((Argument::Template(class.template?), class.arguments)),
        _ => None,
    }
}
