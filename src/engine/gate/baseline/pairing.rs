//! Pairs findings with the entries on offer.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::offers::{Offer, Place};
use crate::engine::gate::identity::without_parameters;
use crate::engine::gate::release::{Release, unversioned};
use crate::settings::baseline::Entry;

/// What must agree for two findings to be one. Passes go from strict to loose, and each offer
/// answers for one finding only, so a second finding of the same kind is new.
#[derive(Clone, Copy)]
struct Pass {
    place: Place,
    parameters: bool,
    code: bool,
    figure: bool,
}

/// An entry with what the passes would otherwise work out again.
struct Identity<'a> {
    entry: &'a Entry,
    /// It may name a member of a wheel.
    subject: Cow<'a, str>,
    /// Empty but for a wheel, which no renaming makes another's.
    distribution: String,
}

impl<'a> Identity<'a> {
    fn of(entry: &'a Entry) -> Self {
        let subject = entry.subject.as_deref().unwrap_or_default();
        match Release::of(&entry.file).filter(Release::is_wheel) {
            Some(wheel) => {
                Self { entry, subject: unversioned(subject).into(), distribution: wheel.name }
            }
            None => Self { entry, subject: subject.into(), distribution: String::new() },
        }
    }
}

impl Pass {
    fn all() -> impl Iterator<Item = Self> {
        [Place::Same, Place::Moved, Place::Renamed].into_iter().flat_map(|place| {
            let strictness = [[true; 3], [true, true, false], [true, false, false], [false; 3]];
            strictness.map(|[parameters, code, figure]| Self { place, parameters, code, figure })
        })
    }

    fn key<'a>(self, identity: &'a Identity) -> Option<([&'a str; 6], Option<u64>)> {
        let entry = identity.entry;
        let kernel = entry.kernel.as_deref().unwrap_or_default();
        let code = entry.code.as_deref().filter(|_| self.code).unwrap_or_default();
        let file = match self.place {
            Place::Same => &entry.file,
            Place::Moved => entry.file.rsplit('/').next().unwrap_or_default(),
            // Without its file, a rule's name alone identifies nothing.
            Place::Renamed if kernel.is_empty() && code.is_empty() => return None,
            Place::Renamed => &identity.distribution,
        };
        let kernel = if self.parameters { kernel } else { without_parameters(kernel) };
        let member = entry.member.as_deref().unwrap_or_default();
        let figure = if self.figure { entry.figure } else { None };
        Some(([&entry.rule, file, member, kernel, &identity.subject, code], figure))
    }
}

/// The partner of each current entry, and the offers that are left over.
pub fn pair<'a>(
    current: &[Entry],
    offers: &'a [Offer],
) -> (Vec<Option<&'a Offer>>, Vec<&'a Offer>) {
    let found: Vec<Identity> = current.iter().map(Identity::of).collect();
    let accepted: Vec<Identity> = offers.iter().map(|offer| Identity::of(&offer.entry)).collect();
    // Like is paired with like: the worst of each side first.
    let worst_first = |all: &[Identity]| {
        let mut order: Vec<usize> = (0..all.len()).collect();
        order.sort_by_key(|&index| Reverse((all[index].entry.figure, all[index].entry.severity)));
        order
    };
    let (mut new, mut old) = (worst_first(&found), worst_first(&accepted));
    let mut partners = vec![None; current.len()];
    for pass in Pass::all() {
        let mut open = FxHashMap::<_, VecDeque<usize>>::default();
        for &index in old.iter().filter(|&&index| pass.place <= offers[index].reach) {
            if let Some(key) = pass.key(&accepted[index]) {
                open.entry(key).or_default().push_back(index);
            }
        }
        let mut taken = FxHashSet::default();
        new.retain(|&index| {
            let offer = pass.key(&found[index]).and_then(|key| open.get_mut(&key)?.pop_front());
            partners[index] = offer.map(|offer| &offers[offer]);
            taken.extend(offer);
            offer.is_none()
        });
        old.retain(|index| !taken.contains(index));
    }
    (partners, old.into_iter().map(|index| &offers[index]).collect())
}
