//! Decodes instruction classes, branches, calls and stack traffic from machine code.

mod maxwell;
mod operands;
mod volta;

pub use operands::Operands;

use super::Body;
use crate::target::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// sm_30 to sm_37: one control word, then seven instructions, of 8 bytes each.
    Kepler,
    /// sm_50 to sm_62: one control word, then three instructions, of 8 bytes each.
    Maxwell,
    /// sm_70 and later: 16 bytes each.
    Volta,
}

impl Encoding {
    pub fn of(arch: Option<Arch>) -> Self {
        match arch.map(|arch| arch.number) {
            Some(..50) => Self::Kepler,
            Some(50..70) => Self::Maxwell,
            _ => Self::Volta,
        }
    }

    /// The bytes and the instructions of the smallest unit of code.
    fn group(self) -> (u64, u64) {
        match self {
            Self::Kepler => (64, 7),
            Self::Maxwell => (32, 3),
            Self::Volta => (16, 1),
        }
    }

    /// How many instructions start before `offset`.
    pub fn instructions(self, offset: u64) -> u64 {
        let (bytes, instructions) = self.group();
        offset / bytes * instructions + (offset % bytes / 8).saturating_sub(1)
    }

    pub fn bytes(self, instructions: u64) -> u64 {
        let (bytes, per_group) = self.group();
        instructions.div_ceil(per_group).saturating_mul(bytes)
    }

    /// The instruction that runs first from `offset`, which may be that of a control word.
    pub fn entry(self, offset: u32) -> u32 {
        let is_control_word = self != Self::Volta && u64::from(offset) % self.group().0 == 0;
        if is_control_word { offset + 8 } else { offset }
    }

    pub fn instruction_bytes(self) -> u32 {
        if self == Self::Volta { 16 } else { 8 }
    }
}

/// `None` for an architecture whose encoding is not known.
pub fn decode(code: &[u8], arch: Arch) -> Option<Body> {
    match Encoding::of(Some(arch)) {
        Encoding::Kepler => None,
        Encoding::Maxwell => Some(maxwell::decode(code)),
        Encoding::Volta => Some(volta::decode(code, arch)),
    }
}

/// The bytes that a load or store moves, from its size field.
fn access_bytes(size: u64) -> u8 {
    [1, 1, 2, 2, 4, 8, 16, 16][size as usize & 7]
}

/// A target outside the section's range becomes one past any section's end.
fn target(next: u32, distance: i64) -> u32 {
    u32::try_from(distance.saturating_add(next.into())).unwrap_or(u32::MAX)
}
