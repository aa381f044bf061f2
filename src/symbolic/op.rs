//! The binary operations.

use super::range::FAR;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    Sub,
    Mul,
    /// Rounds towards zero, as `Rem` does.
    Div,
    Rem,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
    And,
    Or,
    Min,
    Max,
    /// The logarithm to a base, rounded down. It is 0 for all that lies below the base.
    Log,
}

impl Op {
    /// Those that are written between their operands.
    pub const INFIX: [(&'static str, Self); 18] = [
        ("+", Self::Add),
        ("-", Self::Sub),
        ("*", Self::Mul),
        ("/", Self::Div),
        ("%", Self::Rem),
        ("<<", Self::Shl),
        (">>", Self::Shr),
        ("&", Self::BitAnd),
        ("|", Self::BitOr),
        ("^", Self::BitXor),
        ("<", Self::Less),
        ("<=", Self::LessEqual),
        (">", Self::Greater),
        (">=", Self::GreaterEqual),
        ("==", Self::Equal),
        ("!=", Self::NotEqual),
        ("&&", Self::And),
        ("||", Self::Or),
    ];

    pub fn from_symbol(symbol: &str) -> Option<Self> {
        Self::INFIX.iter().find(|known| known.0 == symbol).map(|known| known.1)
    }

    pub fn symbol(self) -> &'static str {
        Self::INFIX.iter().find(|known| known.1 == self).map_or("", |known| known.0)
    }

    pub fn is_comparison(self) -> bool {
        self.negated().is_some()
    }

    pub fn is_logical(self) -> bool {
        matches!(self, Self::And | Self::Or)
    }

    /// Whether its result modulo 2^n depends only on its operands modulo 2^n.
    pub fn is_modular(self) -> bool {
        matches!(self, Self::Add | Self::Sub | Self::Mul)
    }

    pub fn is_commutative(self) -> bool {
        !matches!(self, Self::Sub | Self::Div | Self::Rem | Self::Shl | Self::Shr | Self::Log)
            && self.swapped() == self
    }

    /// The comparison that holds when this one does not.
    pub fn negated(self) -> Option<Self> {
        Some(match self {
            Self::Less => Self::GreaterEqual,
            Self::LessEqual => Self::Greater,
            Self::Greater => Self::LessEqual,
            Self::GreaterEqual => Self::Less,
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            _ => return None,
        })
    }

    /// The comparison that says the same with its operands exchanged.
    pub fn swapped(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessEqual => Self::GreaterEqual,
            Self::Greater => Self::Less,
            Self::GreaterEqual => Self::LessEqual,
            other => other,
        }
    }

    /// `None` if the result is undefined, or larger than any type holds.
    #[inline]
    pub fn apply(self, a: i128, b: i128) -> Option<i128> {
        let bits = || u32::try_from(b).ok().filter(|&bits| bits < 64);
        let value = match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul if let (Ok(a), Ok(b)) = (i64::try_from(a), i64::try_from(b)) => {
                i128::from(a) * i128::from(b)
            }
            Self::Mul => a.checked_mul(b)?,
            // Dividing in 128 bits takes many times as long.
            Self::Div if let (Ok(a), Ok(b)) = (u64::try_from(a), u64::try_from(b)) => {
                a.checked_div(b)?.into()
            }
            Self::Rem if let (Ok(a), Ok(b)) = (u64::try_from(a), u64::try_from(b)) => {
                a.checked_rem(b)?.into()
            }
            Self::Div => a.checked_div(b)?,
            Self::Rem => a.checked_rem(b)?,
            Self::Shl => a.checked_mul(1 << bits()?)?,
            Self::Shr => a >> bits()?,
            Self::BitAnd => a & b,
            Self::BitOr => a | b,
            Self::BitXor => a ^ b,
            Self::Less => (a < b).into(),
            Self::LessEqual => (a <= b).into(),
            Self::Greater => (a > b).into(),
            Self::GreaterEqual => (a >= b).into(),
            Self::Equal => (a == b).into(),
            Self::NotEqual => (a != b).into(),
            Self::And => (a != 0 && b != 0).into(),
            Self::Or => (a != 0 || b != 0).into(),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Log => a.max(1).checked_ilog(b)?.into(),
        };
        (-FAR..=FAR).contains(&value).then_some(value)
    }
}
