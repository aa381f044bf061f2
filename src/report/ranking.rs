//! Which findings a person should read first, and which of them say the same thing.

use std::cmp::Reverse;
use std::path::Path;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::model::{Diagnostic, Severity, name};

/// Libraries that others compile into their own binaries: a namespace, and the library's name.
const VENDORED: [(&str, &str); 7] = [
    ("cub", "CUB"),
    ("thrust", "Thrust"),
    ("cutlass", "CUTLASS"),
    ("cute", "CUTLASS"),
    ("cuco", "cuCollections"),
    ("mgpu", "moderngpu"),
    ("gpu_treeshap", "GPUTreeShap"),
];
const VENDOR_FOLDERS: [&str; 6] =
    ["third_party", "third-party", "thirdparty", "3rdparty", "vendor", "_deps"];
/// The rules that give one finding for each instance of a template, wherever it was read.
const RESOURCE_RULES: [&str; 8] = [
    "budget-exceeded",
    "local-array",
    "local-memory-limit",
    "local-memory-reservation",
    "low-occupancy",
    "oversized-kernel",
    "recursion-stack",
    "register-spill",
];
/// The project's own findings get this many turns for each that vendored code gets.
const OWN_TURNS: usize = 3;

/// One rule's findings on the instances of a template, or one note on the libraries of a wheel.
pub struct Group<'a> {
    /// The costliest first. There is at least one.
    pub findings: Vec<&'a Diagnostic>,
    /// The library that the code comes from, if it is not the project's own.
    pub vendor: Option<&'static str>,
}

impl<'a> Group<'a> {
    pub fn worst(&self) -> &'a Diagnostic {
        self.findings[0]
    }
}

/// Errors, warnings and notes; within each, the project's own code first, and then by cost.
pub fn ranked(findings: &[Diagnostic]) -> Vec<Group<'_>> {
    let templates: Vec<String> = (findings.par_iter())
        .map(|found| found.kernel.as_deref().map(name::template).unwrap_or_default())
        .collect();
    let mut groups: Vec<Group> = Vec::new();
    let mut places = FxHashMap::default();
    for (index, (found, template)) in findings.iter().zip(&templates).enumerate() {
        // An array's name holds the arguments of the function that it is in.
        let subject = found.subject.as_ref().filter(|_| found.rule != "local-array");
        let alone = (!has_likes(found)).then_some(index);
        let line = found.location.origin.as_deref();
        let key =
            (alone, found.rule, found.severity, &found.location.file, line, template, subject);
        let place = *places.entry(key).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.findings.push(found),
            None => groups.push(Group { findings: vec![found], vendor: vendor(found, template) }),
        }
    }
    for group in &mut groups {
        group.findings.sort_by_key(|found| Reverse(found.measure));
    }
    groups.sort_by_key(|group| {
        let worst = group.worst();
        (Reverse(worst.severity), group.vendor.is_some(), Reverse(cost(worst)))
    });
    groups
}

/// At most `limit` of the ranked groups, in their order. Errors are taken before any warning. Rules
/// take turns, so that a noisy one hides no other, and so does vendored code.
pub fn chosen<'g, 'a>(groups: &'g [Group<'a>], limit: usize) -> Vec<&'g Group<'a>> {
    let mut turns = FxHashMap::<_, usize>::default();
    let mut order: Vec<_> = (groups.iter().enumerate())
        .map(|(index, group)| {
            let (worst, is_own) = (group.worst(), group.vendor.is_none());
            let turn = turns.entry((worst.rule, worst.severity, is_own)).or_default();
            *turn += if is_own { 1 } else { OWN_TURNS };
            (Reverse(worst.severity), *turn, index)
        })
        .collect();
    order.sort_unstable();
    order.truncate(limit);
    order.sort_unstable_by_key(|&(_, _, index)| index);
    order.into_iter().map(|(_, _, index)| &groups[index]).collect()
}

fn has_likes(found: &Diagnostic) -> bool {
    let is_in_binary = found.location.range.is_none();
    match found.kernel {
        Some(_) => is_in_binary || RESOURCE_RULES.contains(&found.rule),
        None => found.severity == Severity::Note && found.member().is_some(),
    }
}

/// In bytes of spill stores. The other weights only order a list; they predict no time. What may
/// fail or give a wrong result comes before all that is merely slow.
fn cost(found: &Diagnostic) -> u64 {
    let measure = found.measure.unwrap_or(0);
    match found.rule {
        "register-spill" => measure,
        "local-array" => measure / 2,
        "low-occupancy" => measure / 4,
        "oversized-kernel" => measure / 4096,
        "accidental-fp64" => 16,
        _ => u64::MAX - found.onset.unwrap_or(0).min(u64::MAX / 2),
    }
}

fn vendor(found: &Diagnostic, template: &str) -> Option<&'static str> {
    // PyTorch wraps CUB in a namespace of its own, so it need not be the outermost.
    let library = template.rsplit("::").skip(1).find_map(|namespace| {
        VENDORED.iter().find(|(known, _)| *known == namespace).map(|&(_, library)| library)
    });
    let mut folders = Path::new(&*found.location.shown().file).iter();
    library.or_else(|| folders.find_map(|it| VENDOR_FOLDERS.into_iter().find(|known| it == *known)))
}
