//! Runs a tool with a time limit.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use super::Failure;
use super::cleanup::Running;

const MAX_OUTPUT_BYTES: u64 = 256 << 20;

pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    /// Standard output and error together.
    pub output: String,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }
}

pub fn run(
    tool: &'static str,
    command: &mut Command,
    limit: Duration,
) -> Result<Finished, Failure> {
    // A file cannot fill up and block the tool, as a pipe would.
    let mut log = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let mut running =
        Running::start(command.env("LC_ALL", "C")).map_err(|error| Failure::Unusable {
            tool,
            path: command.get_program().into(),
            cause: error.kind().to_string().replace("entity not found", "no such file"),
        })?;
    let Some(status) = running.0.wait_timeout(limit)? else {
        return Err(Failure::TimedOut { tool, limit });
    };
    let mut output = Vec::new();
    log.rewind()?;
    log.take(MAX_OUTPUT_BYTES).read_to_end(&mut output)?;
    Ok(Finished { code: status.code(), output: String::from_utf8_lossy(&output).into_owned() })
}
