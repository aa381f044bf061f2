//! How one figure moved, and whether that fails the build.

use std::str::FromStr;

use crate::figure::Figure;
use crate::report::wire;
use crate::rules::policy::Resource;
use crate::settings::{unknown, values};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Worse,
    Better,
}

#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub resource: Resource,
    pub old: Figure,
    pub new: Figure,
}

pub fn figure(resource: Resource, kernel: &wire::Kernel) -> Figure {
    match resource {
        Resource::Registers => kernel.registers.figure(),
        Resource::SpillBytes => kernel.spill_store_bytes.figure(),
        Resource::StackBytes => kernel.stack_bytes.figure(),
        Resource::SharedBytes => kernel.shared_bytes.figure(),
        Resource::Instructions => kernel.sass_instructions.figure(),
        Resource::Occupancy => {
            let origin = kernel.registers.figure().origin();
            match &kernel.occupancy {
                Some(occupancy) if occupancy.exact => Figure::exact(occupancy.percent, origin),
                Some(occupancy) => Figure::estimate(occupancy.percent, origin),
                None => Figure::unknown(origin),
            }
        }
    }
}

impl Change {
    pub fn between(resource: Resource, old: &wire::Kernel, new: &wire::Kernel) -> Option<Self> {
        let (old, new) = (figure(resource, old), figure(resource, new));
        (old.guess_or_least() != new.guess_or_least()).then_some(Self { resource, old, new })
    }

    /// A new kernel must use registers, but need not spill. A new build of an old kernel is held to
    /// the most that it spilled `before`.
    pub fn spills_of_added(kernel: &wire::Kernel, before: u64) -> Option<Self> {
        let resource = Resource::SpillBytes;
        let new = figure(resource, kernel);
        let old =
            if new.is_exact() { Figure::exact } else { Figure::estimate }(before, new.origin());
        (new.guess_or_least() > before).then_some(Self { resource, old, new })
    }

    /// It rests on no estimate: the bounds do not overlap, or the larger is its proven least.
    pub fn is_proven(&self) -> bool {
        let is_below =
            |low: Figure, high: Figure| low.at_most().is_some_and(|most| most < high.at_least());
        let is_least = |figure: Figure| figure.guess_or_least() == figure.at_least();
        let (old, new) = (self.old, self.new);
        let larger = std::cmp::max_by_key(old, new, |figure| figure.guess_or_least());
        self.is_comparable() && (is_below(old, new) || is_below(new, old) || is_least(larger))
    }

    /// An estimate's error says nothing of the change, unless the other side was read the same way.
    fn is_comparable(&self) -> bool {
        let (old, new) = (self.old, self.new);
        let is_bounded = |loose: Figure, exact: Figure| {
            loose.at_least() > exact.at_least()
                || loose.at_most().is_some_and(|most| most < exact.at_least())
        };
        let is_read_alike = old.origin() == new.origin() && !old.is_unknown() && !new.is_unknown();
        match (old.is_exact(), new.is_exact()) {
            (true, true) => true,
            (false, false) => is_read_alike,
            (true, false) => is_read_alike && is_bounded(new, old),
            (false, true) => is_read_alike && is_bounded(old, new),
        }
    }

    /// `None` if the two cannot be compared.
    pub fn direction(&self) -> Option<Direction> {
        let grew = self.new.guess_or_least() > self.old.guess_or_least();
        let is_worse = grew != (self.resource == Resource::Occupancy);
        self.is_comparable().then_some(if is_worse { Direction::Worse } else { Direction::Better })
    }

    pub fn amount(&self) -> u64 {
        self.new.guess_or_least().abs_diff(self.old.guess_or_least())
    }

    /// Its size in a unit that all figures share. The weights only order a list; they predict no time.
    pub fn weight(&self) -> u64 {
        let each = match self.resource {
            Resource::Occupancy => 1024,
            Resource::SpillBytes | Resource::Registers => 256,
            Resource::StackBytes => 64,
            Resource::Instructions => 2,
            Resource::SharedBytes => 1,
        };
        self.amount().saturating_mul(each)
    }
}

/// How much worse a figure may get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slack {
    Amount(u64),
    /// Of the old figure.
    Percent(u64),
}

/// One item of `--fail-on`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    Worse(Resource, Slack),
    /// Every figure that is not given its own slack.
    Any(Slack),
    Added,
    Removed,
}

impl FromStr for Trigger {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, slack) = text.split_once('=').unwrap_or((text, "0"));
        let name = values::canonical(name);
        let is_meant = |resource: &Resource| {
            let short = resource.key().trim_end_matches("-bytes");
            [resource.key(), short, &format!("{short}s")].contains(&&*name)
        };
        let resource = Resource::ALL.into_iter().find(is_meant);
        let slack = match slack.trim().strip_suffix('%') {
            // Occupancy is itself a percentage, so its slack is in points however it is written.
            Some(points) if resource == Some(Resource::Occupancy) => {
                Slack::Amount(values::number(points)?)
            }
            Some(percent) => Slack::Percent(values::number(percent)?),
            None => Slack::Amount(values::bytes(slack).or_else(|_| values::number(slack))?),
        };
        match (resource, &*name) {
            (Some(resource), _) => Ok(Self::Worse(resource, slack)),
            (_, "any") => Ok(Self::Any(slack)),
            (_, "added" | "removed") if text.contains('=') => {
                Err(format!("`{name}` takes no amount"))
            }
            (_, "added") => Ok(Self::Added),
            (_, "removed") => Ok(Self::Removed),
            _ => {
                let known =
                    Resource::ALL.map(Resource::key).into_iter().chain(["any", "added", "removed"]);
                Err(unknown("figure", &name, known, "`ptxlint diff --help` lists them"))
            }
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Gate {
    pub triggers: Vec<Trigger>,
    /// A change between two estimates counts too.
    pub estimates: bool,
    /// The spills of an added kernel do not count.
    pub growth_only: bool,
}

impl Gate {
    pub fn fails(&self, change: &Change) -> bool {
        let is_worse = change.direction() == Some(Direction::Worse);
        is_worse && self.is_past_slack(change) && (change.is_proven() || self.estimates)
    }

    pub fn is_undecided(&self, change: &Change) -> bool {
        let may_be_worse = change.direction() != Some(Direction::Better);
        may_be_worse && self.is_past_slack(change) && !self.fails(change)
    }

    fn is_past_slack(&self, change: &Change) -> bool {
        let last = |is_own: bool| {
            self.triggers.iter().rev().find_map(|&trigger| match trigger {
                Trigger::Worse(resource, slack) if is_own && resource == change.resource => {
                    Some(slack)
                }
                Trigger::Any(slack) if !is_own => Some(slack),
                _ => None,
            })
        };
        last(true).or(last(false)).is_some_and(|slack| match slack {
            Slack::Amount(amount) => change.amount() > amount,
            Slack::Percent(percent) => {
                u128::from(change.amount()) * 100
                    > u128::from(change.old.guess_or_least()) * u128::from(percent)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::figure::Origin::{Cubin, Ptx};

    fn fails(
        triggers: &str,
        estimates: bool,
        resource: Resource,
        old: Figure,
        new: Figure,
    ) -> bool {
        let triggers = triggers.split(',').map(|text| text.parse().unwrap()).collect();
        Gate { triggers, estimates, growth_only: false }.fails(&Change { resource, old, new })
    }

    #[test]
    fn a_figure_fails_once_it_is_past_its_slack() {
        let exact = |value| Figure::exact(value, Cubin);
        let grown = |triggers| fails(triggers, false, Resource::Registers, exact(40), exact(44));
        assert!(["registers", "any", "registers=3", "registers=9%"].into_iter().all(grown));
        assert!(
            !["spills", "registers=4", "registers=10%", "registers=4,any"].into_iter().any(grown)
        );
        assert!(fails("occupancy=10%", false, Resource::Occupancy, exact(50), exact(25)));
        assert!(!fails("occupancy", false, Resource::Occupancy, exact(25), exact(50)));
    }

    #[test]
    fn an_estimate_never_fails_against_an_exact_figure() {
        let stack = |estimates, old, new| fails("any", estimates, Resource::StackBytes, old, new);
        assert!(!stack(true, Figure::exact(8, Cubin), Figure::estimate(80, Ptx)));
        assert!(!stack(true, Figure::estimate(8, Ptx), Figure::exact(80, Cubin)));
        assert!(!stack(true, Figure::exact(8, Ptx), Figure::estimate(80, Ptx)));
        assert!(!stack(true, Figure::unknown(Ptx), Figure::estimate(80, Ptx)));
        assert!(!stack(false, Figure::estimate(8, Ptx), Figure::estimate(80, Ptx)));
        assert!(stack(true, Figure::estimate(8, Ptx), Figure::estimate(80, Ptx)));
        assert!(stack(false, Figure::exact(8, Ptx), Figure::no_less_than(80, Ptx)));
        assert!(stack(false, Figure::estimate(8, Ptx), Figure::no_less_than(80, Ptx)));
        assert!(stack(false, Figure::no_less_than(8, Ptx), Figure::no_less_than(80, Ptx)));
    }
}
