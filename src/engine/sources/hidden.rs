//! Lists the kernels and launches that conditional compilation keeps from every file.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Unit;
use crate::model::{Gravity, Unchecked};
use crate::preprocess::HiddenCode;
use crate::source::Location;
use crate::text::listed as and_list;

pub fn listed(units: &[&Unit]) -> Vec<Unchecked> {
    let mut readers: FxHashMap<&Arc<str>, usize> = FxHashMap::default();
    let mut hidden: BTreeMap<&Location, (&HiddenCode, usize)> = BTreeMap::new();
    for unit in units {
        for file in unit.included.iter().chain([&unit.name]) {
            *readers.entry(file).or_default() += 1;
        }
        for code in &unit.hidden_code {
            hidden.entry(&code.location).or_insert((code, 0)).1 += 1;
        }
    }
    let mut by_flag: BTreeMap<_, Vec<&HiddenCode>> = BTreeMap::new();
    for (location, (code, count)) in hidden {
        if readers.get(&location.file).is_none_or(|readers| count >= *readers) {
            by_flag.entry((&location.file, code.flag)).or_default().push(code);
        }
    }
    let each = by_flag.into_iter().map(|((file, flag), codes)| {
        let total =
            |count: fn(&HiddenCode) -> u32| codes.iter().map(|it| u64::from(count(it))).sum();
        let counts = [
            (total(|it| it.kernels), ["kernel", "kernels"]),
            (total(|it| it.launches), ["launch", "launches"]),
        ];
        let what = counts
            .into_iter()
            .filter(|it| it.0 > 0)
            .map(|(count, nouns): (u64, _)| format!("{count} {}", nouns[usize::from(count > 1)]));
        let line = codes[0].location.start().map_or(1, |start| start.line);
        let remedy = flag.map_or("another --arch".into(), |flag| format!("-D {flag}"));
        let reason = format!(
            "a condition hides {} from line {line} on; check with {remedy} too",
            and_list(what)
        );
        Unchecked::new(file, Gravity::Listed, reason)
    });
    each.collect()
}
