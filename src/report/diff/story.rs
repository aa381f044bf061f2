//! What a release changed as a whole: its libraries, architectures, drivers and size.

use std::collections::{BTreeMap, BTreeSet};

use super::libraries::{Compared, Side};
use crate::report::place::file_name;
use crate::report::wire::{Library, Support};
use crate::target::Arch;
use crate::text::{counted, grouped, listed, listed_up_to, size};

const MAX_NAMED_LIBRARIES: usize = 10;
const MAX_NAMED_SIZES: usize = 3;
/// A library's size is worth a word if it moved by this share of the whole.
const NOTABLE_PERCENT: u64 = 1;

/// Sentences that hold for the same libraries.
pub struct Passage {
    /// The libraries; empty if the build is one, or if it is about the whole.
    pub subject: String,
    pub facts: Vec<String>,
}

pub fn tell(libraries: &[Compared]) -> Vec<Passage> {
    let mut passages = Vec::new();
    let added = libraries.iter().filter(|it| it.old.is_none()).filter_map(|it| it.new.as_ref());
    let removed = libraries.iter().filter(|it| it.new.is_none()).filter_map(|it| it.old.as_ref());
    passages.extend(one_sided("Added", added.collect(), libraries));
    passages.extend(one_sided("Removed", removed.collect(), libraries));

    let kept: Vec<(&Side, &Side)> =
        libraries.iter().filter_map(|it| it.old.as_ref().zip(it.new.as_ref())).collect();
    let mut holders = BTreeMap::<(usize, String), Vec<usize>>::new();
    for (index, (old, new)) in kept.iter().enumerate() {
        changes(old, new).into_iter().for_each(|fact| holders.entry(fact).or_default().push(index));
    }
    let mut shared: Vec<(Vec<usize>, Vec<String>)> = Vec::new();
    for ((_, fact), holders) in holders {
        match shared.iter_mut().find(|(known, _)| *known == holders) {
            Some((_, facts)) => facts.push(fact),
            None => shared.push((holders, vec![fact])),
        }
    }
    for (holders, facts) in shared {
        let names = holders.iter().map(|&index| name(kept[index].1, libraries));
        let names = listed_up_to(names, MAX_NAMED_LIBRARIES);
        let subject = match holders.len() {
            _ if libraries.len() == 1 => String::new(),
            1 => names,
            count if count == libraries.len() => format!("All {count} libraries"),
            count => format!("{} libraries: {names}", grouped(count as u64)),
        };
        passages.push(Passage { subject, facts });
    }
    let facts = totals(libraries, !passages.is_empty());
    if !facts.is_empty() {
        passages.push(Passage { subject: String::new(), facts });
    }
    passages
}

/// Its file name, or its path if another library has that name too.
fn name(side: &Side, libraries: &[Compared]) -> String {
    let path_of = |side: &Side| side.key.map(|(file, member)| member.unwrap_or(file).to_owned());
    let Some(path) = path_of(side) else { return "The loose files".to_owned() };
    let all = libraries.iter().filter_map(|it| path_of(it.new.as_ref().or(it.old.as_ref())?));
    let namesakes = all.filter(|other| file_name(other) == file_name(&path)).count();
    if namesakes > 1 { path } else { file_name(&path).to_owned() }
}

fn one_sided(verb: &str, mut sides: Vec<&Side>, libraries: &[Compared]) -> Option<Passage> {
    sides.retain(|side| side.key.is_some());
    let subject = match sides.len() {
        0 => return None,
        1 => format!("{verb} 1 library"),
        count => format!("{verb} {} libraries", grouped(count as u64)),
    };
    let described = |side: &&Side| {
        let mut parts = vec![counted(side.kernel_count() as u64, "kernel")];
        if let Some(library) = side.support {
            parts.push(size(library.stored_bytes));
            parts.extend(library.toolkit.as_ref().map(|toolkit| format!("CUDA {toolkit}")));
            parts.extend(lowest_driver(library).map(|branch| format!("driver {branch} or later")));
        }
        let code = targets(side.cubins.iter().copied(), side.ptx.iter().copied());
        format!("{}: {}; {code}.", name(side, libraries), parts.join(", "))
    };
    let mut facts: Vec<String> = sides.iter().take(MAX_NAMED_LIBRARIES).map(described).collect();
    if sides.len() > facts.len() {
        facts.push(format!("… and {} more.", grouped((sides.len() - facts.len()) as u64)));
    }
    Some(Passage { subject, facts })
}

fn in_order<'a>(archs: impl Iterator<Item = &'a str>) -> String {
    let mut archs: Vec<&str> = archs.collect();
    archs.sort_by_key(|arch| arch.parse::<Arch>().ok());
    listed(archs)
}

/// `sm_80 and sm_90, and PTX for sm_90`.
fn targets<'a>(
    cubins: impl Iterator<Item = &'a str>,
    ptx: impl Iterator<Item = &'a str>,
) -> String {
    match (in_order(cubins), in_order(ptx)) {
        (cubins, ptx) if ptx.is_empty() => cubins,
        (cubins, ptx) if cubins.is_empty() => format!("PTX for {ptx}"),
        (cubins, ptx) => format!("{cubins}, and PTX for {ptx}"),
    }
}

fn lowest_driver(library: &Library) -> Option<u16> {
    library.archs.iter().filter_map(|support| support.min_driver).min()
}

/// The sentences on a library that both builds have, each with its rank.
fn changes(old: &Side, new: &Side) -> Vec<(usize, String)> {
    let only = |a: &Side, b: &Side| {
        targets(a.cubins.difference(&b.cubins).copied(), a.ptx.difference(&b.ptx).copied())
    };
    let mut facts = Vec::new();
    for (rank, verb, code) in [(0, "Dropped", only(old, new)), (2, "Added", only(new, old))] {
        if !code.is_empty() {
            facts.push((rank, format!("{verb} {code}.")));
        }
    }
    let (Some(old), Some(new)) = (old.support, new.support) else { return facts };
    let mut archs = BTreeMap::<(usize, String), Vec<&str>>::new();
    let mut running = 0;
    for now in &new.archs {
        let Some(was) = old.archs.iter().find(|was| was.arch == now.arch) else { continue };
        if let Some((rank, what)) = change_of_support(was, now) {
            archs.entry((rank, what.to_owned())).or_default().push(&now.arch);
        }
        if let (Some(was), Some(is)) = (was.min_driver, now.min_driver) {
            running += 1;
            if was != is {
                archs
                    .entry((4, format!("Lowest driver {was} → {is}")))
                    .or_default()
                    .push(&now.arch);
            }
        }
    }
    facts.extend(archs.into_iter().map(|((rank, what), archs)| match rank {
        4 if archs.len() == running => (rank, format!("{what}.")),
        _ => (rank, format!("{what} on {}.", listed(archs))),
    }));
    if let (Some(was), Some(is)) = (&old.toolkit, &new.toolkit)
        && was != is
    {
        facts.push((5, format!("Built with CUDA {was} → {is}.")));
    }
    let stubbed = |it: &Library| -> BTreeSet<String> {
        it.stubs.iter().flat_map(|stub| stub.archs.clone()).collect()
    };
    let (before, after) = (stubbed(old), stubbed(new));
    let emptied = in_order(after.difference(&before).map(String::as_str));
    if !emptied.is_empty() {
        facts.push((6, format!("Some kernels are now empty stubs on {emptied}.")));
    }
    facts
}

fn change_of_support(was: &Support, now: &Support) -> Option<(usize, &'static str)> {
    Some(match (&*was.runs, &*now.runs) {
        (was, now) if was == now => return None,
        (_, "no") => (1, "No longer runs"),
        (_, "partly") => (1, "Now runs only in part"),
        (_, "unsure") => (1, "May or may not run"),
        ("cubin", _) => (1, "The driver must now compile PTX"),
        (_, "ptx") => (3, "Now runs from PTX"),
        _ => (3, "Now runs natively"),
    })
}

/// The lowest driver and the size of the whole.
fn totals(libraries: &[Compared], has_story: bool) -> Vec<String> {
    fn support<'a>(side: &Option<Side<'a>>) -> Option<&'a Library> {
        side.as_ref()?.support
    }
    let sides: [Vec<&Library>; 2] = [
        libraries.iter().filter_map(|it| support(&it.old)).collect(),
        libraries.iter().filter_map(|it| support(&it.new)).collect(),
    ];
    let [was, is] = sides.each_ref().map(|it| it.iter().map(|it| it.stored_bytes).sum::<u64>());
    if was == 0 || is == 0 {
        return Vec::new();
    }
    let mut facts = Vec::new();
    if !has_story {
        facts.push("The libraries and their architectures are the same.".to_owned());
    }
    match sides.each_ref().map(|side| side.iter().copied().filter_map(lowest_driver).min()) {
        [Some(was), Some(is)] if was == is => facts.push(format!("Lowest driver: still {is}.")),
        [Some(was), Some(is)] => facts.push(format!("Lowest driver: {was} → {is}.")),
        _ => {}
    }
    let mut moved: Vec<(u64, u64, &Side)> = (libraries.iter())
        .filter_map(|it| {
            Some((support(&it.old)?.stored_bytes, support(&it.new)?.stored_bytes, it.new.as_ref()?))
        })
        .filter(|&(old, new, _)| old.abs_diff(new) > was / 100 * NOTABLE_PERCENT)
        .collect();
    moved.sort_by_key(|&(old, new, _)| std::cmp::Reverse(old.abs_diff(new)));
    let mut line = format!("Device code: {}", growth(was, is));
    match sides.each_ref().map(|it| it.iter().map(|it| it.kernels as u64).sum::<u64>()) {
        [was, is] if was != is => {
            line += &format!(", in {} → {}", grouped(was), counted(is, "kernel"))
        }
        _ => {}
    }
    if libraries.len() > 1 && !moved.is_empty() {
        let most = moved.iter().take(MAX_NAMED_SIZES);
        let most =
            most.map(|&(old, new, side)| format!("{} {}", name(side, libraries), growth(old, new)));
        line += &format!("; most of all {}", listed(most));
    }
    facts.push(line + ".");
    facts
}

/// `10 MiB → 12 MiB (+20%)`.
fn growth(old: u64, new: u64) -> String {
    if old == new {
        return format!("still {}", size(new));
    }
    let percent = (new as f64 / old.max(1) as f64 - 1.0) * 100.0;
    format!("{} → {} ({percent:+.1}%)", size(old), size(new))
}
