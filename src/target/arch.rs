//! Compute capabilities, and which code runs on which.

use std::fmt;
use std::str::FromStr;

use super::Limits;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Variant {
    #[default]
    Portable,
    /// `sm_100f`: later members of the same family too.
    Family,
    /// `sm_90a`: this capability only.
    Specific,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Arch {
    /// 90 for compute capability 9.0.
    pub number: u16,
    pub variant: Variant,
}

impl Arch {
    pub const fn sm(number: u16) -> Self {
        Self { number, variant: Variant::Portable }
    }

    pub fn major(self) -> u16 {
        self.canonical_number() / 10
    }

    /// CUDA 12 called 11.0 "10.1".
    fn canonical_number(self) -> u16 {
        if self.number == 101 { 110 } else { self.number }
    }

    pub fn is_same_chip(self, other: Self) -> bool {
        self.canonical_number() == other.canonical_number()
    }

    /// Whether machine code built for `self` can run on `gpu`.
    pub fn binary_runs_on(self, gpu: Self) -> bool {
        match self.variant {
            Variant::Specific => self.is_same_chip(gpu),
            _ => self.major() == gpu.major() && self.canonical_number() <= gpu.canonical_number(),
        }
    }

    /// Whether it is the GPU of a Tegra chip, as in a Jetson.
    pub fn is_tegra(self) -> bool {
        matches!(self.canonical_number(), 32 | 53 | 62 | 72 | 87 | 110)
    }

    /// Whether NVIDIA promises that machine code for `self` runs on `gpu`. Between a Tegra chip
    /// and any other it does not, and some drivers refuse it.
    pub fn binary_is_promised_on(self, gpu: Self) -> bool {
        self.binary_runs_on(gpu) && (self.is_same_chip(gpu) || !(self.is_tegra() || gpu.is_tegra()))
    }

    /// Whether PTX that targets `self` can be compiled for `gpu`.
    pub fn ptx_runs_on(self, gpu: Self) -> bool {
        match self.variant {
            Variant::Portable => self.number <= gpu.number || self.is_same_chip(gpu),
            _ => self.binary_runs_on(gpu),
        }
    }

    /// The limits of this capability; of the nearest known one if it is not in the table.
    pub fn limits(self) -> &'static Limits {
        Limits::nearest(self.number)
    }

    /// Whether [`Self::limits`] are its own, so that an error may rest on them.
    pub fn is_known(self) -> bool {
        self.limits().number == self.number
    }

    /// The static shared memory that ptxas accepts.
    pub fn static_shared_limit(self) -> u64 {
        match self.variant {
            Variant::Specific => self.limits().shared_per_block,
            _ => super::limits::DEFAULT_SHARED_BYTES,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.variant {
            Variant::Portable => "",
            Variant::Family => "f",
            Variant::Specific => "a",
        };
        f.pad(&format!("sm_{}{suffix}", self.number))
    }
}

impl FromStr for Arch {
    type Err = String;

    /// Takes `sm_90a`, `compute_90`, `SM90`, `90` and `9.0`, known or not.
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_ascii_lowercase();
        let bare = lower.strip_prefix("sm").or(lower.strip_prefix("compute")).unwrap_or(&lower);
        let bare = bare.trim_start_matches(['_', '-', ' ']);
        let (digits, variant) = match (bare.strip_suffix('a'), bare.strip_suffix('f')) {
            (Some(digits), _) => (digits, Variant::Specific),
            (_, Some(digits)) => (digits, Variant::Family),
            _ => (bare, Variant::Portable),
        };
        let number = match digits.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}").parse(),
            _ => digits.parse(),
        };
        match number {
            Ok(number @ 10..=999) => Ok(Self { number, variant }),
            _ => Err(format!("`{text}` is not an architecture; write it as sm_90, 90 or 9.0")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arch(text: &str) -> Arch {
        text.parse().unwrap()
    }

    #[test]
    fn spelling_is_forgiving() {
        for text in ["sm_90", "90", "9.0", "compute_90", "SM90", " sm-90 "] {
            assert_eq!(arch(text), Arch::sm(90));
        }
        assert_eq!(arch("12.0f").to_string(), "sm_120f");
        assert!(["", "9", "ampere", "9.00"].iter().all(|text| text.parse::<Arch>().is_err()));
    }

    #[test]
    fn code_runs_where_the_driver_allows() {
        // Built for, GPU, as a binary, as PTX.
        for (built, gpu, binary, ptx) in [
            ("80", "86", true, true),
            ("86", "80", false, false),
            ("80", "90", false, true),
            ("90a", "90", true, true),
            ("90a", "100", false, false),
            ("120f", "121", true, true),
            ("100f", "120", false, false),
            ("100a", "103", false, false),
        ] {
            let (built, gpu) = (arch(built), arch(gpu));
            assert_eq!((built.binary_runs_on(gpu), built.ptx_runs_on(gpu)), (binary, ptx));
        }
    }
}
