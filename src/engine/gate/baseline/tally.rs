//! What became of a baseline's entries in a run, and the baseline that follows from it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::offers::Offer;
use crate::settings::baseline::{Anchored, Entry};

/// A baseline, and an entry's position in it.
type Id = (Option<Arc<Path>>, usize);

#[derive(Clone, Debug, Default)]
pub struct Tally {
    baseline: Option<Arc<Path>>,
    matched: BTreeSet<Id>,
    fixed: BTreeSet<Id>,
    /// Those that a rewritten baseline does without.
    retired: BTreeSet<Id>,
    /// The run's own findings, each with how often it stands there.
    current: BTreeMap<Entry, usize>,
}

impl Tally {
    pub(super) fn new(accepted: &Anchored) -> Self {
        Self { baseline: Some(accepted.path.clone()), ..Self::default() }
    }

    pub(super) fn fix(&mut self, offer: &Offer) {
        self.fixed.insert(self.id(offer));
        self.retired.insert(self.id(offer));
    }

    /// Unless `is_in_full`, the partner also stood for what the run did not see, and goes on doing so.
    pub(super) fn record(&mut self, mut new: Entry, partner: Option<&Offer>, is_in_full: bool) {
        if let Some(offer) = partner {
            self.matched.insert(self.id(offer));
        }
        if let Some(offer) = partner.filter(|offer| offer.gives_way) {
            self.retired.insert(self.id(offer));
            if !is_in_full {
                new.absorb(&offer.entry);
            }
        }
        *self.current.entry(new).or_default() += 1;
    }

    fn id(&self, offer: &Offer) -> Id {
        (self.baseline.clone(), offer.index)
    }

    /// Two projects that include one header have the same findings in it.
    pub fn merge(&mut self, other: Self) {
        self.matched.extend(other.matched);
        self.fixed.extend(other.fixed);
        self.retired.extend(other.retired);
        for (entry, count) in other.current {
            let own = self.current.entry(entry).or_default();
            *own = count.max(*own);
        }
    }

    /// How many entries no longer fire, though the run could have found them.
    pub fn fixed(&self) -> usize {
        self.fixed.difference(&self.matched).count()
    }

    pub fn current(&self) -> impl Iterator<Item = &Entry> {
        self.current.iter().flat_map(|(entry, &count)| std::iter::repeat_n(entry, count))
    }

    /// The entries of `accepted` that the run did not judge.
    pub fn kept<'a>(&'a self, accepted: &'a Anchored) -> impl Iterator<Item = &'a Entry> {
        let is_kept = |index: usize| !self.retired.contains(&(Some(accepted.path.clone()), index));
        let entries = accepted.entries.iter().enumerate();
        entries.filter(move |(index, _)| is_kept(*index)).map(|(_, entry)| entry)
    }
}
