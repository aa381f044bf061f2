//! Says which images of a container the driver would load.

use std::collections::{BTreeMap, BTreeSet};

use super::gpu::{Gpu, virtual_name};
use super::program::{Program, finding};
use crate::model::{Diagnostic, Fit, Image, Severity};
use crate::rules::{Context, Rule, rule};
use crate::target::{Arch, Driver};
use crate::text::{counted, listed, size};

pub const RULE: Rule = Rule { images: Some(check), ..rule!("image-choice") };

/// When more files than this get the same choice, as in a build folder, one note stands for all.
const MAX_ALIKE: usize = 8;

/// What the driver takes of one library.
struct Choice<'a> {
    member: Option<&'a str>,
    images: Vec<&'a Image>,
    cubins: BTreeSet<Arch>,
    ptx: BTreeSet<Arch>,
}

fn check(images: &[Image], context: &mut Context) {
    let targets = &context.options.targets;
    let mut gpus = Gpu::all(targets);
    gpus.retain(|gpu| targets.driver.is_none_or(|driver| gpu.unsupported_by(driver).is_none()));
    let programs = if gpus.is_empty() { Vec::new() } else { Program::all(images) };
    for gpu in &gpus {
        let mut alike = BTreeMap::<_, Vec<Choice>>::new();
        for choice in programs.iter().filter_map(|program| Choice::of(program, gpu, targets.driver))
        {
            alike.entry((choice.cubins.clone(), choice.ptx.clone())).or_default().push(choice);
        }
        for choices in alike.values() {
            let others = if choices.len() > MAX_ALIKE { choices.len() - 1 } else { 0 };
            for choice in &choices[..choices.len() - others] {
                context.report(choice.note(gpu, others));
            }
        }
    }
}

impl<'a> Choice<'a> {
    fn of(program: &Program<'a>, gpu: &Gpu, driver: Option<Driver>) -> Option<Self> {
        let mut bundles = program.loaded_on(Some(gpu.arch));
        bundles.retain(|bundle| !bundle.stands_alone() && !bundle.is_foreign_to(gpu));
        let picks = bundles.iter().filter_map(|bundle| bundle.pick(gpu.arch, driver));
        // Other rules speak of what may not load.
        let loads = |image: &&Image| {
            driver.is_none_or(|driver| image.loads_under(driver))
                && image.preference(gpu.arch, driver).is_some_and(|(fit, _)| fit >= Fit::Ptx)
        };
        let images: Vec<&Image> = picks.filter(loads).collect();
        let targets = |is_ptx| {
            images.iter().filter(|i| i.is_ptx() == is_ptx).filter_map(|i| i.target).collect()
        };
        let (cubins, ptx): (BTreeSet<Arch>, BTreeSet<Arch>) = (targets(false), targets(true));
        (cubins.len() + ptx.len() > 0).then_some(Self {
            member: program.member,
            images,
            cubins,
            ptx,
        })
    }

    fn count(&self, is_ptx: bool) -> usize {
        self.images.iter().filter(|image| image.is_ptx() == is_ptx).count()
    }

    fn note(&self, gpu: &Gpu, other_files: usize) -> Diagnostic {
        let mut acts = Vec::new();
        let mut help = None;
        if !self.cubins.is_empty() {
            let cubins = counted(self.count(false) as u64, "cubin");
            acts.push(format!("loads {cubins} for {}", listed(&self.cubins)));
        }
        if !self.ptx.is_empty() {
            let bytes =
                self.images.iter().filter(|image| image.is_ptx()).map(|image| image.bytes).sum();
            let amount = if bytes > 0 { format!("{} of", size(bytes)) } else { "the".into() };
            let targets = listed(self.ptx.iter().copied().map(virtual_name));
            acts.push(format!("must compile {amount} PTX for {targets} at start-up"));
            help = Some(format!(
                "That delays the first run, and every run whose result does not stay in the driver's \
                 cache. Add {} to the build.",
                gpu.gencode()
            ));
        }
        let mut message = format!("on {gpu} the driver {}", listed(acts));
        if let Some(member) = self.member {
            message += &format!(" in `{member}`");
        }
        if other_files > 0 {
            message += &format!(", and likewise in {}", counted(other_files as u64, "other file"));
        }
        let first = self.images[0];
        let name =
            if self.images.len() == 1 { first.name.clone() } else { self.member.map(Into::into) };
        let archs = self.cubins.union(&self.ptx).copied();
        let found = finding(Severity::Note, &first.location, name.as_ref(), archs, message);
        Diagnostic { help, ..found.subject(gpu.arch.to_string()) }
    }
}
