//! Types and template arguments.
//!
//! Two are equal if they mean the same, even when two files or two passes each resolved their own.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};

use super::{Class, Instance, Sema, Template};
use crate::cpp::syntax::ast::{Builtin, Name, Rank};
use crate::symbolic::Width;

/// Equal for things that mean the same.
pub type Identity = u64;

pub fn identity_of(parts: impl Hash) -> Identity {
    foldhash::quality::FixedState::default().hash_one(parts)
}

#[derive(Clone, Copy)]
pub struct Type<'p> {
    data: &'p TypeData<'p>,
    pub is_const: bool,
    pub is_volatile: bool,
}

pub struct TypeData<'p> {
    kind: TypeKind<'p>,
    identity: Identity,
    traits: Traits,
}

bitflags::bitflags! {
    /// What holds for a type or argument if it holds for any part of it.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// It may turn out equal to something that it does not look like.
        const VAGUE = 1;
        /// It stands for whatever deduction will find.
        const PATTERN = 1 << 1;
    }
}

#[derive(Clone, Copy)]
pub enum TypeKind<'p> {
    /// Nothing is known of it.
    Unknown,
    /// Only its name is known, as its declaration is out of view.
    Opaque(Name),
    /// Forming it is an error, so a template that needs it does not apply.
    Invalid,
    Void,
    Bool,
    Char,
    Integer {
        rank: Rank,
        is_signed: bool,
    },
    Float {
        bytes: u8,
    },
    Null,
    Pointer(Type<'p>),
    Reference {
        to: Type<'p>,
        is_rvalue: bool,
    },
    Array(Type<'p>, Extent),
    /// The result, and the parameters as a pack.
    Function(Type<'p>, &'p [Argument<'p>]),
    Class(&'p Class<'p>),
    Enum(&'p Enumeration<'p>),
    /// In a pattern: the template parameter at this position.
    Parameter(u32),
    /// In a pattern: a template, or a parameter that is one, with arguments that are patterns.
    Applied(&'p Argument<'p>, &'p [Argument<'p>]),
    /// In a pattern: it depends on the parameters, but tells nothing of them.
    Dependent,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Extent {
    Known(u64),
    Unknown,
    Parameter(u32),
}

pub struct Enumeration<'p> {
    pub name: Name,
    pub scope: &'p super::Scope<'p>,
    pub declaration: &'p crate::cpp::syntax::ast::Enum,
    pub underlying: Type<'p>,
    /// The values so far, in order.
    pub values: std::cell::RefCell<Vec<Option<i128>>>,
}

#[derive(Clone, Copy)]
pub enum Argument<'p> {
    Type(Type<'p>),
    Value(i128, Type<'p>),
    Function(&'p Instance<'p>),
    Template(&'p Template<'p>),
    Pack(&'p [Argument<'p>]),
    /// In a pattern: the value or template parameter at this position.
    Parameter(u32),
    /// In a pattern: `pattern...`.
    Expansion(&'p Argument<'p>),
    /// A value or template that is not known.
    Unknown,
}

/// The types that every program has, made once for each [`Sema`].
pub struct Basics<'p> {
    pub unknown: Type<'p>,
    pub invalid: Type<'p>,
    pub dependent: Type<'p>,
    pub void: Type<'p>,
    pub bool: Type<'p>,
    pub char: Type<'p>,
    pub null: Type<'p>,
    pub float: Type<'p>,
    pub double: Type<'p>,
    pub long_double: Type<'p>,
    pub int: Type<'p>,
    pub unsigned: Type<'p>,
    pub long: Type<'p>,
    pub size: Type<'p>,
    /// By rank, the unsigned one first.
    integers: [[Type<'p>; 2]; 5],
}

impl<'p> Basics<'p> {
    pub fn new(arena: &'p typed_arena::Arena<TypeData<'p>>) -> Self {
        let make = |kind| Type::new(arena, kind);
        let ranks = [Rank::Char, Rank::Short, Rank::Int, Rank::Long, Rank::LongLong];
        let integers = ranks
            .map(|rank| [false, true].map(|is_signed| make(TypeKind::Integer { rank, is_signed })));
        let ([unsigned, int], [size, long]) =
            (integers[Rank::Int as usize], integers[Rank::Long as usize]);
        Self {
            unknown: make(TypeKind::Unknown),
            invalid: make(TypeKind::Invalid),
            dependent: make(TypeKind::Dependent),
            void: make(TypeKind::Void),
            bool: make(TypeKind::Bool),
            char: make(TypeKind::Char),
            null: make(TypeKind::Null),
            float: make(TypeKind::Float { bytes: 4 }),
            double: make(TypeKind::Float { bytes: 8 }),
            long_double: make(TypeKind::Float { bytes: 16 }),
            int,
            unsigned,
            long,
            size,
            integers,
        }
    }

    pub fn integer(&self, rank: Rank, is_signed: bool) -> Type<'p> {
        self.integers[rank as usize][usize::from(is_signed)]
    }

    pub fn builtin(&self, builtin: Builtin) -> Type<'p> {
        match builtin {
            Builtin::Void => self.void,
            Builtin::Bool => self.bool,
            Builtin::Char => self.char,
            Builtin::Integer { rank, is_signed } => self.integer(rank, is_signed),
            Builtin::Float => self.float,
            Builtin::Double => self.double,
            Builtin::LongDouble => self.long_double,
        }
    }
}

pub fn traits_of(arguments: &[Argument]) -> Traits {
    arguments.iter().fold(Traits::empty(), |all, argument| all | argument.traits())
}

impl<'p> Type<'p> {
    fn new(arena: &'p typed_arena::Arena<TypeData<'p>>, kind: TypeKind<'p>) -> Self {
        let (none, tag) = (Traits::empty(), std::mem::discriminant(&kind));
        let (identity, traits) = match kind {
            TypeKind::Unknown | TypeKind::Invalid => (0, Traits::VAGUE),
            TypeKind::Opaque(name) => (name.precomputed_hash(), Traits::VAGUE),
            TypeKind::Void | TypeKind::Bool | TypeKind::Char | TypeKind::Null => (0, none),
            TypeKind::Integer { rank, is_signed } => (identity_of((rank, is_signed)), none),
            TypeKind::Float { bytes } => (bytes.into(), none),
            TypeKind::Pointer(to) => (identity_of(to), to.traits()),
            TypeKind::Reference { to, is_rvalue } => (identity_of((to, is_rvalue)), to.traits()),
            TypeKind::Array(element, extent) => {
                let own =
                    if matches!(extent, Extent::Parameter(_)) { Traits::PATTERN } else { none };
                (identity_of((element, extent)), element.traits() | own)
            }
            TypeKind::Function(result, parameters) => {
                (identity_of((result, parameters)), result.traits() | traits_of(parameters))
            }
            TypeKind::Class(class) => (class.identity, traits_of(class.arguments)),
            TypeKind::Enum(declared) => {
                (identity_of((declared.scope.identity, declared.name)), none)
            }
            TypeKind::Parameter(position) => (position.into(), Traits::PATTERN),
            TypeKind::Applied(template, arguments) => {
                (identity_of((template, arguments)), Traits::PATTERN)
            }
            TypeKind::Dependent => (0, Traits::PATTERN),
        };
        let data = arena.alloc(TypeData { kind, identity: identity_of((tag, identity)), traits });
        Self { data, is_const: false, is_volatile: false }
    }

    pub fn kind(self) -> TypeKind<'p> {
        self.data.kind
    }

    pub fn traits(self) -> Traits {
        self.data.traits
    }

    pub fn is_pattern(self) -> bool {
        self.traits().contains(Traits::PATTERN)
    }

    /// Not even its shape is known.
    pub fn is_unknown(self) -> bool {
        use TypeKind::*;
        matches!(
            self.kind(),
            Unknown | Opaque(_) | Invalid | Parameter(_) | Applied(..) | Dependent
        )
    }

    pub fn is_invalid(self) -> bool {
        matches!(self.kind(), TypeKind::Invalid)
    }

    pub fn is_void(self) -> bool {
        matches!(self.kind(), TypeKind::Void)
    }

    pub fn is_bool(self) -> bool {
        matches!(self.kind(), TypeKind::Bool)
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind(), TypeKind::Float { .. })
    }

    pub fn is_reference(self) -> bool {
        matches!(self.kind(), TypeKind::Reference { .. })
    }

    pub fn is_array(self) -> bool {
        matches!(self.kind(), TypeKind::Array(..))
    }

    /// Integers, `bool` and enumerations.
    pub fn is_integral(self) -> bool {
        self.width().is_some()
    }

    pub fn is_arithmetic(self) -> bool {
        self.is_integral() || self.is_float()
    }

    /// A class or an array, which lives in memory and is made in place.
    pub fn is_aggregate(self) -> bool {
        matches!(self.kind(), TypeKind::Class(_) | TypeKind::Array(..))
    }

    pub fn width(self) -> Option<Width> {
        match self.kind() {
            TypeKind::Bool => Some(Width { bits: 1, is_signed: false }),
            TypeKind::Char => Some(Width { bits: 8, is_signed: true }),
            TypeKind::Integer { rank, is_signed } => {
                Some(Width { bits: 8 << (rank as u8).min(Rank::Long as u8), is_signed })
            }
            TypeKind::Enum(declared) => declared.underlying.width(),
            _ => None,
        }
    }

    pub fn class(self) -> Option<&'p Class<'p>> {
        if let TypeKind::Class(class) = self.kind() { Some(class) } else { None }
    }

    pub fn pointee(self) -> Option<Self> {
        if let TypeKind::Pointer(to) = self.kind() { Some(to) } else { None }
    }

    /// What a pointer points to or an array holds.
    pub fn element(self) -> Option<Self> {
        match self.kind() {
            TypeKind::Pointer(to) => Some(to),
            TypeKind::Array(element, _) => Some(element.qualified_like(self)),
            _ => None,
        }
    }

    /// What is left of an array of any rank.
    pub fn innermost(self) -> Self {
        match self.kind() {
            TypeKind::Array(element, _) => element.qualified_like(self).innermost(),
            _ => self,
        }
    }

    pub fn without_reference(self) -> Self {
        if let TypeKind::Reference { to, .. } = self.kind() { to } else { self }
    }

    pub fn unqualified(self) -> Self {
        Self { is_const: false, is_volatile: false, ..self }
    }

    /// With the qualifiers of `other` added.
    pub fn qualified_like(self, other: Self) -> Self {
        self.qualified(other.is_const, other.is_volatile)
    }

    pub fn qualified(self, is_const: bool, is_volatile: bool) -> Self {
        if self.is_reference() {
            return self;
        }
        Self {
            is_const: self.is_const || is_const,
            is_volatile: self.is_volatile || is_volatile,
            ..self
        }
    }
}

impl<'p> Sema<'p> {
    pub fn make_type(&self, kind: TypeKind<'p>) -> Type<'p> {
        Type::new(&self.arenas.types, kind)
    }

    pub fn pointer_to(&self, to: Type<'p>) -> Type<'p> {
        if to.is_invalid() { to } else { self.make_type(TypeKind::Pointer(to.without_reference())) }
    }

    pub fn reference_to(&self, to: Type<'p>, is_rvalue: bool) -> Type<'p> {
        match to.kind() {
            TypeKind::Invalid => to,
            TypeKind::Reference { to, is_rvalue: is_inner_rvalue } => {
                self.reference_to(to, is_rvalue && is_inner_rvalue)
            }
            _ => self.make_type(TypeKind::Reference { to, is_rvalue }),
        }
    }

    /// The type of its value: an array or function becomes a pointer.
    pub fn decayed(&self, ty: Type<'p>) -> Type<'p> {
        let ty = ty.without_reference();
        match ty.kind() {
            TypeKind::Array(element, _) => self.pointer_to(element.qualified_like(ty)),
            TypeKind::Function(..) => self.pointer_to(ty),
            _ => ty.unqualified(),
        }
    }

    pub fn list(&self, arguments: impl IntoIterator<Item = Argument<'p>>) -> &'p [Argument<'p>] {
        // Making an argument may itself make lists, which the arena does not allow meanwhile.
        self.arenas.arguments.alloc_extend(arguments.into_iter().collect::<Vec<_>>())
    }
}

impl<'p> Argument<'p> {
    pub fn traits(&self) -> Traits {
        match self {
            Self::Type(ty) => ty.traits(),
            Self::Value(..) | Self::Function(_) | Self::Template(_) => Traits::empty(),
            Self::Pack(all) => traits_of(all),
            Self::Parameter(_) | Self::Expansion(_) => Traits::PATTERN,
            Self::Unknown => Traits::VAGUE,
        }
    }

    pub fn ty(&self) -> Option<Type<'p>> {
        if let Self::Type(ty) = self { Some(*ty) } else { None }
    }

    pub fn is_invalid(&self) -> bool {
        self.ty().is_some_and(Type::is_invalid)
    }
}

/// The arguments with each pack opened.
pub fn flattened<'a, 'p>(arguments: &'a [Argument<'p>]) -> impl Iterator<Item = &'a Argument<'p>> {
    arguments.iter().flat_map(|argument| match argument {
        Argument::Pack(all) => all,
        single => std::slice::from_ref(single),
    })
}

impl PartialEq for Type<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.data.identity, self.is_const, self.is_volatile)
            == (other.data.identity, other.is_const, other.is_volatile)
    }
}

impl Eq for Type<'_> {}

impl Hash for Type<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.data.identity, self.is_const, self.is_volatile).hash(state);
    }
}

impl Hash for Argument<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            Self::Type(ty) => ty.hash(state),
            Self::Value(value, _) => value.hash(state),
            Self::Function(instance) => instance.identity.hash(state),
            Self::Template(template) => template.identity.hash(state),
            Self::Pack(all) => all.hash(state),
            Self::Parameter(position) => position.hash(state),
            Self::Expansion(pattern) => pattern.hash(state),
            Self::Unknown => {}
        }
    }
}

/// As a demangler would write it.
impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            TypeKind::Opaque(name) => f.write_str(&name),
            TypeKind::Void => f.write_str("void"),
            TypeKind::Bool => f.write_str("bool"),
            TypeKind::Char => f.write_str("char"),
            TypeKind::Integer { rank: Rank::Char, is_signed: true } => f.write_str("signed char"),
            TypeKind::Integer { rank, is_signed } => {
                let name = ["char", "short", "int", "long", "long long"][rank as usize];
                write!(f, "{}{name}", if is_signed { "" } else { "unsigned " })
            }
            TypeKind::Float { bytes: 4 } => f.write_str("float"),
            TypeKind::Float { bytes: 8 } => f.write_str("double"),
            TypeKind::Float { .. } => f.write_str("long double"),
            TypeKind::Null => f.write_str("nullptr_t"),
            TypeKind::Pointer(to) => write!(f, "{to}*"),
            TypeKind::Reference { to, is_rvalue } => {
                write!(f, "{to}{}", if is_rvalue { "&&" } else { "&" })
            }
            TypeKind::Array(element, Extent::Known(count)) => write!(f, "{element}[{count}]"),
            TypeKind::Array(element, _) => write!(f, "{element}[]"),
            TypeKind::Class(class) => f.write_str(class.qualified_name()),
            TypeKind::Enum(declared) => write!(f, "{}{}", declared.scope.prefix(), declared.name),
            _ => f.write_str("?"),
        }?;
        if self.is_const { f.write_str(" const") } else { Ok(()) }
    }
}

impl fmt::Display for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type(ty) => ty.fmt(f),
            Self::Value(value, ty) if ty.is_bool() => (*value != 0).fmt(f),
            Self::Value(value, _) => value.fmt(f),
            Self::Function(instance) => f.write_str(instance.qualified_name()),
            Self::Template(template) => write!(f, "{}{}", template.scope.prefix(), template.name),
            _ => f.write_str("?"),
        }
    }
}

/// `name<a, b>`. Nested templates can double a name's length at each level, so it is cut.
pub fn with_arguments(mut name: String, arguments: &[Argument]) -> String {
    const MAX_BYTES: usize = 2_000;
    if !arguments.is_empty() {
        let each: Vec<String> = flattened(arguments).map(ToString::to_string).collect();
        let mut list = each.join(", ");
        if list.len() > MAX_BYTES {
            list = format!(
                "{}…{:x}",
                &list[..list.floor_char_boundary(MAX_BYTES / 2)],
                identity_of(arguments)
            );
        }
        name += &format!("<{list}>");
    }
    name
}
