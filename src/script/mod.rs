//! Python and Julia: their launches, and the kernels that are written in them.
//!
//! `syntax` reads a file, `eval` runs it on `symbolic` and drives the host machine, and `library`
//! says what each library's names do. `threads` runs Numba's kernels on the block machine, and
//! `tiles` reads Triton's. CUDA C++ in strings is handed on, with places that lead to the script.

mod eval;
mod findings;
mod launch;
mod library;
mod signature;
mod survey;
mod syntax;
mod threads;
mod tiles;
mod value;
mod witness;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::eval::Evaluator;
use self::findings::Launched;
use crate::model::host::{Fault, LaunchSite};
use crate::model::{Frontend, Gravity, Kernel, Setting, ThreadChecks, Unchecked};
use crate::source::{Location, SourceFile, Sources, extension};

pub const NO_GPU_CODE: &str = "it neither defines nor launches a kernel";
/// Larger files are generated data. A notebook's outputs do not count.
pub const MAX_SCRIPT_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    Julia,
}

/// CUDA C++ that a script compiles.
pub struct Embedded {
    /// After the script's own text come functions that launch its kernels as the script does.
    pub file: SourceFile<'static>,
    pub defines: Vec<String>,
    /// The places in the script that those functions stand for.
    pub launchers: Vec<Location>,
}

#[derive(Default)]
pub struct Analysis {
    pub kernels: Vec<Kernel>,
    /// Each with the number of its kernel's source, if that is embedded.
    pub launches: Vec<(LaunchSite, Option<usize>)>,
    pub sized: BTreeMap<Location, bool>,
    pub faults: Vec<Fault>,
    /// `None` for a source that is not known before the script runs.
    pub embedded: Vec<Option<Embedded>>,
    /// The library in whose words a finding at each place is put.
    pub frontends: Vec<(Location, Frontend)>,
    /// A notebook's code cells, with their numbers.
    pub cells: Vec<(Location, usize)>,
    pub unchecked: Vec<Unchecked>,
    /// It puts tensors on a GPU that it does not make current.
    pub strays_from_current_device: bool,
}

pub fn has_script_extension(name: &str) -> bool {
    extension::is_among(name, &["py", "ipynb", "jl"])
}

/// Whether it is worth parsing. The parser then decides by what is really imported and called.
pub fn may_use_gpu(name: &str, text: &str) -> bool {
    let has = |word: &str| memchr::memmem::find(text.as_bytes(), word.as_bytes()).is_some();
    let is_python = || {
        (has("numba") && has("cuda"))
            || (has("cupy") && has("Raw"))
            || ["triton", "pycuda", "load_inline", "cuda.core", "cuda.bindings", "from cuda import"]
                .into_iter()
                .any(has)
    };
    let is_julia = || has("@cuda") || has("@kernel") || has("KernelAbstractions");
    match &*extension::of(name) {
        "py" => is_python(),
        "jl" => is_julia(),
        _ => is_python() || is_julia(),
    }
}

/// The text that is parsed, which for a notebook is its code cells.
pub struct Script {
    pub code: Arc<SourceFile<'static>>,
    language: Language,
    cells: Vec<(Location, usize)>,
}

impl Script {
    pub fn new(file: &SourceFile) -> Result<Self, String> {
        let file = Arc::new(file.rewritten(file.text().to_owned()));
        let script = match &*extension::of(&**file.name()) {
            "ipynb" => {
                let notebook = syntax::notebook::read(&file)?;
                Self {
                    code: Arc::new(notebook.code),
                    language: notebook.language,
                    cells: notebook.cells,
                }
            }
            "jl" => Self { code: file, language: Language::Julia, cells: Vec::new() },
            _ => Self { code: file, language: Language::Python, cells: Vec::new() },
        };
        if script.code.text().len() > MAX_SCRIPT_BYTES {
            return Err(format!(
                "it is over the limit of {} for a script",
                crate::text::size(MAX_SCRIPT_BYTES as u64)
            ));
        }
        Ok(script)
    }

    pub fn analyse(&self, sources: &dyn Sources, checks: ThreadChecks) -> Analysis {
        let mut run = Evaluator::new(self.language, sources, checks);
        run.run_file(self.code.clone());
        let findings = std::mem::take(&mut run.findings);
        let mut analysis = Analysis {
            cells: self.cells.clone(),
            sized: findings.sized,
            strays_from_current_device: findings.names_other_device && !findings.selects_device,
            ..Analysis::default()
        };

        let unknown =
            findings.sources.iter().filter(|source| source.text.is_none() && source.at.file == 0);
        let gaps = [
            (findings.unparsed, "part of the code could not be parsed"),
            (findings.cut_short, "the analysis reached its limit of steps"),
        ];
        let unknown = unknown
            .map(|source| (Some(source.at), "the CUDA source is not known before the script runs"));
        for (place, reason) in gaps.into_iter().chain(unknown) {
            if let Some(location) = place.map(|place| run.locate(place)) {
                let reason =
                    format!("line {}: {reason}", location.start().map_or(1, |start| start.line));
                analysis.unchecked.push(Unchecked::new(&location.file, Gravity::Listed, reason));
            }
        }
        for (mut kernel, frontend, whole) in findings.records.into_values() {
            kernel.are_threads_checked =
                (!checks.is_empty()).then(|| findings.understood.contains(&kernel.location));
            analysis.frontends.push((run.locate(whole), frontend));
            analysis.kernels.extend((whole.file == 0).then_some(kernel));
        }
        analysis.kernels.sort_by(|a, b| a.location.cmp(&b.location));
        for Launched { mut site, frontend, source, entry } in findings.launches {
            // Another entry point may have run first.
            let is_opted_in_elsewhere = findings.opted_in.iter().any(|(name, by)| {
                *by != entry && name.as_deref().is_none_or(|name| *name == *site.kernel.name)
            });
            if entry > 0 && is_opted_in_elsewhere && site.launch.shared_opt_in == Setting::Unset {
                site.launch.shared_opt_in = Setting::Unknown;
            }
            analysis.frontends.extend(site.launch.location.clone().map(|place| (place, frontend)));
            analysis.launches.push((site, source));
        }
        for (fault, frontend) in findings.faults {
            analysis.frontends.push((fault.call.location.clone(), frontend));
            analysis.faults.push(fault);
        }
        analysis.embedded =
            findings.sources.into_iter().map(|source| embedded(&run, source)).collect();
        analysis
    }
}

fn embedded(run: &Evaluator, source: findings::Source) -> Option<Embedded> {
    let mut text = std::rc::Rc::unwrap_or_clone(source.text?);
    for (number, (statements, at)) in source.launchers.iter().enumerate() {
        let declarations = "\nunsigned ptxlint_number(); void *ptxlint_pointer();";
        text.push(
            &format!("{declarations}\nvoid ptxlint_launch_{number}() {{ {statements} }}\n"),
            &run.files[at.file],
            at.span,
        );
    }
    Some(Embedded {
        file: text.into_file(run.files[source.at.file].name().clone()),
        defines: source.defines,
        launchers: source.launchers.iter().map(|(_, at)| run.locate(*at)).collect(),
    })
}
