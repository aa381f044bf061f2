//! The few lines of a kernel that matter, and what it would take to raise its occupancy.

use std::cmp::Reverse;

use super::{Annotation, Position};
use crate::model::{Input, OccupancyStep};
use crate::rules::accesses::wording::{against_ideal, remedy};
use crate::rules::{spill_words, step_words};
use crate::text::{counted, listed};

const EACH_SHOWN: usize = 3;
const VALUES_SHOWN: usize = 4;
const STEPS_SHOWN: usize = 4;

pub struct Highlight<'r> {
    pub position: &'r Position,
    pub text: String,
}

impl Annotation<'_> {
    /// The `most` dearest accesses and places that spill, and the peak of live registers.
    pub fn highlights_up_to(&self, most: usize) -> Vec<Highlight<'_>> {
        let mut highlights = self.costly_accesses(most);
        highlights.extend(self.spills(most));
        highlights.extend(self.peak_words());
        highlights
    }

    pub fn highlights(&self) -> Vec<Highlight<'_>> {
        self.highlights_up_to(EACH_SHOWN)
    }

    fn costly_accesses(&self, most: usize) -> Vec<Highlight<'_>> {
        let each = self
            .rows
            .iter()
            .flat_map(|(at, row)| row.accesses.iter().map(move |(kind, own)| (at, *kind, own)));
        let mut costly: Vec<_> = each.filter(|(.., own)| own.is_costly()).collect();
        costly.sort_by_key(|(.., own)| Reverse(own.traffic.waste()));
        let (mut highlights, mut given) = (Vec::new(), Vec::new());
        for (position, kind, own) in costly.into_iter().take(most) {
            let mut text = format!(
                "A {} {} takes {}.",
                kind.space(),
                kind.direction(),
                against_ideal(kind, &own.traffic)
            );
            // In a short list, a remedy that serves several lines is given once.
            let fix = own
                .most_wasteful
                .and_then(remedy)
                .filter(|fix| most > EACH_SHOWN || !given.contains(fix));
            if let Some(fix) = fix {
                text = format!("{text} {fix}");
                given.push(fix);
            }
            highlights.push(Highlight { position, text });
        }
        highlights
    }

    fn spills(&self, most: usize) -> Vec<Highlight<'_>> {
        let known = self.rows.iter().filter_map(|(position, row)| Some((position, row.spills?)));
        let mut places: Vec<_> = known.filter(|(_, spills)| spills.count() > 0).collect();
        let total = places.iter().map(|(_, spills)| spills.count()).sum();
        places.sort_by_key(|(_, spills)| Reverse((spills.count(), spills.loop_depth)));
        // Single instructions say little, so the deepest stands for them all.
        let has_lines = self.entry.kernel.lines.as_ref().is_some_and(|lines| lines.are_of_source);
        let most = if has_lines { most } else { 1 };
        let highlight = |(position, spills)| Highlight {
            position,
            text: format!("{}.", spill_words(spills, total)),
        };
        places.into_iter().take(most).map(highlight).collect()
    }

    fn peak_words(&self) -> Option<Highlight<'_>> {
        let peak = self.peak.as_ref()?;
        let is_in_lines = peak.position.line.is_some();
        let values = peak.values.iter().take(VALUES_SHOWN).filter(|_| is_in_lines);
        let values: Vec<_> = values
            .map(|(position, count)| format!("{count} from {}", self.name_of(position)))
            .collect();
        let among = if values.is_empty() {
            String::new()
        } else {
            format!(", among them {}", listed(values))
        };
        let text =
            format!("The most registers are live here: {}{among}.", self.count(peak.registers));
        Some(Highlight { position: &peak.position, text })
    }

    /// For each step of occupancy, what reaches it and what that costs.
    pub fn what_if(&self) -> Vec<String> {
        let (entry, kernel) = (&self.entry, self.entry.kernel);
        let Some(now) = entry.occupancy else { return Vec::new() };
        let caps = kernel.lines.as_ref().map_or(&[][..], |lines| &lines.spills_under_caps);
        let spills = |step: &OccupancyStep| {
            Some(caps.iter().find(|(cap, _)| Some(*cap) == step.registers)?.1)
        };
        let words = |step: &OccupancyStep| {
            let mut text = format!("{}% with {}", step.occupancy.percent(), step_words(step));
            if step.registers.is_some() {
                let (threads, blocks) = (step.occupancy.threads, step.occupancy.blocks);
                text += &format!(
                    ": `__launch_bounds__({threads}, {blocks})`, which spills {} bytes",
                    spills(step)?
                );
            }
            Some(text)
        };
        let mut lower = kernel.roomier_steps(now, entry.dynamic_shared);
        let is_enough =
            |step: &OccupancyStep| spills(step).is_some_and(|bytes| bytes.guess() == Some(0));
        lower.truncate(lower.iter().position(is_enough).map_or(STEPS_SHOWN, |last| last + 1));
        let lower: Vec<_> = lower.iter().rev().filter_map(words).take(STEPS_SHOWN).collect();
        // A kernel that spills already has little use for fewer registers.
        let count = if lower.is_empty() { STEPS_SHOWN } else { 1 };
        let higher = kernel.occupancy_steps(now, entry.dynamic_shared);
        lower.into_iter().chain(higher.iter().filter_map(words).take(count)).collect()
    }

    /// The kernel's figures, with what holds its occupancy down.
    pub fn summary(&self) -> String {
        let entry = &self.entry;
        let Some(now) = entry.occupancy else { return format!("{}.", entry.in_brief()) };
        let limit = match entry.limiter() {
            "" => String::new(),
            limiter => format!(", and is limited by {limiter}"),
        };
        format!(
            "{}. The occupancy is for blocks of {}{limit}.",
            entry.in_brief(),
            counted(now.threads, "thread")
        )
    }

    /// What the figures rest on, and how to get better ones.
    pub fn caveats(&self) -> Vec<String> {
        let (kernel, costs) = (self.entry.kernel, self.entry.access_costs);
        let mut caveats = Vec::new();
        match kernel.lines.as_deref() {
            None if kernel.input == Input::Source => {
                caveats.push("Instructions, registers and spills need compiled code: add `--exact`, or annotate a build made with `-lineinfo`.".into());
            }
            None => caveats.push("Its code is not in view.".into()),
            Some(lines) if !lines.are_of_source => {
                caveats.push(
                    "It has no line information. Build with `-lineinfo` to see your source.".into(),
                );
            }
            Some(_) => {}
        }
        if self.is_estimate {
            caveats.push("Instructions and live registers are those of the PTX. A cubin or `--exact` gives the real ones, and the spills.".into());
        }
        let has_accesses = self.rows.values().any(|row| !row.accesses.is_empty());
        if has_accesses
            && costs.accesses.is_empty()
            && matches!(kernel.input, Input::Cubin | Input::Sass)
        {
            caveats.push("What accesses cost is worked out from PTX: annotate the program, the object file or the PTX.".into());
        } else if let Some(block) = costs.assumed_block.filter(|_| has_accesses) {
            let used = block.iter().rposition(|&extent| extent > 1).unwrap_or(0);
            let extents: Vec<_> = block[..=used].iter().map(u32::to_string).collect();
            caveats.push(format!(
                "Accesses are for a block of {}; `--block` gives the real one.",
                extents.join(" × ")
            ));
        }
        caveats
    }
}
