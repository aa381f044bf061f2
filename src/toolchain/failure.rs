//! Why a tool gave no exact result, and what to do about it.

use std::path::PathBuf;
use std::time::Duration;

use crate::text::clipped;

const MAX_QUOTED_CHARACTERS: usize = 300;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error(
        "--exact needs {0}, which is not on PATH, under CUDA_HOME or CUDA_PATH, or in a Python \
         package; install the CUDA toolkit (`pip install nvidia-cuda-nvcc`), or give its path \
         with --{0}"
    )]
    Missing(&'static str),
    #[error("{} does not run as {tool}: {cause}; give the path of a working one with --{tool}", .path.display())]
    Unusable { tool: &'static str, path: PathBuf, cause: String },
    #[error("{tool} timed out after {} s; allow it more time with --compile-timeout", .limit.as_secs_f64())]
    TimedOut { tool: &'static str, limit: Duration },
    #[error("{tool} {release} could not compile it: {complaint}; {}", advice(.tool, .complaint))]
    Refused { tool: &'static str, release: String, complaint: String },
    #[error(
        "nvcc would hand the `{1}` in the path {path} to a shell or split the path there; rename it",
        path = .0.display()
    )]
    UnsafePath(PathBuf, char),
    #[error(
        "it is built with link-time optimisation, so its figures stay estimates; check the linked \
         program"
    )]
    OptimizedAtLink,
    #[error(
        "the registers and stack of `{kernel}` are only a minimum, since it calls {callee}; check \
         the linked program"
    )]
    Unlinked { kernel: String, callee: String },
    #[error("temporary files cannot be written: {0}; set TMPDIR to a folder with free space")]
    Scratch(String),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Scratch(error.to_string())
    }
}

impl Failure {
    /// The tool, if it is at fault and not the input, so that every input fails alike.
    pub fn broken_tool(&self) -> Option<&'static str> {
        match self {
            Self::Missing(tool) | Self::Unusable { tool, .. } => Some(tool),
            _ => None,
        }
    }

    /// Whether nothing went wrong, but only linking can give the figures.
    pub fn awaits_link(&self) -> bool {
        matches!(self, Self::OptimizedAtLink | Self::Unlinked { .. })
    }

    /// Whether the code needs an `a` target, such as sm_90a.
    pub fn needs_specific_target(&self) -> bool {
        matches!(self, Self::Refused { complaint, .. } if complaint.contains("not supported on .target"))
    }
}

/// The first line of a tool's output that reports an error.
pub(super) fn complaint(output: &str) -> String {
    let mut lines = output.lines().map(str::trim).filter(|line| !line.is_empty());
    let reports_error = |line: &&str| {
        ["error:", "error  ", "fatal", "error #"].iter().any(|mark| line.contains(mark))
    };
    let line =
        lines.clone().find(reports_error).or(lines.next_back()).unwrap_or("it gave no reason");
    let words: Vec<&str> = line.split_whitespace().collect();
    clipped(words.join(" ").replace(" : ", ": ").trim_end_matches('.'), MAX_QUOTED_CHARACTERS)
        .into()
}

fn advice(tool: &str, complaint: &str) -> String {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| complaint.contains(phrase));
    if says(&["Unsupported .version"]) {
        "the PTX is too new for it, so give a newer one with --ptxas, or build with an older toolkit".into()
    } else if says(&["option 'gpu-name'", "Unsupported gpu architecture", "Unsupported .target"]) {
        format!("name an architecture that it knows with --arch, or another release with --{tool}")
    } else if says(&[
        "host compiler",
        "unsupported GNU version",
        "Cannot find compiler",
        "gcc: No such",
    ]) {
        "install a host compiler that it supports, or name one in NVCC_CCBIN".into()
    } else if says(&["No such file", "cannot open source file", "Cannot open include"]) {
        "give the header's folder with -I, or provide a compile_commands.json".into()
    } else {
        "fix that, or leave out --exact to go by the estimates".into()
    }
}
