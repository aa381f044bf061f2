//! `ptxlint run`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::options::Options;
use super::output::Output;
use super::{COULD_NOT_CHECK, Exit, destination, terminal};
use crate::engine::Reader;
use crate::model::{Diagnostic, Severity};
use crate::report::run::{human, json};
use crate::report::{self, View};
use crate::trace::recording::{self, Recorder};
use crate::trace::{self, Command, Ending, Report, Session, Unstarted};
use crate::workspace::Files;

const TRACING: &str = "Tracing";
/// What a shell adds to the number of the signal that ended a program.
const SIGNAL_STATUS: u8 = 128;

/// Run a program and explain its failing CUDA calls
#[derive(clap::Args)]
#[command(
    after_help = "The report goes to standard error, or to the file that `--output` names.\n\n\
    Exit status: the program's own."
)]
pub struct Args {
    /// The program and its arguments, after `--`
    #[arg(value_name = "COMMAND", trailing_var_arg = true, required_unless_present = "replay")]
    command: Vec<OsString>,
    /// If the program succeeds, exit with 1 after an error or a fatal CUDA error, and 2 if it was not all traced
    #[arg(long, help_heading = TRACING)]
    fail_on_findings: bool,
    /// Wait for the GPU after each launch, so that a fault has one suspect; slow
    #[arg(long, conflicts_with = "replay", help_heading = TRACING)]
    wait: bool,

    /// The CUPTI library, or its folder, for a program that has not loaded one
    #[arg(long, value_name = "PATH", env = "PTXLINT_CUPTI", help_heading = TRACING)]
    #[arg(hide_env_values = true)]
    cupti: Option<PathBuf>,
    /// Write the events to this file, for `--replay`
    #[arg(long, value_name = "FILE", help_heading = TRACING)]
    save_trace: Option<PathBuf>,
    /// Run nothing: report on a saved trace
    #[arg(long, value_name = "FILE", conflicts_with_all = ["command", "save_trace"], help_heading = TRACING)]
    replay: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    /// How to write the report
    #[arg(long, value_enum, default_value_t, ignore_case = true, help_heading = "Output")]
    format: Format,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Human,
    Json,
}

pub fn run(args: Args) -> Exit {
    let (settings, files) = (args.options.settings(&[])?, args.options.files(&[]));
    let words = args.command.iter().map(Path::new);
    args.output.spare(words.chain(args.replay.as_deref()))?;
    let has_file = args.output.file().is_some();
    // Better to learn now than after the run that the report cannot be written.
    args.output.probe()?;
    let is_announcing = has_file || args.format == Format::Human;
    let announce = |found: &Diagnostic| {
        if is_announcing {
            to_stderr(&files, |out, view| report::write_diagnostic(out, found, view));
        }
    };
    let mut session = Session::new(Reader { settings: &settings, sources: &files }, &announce);
    session.set_command(&args.command);
    let ending = match args.watch(&mut session) {
        Ok(ending) => ending,
        Err(Unstarted::Tracer(reason)) => return Err(reason),
        Err(Unstarted::Program(status, reason)) => {
            terminal::error(reason);
            return Ok(status.into());
        }
    };
    let report = session.finish();
    let write = |out: &mut dyn Write, view: View| match args.format {
        Format::Human => {
            human::write(out, &report, if has_file { 0 } else { report.announced }, view)
        }
        Format::Json => json::write(out, &report, ending),
    };
    let written = if has_file {
        to_stderr(&files, |out, view| human::write_summary(out, &report, view));
        args.output.write(&files, write)
    } else {
        to_stderr(&files, write);
        Ok(())
    };
    let is_written = written.inspect_err(|reason| terminal::error(reason)).is_ok();
    Ok(args.status(ending, &report, is_written))
}

impl Args {
    fn watch(&self, session: &mut Session) -> Result<Ending, Unstarted> {
        if let Some(path) = &self.replay {
            let failed =
                |reason| Unstarted::Tracer(format!("cannot replay `{}`: {reason}", path.display()));
            return recording::replay(path, session).map_err(failed);
        }
        let mut recorder =
            self.save_trace.as_deref().map(recorder).transpose().map_err(Unstarted::Tracer)?;
        let command =
            Command { words: &self.command, cupti: self.cupti.as_deref(), waits: self.wait };
        let ending = trace::run(command, session, recorder.as_mut())?;
        let saved = recorder.map_or(Ok(()), |recorder| recorder.finish(ending));
        destination::settle(saved, "the `--save-trace` file").unwrap_or_else(terminal::error);
        Ok(ending)
    }

    fn status(&self, ending: Ending, report: &Report, is_written: bool) -> ExitCode {
        let has_failed = report.diagnostics.iter().any(|found| found.severity == Severity::Error)
            || report.refusals.iter().any(|refusal| refusal.status.is_fatal());
        ExitCode::from(match ending {
            Ending::Signal(signal) => {
                if self.replay.is_none() {
                    trace::die_by(signal);
                }
                SIGNAL_STATUS.saturating_add(signal)
            }
            Ending::Code(0) if !is_written || (self.fail_on_findings && !report.is_complete()) => {
                COULD_NOT_CHECK
            }
            Ending::Code(0) => u8::from(self.fail_on_findings && has_failed),
            Ending::Code(code) => code,
        })
    }
}

fn recorder(path: &Path) -> Result<Recorder, String> {
    let old = destination::head(path);
    if !old.is_empty() && !old.starts_with(recording::MAGIC.as_bytes()) {
        return Err(format!(
            "`--save-trace` would overwrite `{}`, which is no trace",
            path.display()
        ));
    }
    Recorder::create(path)
        .map_err(|error| format!("cannot write to `{}`: {}", path.display(), error.kind()))
}

fn to_stderr(files: &Files, write: impl FnOnce(&mut dyn Write, View) -> io::Result<()>) {
    terminal::write(|out| write(out, Output::stderr_view(files)));
}
