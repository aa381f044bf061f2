//! Findings, and the record of what could not be checked.

use std::sync::Arc;

use super::library;
use crate::figure::Verdict;
use crate::source::Location;
use crate::target::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }

    /// For breaking a hard limit: an error if proven, a warning if likely.
    pub fn of(verdict: Verdict) -> Option<Self> {
        match verdict {
            Verdict::Yes => Some(Self::Error),
            Verdict::Likely => Some(Self::Warning),
            Verdict::No | Verdict::Unknown => None,
        }
    }
}

/// A place with a few words on its part in a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub location: Location,
    pub text: String,
}

/// A mechanical repair: the text at `location` becomes `replacement`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub title: String,
    pub location: Location,
    pub replacement: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub rule: &'static str,
    pub severity: Severity,
    /// One sentence with the value and the limit, without a full stop.
    pub message: String,
    /// The error that CUDA will print, and the fix.
    pub help: Option<String>,
    pub location: Location,
    /// A few words to put under `location`.
    pub label: Option<String>,
    /// The other places of the story, in the order they happen.
    pub related: Vec<Label>,
    pub fix: Option<Fix>,
    /// The kernel's symbol.
    pub kernel: Option<Arc<str>>,
    /// The member and entry inside a container.
    pub image: Option<Arc<str>>,
    /// Every architecture that the finding holds for.
    pub archs: Vec<Arch>,
    /// Tells apart one rule's findings on one kernel (an array, an axis, a GPU), and unlike the
    /// message stays the same when lines move or figures change.
    pub subject: Option<String>,
    /// The figure that makes it worse by growing.
    pub measure: Option<u64>,
    /// If it stands for several builds of its kernel, the finding on each, as it was made.
    pub builds: Vec<Diagnostic>,
    /// For a note on a threshold, how much data it takes to fail.
    pub onset: Option<u64>,
    /// It is a mistake in the code at its place, which several kernels may meet.
    pub is_about_code: bool,
    /// The call that gives the bad value to the code at `location`. The finding is moved there.
    pub caller: Option<Location>,
    /// The kernels that it stands for, if they are several.
    pub instances: Vec<Arc<str>>,
}

impl Diagnostic {
    /// The rule, kernel, image and architecture are filled in when a rule reports it.
    pub fn new(severity: Severity, location: &Location, message: impl Into<String>) -> Self {
        Self {
            rule: "",
            severity,
            message: message.into(),
            help: None,
            location: location.clone(),
            label: None,
            related: Vec::new(),
            fix: None,
            kernel: None,
            image: None,
            archs: Vec::new(),
            subject: None,
            measure: None,
            builds: Vec::new(),
            onset: None,
            is_about_code: false,
            caller: None,
            instances: Vec::new(),
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    pub fn related(mut self, location: &Location, text: impl Into<String>) -> Self {
        self.related.push(Label { location: location.clone(), text: text.into() });
        self
    }

    pub fn subject(self, subject: impl Into<String>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    pub fn measure(self, measure: u64) -> Self {
        Self { measure: Some(measure), ..self }
    }

    /// A warning is no threshold to be ranked.
    pub fn onset(self, size: u64) -> Self {
        Self { onset: (self.severity == Severity::Note).then_some(size), ..self }
    }

    pub fn about_code(self) -> Self {
        Self { is_about_code: true, ..self }
    }

    /// The library that it is in, if its file is a wheel or zip file.
    pub fn member(&self) -> Option<&str> {
        let image = self.image.as_deref()?;
        if self.location.range.is_some() {
            None
        } else {
            library::member(&self.location.file, image)
        }
    }

    /// Its own location, then the related ones.
    pub fn locations_mut(&mut self) -> impl Iterator<Item = &mut Location> {
        let related = self.related.iter_mut().map(|label| &mut label.location);
        std::iter::once(&mut self.location).chain(related).chain(&mut self.caller)
    }
}

/// Something that was skipped or given up on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unchecked {
    pub file: Arc<str>,
    pub image: Option<Arc<str>>,
    pub reason: String,
    pub gravity: Gravity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    /// The code was read, but does not show what a budget or denied rule asks: listed by `check`.
    Unjudged,
    /// A known limit, such as LTO-IR: only listed and counted.
    Listed,
    /// Statements with syntax errors were left out. Those errors are findings of their own.
    Syntax,
    /// A file found in a folder could not be read: the warning `unchecked`.
    Unreadable,
    /// A path that the user named could not be checked: exit status 2.
    Failed,
}

impl Unchecked {
    /// The reason given after a panic.
    pub const BUG: &str = "ptxlint failed on it; this is a bug, please report it";
    /// The reason given for a named path that gave nothing.
    pub const NO_INPUT: &str = "no PTX, CUDA source or binary with device code could be read in it";

    pub fn new(file: &Arc<str>, gravity: Gravity, reason: impl Into<String>) -> Self {
        Self { file: file.clone(), image: None, reason: reason.into(), gravity }
    }
}

/// Text that a reader could not make sense of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub location: Location,
    pub image: Option<Arc<str>>,
    pub message: String,
}
