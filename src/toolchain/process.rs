//! Runs a tool with a time limit.

use std::io::{Read, Seek};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use super::Failure;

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
    let mut child = command.env("LC_ALL", "C").spawn().map_err(|error| Failure::Unusable {
        tool,
        path: command.get_program().into(),
        cause: error.kind().to_string().replace("entity not found", "no such file"),
    })?;
    let Some(status) = child.wait_timeout(limit)? else {
        stop(&mut child);
        return Err(Failure::TimedOut { tool, limit });
    };
    let mut output = Vec::new();
    log.rewind()?;
    log.take(MAX_OUTPUT_BYTES).read_to_end(&mut output)?;
    Ok(Finished { code: status.code(), output: String::from_utf8_lossy(&output).into_owned() })
}

/// Ends the tool and the programs that it started. A process group of their own would make this
/// simpler, but would also keep Ctrl-C from reaching them.
fn stop(child: &mut Child) {
    let mut killer = Command::new(if cfg!(windows) { "taskkill" } else { "sh" });
    if cfg!(windows) {
        killer.args(["/T", "/F", "/PID", &child.id().to_string()]);
    } else {
        killer.args(["-c", r#"kill -KILL "$@""#, "sh"]).args(family(child.id()));
    }
    // Any of them may have ended by now.
    let _ = killer.stdout(Stdio::null()).stderr(Stdio::null()).status();
    let _ = child.kill();
    let _ = child.wait();
}

/// A process and its descendants, as far as `/proc` shows them.
fn family(root: u32) -> Vec<String> {
    let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let parents: Vec<(String, String)> = processes
        .filter_map(|process| {
            let id = process.file_name().to_str()?.parse::<u32>().ok()?;
            let stat = std::fs::read_to_string(process.path().join("stat")).ok()?;
            let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?;
            Some((id.to_string(), parent.to_owned()))
        })
        .collect();
    let mut family = vec![root.to_string()];
    let mut next = 0;
    while let Some(member) = family.get(next).cloned().filter(|_| next <= parents.len()) {
        let children = parents.iter().filter(|(_, parent)| *parent == member);
        family.extend(children.map(|(id, _)| id.clone()));
        next += 1;
    }
    family
}
