//! What a run comes to.

use std::sync::Arc;

use crate::model::{Diagnostic, Gravity, Kernel, Label, Status, Unchecked};
use crate::source::Location;

#[derive(Default)]
pub struct Report {
    /// Processes that were traced.
    pub attached: u64,
    /// Programs that used CUDA but could not be traced, each with the reason.
    pub detached: Vec<(Arc<str>, String)>,
    /// Programs that were traced only in part, likewise.
    pub gaps: Vec<(Arc<str>, String)>,
    /// The reasons for failures, as they were announced, and then the warnings.
    pub diagnostics: Vec<Diagnostic>,
    pub announced: usize,
    pub failed_calls: u64,
    pub refusals: Vec<Refusal>,
    /// Most launched first.
    pub kernels: Vec<Launched>,
}

/// Failures of one call, with one error, that no finding accounts for.
pub struct Refusal {
    pub call: Arc<str>,
    pub status: Status,
    pub count: u64,
    /// Of the first.
    pub location: Location,
    pub object: Option<String>,
    pub detail: String,
    /// For a kernel's fault whose launch is not proven: those that were running.
    pub candidates: Vec<Candidate>,
}

/// The launches of one kernel from one place, any of which may have faulted.
pub struct Candidate {
    pub kernel: Arc<str>,
    pub location: Location,
    /// False if `location` is that of an earlier launch.
    pub is_location_own: bool,
    pub launches: u64,
    /// What is odd about it, and the places to look at.
    pub remarks: Vec<String>,
    pub leads: Vec<Label>,
    /// Checks these launches alone.
    pub command: String,
}

pub struct Launched {
    pub kernel: Kernel,
    pub launches: u64,
    /// Of the first launch.
    pub grid: [u64; 3],
    pub block: [u64; 3],
    pub shared: u64,
}

impl Report {
    pub fn launches(&self) -> u64 {
        self.kernels.iter().map(|kernel| kernel.launches).fold(0, u64::saturating_add)
    }

    pub fn is_complete(&self) -> bool {
        self.attached > 0 && self.detached.is_empty() && self.gaps.is_empty()
    }

    /// What was not traced, which must not pass for a run without failures.
    pub fn unchecked(&self) -> Vec<Unchecked> {
        let entry = |program: &Arc<str>, reason| Unchecked::new(program, Gravity::Listed, reason);
        if self.attached == 0 && self.detached.is_empty() {
            let reason = "the tracer never attached, so nothing was checked. It did not start CUDA, found \
                          no GPU, or dropped CUDA_INJECTION64_PATH as containers and sudo do";
            return vec![entry(&"the program".into(), reason.to_owned())];
        }
        let explained = |(program, reason): &(Arc<str>, String)| match reason
            .starts_with("another tool")
        {
            true => entry(program, format!("{reason}; run without the profiler or debugger")),
            false => entry(
                program,
                format!(
                    "{reason}. Install the CUDA toolkit or `pip install nvidia-cuda-cupti` \
                 (`nvidia-cuda-cupti-cu12` for a CUDA 12 driver), or name the library with `--cupti`"
                ),
            ),
        };
        let partly = |(program, reason): &(Arc<str>, String)| {
            entry(program, format!("{reason}, so a failed call may have gone unseen"))
        };
        self.detached.iter().map(explained).chain(self.gaps.iter().map(partly)).collect()
    }
}

impl Launched {
    pub fn occupancy_percent(&self) -> Option<u64> {
        let threads = self.block.into_iter().fold(1, u64::saturating_mul);
        self.kernel.occupancy(Some(threads), self.shared).map(|occupancy| occupancy.percent())
    }
}
