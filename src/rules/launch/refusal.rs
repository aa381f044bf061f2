//! What the rules on launches share: where a refusal is shown, how sure it is, and its wording.

use std::fmt;

use crate::model::{Diagnostic, Extent, Kernel, Launch, Severity, Status};
use crate::text::{clipped, grouped};

pub const AXES: [&str; 3] = ["x", "y", "z"];

pub const FAILS_WITH_BAD_DIMENSIONS: FailsWith =
    FailsWith { now: Status::INVALID_VALUE, formerly: Some(Status::INVALID_CONFIGURATION) };
pub const FAILS_WITH_INVALID_VALUE: FailsWith =
    FailsWith { now: Status::INVALID_VALUE, formerly: None };
pub const FAILS_WITH_BAD_CLUSTER: FailsWith =
    FailsWith { now: Status::CLUSTER_SIZE, formerly: None };

/// The sentence that names a launch's error.
pub struct FailsWith {
    now: Status,
    formerly: Option<Status>,
}

impl fmt::Display for FailsWith {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The launch fails with {}", self.now)?;
        if let Some(formerly) = self.formerly {
            write!(f, ", or under older runtimes with {formerly}")?;
        }
        f.write_str(".")
    }
}

const FORMULA_CHARACTERS: usize = 60;

/// A finding on a launch. One that happens only for some inputs is at most a warning, and says
/// for which.
pub fn refusal(
    kernel: &Kernel,
    launch: &Launch,
    severity: Severity,
    message: String,
) -> Diagnostic {
    let location = launch.location.as_ref().unwrap_or(&kernel.location);
    let found = match &launch.witness {
        Some(witness) => Diagnostic::new(
            severity.min(Severity::Warning),
            location,
            format!("{message} ({witness})"),
        ),
        None => Diagnostic::new(severity, location, message),
    };
    Diagnostic { is_about_code: !is_hypothetical(launch), ..found }
}

/// Whether the launch is the user's question (flags or configuration) rather than a program's.
pub fn is_hypothetical(launch: &Launch) -> bool {
    launch.location.is_none()
}

pub trait Sizes: Sized {
    /// Adds the place where a size is set, unless that is the launch itself.
    fn size_set(self, what: &str, extent: &Extent) -> Self;

    /// Adds each place where one of three extents is set, once.
    fn shape_set(self, what: &str, extents: &[Extent; 3]) -> Self;

    /// Adds the place where the kernel declares its bounds.
    fn bounds_declared(self, kernel: &Kernel, text: String) -> Self;
}

impl Sizes for Diagnostic {
    fn size_set(mut self, what: &str, extent: &Extent) -> Self {
        self.caller = self.caller.or(extent.passed_at.clone());
        match &extent.set_at {
            Some(place) if *place != self.location => {
                self.related(place, format!("{what} is {}", described(extent)))
            }
            _ => self,
        }
    }

    fn shape_set(mut self, what: &str, extents: &[Extent; 3]) -> Self {
        let mut set = AXES.iter().zip(extents).filter(|(_, extent)| extent.value != Some(1));
        self.caller = set.clone().find_map(|(_, extent)| extent.passed_at.clone());
        let first = set.clone().find_map(|(_, extent)| extent.set_at.as_ref());
        match first {
            Some(place) if set.clone().all(|(_, e)| e.set_at.as_ref() == first) => {
                if *place == self.location {
                    return self;
                }
                self.related(place, format!("the {what} is {}", shape(extents)))
            }
            _ => set
                .by_ref()
                .fold(self, |found, (axis, e)| found.size_set(&format!("{what} {axis}"), e)),
        }
    }

    fn bounds_declared(self, kernel: &Kernel, text: String) -> Self {
        match &kernel.bounds.location {
            Some(place) if *place != self.location => self.related(place, text),
            _ => self,
        }
    }
}

/// `100`, or `` `budget / x` = 100``.
fn described(extent: &Extent) -> String {
    let value = extent.value.map(grouped);
    match (formula(extent), value) {
        (Some(formula), Some(value)) => format!("{formula} = {value}"),
        (formula, value) => formula.or(value).unwrap_or_else(|| "set here".into()),
    }
}

/// How source computes the extent, in backticks, unless it is a plain number.
pub fn formula(extent: &Extent) -> Option<String> {
    let formula = extent.formula.as_deref().filter(|text| text.parse::<u64>().is_err())?;
    Some(format!("`{}`", clipped(formula, FORMULA_CHARACTERS)))
}

/// `(10, 1, 100)`, with `?` for what is not known.
pub fn shape(extents: &[Extent; 3]) -> String {
    let [x, y, z] = extents.each_ref().map(|e| e.value.map_or("?".into(), |v| v.to_string()));
    format!("({x}, {y}, {z})")
}

pub fn declared_extents(extents: [u32; 3]) -> [Extent; 3] {
    extents.map(|extent| Extent::known(extent.into()))
}

/// The product of the known extents. The others can only raise it, or be 0, which fails anyway.
pub fn least_volume(extents: &[Extent; 3]) -> u64 {
    extents.iter().filter_map(|extent| extent.value).fold(1, u64::saturating_mul)
}

/// `1,536 threads`, or `at least 1,536 threads` if an extent is not known.
pub fn thread_count(launch: &Launch) -> String {
    let bound = if launch.threads_per_block().is_some() { "" } else { "at least " };
    format!("{bound}{} threads", grouped(least_volume(&launch.block)))
}

/// The launch's cluster size, or else the kernel's.
pub fn cluster_of(kernel: &Kernel, launch: &Launch) -> Option<[Extent; 3]> {
    launch.cluster.clone().or(kernel.bounds.cluster.map(declared_extents))
}

/// A hint for a value that is a negative `int` seen as unsigned.
pub fn negative_hint(value: u64) -> String {
    match u32::try_from(value).map(u32::cast_signed) {
        Ok(signed) if (-(1 << 24)..0).contains(&signed) => {
            format!(" The value is {signed} converted to unsigned.")
        }
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Input;
    use crate::source::Location;

    fn line(number: u32) -> Location {
        Location::point("a.cu".into(), number, 1)
    }

    #[test]
    fn a_witness_makes_a_warning_that_quotes_it() {
        let kernel = Kernel::new("k".into(), line(1), Input::Source, None);
        let launch = Launch {
            location: Some(line(9)),
            witness: Some("when `n` is 65".into()),
            ..Launch::default()
        };
        let found = refusal(&kernel, &launch, Severity::Error, "z is 65".into());
        assert_eq!(found.message, "z is 65 (when `n` is 65)");
        assert_eq!((found.severity, found.location), (Severity::Warning, line(9)));
    }

    #[test]
    fn each_place_that_sets_a_shape_is_shown_once() {
        let at = |value, number| Extent { set_at: Some(line(number)), ..Extent::known(value) };
        let labels = |extents: [Extent; 3]| {
            let found = Diagnostic::new(Severity::Error, &line(9), "").shape_set("block", &extents);
            found.related.into_iter().map(|label| label.text).collect::<Vec<_>>()
        };
        assert_eq!(labels([at(48, 3), at(32, 3), at(1, 4)]), ["the block is (48, 32, 1)"]);
        assert_eq!(labels([at(48, 3), at(32, 4), at(2, 9)]), ["block x is 48", "block y is 32"]);
    }
}
