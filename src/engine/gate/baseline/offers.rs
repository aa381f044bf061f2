//! The accepted entries, each as it would read for the files of this run.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::coverage::Coverage;
use crate::engine::gate::identity::without_parameters;
use crate::engine::gate::release::Release;
use crate::settings::baseline::{Anchored, Entry, Presence};

/// How far from its own file an entry may be matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Same,
    /// To a file of the same name, as the run does not take in its own.
    Moved,
    /// To any file, as its own exists no more.
    Renamed,
}

#[derive(Clone, Debug)]
pub struct Offer {
    /// Its position in the baseline. One entry can make several offers.
    pub index: usize,
    pub entry: Entry,
    pub reach: Place,
    /// If it is judged and left over, the entry is fixed. Otherwise the entry is another file's.
    pub is_decisive: bool,
    /// The finding that takes it also takes the entry's place in a rewritten baseline.
    pub gives_way: bool,
}

pub fn for_run(current: &[Entry], accepted: &Anchored, coverage: &Coverage) -> Vec<Offer> {
    let mut seen: BTreeSet<&str> = coverage.files_with_code().collect();
    seen.extend(current.iter().map(|entry| entry.file.as_str()));
    let presence = |file: &str| &accepted.files[file].presence;
    let is_seen =
        |file: &str| seen.contains(file) || matches!(presence(file), Presence::Input { .. });
    let loans = loans(&seen, accepted, is_seen);

    let mut offers = Vec::new();
    for (index, entry) in accepted.entries.iter().enumerate() {
        let loans = loans.get(entry.file.as_str()).map_or(&[][..], Vec::as_slice);
        let reach = match presence(&entry.file) {
            _ if is_seen(&entry.file) || !loans.is_empty() => Place::Same,
            Presence::Input { .. } | Presence::Present => Place::Moved,
            Presence::Deleted | Presence::Missed | Presence::Gone => Place::Renamed,
        };
        if !loans.iter().any(|loan| loan.is_successor) {
            let gives_way = is_seen(&entry.file)
                || matches!(presence(&entry.file), Presence::Deleted | Presence::Missed);
            offers.push(Offer { index, entry: entry.clone(), reach, is_decisive: true, gives_way });
        }
        offers.extend(loans.iter().map(|loan| Offer {
            index,
            entry: Entry { file: loan.borrower.to_owned(), ..entry.clone() },
            reach: Place::Same,
            is_decisive: loan.is_successor,
            gives_way: loan.is_successor,
        }));
    }
    for_each_member(offers, current)
}

/// A wheel or library that the baseline does not name takes the entries of another of its releases.
struct Loan<'a> {
    borrower: &'a str,
    /// It differs only in its version, and the run does not have the lender beside it.
    is_successor: bool,
}

/// By the lender.
fn loans<'a>(
    seen: &BTreeSet<&'a str>,
    accepted: &'a Anchored,
    is_seen: impl Fn(&str) -> bool,
) -> BTreeMap<&'a str, Vec<Loan<'a>>> {
    let split = |path: &'a str| path.rsplit_once('/').unwrap_or(("", path));
    let stored: Vec<(&str, Release)> = accepted
        .files
        .keys()
        .filter_map(|file| Some((file.as_str(), Release::of(file)?)))
        .collect();
    let mut loans = BTreeMap::<_, Vec<_>>::new();
    for &borrower in seen.iter().filter(|file| !accepted.files.contains_key(**file)) {
        let Some(own) = Release::of(borrower) else { continue };
        let (folder, name) = split(borrower);
        // In another folder, a file that the run has too is a copy, and one of this name has moved.
        let may_lend =
            |file: &'a str| split(file).0 == folder || !(is_seen(file) || split(file).1 == name);
        let lenders = stored.iter().filter(|(file, it)| it.name == own.name && may_lend(file));
        let nearest = lenders
            .max_by_key(|(file, it)| (split(file).0 == folder, it.tags == own.tags, &it.version));
        if let Some((lender, release)) = nearest {
            let is_successor =
                split(lender).0 == folder && release.tags == own.tags && !is_seen(lender);
            loans.entry(*lender).or_default().push(Loan { borrower, is_successor });
        }
    }
    loans
}

/// An entry that names no member of its wheel stands for its finding in each of them.
fn for_each_member(offers: Vec<Offer>, current: &[Entry]) -> Vec<Offer> {
    fn kind(entry: &Entry) -> (&str, &str) {
        (&entry.rule, without_parameters(entry.kernel.as_deref().unwrap_or_default()))
    }
    let mut members = FxHashMap::<_, BTreeSet<&String>>::default();
    for entry in current {
        if let Some(member) = &entry.member {
            members.entry(kind(entry)).or_default().insert(member);
        }
    }
    let containers: BTreeSet<&str> =
        current.iter().filter(|it| it.member.is_some()).map(|it| it.file.as_str()).collect();
    let mut all = Vec::new();
    for offer in offers {
        let file = offer.entry.file.as_str();
        let is_container =
            containers.contains(file) || Release::of(file).is_some_and(|it| it.is_wheel());
        match members.get(&kind(&offer.entry)) {
            Some(members) if is_container && offer.entry.member.is_none() => {
                all.extend(members.iter().map(|member| {
                    let entry = Entry { member: Some((*member).clone()), ..offer.entry.clone() };
                    Offer { entry, ..offer }
                }));
            }
            _ => all.push(offer.clone()),
        }
    }
    all
}
