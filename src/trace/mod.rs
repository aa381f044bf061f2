//! `ptxlint run`: explains the failing CUDA calls of a running program.
//!
//! The `tracer` records, inside the program. Everything else runs in `ptxlint`: `live` receives
//! the events, `Session` feeds them to the host machine and the rules, and `recording` saves them.

mod event;
mod faults;
mod images;
mod kernels;
#[cfg(tracer)]
mod live;
mod memory;
mod order;
mod process;
pub mod recording;
mod report;
mod session;
#[cfg(all(test, tracer))]
mod tracer;
mod wording;

#[cfg(tracer)]
pub use live::{die_by, run};
pub use report::{Candidate, Launched, Refusal, Report};
pub use session::Session;

use std::path::Path;

/// How the program ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Code(u8),
    Signal(u8),
}

pub struct Command<'a> {
    /// The program, then its arguments.
    pub words: &'a [std::ffi::OsString],
    pub cupti: Option<&'a Path>,
    /// Wait for the GPU after each launch.
    pub waits: bool,
}

pub enum Unstarted {
    /// The program cannot be run; with the status that a shell gives for that.
    Program(u8, String),
    Tracer(String),
}

#[cfg(not(tracer))]
pub fn run(
    _: Command,
    _: &mut Session,
    _: Option<&mut recording::Recorder>,
) -> Result<Ending, Unstarted> {
    Err(Unstarted::Tracer(
        "`ptxlint run` is unavailable here: it needs 64-bit Linux with glibc".into(),
    ))
}

#[cfg(not(tracer))]
pub fn die_by(_signal: u8) {}
