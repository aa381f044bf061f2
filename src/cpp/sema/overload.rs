//! Chooses among the functions of a name.
//!
//! Where a type is out of view, a function is chosen only if no other could be meant.

use super::conversion::{Conversion, Rank, Reach};
use super::deduce::{Deduction, Match};
use super::function::{Overload, template_head};
use super::ir::{Category, ExprKind, Node};
use super::types::Traits;
use super::{Argument, Instance, Sema, Type, TypeKind};
use crate::cpp::syntax::ast::{self, FunctionKind};

pub struct Candidates<'p> {
    pub overloads: Vec<&'p Overload<'p>>,
    /// The template arguments that are written.
    pub explicit: Option<&'p [Argument<'p>]>,
    pub object: Option<Object<'p>>,
    pub reach: Reach,
}

#[derive(Clone, Copy)]
pub enum Object<'p> {
    /// Before `.`, or `*this`.
    Named(Node<'p>),
    /// An operator's first operand: the object of a method, and an argument of any other function.
    Operand(Node<'p>),
}

pub enum Resolution<'p> {
    Chosen {
        instance: &'p Instance<'p>,
        is_certain: bool,
    },
    /// None of them takes these arguments.
    None,
    /// Any of these may be meant.
    Undecided(Vec<&'p Instance<'p>>),
}

struct Viable<'p> {
    instance: &'p Instance<'p>,
    /// The object's first.
    conversions: Vec<Conversion>,
    /// How many conversions there are, from the last back, to each argument whose type is out of view.
    unknown: Vec<usize>,
    is_certain: bool,
}

impl<'p> Sema<'p> {
    pub fn resolve_call(
        &self,
        candidates: &Candidates<'p>,
        arguments: &[Node<'p>],
    ) -> Resolution<'p> {
        let mut viable: Vec<Viable> = Vec::new();
        for overload in &candidates.overloads {
            if let Some(found) = self.viability(overload, candidates, arguments)
                && !viable.iter().any(|known| known.instance.identity == found.instance.identity)
            {
                viable.push(found);
            }
        }
        let mut best = 0;
        for challenger in 1..viable.len() {
            if self.is_better(&viable[challenger], &viable[best]) {
                best = challenger;
            }
        }
        let Some(winner) = viable.get(best) else { return Resolution::None };
        let wins = |(position, other)| position == best || self.is_better(winner, other);
        if viable.len() == 1
            || winner.instance.validity == Match::Yes && viable.iter().enumerate().all(wins)
        {
            let is_certain =
                winner.is_certain && !winner.conversions.contains(&Conversion::Unknown);
            return Resolution::Chosen { instance: winner.instance, is_certain };
        }
        Resolution::Undecided(viable.iter().map(|it| it.instance).collect())
    }

    fn viability(
        &self,
        overload: &'p Overload<'p>,
        candidates: &Candidates<'p>,
        arguments: &[Node<'p>],
    ) -> Option<Viable<'p>> {
        let function = overload.declaration();
        let is_method = overload.is_method() && function.kind != FunctionKind::Constructor;
        let with_operand: Vec<Node>;
        let (mut conversions, arguments) = match candidates.object {
            Some(Object::Named(object) | Object::Operand(object)) if is_method => {
                (vec![object_conversion(function, object)], arguments)
            }
            Some(Object::Operand(first)) => {
                with_operand = [first].into_iter().chain(arguments.iter().copied()).collect();
                (Vec::new(), &with_operand[..])
            }
            _ => (vec![Conversion::EXACT], arguments),
        };
        let has_pack = function.parameters.iter().any(|it| it.is_pack);
        if !has_pack && arguments.len() > overload.pattern.len() && !function.is_variadic
            || conversions.contains(&Conversion::Impossible)
        {
            return None;
        }
        let (instance, agreement) = self.deduce_call(overload, candidates.explicit, arguments)?;
        let missing = instance.parameters.get(arguments.len()..).unwrap_or_default();
        if missing.iter().any(|it| overload.default_for(it.position).is_none())
            || arguments.len() > instance.parameters.len() && !function.is_variadic
        {
            return None;
        }
        for (position, argument) in arguments.iter().enumerate() {
            let conversion = match instance.parameters.get(position) {
                // A parameter that takes whatever it is given fits even what is out of view.
                Some(_)
                    if takes_anything(overload, position, candidates.explicit)
                        && argument.ty.is_unknown() =>
                {
                    Conversion::EXACT
                }
                Some(parameter) => self.conversion(argument, parameter.ty, candidates.reach),
                None => Conversion::of(Rank::Ellipsis, 0),
            };
            if conversion == Conversion::Impossible {
                return None;
            }
            conversions.push(conversion);
        }
        let is_unknown = |it: &Node| it.ty.is_unknown() && !matches!(it.kind, ExprKind::List(_));
        let unknown: Vec<usize> =
            arguments.iter().rev().zip(1..).filter(|it| is_unknown(it.0)).map(|it| it.1).collect();
        Some(Viable {
            instance,
            conversions,
            is_certain: agreement == Match::Yes && unknown.is_empty(),
            unknown,
        })
    }

    fn deduce_call(
        &self,
        overload: &'p Overload<'p>,
        explicit: Option<&[Argument<'p>]>,
        arguments: &[Node<'p>],
    ) -> Option<(&'p Instance<'p>, Match)> {
        if overload.arity == 0 {
            return explicit
                .is_none()
                .then(|| self.instance(overload, &[]))?
                .map(|instance| (instance, Match::Yes));
        }
        let mut deduction = Deduction::new(self, overload.arity);
        let given =
            self.deal(template_head(overload.declaration()), explicit.unwrap_or_default())?;
        let (mut rest, mut agreement) = (arguments, Match::Yes);
        for (position, pattern) in overload.pattern.iter().enumerate() {
            let next = match (pattern, rest) {
                (Argument::Expansion(Argument::Type(pattern)), _) => {
                    let taken;
                    (taken, rest) = rest
                        .split_at(rest.len().saturating_sub(overload.pattern.len() - position - 1));
                    deduction.expansion(taken, |each, argument| {
                        self.deduce_from(each, *pattern, argument, &[])
                    })
                }
                (Argument::Type(pattern), [first, others @ ..]) => {
                    rest = others;
                    self.deduce_from(&mut deduction, *pattern, first, &given)
                }
                _ => Match::Yes,
            };
            agreement = agreement.min(next);
            if agreement == Match::No {
                return None;
            }
        }
        let mut found = deduction.found;
        for (slot, given) in found.iter_mut().zip(given) {
            *slot = given.or(*slot);
        }
        Some((self.instance(overload, &found)?, agreement))
    }

    fn deduce_from(
        &self,
        deduction: &mut Deduction<'_, 'p>,
        pattern: Type<'p>,
        argument: Node<'p>,
        given: &[Option<Argument<'p>>],
    ) -> Match {
        if !pattern.is_pattern() {
            return Match::Yes;
        }
        let is_given = |position: usize| given.get(position).is_some_and(Option::is_some);
        let mut mentioned = Deduction::new(self, deduction.found.len());
        mentioned.give_up(Argument::Type(pattern));
        if mentioned
            .found
            .iter()
            .enumerate()
            .all(|(position, it)| it.is_none() || is_given(position))
        {
            return Match::Yes;
        }
        let agreement = match &argument.kind {
            ExprKind::Overloads { .. }
                if mentioned
                    .found
                    .iter()
                    .zip(&deduction.found)
                    .all(|it| it.0.is_none() || it.1.is_some()) =>
            {
                Match::Yes
            }
            ExprKind::Overloads { set, explicit } => {
                match self.resolve_address(self.overloads(set), *explicit, None) {
                    Some(only) => {
                        deduction.call_argument(pattern, self.type_of_function(only), true)
                    }
                    None => deduction.give_up(Argument::Type(pattern)),
                }
            }
            ExprKind::List(elements) => {
                match (pattern.without_reference().kind(), elements.first()) {
                    (
                        TypeKind::Applied(Argument::Template(list), [Argument::Type(each)]),
                        Some((_, first)),
                    ) if list.name == "initializer_list" => {
                        deduction.call_argument(*each, first.ty, false)
                    }
                    _ => Match::Yes,
                }
            }
            _ => {
                deduction.call_argument(pattern, argument.ty, argument.category == Category::Place)
            }
        };
        // What is written is not deduced, so it cannot clash.
        deduction
            .found
            .iter_mut()
            .enumerate()
            .filter(|it| is_given(it.0))
            .for_each(|(_, slot)| *slot = None);
        agreement
    }

    fn is_better(&self, ours: &Viable<'p>, theirs: &Viable<'p>) -> bool {
        let (mut wins, mut is_open) = (false, false);
        let parameter = |viable: &Viable<'p>, position: usize| {
            let from_end = ours.conversions.len() - position;
            let given = viable.conversions.len().min(viable.instance.parameters.len() + 1) - 1;
            viable.instance.parameters.get((given + 1).checked_sub(from_end + 1)?).map(|it| it.ty)
        };
        for (position, pair) in ours.conversions.iter().zip(&theirs.conversions).enumerate() {
            match pair {
                (Conversion::Costs(a), Conversion::Costs(b)) if a > b => return false,
                (Conversion::Costs(a), Conversion::Costs(b)) => wins |= a < b,
                // If the other is possible at all, it takes a constructor or a conversion function.
                (Conversion::Costs(cost), Conversion::Unknown)
                    if !ours.unknown.contains(&(ours.conversions.len() - position))
                        && (cost.rank == Rank::Exact
                            || cost.rank < Rank::User
                                && parameter(theirs, position).is_some_and(|ty| {
                                    ty.without_reference().class().is_some()
                                        && !ty.traits().contains(Traits::VAGUE)
                                })) =>
                {
                    wins = true
                }
                _ => {
                    is_open |= parameter(ours, position).is_none()
                        || parameter(ours, position) != parameter(theirs, position)
                }
            }
        }
        if is_open || wins {
            return !is_open;
        }
        let (ours, theirs) = (ours.instance.overload, theirs.instance.overload);
        // A model written as a template stands for a family of plain functions.
        let standing = |it: &Overload| match (it.arity > 0, it.is_library()) {
            (false, false) => 0,
            (false, true) => 1,
            (true, true) if it.class.is_none() && it.declarations[0].1.prefix().is_empty() => 2,
            (true, _) => 3,
        };
        if standing(ours) != standing(theirs) {
            return standing(ours) < standing(theirs);
        }
        ours.arity > 0 && self.covers(theirs, ours) && !self.covers(ours, theirs)
    }

    /// Whether the general template takes whatever the special one takes.
    fn covers(&self, general: &'p Overload<'p>, special: &'p Overload<'p>) -> bool {
        let count = if general.pattern.iter().any(|it| matches!(it, Argument::Expansion(_))) {
            usize::MAX
        } else {
            general.pattern.len().min(special.pattern.len())
        };
        let bare = |pattern: &[Argument<'p>]| -> Vec<Argument<'p>> {
            let strip = |argument: &Argument<'p>| {
                argument
                    .ty()
                    .map_or(*argument, |ty| Argument::Type(ty.without_reference().unqualified()))
            };
            let each = pattern.iter().take(count).map(|argument| match argument {
                Argument::Expansion(inner) => Argument::Expansion(&self.list([strip(inner)])[0]),
                _ => strip(argument),
            });
            each.collect()
        };
        let (ours, theirs) = (bare(general.pattern), bare(special.pattern));
        if Deduction::new(self, general.arity).lists(&ours, &theirs) == Match::No {
            return false;
        }
        // Of two that differ only in their references, `T&&` is the most general, then `T&`.
        let narrowness = |overload: &Overload| -> usize {
            let each = overload.pattern.iter().filter_map(Argument::ty).map(|ty| match ty.kind() {
                TypeKind::Reference { to, is_rvalue } => {
                    usize::from(!is_rvalue) + usize::from(to.is_const)
                }
                _ => 0,
            });
            each.sum()
        };
        super::types::identity_of(&ours) != super::types::identity_of(&theirs)
            || narrowness(general) <= narrowness(special)
    }

    /// The function that a name stands for where it is not called. `target` is the type wanted.
    pub fn resolve_address(
        &self,
        overloads: &[&'p Overload<'p>],
        explicit: Option<&[Argument<'p>]>,
        target: Option<Type<'p>>,
    ) -> Option<&'p Instance<'p>> {
        let wanted =
            target.map(|ty| ty.without_reference()).map(|ty| ty.pointee().unwrap_or(ty).kind());
        let each = overloads.iter().filter_map(|overload| {
            let mut found =
                self.deal(template_head(overload.declaration()), explicit.unwrap_or_default())?;
            if let Some(TypeKind::Function(_, parameters)) = wanted {
                let mut deduction = Deduction::new(self, overload.arity);
                if deduction.lists(overload.pattern, parameters) == Match::No {
                    return None;
                }
                found
                    .iter_mut()
                    .zip(deduction.found)
                    .for_each(|(slot, deduced)| *slot = slot.or(deduced));
            }
            self.instance(overload, &found)
        });
        let all: Vec<_> = each.collect();
        let plain: Vec<_> = all.iter().filter(|it| it.overload.arity == 0).collect();
        match (&all[..], &plain[..]) {
            ([only], _) => Some(only),
            (_, [only]) if matches!(wanted, Some(TypeKind::Function(..))) => Some(only),
            _ => None,
        }
    }
}

fn object_conversion(function: &ast::Function, object: Node) -> Conversion {
    let is_lambda = function.kind == FunctionKind::Lambda;
    if object.ty.is_const && !function.is_const && !is_lambda
        || function.wants_rvalue && object.category == Category::Place
    {
        return Conversion::Impossible;
    }
    let is_rvalue = object.category != Category::Place;
    Conversion::of(
        Rank::Exact,
        u8::from(function.is_const && !object.ty.is_const)
            + u8::from(is_rvalue && !function.wants_rvalue),
    )
}

fn takes_anything(overload: &Overload, position: usize, explicit: Option<&[Argument]>) -> bool {
    let pattern = match overload.pattern.get(position).or(overload.pattern.last()) {
        Some(Argument::Expansion(inner)) => inner.ty(),
        other => other.and_then(Argument::ty),
    };
    let given = explicit.map_or(0, <[_]>::len) as u32;
    pattern.is_some_and(
        |ty| matches!(ty.without_reference().kind(), TypeKind::Parameter(at) if at >= given),
    )
}
