//! Puts together what the runs of all files have found, and says what they could not check.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Unit;
use super::checks::{Deallocators, Findings, Gap, Members, extension, list_unfinished_calls};
use super::schedule::Schedule;
use super::sema::MAX_INSTANTIATIONS;
use super::syntax::ast::{Name, special};
use crate::model::host::{FaultKind, HostFacts};
use crate::model::{Gravity, Hazards, Kernel, LaunchSize, Setting, Unchecked};
use crate::source::Location;
use crate::text::{counted, grouped, listed};

#[derive(Default)]
pub struct Analysis {
    pub host: HostFacts,
    /// Each kernel, or instance of one, with the position of a unit that holds it. One whose code
    /// differs between architectures is there once for each.
    pub kernels: Vec<(usize, Kernel)>,
    pub unchecked: Vec<Unchecked>,
}

fn line(location: &Location) -> u32 {
    location.start().map_or(1, |start| start.line)
}

fn subject(function: Name) -> String {
    match function.as_str() {
        special::SNIPPET => "the code".into(),
        special::CONSTRUCTOR => "a constructor".into(),
        special::DESTRUCTOR => "a destructor".into(),
        special::CALL => "a lambda or call operator".into(),
        name => format!("`{name}`"),
    }
}

impl Analysis {
    /// `hosted` are the units that have host code of their own.
    pub(super) fn gather(
        units: &[&Unit],
        mut all: Vec<Findings>,
        hosted: &FxHashSet<usize>,
    ) -> Self {
        let mut analysis = Self::default();
        list_unfinished_calls(&mut all);
        let prepared: BTreeSet<Option<Arc<str>>> = all
            .iter()
            .flat_map(|it| it.prepared.iter().filter(|name| name.is_some()))
            .cloned()
            .collect();
        let mut hazards: FxHashMap<_, Hazards> = FxHashMap::default();
        let mut checked: FxHashMap<_, bool> = FxHashMap::default();
        let mut sized: BTreeMap<Location, bool> = BTreeMap::new();
        for (findings, unit) in all.iter_mut().zip(units) {
            for (key, found) in std::mem::take(&mut findings.hazards) {
                let known = hazards.entry(key).or_default();
                Hazards::extend(&mut known.unchecked_allocations, &found.unchecked_allocations);
                Hazards::extend(&mut known.heap_escapes, &found.heap_escapes);
                Hazards::extend(&mut known.thread_faults, &found.thread_faults);
            }
            for (key, is_checked) in std::mem::take(&mut findings.checked) {
                *checked.entry(key).or_default() |= is_checked;
            }
            for (mut site, is_from_main) in std::mem::take(&mut findings.launches) {
                // Another function of the library may have been called first.
                if !is_from_main
                    && (findings.prepared.contains(&None)
                        || prepared.contains(&Some(site.kernel.name.clone())))
                {
                    for setting in
                        [&mut site.launch.shared_opt_in, &mut site.launch.large_cluster_opt_in]
                    {
                        if *setting == Setting::Unset {
                            *setting = Setting::Unknown;
                        }
                    }
                    site.launch.thresholds.retain(|it| it.size != LaunchSize::DynamicShared);
                }
                analysis.host.launches.push(site);
            }
            analysis.host.faults.append(&mut findings.faults);
            std::mem::take(&mut findings.sized)
                .into_iter()
                .for_each(|(at, is_sized)| *sized.entry(at).or_default() |= is_sized);
            analysis.note_gaps(findings, unit);
        }
        analysis.host.sized = sized;
        let conduct: Vec<_> =
            all.iter_mut().flat_map(|it| std::mem::take(&mut it.conduct)).collect();
        analysis.host.faults.extend(extension::judge(&conduct));
        let mut deallocators = Deallocators::default();
        all.iter_mut().for_each(|it| deallocators.append(std::mem::take(&mut it.deallocators)));
        analysis.host.faults.extend(deallocators.faults());
        let mut members = Members::default();
        all.iter_mut().for_each(|it| members.append(std::mem::take(&mut it.members)));
        let blamed: FxHashSet<Location> = analysis
            .host
            .faults
            .iter()
            .filter(|it| matches!(it.kind, FaultKind::Leak { .. }))
            .map(|it| it.call.location.clone())
            .collect();
        analysis
            .host
            .faults
            .extend(members.leaks().filter(|it| !blamed.contains(&it.call.location)));
        let mut listed = FxHashSet::default();
        for (unit, findings) in all.into_iter().enumerate() {
            for ((location, name, archs), mut kernel) in findings.kernels {
                let key = (location.clone(), name.clone());
                kernel.are_threads_checked = checked.get(&key).copied();
                if let Some(found) = hazards.get(&key) {
                    let own = Arc::make_mut(&mut kernel.hazards);
                    own.thread_faults.clone_from(&found.thread_faults);
                    own.unchecked_allocations.clone_from(&found.unchecked_allocations);
                    // With the host's code in view, what it does with the pointer decides.
                    if !hosted.contains(&unit) {
                        own.heap_escapes.clone_from(&found.heap_escapes);
                    }
                }
                let each = archs.iter().copied().map(Some).chain(archs.is_empty().then_some(None));
                let each =
                    each.filter(|arch| listed.insert((location.clone(), name.clone(), *arch)));
                analysis.kernels.extend(each.map(|arch| (unit, Kernel { arch, ..kernel.clone() })));
            }
        }
        analysis
    }

    fn note(&mut self, file: &Arc<str>, reason: String) {
        self.unchecked.push(Unchecked::new(file, Gravity::Listed, reason));
    }

    fn note_gaps(&mut self, findings: &Findings, unit: &Unit) {
        let mut undeclared: BTreeMap<Name, Vec<&Location>> = BTreeMap::new();
        for (at, gap) in &findings.gaps {
            match gap {
                Gap::Unparsed { function } => {
                    self.note(
                        &at.file,
                        format!(
                            "{} could not be parsed at line {}; the rest of it was checked",
                            subject(*function),
                            line(at)
                        ),
                    );
                }
                Gap::OutOfSteps { function } => {
                    self.note(&at.file, format!("{} at line {} takes more steps than are allowed, and was checked only in part", subject(*function), line(at)));
                }
                Gap::Undeclared { name } => undeclared.entry(*name).or_default().push(at),
            }
        }
        for (name, places) in undeclared {
            let launches = match places[..] {
                [only] => format!("the launch at line {}", line(only)),
                _ => format!("{} launches from line {} on", places.len(), line(places[0])),
            };
            self.note(
                &places[0].file,
                format!(
                    "`{name}`, which gives a size to {launches}, is not declared; {}",
                    remedy(name, unit)
                ),
            );
        }
        if findings.is_exhausted {
            self.note(
                &unit.name,
                format!(
                    "its templates take over {} instantiations, and were checked only in part",
                    grouped(MAX_INSTANTIATIONS.into())
                ),
            );
        }
    }

    /// Declarations that could not be parsed, if they have to do with CUDA.
    pub(super) fn note_unparsed(&mut self, units: &[&Unit], schedule: &Schedule) {
        let mut seen = FxHashSet::default();
        let parts = units
            .iter()
            .flat_map(|unit| &unit.host)
            .filter(|part| !part.unparsed.is_empty() && seen.insert(Arc::as_ptr(part)));
        for part in parts {
            for range in &part.unparsed {
                let is_device = |at| matches!(part.tokens.text(at), "__global__" | "__device__");
                if range.indices().any(is_device) || schedule.mentions_cuda(*range, part) {
                    let at = part.locate(*range);
                    self.note(
                        &at.file,
                        format!("the declaration at line {} could not be parsed", line(&at)),
                    );
                }
            }
        }
    }
}

/// The flag that would bring the name into view.
fn remedy(name: Name, unit: &Unit) -> String {
    const MAX_HEADERS: usize = 3;
    if let Some(flag) = unit.hidden_macros.get(&name) {
        return format!("-D {flag} would define it");
    }
    if unit.missing_headers.is_empty() {
        return format!("define it with -D {name}=VALUE");
    }
    let headers = unit.missing_headers.iter().take(MAX_HEADERS).map(|header| format!("`{header}`"));
    let more = unit.missing_headers.len().saturating_sub(MAX_HEADERS);
    format!(
        "define it with -D, or give -I the folder of {}",
        listed(headers.chain((more > 0).then(|| counted(more as u64, "other missing header"))))
    )
}
