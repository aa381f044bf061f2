//! The results of a check.

use std::fmt;
use std::sync::Arc;

use crate::engine::Outcome;
use crate::report::defuse::{self, Commands};
use crate::report::style::printable;
use crate::{figure, model};

/// What a check found, in an order that is the same on every run.
#[derive(Clone, Debug)]
pub struct Report {
    diagnostics: Vec<Diagnostic>,
    kernels: Vec<Kernel>,
    unchecked: Vec<Unchecked>,
    could_not_check: bool,
}

impl Report {
    pub(super) fn new(outcome: &Outcome) -> Self {
        Self {
            diagnostics: outcome.diagnostics.iter().cloned().map(Diagnostic).collect(),
            kernels: outcome.kernels().map(Kernel::new).collect(),
            unchecked: outcome.unchecked.iter().cloned().map(Unchecked).collect(),
            could_not_check: outcome.could_not_check(),
        }
    }

    /// The findings that no suppression or baseline covers, by file and line.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// One entry for each kernel definition, image and architecture.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// All that was skipped or given up on.
    pub fn unchecked(&self) -> &[Unchecked] {
        &self.unchecked
    }

    /// Whether the command would exit with status 0: each path was read, and there is no error.
    pub fn passes(&self) -> bool {
        !self.could_not_check
            && self.diagnostics.iter().all(|found| found.severity() != Severity::Error)
    }
}

/// How serious a finding is, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing.
    Note,
    /// Likely to fail or to be slow.
    Warning,
    /// Proven to fail, or denied by the configuration.
    Error,
}

/// One finding. It displays as `file:line:column: severity[rule]: message`.
#[derive(Clone, Debug)]
pub struct Diagnostic(model::Diagnostic);

impl Diagnostic {
    /// The rule's name, such as `local-memory-limit`.
    pub fn rule(&self) -> &str {
        self.0.rule
    }

    /// Its severity under the configured levels.
    pub fn severity(&self) -> Severity {
        match self.0.severity {
            model::Severity::Note => Severity::Note,
            model::Severity::Warning => Severity::Warning,
            model::Severity::Error => Severity::Error,
        }
    }

    /// One sentence with the value and the limit. The wording may change.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The error that CUDA will print, and the fix.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The path as reached from the one given.
    pub fn file(&self) -> &str {
        &self.0.location.file
    }

    /// From 1; `None` in a binary.
    pub fn line(&self) -> Option<u32> {
        self.0.location.start().map(|start| start.line)
    }

    /// From 1, in characters; `None` in a binary.
    pub fn column(&self) -> Option<u32> {
        self.0.location.start().map(|start| start.column)
    }

    /// The symbol of the kernel that it is about.
    pub fn kernel(&self) -> Option<&str> {
        self.0.kernel.as_deref()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = &self.0;
        let (place, severity) = (&found.location, found.severity.name());
        let line = format!("{place}: {severity}[{}]: {}", found.rule, found.message);
        f.write_str(&defuse::line(&printable(&line), Commands::None))
    }
}

/// One kernel on one architecture. Each figure means what it means in `ptxas -v`.
#[derive(Clone, Debug)]
pub struct Kernel {
    name: Arc<str>,
    file: Arc<str>,
    image: Option<Arc<str>>,
    arch: Option<String>,
    resources: model::Resources,
}

impl Kernel {
    fn new(kernel: &model::Kernel) -> Self {
        Self {
            name: kernel.name.clone(),
            file: kernel.location.file.clone(),
            image: kernel.image.clone(),
            arch: kernel.arch.map(|arch| arch.to_string()),
            resources: kernel.resources,
        }
    }

    /// Its symbol, such as `_Z1kPf`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its signature, such as `k(float*)`.
    pub fn demangled(&self) -> String {
        model::name::demangled(&self.name).into_owned()
    }

    /// The path as reached from the one given.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The member and entry inside a container.
    pub fn image(&self) -> Option<&str> {
        self.image.as_deref()
    }

    /// Such as `sm_90`; `None` if neither the input nor the configuration names one.
    pub fn arch(&self) -> Option<&str> {
        self.arch.as_deref()
    }

    /// Registers per thread.
    pub fn registers(&self) -> Figure {
        Figure(self.resources.registers)
    }

    /// Stack per thread, over the call tree.
    pub fn stack_bytes(&self) -> Figure {
        Figure(self.resources.stack_bytes)
    }

    /// Bytes that its spill instructions store.
    pub fn spill_store_bytes(&self) -> Figure {
        Figure(self.resources.spill_store_bytes)
    }

    /// Bytes that its spill instructions load.
    pub fn spill_load_bytes(&self) -> Figure {
        Figure(self.resources.spill_load_bytes)
    }

    /// Static shared memory per block.
    pub fn shared_bytes(&self) -> Figure {
        Figure(self.resources.shared_bytes)
    }

    /// The size of its machine code in instructions, padding included.
    pub fn sass_instructions(&self) -> Figure {
        Figure(self.resources.sass_instructions)
    }
}

/// A best guess between proven bounds. It displays as `40`, `~40`, `≥4,120` or `?`.
#[derive(Clone, Copy, Debug)]
pub struct Figure(figure::Figure);

impl Figure {
    /// The value, if it is proven.
    pub fn exact(self) -> Option<u64> {
        self.0.guess().filter(|_| self.0.is_exact())
    }

    /// The best guess, if there is one.
    pub fn value(self) -> Option<u64> {
        self.0.guess()
    }

    /// For an estimate, the range that holds the truth nine times in ten.
    pub fn likely(self) -> Option<std::ops::RangeInclusive<u64>> {
        self.0.likely().map(|[low, high]| low..=high)
    }

    /// The proven lower bound.
    pub fn min(self) -> u64 {
        self.0.at_least()
    }

    /// The proven upper bound, if there is one.
    pub fn max(self) -> Option<u64> {
        self.0.at_most()
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A file, or a part of one, that was skipped or given up on.
#[derive(Clone, Debug)]
pub struct Unchecked(model::Unchecked);

impl Unchecked {
    /// The path as reached from the one given.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The member and entry inside a container.
    pub fn image(&self) -> Option<&str> {
        self.0.image.as_deref()
    }

    /// Why it was not checked. The wording may change.
    pub fn reason(&self) -> &str {
        &self.0.reason
    }
}
