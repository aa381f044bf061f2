//! Finds the suppressions that did nothing, in a run that could have needed them.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Suppression;
use super::definitions::source_name;
use super::suppress::Used;
use crate::engine::Outcome;
use crate::model::{Code, Diagnostic, Gravity, Input, Kernel, Unchecked};
use crate::rules::Rule;
use crate::rules::policy::unused_suppression::{self, Evidence};
use crate::rules::policy::{Section, unmatched_kernel};
use crate::settings::{Settings, values};
use crate::source::extension;

/// Rules whose verdict rests on what ptxas makes of the code.
const NEED_EXACT_FIGURES: [&str; 4] =
    ["register-spill", "low-occupancy", "registers-times-threads", "budget-exceeded"];

#[derive(Default)]
pub struct Unused {
    pub findings: Vec<Diagnostic>,
    /// Budgets and launches whose kernels may be in a part of the project that the run did not see.
    pub unjudged: Vec<Unchecked>,
}

pub fn find(
    outcome: &Outcome,
    comments: &[Suppression],
    used: &Used,
    settings: &Settings,
) -> Unused {
    if comments.is_empty() && settings.rules.sections.is_empty() {
        return Unused::default();
    }
    let run = Run::new(outcome, settings);
    let is_waiver =
        |c: &&Suppression| c.rule().is_some_and(|r| r.name == unused_suppression::RULE.name);
    let waived: FxHashSet<_> =
        comments.iter().filter(is_waiver).map(|c| (&c.location.file, &c.lines)).collect();
    let mut known = Known::default();
    let stale = (comments.iter())
        .filter(|c| !used.contains(&c.location) && !waived.contains(&(&c.location.file, &c.lines)));
    let mut found: Vec<Diagnostic> =
        stale.filter_map(|comment| run.judge_comment(comment, &mut known)).collect();
    let sections = run.kernels_by_section();
    found.extend(sections.iter().flat_map(|(it, kernels)| run.judge_section(it, kernels, used)));
    found.retain_mut(|found| {
        let rule = Rule::named(found.rule).filter(|rule| settings.rules.is_enabled(rule));
        rule.inspect(|rule| found.severity = settings.rules.severity(rule, found.severity))
            .is_some()
    });
    Unused { findings: found, unjudged: Vec::from_iter(run.unjudged(&sections)) }
}

/// The evidence by rule, file and kernel, which takes a pass over the file's kernels to find.
type Known<'a> = FxHashMap<(&'static str, &'a str, Option<&'a String>), Option<Evidence>>;

/// What a run had in view.
struct Run<'a> {
    outcome: &'a Outcome,
    settings: &'a Settings,
    /// The files that hold compiled code, with their kernels.
    compiled_files: FxHashMap<&'a str, Vec<&'a Kernel>>,
    /// Compiled kernels by their name in source, and by the name of the file that they came from.
    by_source_name: FxHashMap<String, Vec<&'a Kernel>>,
    by_origin: FxHashMap<&'a str, Vec<&'a Kernel>>,
    /// Kernels in source, by file and line.
    defined: BTreeMap<(&'a str, u32), String>,
    launched: FxHashSet<String>,
}

impl<'a> Run<'a> {
    fn new(outcome: &'a Outcome, settings: &'a Settings) -> Self {
        let mut run = Self {
            outcome,
            settings,
            compiled_files: FxHashMap::default(),
            by_source_name: FxHashMap::default(),
            by_origin: FxHashMap::default(),
            defined: BTreeMap::new(),
            launched: outcome
                .host
                .launches
                .iter()
                .map(|site| source_name(&site.kernel.name))
                .collect(),
        };
        for image in outcome.images.iter().filter(|image| image.code != Code::Source) {
            run.compiled_files.entry(&image.location.file).or_default().extend(&image.kernels);
        }
        for (name, place) in &outcome.host.definitions {
            let line = place.start().map_or(0, |start| start.line);
            run.defined.insert((&place.file, line), source_name(name));
        }
        for kernel in outcome.kernels().filter(|kernel| kernel.input != Input::Source) {
            if !run.defined.is_empty() {
                run.by_source_name.entry(source_name(&kernel.name)).or_default().push(kernel);
            }
            if let Some(origin) = &kernel.location.origin {
                run.by_origin.entry(file_name(&origin.file)).or_default().push(kernel);
            }
        }
        run
    }

    fn judge_comment(
        &'a self,
        comment: &'a Suppression,
        known: &mut Known<'a>,
    ) -> Option<Diagnostic> {
        let Some(name) = &comment.name else {
            return Some(unused_suppression::malformed(&comment.location));
        };
        let rule = match values::rule(name) {
            Ok(rule) => rule,
            Err(fault) => return Some(unused_suppression::unknown(&comment.location, name, fault)),
        };
        let file = &*comment.location.file;
        let covered = (file, *comment.lines.start())..=(file, *comment.lines.end());
        let defined = self.defined.range(covered).next().map(|(_, name)| name);
        let evidence = *(known.entry((rule.name, file, defined)))
            .or_insert_with(|| self.evidence_in_file(rule, file, defined));
        Some(unused_suppression::stale(&comment.location, rule, None, evidence?))
    }

    /// `defined` is the kernel on whose definition in source the comment stands.
    fn evidence_in_file(
        &self,
        rule: &Rule,
        file: &str,
        defined: Option<&String>,
    ) -> Option<Evidence> {
        let is_gap = |entry: &Unchecked| &*entry.file == file && entry.gravity != Gravity::Unjudged;
        if !self.runs(rule) || self.outcome.unchecked.iter().any(is_gap) {
            return None;
        }
        if let Some(kernels) = self.compiled_files.get(file) {
            let has_launch = || kernels.iter().any(|kernel| self.has_launch(kernel));
            return (!is_about_launches(rule) || has_launch()).then_some(Evidence::Full);
        }
        let is_about_host = rule.host.is_some() || rule.launch.is_some();
        if is_about_host && rule.kernel.is_none() && !NEED_EXACT_FIGURES.contains(&rule.name) {
            let is_reached = defined.is_none_or(|name| self.launched.contains(name));
            return (is_reached && self.has_all_users_of(file)).then_some(Evidence::Full);
        }
        let compiled = match defined {
            Some(name) => self.by_source_name.get(name),
            None => self.by_origin.get(file_name(file)),
        };
        self.evidence(rule, compiled?)
    }

    /// What a header's lines do depends on the files that include it.
    fn has_all_users_of(&self, file: &str) -> bool {
        extension::is_among(file, &extension::TRANSLATION_UNITS)
            || file == "-"
            || self.settings.covers_project
    }

    fn kernels_by_section(&self) -> Vec<(&'a Section, Vec<&'a Kernel>)> {
        let sections = &self.settings.rules.sections;
        let mut matched = vec![Vec::new(); sections.len()];
        let launched = self.outcome.host.launches.iter().map(|site| -> &Kernel { &site.kernel });
        for kernel in self.outcome.kernels().chain(launched) {
            for position in self.settings.rules.section_index.matching(&kernel.name) {
                matched[position].push(kernel);
            }
        }
        sections.iter().zip(matched).collect()
    }

    fn is_whole(&self) -> bool {
        self.settings.covers_project && self.settings.kernels.is_empty()
    }

    /// Whether a section that matches nothing here matches nothing at all.
    fn has_every_kernel(&self) -> bool {
        self.is_whole() && self.compiled_files.values().any(|all| !all.is_empty())
    }

    /// One entry for the sections that ask for a check, match nothing and get no finding for it.
    fn unjudged(&self, sections: &[(&Section, Vec<&Kernel>)]) -> Option<Unchecked> {
        if self.has_every_kernel() || self.outcome.files == 0 || !self.runs(&unmatched_kernel::RULE)
        {
            return None;
        }
        let unmatched = sections.iter().filter(|(_, kernels)| kernels.is_empty());
        let unmatched: Vec<&Section> =
            unmatched.map(|(section, _)| *section).filter(|it| it.asks_for_a_check()).collect();
        let file = &unmatched.first()?.location.file;
        Some(Unchecked::new(file, Gravity::Unjudged, unmatched_kernel::reason(&unmatched)))
    }

    fn judge_section(
        &self,
        section: &Section,
        kernels: &[&Kernel],
        used: &Used,
    ) -> Vec<Diagnostic> {
        let pattern = &section.pattern.text;
        if kernels.is_empty() {
            let unmatched = || match section.allow.is_empty() {
                true => unmatched_kernel::finding(section),
                false => unused_suppression::unmatched(section),
            };
            return Vec::from_iter(self.has_every_kernel().then(unmatched));
        }
        // The kernel that needs the section may be in another part of the project.
        if !self.is_whole() && pattern.contains(['*', '?']) {
            return Vec::new();
        }
        let unused = section.allow.iter().filter(|(_, place)| !used.contains(place));
        let judge = |(name, place): &(&str, _)| {
            let rule = Rule::named(name).filter(|rule| self.runs(rule))?;
            Some(unused_suppression::stale(
                place,
                rule,
                Some(pattern),
                self.evidence(rule, kernels)?,
            ))
        };
        unused.filter_map(judge).collect()
    }

    /// Whether the options let a rule fire at all.
    fn runs(&self, rule: &Rule) -> bool {
        self.settings.rules.can_fire(rule) && self.settings.kernels.is_empty()
    }

    /// How well the run could judge these kernels by a rule; `None` if it could not.
    fn evidence(&self, rule: &Rule, kernels: &[&Kernel]) -> Option<Evidence> {
        let is_launched = |kernel: &&Kernel| self.launched.contains(&source_name(&kernel.name));
        let is_in_view = if NEED_EXACT_FIGURES.contains(&rule.name) {
            kernels.iter().any(|kernel| kernel.input != Input::Source)
        } else {
            // Machine code and logs do not show all that PTX does.
            rule.kernel.is_none() || kernels.iter().any(|kernel| kernel.ptx.is_some())
        };
        let is_reached = match (is_about_launches(rule), rule.kernel, rule.host) {
            (true, ..) => kernels.iter().any(|k| self.has_launch(k) || is_launched(k)),
            (false, None, Some(_)) => kernels.iter().any(is_launched),
            _ => true,
        };
        let is_exact = kernels.iter().any(|kernel| kernel.resources.registers.is_exact());
        let is_sure = is_exact || !NEED_EXACT_FIGURES.contains(&rule.name);
        (is_in_view && is_reached).then_some(if is_sure {
            Evidence::Full
        } else {
            Evidence::Estimates
        })
    }

    fn has_launch(&self, kernel: &Kernel) -> bool {
        self.settings.launch_of(kernel).is_some()
    }
}

pub(super) fn is_about_launches(rule: &Rule) -> bool {
    rule.launch.is_some() && rule.kernel.is_none()
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}
