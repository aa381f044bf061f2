//! The JSON that ptxlint writes and reads back, kept apart from the model so that it stays stable.
//!
//! Fields may be added, never removed or changed. Each added field needs `#[serde(default)]`, so
//! that reports saved by earlier releases still load.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Entry;
use super::support::Judged;
use crate::engine::{self, Outcome};
use crate::figure::{self, Origin};
use crate::model::{self, Gravity, InstructionClass, Severity, library, name};
use crate::source::Location;
use crate::target::Arch;

pub const SCHEMA: u32 = 1;

/// A saved `ptxlint report --format json`.
#[derive(Debug, Deserialize)]
pub struct Report {
    pub kernels: Vec<Kernel>,
    /// `None` in a report from before there was such a field.
    #[serde(default)]
    pub libraries: Option<Vec<Library>>,
    #[serde(default)]
    pub unchecked: Vec<Unchecked>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Figure {
    pub value: Option<u64>,
    pub min: u64,
    pub max: Option<u64>,
    pub origin: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub likely: Option<[u64; 2]>,
}

impl From<figure::Figure> for Figure {
    fn from(figure: figure::Figure) -> Self {
        let origin = figure.origin().name().to_owned();
        Self {
            value: figure.guess(),
            min: figure.at_least(),
            max: figure.at_most(),
            origin,
            likely: figure.likely(),
        }
    }
}

impl Figure {
    pub fn figure(&self) -> figure::Figure {
        use Origin::{Cubin, Driver, Ptx, Ptxas, Sass, Source};
        let mut origins = [Source, Ptx, Sass, Cubin, Ptxas, Driver].into_iter();
        let origin = origins.find(|origin| origin.name() == self.origin).unwrap_or_default();
        let figure = figure::Figure::new(self.min, self.max, self.value, origin);
        self.likely.map_or(figure, |range| figure.likely_within(range))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    pub file: Arc<str>,
    #[serde(default)]
    pub line: Option<u32>,
    pub image: Option<Arc<str>>,
    pub name: Arc<str>,
    pub demangled: String,
    pub arch: Option<String>,
    pub input: String,
    pub ptx_instructions: Option<u64>,
    pub declared_local_bytes: Option<u64>,
    pub uses_malloc: bool,
    pub recursive: bool,
    pub unseen_callees: Vec<Arc<str>>,
    pub registers: Figure,
    pub stack_bytes: Figure,
    pub spill_store_bytes: Figure,
    pub spill_load_bytes: Figure,
    pub shared_bytes: Figure,
    pub sass_instructions: Figure,
    #[serde(default)]
    pub param_bytes: Figure,
    #[serde(default)]
    pub constant_bytes: Figure,
    #[serde(default)]
    pub barriers: Figure,
    #[serde(default)]
    pub largest_block: Figure,
    #[serde(default)]
    pub occupancy: Option<Occupancy>,
    #[serde(default)]
    pub pressure: Option<Pressure>,
    #[serde(default)]
    pub instruction_mix: Option<BTreeMap<String, u32>>,
    #[serde(default)]
    pub stack_frames: Vec<Frame>,
    #[serde(default)]
    pub uses_free: bool,
    #[serde(default)]
    pub uses_printf: bool,
    #[serde(default)]
    pub uses_dynamic_shared: bool,
    #[serde(default)]
    pub indirect_calls: bool,
    #[serde(default)]
    pub launch: Option<Launch>,
}

/// As a library's cache records it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub threads: Option<u64>,
    pub dynamic_shared_bytes: Option<u64>,
    pub options: Option<String>,
}

impl Kernel {
    /// Whether a library, program or wheel holds it, and not a file of its own or a source file.
    pub fn is_in_library(&self) -> bool {
        self.image.is_some() && self.line.is_none()
    }

    /// Those of a tuned configuration, without the key of its folder, which each build changes.
    pub fn options(&self) -> Option<&str> {
        self.launch.as_ref()?.options.as_deref()?.split(", #").next()
    }

    /// Its library, if its file is a wheel or zip file.
    pub fn member(&self) -> Option<&str> {
        if self.is_in_library() {
            library::member(&self.file, self.image.as_deref()?)
        } else {
            None
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Occupancy {
    pub percent: u64,
    pub exact: bool,
    pub limiter: String,
    pub threads_per_block: u64,
    pub blocks_per_sm: u64,
    pub warps_per_sm: u64,
    pub max_warps_per_sm: u64,
}

/// The most PTX values live at once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pressure {
    pub registers: u32,
    pub narrow: u32,
    pub word: u32,
    pub wide: u32,
    pub predicates: u32,
    pub function: Arc<str>,
    pub line: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frame {
    pub function: Arc<str>,
    pub bytes: u64,
}

impl From<&Entry<'_>> for Kernel {
    fn from(entry: &Entry) -> Self {
        let kernel = entry.kernel;
        let (resources, calls) = (kernel.resources, &kernel.calls);
        let frames = kernel.stack.frames.iter();
        Self {
            file: kernel.location.file.clone(),
            line: kernel.location.start().map(|start| start.line),
            image: kernel.image.clone(),
            name: kernel.name.clone(),
            demangled: name::demangled(&kernel.name).into_owned(),
            arch: kernel.arch.map(|arch| arch.to_string()),
            input: kernel.input.name().to_owned(),
            ptx_instructions: kernel.ptx.map(|ptx| ptx.instructions),
            declared_local_bytes: kernel.ptx.map(|ptx| ptx.declared_local_bytes),
            uses_malloc: calls.malloc.is_some(),
            recursive: calls.recursion.is_some(),
            unseen_callees: calls.unseen.to_vec(),
            registers: resources.registers.into(),
            stack_bytes: resources.stack_bytes.into(),
            spill_store_bytes: resources.spill_store_bytes.into(),
            spill_load_bytes: resources.spill_load_bytes.into(),
            shared_bytes: resources.shared_bytes.into(),
            sass_instructions: resources.sass_instructions.into(),
            param_bytes: resources.param_bytes.into(),
            constant_bytes: entry.image.map(|i| i.constant_bytes).unwrap_or_default().into(),
            barriers: resources.barriers.into(),
            largest_block: kernel.largest_block().into(),
            occupancy: occupancy(entry),
            pressure: pressure(kernel),
            instruction_mix: instruction_mix(kernel),
            stack_frames: frames
                .map(|frame| Frame { function: frame.function.clone(), bytes: frame.bytes })
                .collect(),
            uses_free: calls.free.is_some(),
            uses_printf: calls.printf.is_some(),
            uses_dynamic_shared: kernel.uses_dynamic_shared,
            indirect_calls: calls.indirect,
            launch: kernel.cached.as_ref().map(|cached| Launch {
                threads: cached.threads,
                dynamic_shared_bytes: cached.shared_bytes,
                options: cached.options.clone(),
            }),
        }
    }
}

fn occupancy(entry: &Entry) -> Option<Occupancy> {
    entry.occupancy.map(|found| Occupancy {
        percent: found.percent(),
        exact: entry.kernel.has_exact_occupancy(),
        limiter: found.limiter.name().replace(' ', "_"),
        threads_per_block: found.threads,
        blocks_per_sm: found.blocks,
        warps_per_sm: found.warps,
        max_warps_per_sm: found.max_warps,
    })
}

fn pressure(kernel: &model::Kernel) -> Option<Pressure> {
    kernel.hazards.peak_pressure.as_ref().map(|(peak, at)| Pressure {
        registers: peak.registers(),
        narrow: peak.narrow,
        word: peak.word,
        wide: peak.wide,
        predicates: peak.predicates,
        function: at.site.function.clone(),
        line: at.site.location.start().map(|start| start.line),
    })
}

fn instruction_mix(kernel: &model::Kernel) -> Option<BTreeMap<String, u32>> {
    let count = |(class, name): (_, &str)| (name.to_owned(), kernel.mix.of(class));
    (kernel.mix.total() > 0).then(|| InstructionClass::ALL.into_iter().map(count).collect())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Library {
    pub file: Arc<str>,
    pub member: Option<String>,
    pub host: Option<String>,
    pub toolkit: Option<String>,
    pub kernels: usize,
    pub stored_bytes: u64,
    pub cubins: Vec<String>,
    pub ptx: Vec<String>,
    pub archs: Vec<Support>,
    pub stubs: Vec<Stub>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Support {
    pub arch: String,
    pub runs: String,
    pub min_driver: Option<u16>,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stub {
    pub name: Arc<str>,
    pub demangled: String,
    pub archs: Vec<String>,
}

impl From<&Judged<'_>> for Library {
    fn from(Judged { library, archs, stubs }: &Judged) -> Self {
        let names = |archs: &BTreeSet<Arch>| archs.iter().map(ToString::to_string).collect();
        Self {
            file: library.file.clone(),
            member: library.member.map(str::to_owned),
            host: library.host().map(|cpu| cpu.name().to_owned()),
            toolkit: library.toolkit().map(|release| release.to_string()),
            kernels: library.kernel_count(),
            stored_bytes: library.stored_bytes(),
            cubins: names(&library.cubin_targets()),
            ptx: names(&library.ptx_targets()),
            archs: (archs.iter())
                .map(|support| Support {
                    arch: support.arch.to_string(),
                    runs: support.runs.name().to_owned(),
                    min_driver: support.min_driver,
                    reason: support.reason.clone(),
                })
                .collect(),
            stubs: (stubs.iter())
                .map(|stub| Stub {
                    name: stub.kernel.clone(),
                    demangled: name::demangled(&stub.kernel).into_owned(),
                    archs: names(&stub.archs),
                })
                .collect(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unchecked {
    pub file: Arc<str>,
    pub image: Option<Arc<str>>,
    pub reason: String,
    /// `None` in a report from before there was such a field.
    #[serde(default)]
    pub kind: Option<Gap>,
}

/// Why something was not checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Gap {
    Unjudged,
    Syntax,
    Unreadable,
    Failed,
    /// Any kind that a later release adds is read as this one.
    #[serde(other)]
    Skipped,
}

impl From<&model::Unchecked> for Unchecked {
    fn from(entry: &model::Unchecked) -> Self {
        let kind = match entry.gravity {
            Gravity::Unjudged => Gap::Unjudged,
            Gravity::Listed => Gap::Skipped,
            Gravity::Syntax => Gap::Syntax,
            Gravity::Unreadable => Gap::Unreadable,
            Gravity::Failed => Gap::Failed,
        };
        let model::Unchecked { file, image, reason, .. } = entry.clone();
        Self { file, image, reason, kind: Some(kind) }
    }
}

/// A place in an input, and the line of the user's source that it was compiled from.
#[derive(Debug, Serialize)]
pub struct Place {
    file: Arc<str>,
    line: Option<u32>,
    column: Option<u32>,
    end_line: Option<u32>,
    end_column: Option<u32>,
    source: Option<Source>,
}

#[derive(Debug, Serialize)]
struct Source {
    file: Arc<str>,
    line: Option<u32>,
    column: Option<u32>,
}

impl From<&Location> for Place {
    fn from(location: &Location) -> Self {
        let end = location.range.map(|range| range.end);
        Self {
            file: location.file.clone(),
            line: location.start().map(|start| start.line),
            column: location.start().map(|start| start.column),
            end_line: end.map(|end| end.line),
            end_column: end.map(|end| end.column),
            source: location.origin.as_ref().map(|origin| Source {
                file: origin.file.clone(),
                line: origin.start().map(|start| start.line),
                column: origin.start().map(|start| start.column),
            }),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Diagnostic<'a> {
    rule: &'a str,
    severity: &'a str,
    message: &'a str,
    help: Option<&'a str>,
    #[serde(flatten)]
    place: Place,
    label: Option<&'a str>,
    kernel: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    instances: &'a [std::sync::Arc<str>],
    image: Option<&'a str>,
    archs: Vec<String>,
    related: Vec<Related<'a>>,
    fix: Option<Fix<'a>>,
}

#[derive(Debug, Serialize)]
struct Related<'a> {
    message: &'a str,
    #[serde(flatten)]
    place: Place,
}

#[derive(Debug, Serialize)]
struct Fix<'a> {
    title: &'a str,
    replacement: &'a str,
    #[serde(flatten)]
    place: Place,
}

impl<'a> From<&'a model::Diagnostic> for Diagnostic<'a> {
    fn from(found: &'a model::Diagnostic) -> Self {
        Self {
            rule: found.rule,
            severity: found.severity.name(),
            message: &found.message,
            help: found.help.as_deref(),
            place: Place::from(&found.location),
            label: found.label.as_deref(),
            kernel: found.kernel.as_deref(),
            instances: &found.instances,
            image: found.image.as_deref(),
            archs: found.archs.iter().map(ToString::to_string).collect(),
            related: (found.related.iter())
                .map(|label| Related { message: &label.text, place: Place::from(&label.location) })
                .collect(),
            fix: found.fix.as_ref().map(|fix| Fix {
                title: &fix.title,
                replacement: &fix.replacement,
                place: Place::from(&fix.location),
            }),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Summary {
    files: usize,
    kernels: usize,
    errors: usize,
    warnings: usize,
    notes: usize,
    suppressed: usize,
    baselined: usize,
    coverage: Coverage,
}

#[derive(Debug, Serialize)]
struct Coverage {
    launches: usize,
    launches_sized: usize,
    kernels: usize,
    kernels_checked: Option<usize>,
}

impl From<&Outcome> for Summary {
    fn from(outcome: &Outcome) -> Self {
        let engine::Coverage { launches, launches_sized, kernels, kernels_checked } =
            outcome.coverage();
        Self {
            coverage: Coverage { launches, launches_sized, kernels, kernels_checked },
            files: outcome.files,
            kernels: outcome.kernels().count(),
            errors: outcome.count(Severity::Error),
            warnings: outcome.count(Severity::Warning),
            notes: outcome.count(Severity::Note),
            suppressed: outcome.suppressed,
            baselined: outcome.baselined,
        }
    }
}
