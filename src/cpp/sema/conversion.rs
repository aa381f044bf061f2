//! Whether an argument converts to a type, and how well.

use super::deduce::{Deduction, Match};
use super::ir::{Category, ExprKind, Node};
use super::lookup::Wanted;
use super::overload::{Candidates, Resolution};
use super::types::Traits;
use super::{Argument, Class, Entity, Instance, Sema, Type, TypeKind};
use crate::cpp::syntax::ast::{Flags, Rank as IntegerRank};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Exact,
    Promotion,
    Standard,
    User,
    Ellipsis,
}

/// The smaller is the better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    pub rank: Rank,
    /// Within a rank: how far a base is, a qualifier that is added, or a reference of the other kind.
    pub penalty: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    Impossible,
    /// A type on either side is out of view.
    Unknown,
    Costs(Cost),
}

impl Conversion {
    pub const EXACT: Self = Self::of(Rank::Exact, 0);

    pub const fn of(rank: Rank, penalty: u8) -> Self {
        Self::Costs(Cost { rank, penalty })
    }

    fn plus(self, more: u8) -> Self {
        match self {
            Self::Costs(Cost { rank, penalty }) => Self::of(rank, penalty.saturating_add(more)),
            other => other,
        }
    }

    fn worse(self, other: Self) -> Self {
        match (self, other) {
            (Self::Impossible, _) | (_, Self::Impossible) => Self::Impossible,
            (Self::Costs(a), Self::Costs(b)) => Self::Costs(a.max(b)),
            _ => Self::Unknown,
        }
    }
}

/// Whether constructors and conversion functions may take part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Standard,
    User,
}

impl<'p> Sema<'p> {
    pub fn conversion(&self, from: Node<'p>, to: Type<'p>, reach: Reach) -> Conversion {
        let target = to.without_reference();
        match &from.kind {
            ExprKind::List(elements) => {
                let elements: Vec<Node> = elements.iter().map(|it| it.1).collect();
                return self
                    .nested(|| self.list_conversion(&elements, target, reach))
                    .unwrap_or(Conversion::Unknown);
            }
            ExprKind::Overloads { .. } if !target.is_arithmetic() => return Conversion::Unknown,
            _ if from.ty.is_unknown() || target.is_unknown() => {
                let is_same = from.ty.unqualified() == target.unqualified()
                    && matches!(target.kind(), TypeKind::Opaque(_));
                return if is_same { Conversion::EXACT } else { Conversion::Unknown };
            }
            _ => {}
        }
        let TypeKind::Reference { is_rvalue, .. } = to.kind() else {
            return self.value_conversion(from, to, reach);
        };
        let is_lvalue = from.category == Category::Place;
        let is_function = matches!(target.kind(), TypeKind::Function(..));
        match self.relation(from.ty, target) {
            Conversion::Impossible if is_rvalue || target.is_const => {
                self.value_conversion(from, target, reach).plus(u8::from(!is_rvalue))
            }
            Conversion::Impossible if from.ty.class().is_some() => {
                self.value_conversion(from, target, reach)
            }
            related if is_function => related,
            _ if from.ty.is_const && !target.is_const => Conversion::Impossible,
            _ if is_rvalue && is_lvalue || !is_rvalue && !is_lvalue && !target.is_const => {
                Conversion::Impossible
            }
            related => related.plus(
                u8::from(target.is_const && !from.ty.is_const) + u8::from(!is_rvalue && !is_lvalue),
            ),
        }
    }

    /// Whether an object of one type is also one of the other: the same, or derived from it.
    pub fn relation(&self, from: Type<'p>, to: Type<'p>) -> Conversion {
        let (from, to) = (from.unqualified(), to.unqualified());
        let compare = |ty: Type<'p>| match ty == to {
            _ if !(ty.traits() | to.traits()).contains(Traits::VAGUE) => Match::from(ty == to),
            true if !matches!(ty.kind(), TypeKind::Unknown) => Match::Yes,
            _ => Deduction::compare(self, &[Argument::Type(ty)], &[Argument::Type(to)]),
        };
        match (compare(from), from.class()) {
            (Match::Yes, _) => Conversion::EXACT,
            (Match::Maybe, _) => Conversion::Unknown,
            (Match::No, Some(class)) if to.class().is_some() => {
                let ancestors = self.ancestors(class);
                match ancestors.iter().position(|base| compare(*base) == Match::Yes) {
                    Some(distance) => Conversion::of(Rank::Standard, 4 * distance.min(30) as u8),
                    None if ancestors.iter().any(|base| compare(*base) == Match::Maybe) => {
                        Conversion::Unknown
                    }
                    None => Conversion::Impossible,
                }
            }
            (Match::No, _) => Conversion::Impossible,
        }
    }

    fn value_conversion(&self, from: Node<'p>, to: Type<'p>, reach: Reach) -> Conversion {
        let direct = match (from.ty.class(), to.class()) {
            (None, None) => {
                return self.standard_conversion(
                    self.decayed(from.ty),
                    to.unqualified(),
                    from.integer() == Some(0),
                );
            }
            (Some(_), Some(_)) => self.relation(from.ty, to),
            _ => Conversion::Impossible,
        };
        if direct != Conversion::Impossible || reach == Reach::Standard {
            return direct;
        }
        self.nested(|| self.user_conversion(from, to)).unwrap_or(Conversion::Unknown)
    }

    fn user_conversion(&self, from: Node<'p>, to: Type<'p>) -> Conversion {
        let mut is_open = false;
        if let Some(class) = to.class() {
            match self.choose_constructor(class, &[from], Reach::Standard) {
                Resolution::Chosen { is_certain: true, .. } => {
                    return Conversion::of(Rank::User, 0);
                }
                Resolution::None => {
                    is_open = self.definition_of(class).is_none()
                        || class.outer.part.is_library && !self.is_wholly_in_view(class)
                }
                _ => is_open = true,
            }
        }
        if let Some(class) = from.ty.class() {
            if let Some((_, cost)) = self.choose_conversion(class, from.ty.is_const, to, false) {
                return Conversion::of(Rank::User, cost.rank as u8);
            }
            is_open |= !self.is_wholly_in_view(class)
                || class.closure.get().is_some() && to.pointee().is_some();
        }
        if is_open { Conversion::Unknown } else { Conversion::Impossible }
    }

    pub(super) fn standard_conversion(
        &self,
        from: Type<'p>,
        to: Type<'p>,
        is_zero: bool,
    ) -> Conversion {
        let is_scoped =
            |ty: Type| matches!(ty.kind(), TypeKind::Enum(it) if it.declaration.is_scoped);
        match (from.kind(), to.kind()) {
            _ if from.is_unknown() || to.is_unknown() => Conversion::Unknown,
            (TypeKind::Pointer(ours), TypeKind::Pointer(theirs)) => {
                let added = u8::from(
                    theirs.is_const != ours.is_const || theirs.is_volatile != ours.is_volatile,
                );
                match (self.relation(ours, theirs), ours.pointee(), theirs.pointee()) {
                    _ if ours.is_const
                        && !theirs.is_const
                        && ours.unqualified() != self.basic.char =>
                    {
                        Conversion::Impossible
                    }
                    (Conversion::Impossible | Conversion::Unknown, ..) if theirs.is_void() => {
                        Conversion::of(Rank::Standard, 128 + added)
                    }
                    (Conversion::Impossible, Some(a), Some(b))
                        if a.unqualified() == b.unqualified() =>
                    {
                        Conversion::of(Rank::Exact, 1)
                    }
                    (related, ..) => related.plus(added),
                }
            }
            _ if from == to => Conversion::EXACT,
            (TypeKind::Null, TypeKind::Pointer(_)) => Conversion::of(Rank::Standard, 0),
            (_, TypeKind::Pointer(_) | TypeKind::Null) if is_zero && from.is_integral() => {
                Conversion::of(Rank::Standard, 0)
            }
            (TypeKind::Pointer(_), TypeKind::Bool) => Conversion::of(Rank::Standard, u8::MAX),
            (_, TypeKind::Enum(_)) => Conversion::Impossible,
            _ if is_scoped(from) || !from.is_arithmetic() || !to.is_arithmetic() => {
                Conversion::Impossible
            }
            _ if to == self.promoted(from)
                || from == self.basic.float && to == self.basic.double =>
            {
                Conversion::of(Rank::Promotion, 0)
            }
            _ => Conversion::of(Rank::Standard, 0),
        }
    }

    pub fn promoted(&self, ty: Type<'p>) -> Type<'p> {
        match ty.kind() {
            TypeKind::Enum(declared) => self.promoted(declared.underlying),
            TypeKind::Bool | TypeKind::Char => self.basic.int,
            TypeKind::Integer { rank, .. } if rank < IntegerRank::Int => self.basic.int,
            _ => ty.unqualified(),
        }
    }

    /// The type in which arithmetic on the two is done.
    pub fn common_type(&self, a: Type<'p>, b: Type<'p>) -> Type<'p> {
        let (a, b) = (self.promoted(a), self.promoted(b));
        match (a.kind(), b.kind()) {
            (TypeKind::Float { bytes: ours }, TypeKind::Float { bytes: theirs }) => {
                if ours >= theirs { a } else { b }
            }
            (TypeKind::Float { .. }, TypeKind::Integer { .. }) => a,
            (TypeKind::Integer { .. }, TypeKind::Float { .. }) => b,
            (
                TypeKind::Integer { rank: ours, is_signed },
                TypeKind::Integer { rank: theirs, is_signed: is_theirs },
            ) => match a.width().map(|it| it.bits).cmp(&b.width().map(|it| it.bits)) {
                std::cmp::Ordering::Greater => a,
                std::cmp::Ordering::Less => b,
                std::cmp::Ordering::Equal => {
                    self.basic.integer(ours.max(theirs), is_signed && is_theirs)
                }
            },
            _ => self.basic.unknown,
        }
    }

    fn list_conversion(&self, elements: &[Node<'p>], to: Type<'p>, reach: Reach) -> Conversion {
        let each_to = |ty| {
            elements.iter().fold(Conversion::EXACT, |worst, it| {
                worst.worse(self.conversion(it, ty, Reach::User))
            })
        };
        match (to.kind(), elements) {
            _ if to.is_unknown() => Conversion::Unknown,
            _ if let Some(element) = self.listed_type(to) => each_to(element),
            (TypeKind::Array(element, _), _) => each_to(element),
            (TypeKind::Class(_), [only])
                if let related @ Conversion::Costs(_) = self.relation(only.ty, to) =>
            {
                related
            }
            (TypeKind::Class(_), _) if reach == Reach::Standard => Conversion::Impossible,
            (TypeKind::Class(class), _)
                if elements.is_empty() || !self.layout(class).has_constructors =>
            {
                Conversion::of(Rank::User, 0)
            }
            (TypeKind::Class(class), _) if self.list_constructor(class).is_some() => {
                Conversion::of(Rank::User, 0)
            }
            (TypeKind::Class(class), _) => {
                match self.choose_constructor(class, elements, Reach::User) {
                    Resolution::Chosen { .. } => Conversion::of(Rank::User, 0),
                    Resolution::None if self.is_wholly_in_view(class) => Conversion::Impossible,
                    _ => Conversion::Unknown,
                }
            }
            (_, []) => Conversion::EXACT,
            (_, [only]) => self.conversion(only, to, reach),
            _ => Conversion::Impossible,
        }
    }

    /// `T`, for `std::initializer_list<T>`.
    pub fn listed_type(&self, ty: Type<'p>) -> Option<Type<'p>> {
        let class = ty
            .without_reference()
            .class()
            .filter(|class| class.is_library("std::initializer_list"))?;
        class.arguments.first()?.ty()
    }

    /// The type that its constructor from a `std::initializer_list` takes.
    pub fn list_constructor(&self, class: &'p Class<'p>) -> Option<Type<'p>> {
        self.constructors(class).iter().find_map(|overload| {
            let first = overload.pattern.first()?.ty()?;
            let is_alone = overload.pattern.len() == 1 || overload.default_for(1).is_some();
            self.listed_type(first)
                .filter(|_| is_alone)
                .map(|_| first.without_reference().unqualified())
        })
    }

    pub fn constructors(&self, class: &'p Class<'p>) -> &'p [&'p super::function::Overload<'p>] {
        match self.own_member(class, self.names.constructor, Wanted::Anything) {
            Some(Entity::Functions(set)) => self.overloads(set),
            _ => &[],
        }
    }

    /// With `Reach::Standard` it is an implicit conversion, which no explicit constructor does.
    pub fn choose_constructor(
        &self,
        class: &'p Class<'p>,
        arguments: &[Node<'p>],
        reach: Reach,
    ) -> Resolution<'p> {
        let all = self.constructors(class).iter().copied();
        let overloads =
            all.filter(|it| reach == Reach::User || !it.flags.contains(Flags::EXPLICIT)).collect();
        self.resolve_call(&Candidates { overloads, explicit: None, object: None, reach }, arguments)
    }

    /// The conversion function that best leads to the type, with the cost of what is left to do.
    pub fn choose_conversion(
        &self,
        class: &'p Class<'p>,
        is_const: bool,
        to: Type<'p>,
        is_explicit: bool,
    ) -> Option<(&'p Instance<'p>, Cost)> {
        let to = to.without_reference().unqualified();
        let mut best: Option<(&Instance, Cost)> = None;
        for overload in self.conversion_functions(class) {
            if overload.flags.contains(Flags::EXPLICIT) && !is_explicit
                || is_const && !overload.declaration().is_const
            {
                continue;
            }
            let Some(instance) =
                self.instance(overload, &vec![Some(Argument::Type(to)); overload.arity.min(1)])
            else {
                continue;
            };
            let result = self.result(instance).without_reference();
            let rest = if to.class().is_some() {
                self.relation(result, to)
            } else {
                self.standard_conversion(self.decayed(result), to, false)
            };
            if let Conversion::Costs(cost) =
                rest.plus(u8::from(overload.declaration().is_const != is_const))
                && best.is_none_or(|best| cost < best.1)
            {
                best = Some((instance, cost));
            }
        }
        best
    }

    pub fn conversion_functions(
        &self,
        class: &'p Class<'p>,
    ) -> Vec<&'p super::function::Overload<'p>> {
        let holders =
            [class].into_iter().chain(self.ancestors(class).into_iter().filter_map(Type::class));
        let each = holders.filter_map(|holder| {
            match self.own_member(holder, self.names.conversion, Wanted::Anything)? {
                Entity::Functions(set) => Some(self.overloads(set)),
                _ => None,
            }
        });
        each.flatten().copied().collect()
    }
}
