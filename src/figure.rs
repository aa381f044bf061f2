//! Numbers that know how sure they are.

use std::fmt;

use crate::text::grouped;

/// Where a figure came from, weakest evidence first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    Source,
    #[default]
    Ptx,
    Sass,
    Cubin,
    Ptxas,
    Driver,
}

impl Origin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Ptx => "ptx",
            Self::Sass => "sass",
            Self::Cubin => "cubin",
            Self::Ptxas => "ptxas",
            Self::Driver => "driver",
        }
    }
}

/// Whether a figure is over a limit. Only `Yes` is proven, so only it may become an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    No,
    Unknown,
    Likely,
    Yes,
}

/// A best guess between proven bounds. The default is wholly unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Figure {
    at_least: u64,
    at_most: Option<u64>,
    guess: Option<u64>,
    /// How far below and above the guess the truth lies, nine times in ten.
    margins: [u32; 2],
    origin: Origin,
}

impl Figure {
    /// The guess is moved inside the bounds.
    pub fn new(at_least: u64, at_most: Option<u64>, guess: Option<u64>, origin: Origin) -> Self {
        let at_most = at_most.map(|most| most.max(at_least));
        let guess = if at_most == Some(at_least) { at_most } else { guess };
        let guess = guess.map(|guess| guess.clamp(at_least, at_most.unwrap_or(u64::MAX)));
        Self { at_least, at_most, guess, margins: [0; 2], origin }
    }

    /// The range is moved inside the bounds, and around the guess.
    pub fn likely_within(self, range: [u64; 2]) -> Self {
        let Some(guess) = self.guess else { return self };
        let [low, high] =
            range.map(|end| end.clamp(self.at_least, self.at_most.unwrap_or(u64::MAX)));
        let margins = [guess.saturating_sub(low), high.saturating_sub(guess)];
        Self { margins: margins.map(|margin| margin.try_into().unwrap_or(u32::MAX)), ..self }
    }

    /// `None` unless it is an estimate.
    pub fn likely(self) -> Option<[u64; 2]> {
        let guess = self.guess.filter(|_| !self.is_exact())?;
        Some([guess - u64::from(self.margins[0]), guess.saturating_add(self.margins[1].into())])
    }

    /// The low end of the likely range; or of what is no estimate, the lower bound.
    pub fn likely_least(self) -> u64 {
        self.likely().map_or(self.at_least, |[low, _]| low)
    }

    pub fn exact(value: u64, origin: Origin) -> Self {
        Self::new(value, Some(value), None, origin)
    }

    pub fn estimate(guess: u64, origin: Origin) -> Self {
        Self::new(0, None, Some(guess), origin)
    }

    pub fn no_less_than(at_least: u64, origin: Origin) -> Self {
        Self::new(at_least, None, None, origin)
    }

    pub fn unknown(origin: Origin) -> Self {
        Self::no_less_than(0, origin)
    }

    pub fn at_least(self) -> u64 {
        self.at_least
    }

    pub fn at_most(self) -> Option<u64> {
        self.at_most
    }

    pub fn guess(self) -> Option<u64> {
        self.guess
    }

    /// The guess, or failing that the lower bound: for ranking and wording, never for a verdict.
    pub fn guess_or_least(self) -> u64 {
        self.guess.unwrap_or(self.at_least)
    }

    pub fn origin(self) -> Origin {
        self.origin
    }

    pub fn is_exact(self) -> bool {
        self.at_most == Some(self.at_least)
    }

    pub fn is_unknown(self) -> bool {
        self.guess.is_none() && self.at_least == 0
    }

    pub fn exceeds(self, limit: u64) -> Verdict {
        if self.at_least > limit {
            Verdict::Yes
        } else if self.at_most.is_some_and(|most| most <= limit) {
            Verdict::No
        } else if self.guess.is_some_and(|guess| guess > limit) {
            Verdict::Likely
        } else {
            Verdict::Unknown
        }
    }

    /// Applies a function that never decreases.
    pub fn map(self, rising: impl Fn(u64) -> u64) -> Self {
        let (at_most, guess) = (self.at_most.map(&rising), self.guess.map(&rising));
        let mapped = Self::new(rising(self.at_least), at_most, guess, self.origin);
        self.likely().map_or(mapped, |range| mapped.likely_within(range.map(&rising)))
    }

    pub fn plus(self, amount: u64) -> Self {
        self.map(|value| value.saturating_add(amount))
    }

    pub fn times(self, factor: u64) -> Self {
        self.map(|value| value.saturating_mul(factor))
    }

    /// Joins two pieces of evidence on one quantity. The stronger wins where it says anything.
    pub fn or_better(self, other: Self) -> Self {
        let rank = |figure: Self| (figure.is_exact(), !figure.is_unknown(), figure.origin);
        if rank(other) > rank(self) { other } else { self }
    }

    /// `40`, `~40`, `≥4,120` or `?`, with the number written by `number`.
    pub fn written(self, number: impl Fn(u64) -> String) -> String {
        match self.guess {
            Some(value) if self.is_exact() => number(value),
            Some(value) if value > self.at_least || value == 0 => format!("~{}", number(value)),
            _ if self.at_least > 0 => format!("≥{}", number(self.at_least)),
            _ => "?".to_owned(),
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.written(grouped))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bound_proves_a_verdict() {
        let figure = Figure::new(10, Some(100), Some(50), Origin::Ptx);
        let verdicts = [9, 10, 50, 100].map(|limit| figure.exceeds(limit));
        assert_eq!(verdicts, [Verdict::Yes, Verdict::Likely, Verdict::Unknown, Verdict::No]);
    }

    #[test]
    fn a_likely_range_stays_inside_the_bounds_and_follows_arithmetic() {
        let figure = Figure::new(10, Some(64), Some(50), Origin::Ptx).likely_within([5, 70]);
        assert_eq!(figure.likely(), Some([10, 64]));
        assert_eq!(figure.times(2).plus(1).likely(), Some([21, 129]));
        assert_eq!(Figure::exact(40, Origin::Cubin).likely(), None);
    }

    #[test]
    fn people_see_how_sure_it_is() {
        let figures = [
            Figure::exact(40, Origin::Cubin),
            Figure::estimate(40, Origin::Ptx),
            Figure::no_less_than(4120, Origin::Ptx),
            Figure::unknown(Origin::Sass),
        ];
        assert_eq!(figures.map(|figure| figure.to_string()), ["40", "~40", "≥4,120", "?"]);
    }

    #[test]
    fn arithmetic_saturates_and_exact_evidence_wins() {
        let exact = Figure::exact(u64::MAX / 2, Origin::Sass);
        assert_eq!(exact.times(3).plus(1).at_least(), u64::MAX);
        assert_eq!(Figure::estimate(7, Origin::Ptx).or_better(exact), exact);
        assert_eq!(exact.or_better(Figure::unknown(Origin::Driver)), exact);
    }
}
