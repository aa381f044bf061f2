//! Reads saved `ptxas -v` build logs into images.

mod losses;
mod parse;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

pub use losses::losses;
pub use parse::{Report, reports};

use super::{Facts, Unread};
use crate::figure::{Figure, Origin};
use crate::model::{Code, Gravity, Image, Input, Kernel, Unchecked};
use crate::source::{Location, SourceFile, extension};
use crate::target::Arch;
use crate::text::counted;

/// Files that quote a log without being one.
const QUOTING_EXTENSIONS: [&str; 7] = ["md", "rst", "html", "ipynb", "py", "rs", "sh"];
const PTX_HEADER_LINES: usize = 40;

pub fn is_log(file: &SourceFile) -> bool {
    let text = file.text();
    let is_ptx = || text.lines().take(PTX_HEADER_LINES).any(|line| line.starts_with(".version"));
    let holds = |words: &str| memchr::memmem::find(text.as_bytes(), words.as_bytes()).is_some();
    let lines = || text.split(['\n', '\r']);
    !extension::is_among(&**file.name(), &QUOTING_EXTENSIONS)
        && !is_ptx()
        && ((holds(" registers") && lines().any(parse::starts_report))
            || (holds(losses::MARK) && lines().any(losses::is_loss)))
}

/// Gives one image for each architecture, all in one bundle.
pub fn read(file: &SourceFile) -> Result<Facts, Unread> {
    let reports = reports(file.text());
    let mut by_arch: BTreeMap<Option<Arch>, Vec<Kernel>> = BTreeMap::new();
    for kernel in kernels(&reports, file) {
        by_arch.entry(kernel.arch).or_default().push(kernel);
    }
    let mut dropped = losses(file);
    if by_arch.is_empty() {
        by_arch.insert(None, Vec::new());
    }
    let images = by_arch.into_iter().map(|(target, kernels)| Image {
        location: Location::whole(file.name().clone()),
        name: None,
        bundle: 0,
        code: Code::Machine,
        target,
        bytes: 0,
        packing: Default::default(),
        constant_bytes: Figure::unknown(Origin::Ptxas),
        largest_constant: None,
        kernels,
        dropped: std::mem::take(&mut dropped),
    });
    let mut facts = Facts { images: images.collect(), ..Facts::default() };
    let incomplete = reports.iter().filter(|report| report.usage.is_none()).count();
    if incomplete > 0 {
        let reason = format!(
            "the figures of {} are cut off or mixed with those of parallel jobs; \
             build with one job, with `make -O` or with Ninja",
            counted(incomplete as u64, "kernel")
        );
        facts.unchecked.push(Unchecked::new(file.name(), Gravity::Unreadable, reason));
    }
    Ok(facts)
}

/// A template that many files compile alike is listed once, and the linker has the last word.
fn kernels(reports: &[Report], file: &SourceFile) -> Vec<Kernel> {
    let mut kernels: Vec<Kernel> = Vec::new();
    let mut latest: FxHashMap<&str, BTreeMap<Option<Arch>, usize>> = FxHashMap::default();
    for report in reports {
        let resources = report.resources();
        let compiled = latest.entry(report.name).or_default();
        // The linker names no architecture when there is only one.
        let only = compiled.keys().next().filter(|_| report.is_from_linker && compiled.len() == 1);
        let arch = report.arch.or(only.copied().flatten());
        match compiled.get(&arch).map(|&index| &mut kernels[index]) {
            Some(known) if report.is_from_linker => {
                known.resources = resources.or_better(known.resources);
            }
            Some(known) if known.resources == resources => {}
            _ => {
                compiled.insert(arch, kernels.len());
                let location = file.locate(report.span);
                let kernel = Kernel::new(report.name.into(), location, Input::Log, arch);
                kernels.push(Kernel { resources, ..kernel });
            }
        }
    }
    kernels
}
