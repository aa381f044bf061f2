//! `ptxlint verify`.

mod replay;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::options::{Options, report_failures, seconds};
use super::output::Output;
use super::terminal::{self, Progress};
use super::{COULD_NOT_CHECK, Exit, destination};
use crate::engine::Outcome;
use crate::gpu::protocol::Card;
use crate::gpu::{self, Gpu, Supervisor, TimeLimits, Verdict, Verification};
use crate::model::{Diagnostic, Severity};
use crate::report::verify::{human, json};
use crate::settings::values;
use crate::text::grouped;

const GPU: &str = "The GPU";

/// Launch the kernels on the GPU and hold the predictions against it
#[derive(clap::Args)]
#[command(
    after_help = "The GPU in hand is the target, whatever `--arch`, `--device` and `--driver` say.\n\n\
    Exit status: 0 nothing failed, 1 a kernel failed or a prediction was wrong, 2 could not check."
)]
pub struct Args {
    /// PTX, cubins, binaries, or folders of them; `-` is standard input [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Which GPU, as CUDA numbers them
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = GPU)]
    gpu: u16,
    /// End a kernel that runs for longer
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds, help_heading = GPU)]
    timeout: Duration,
    /// Give up on a module that the driver compiles for longer
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = seconds, help_heading = GPU)]
    load_timeout: Duration,
    /// Take up the GPU's memory until only this much is free, such as 24GiB
    #[arg(long, value_name = "BYTES", value_parser = values::bytes, help_heading = GPU)]
    free_memory: Option<u64>,
    /// Write the GPU's profile for `--device FILE`; with no PATH, do nothing else
    #[arg(long, value_name = "FILE", help_heading = GPU)]
    save_device: Option<PathBuf>,
    /// Use no GPU: take what it did from an earlier `verify --format json` of the same launches
    #[arg(long, value_name = "FILE", help_heading = GPU)]
    #[arg(conflicts_with_all = ["gpu", "free_memory"])]
    replay: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    /// How to write the results
    #[arg(long, value_enum, default_value_t, ignore_case = true, help_heading = "Output")]
    format: Format,
    #[command(flatten)]
    output: Output,
    /// What makes the exit status 1
    #[arg(long, value_enum, value_name = "WHAT", default_value_t, help_heading = "Output")]
    fail_on: Gate,
    #[arg(long, hide = true)]
    worker: bool,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Human,
    Json,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Gate {
    /// A kernel that fails, or a disagreement
    #[default]
    Failure,
    /// Only a wrong prediction or an unexplained failure
    Disagreement,
}

pub fn run(mut args: Args) -> Exit {
    if args.worker {
        gpu::serve(args.gpu, args.free_memory);
    }
    let only_saves = args.paths.is_empty() && args.save_device.is_some();
    if args.paths.is_empty() {
        args.paths.push(".".into());
    }
    args.output.spare(args.paths.iter().chain(&args.replay))?;
    let settings = args.options.settings(&args.paths)?;
    let mut gpu = args.open()?;
    warn_of_departures(gpu.card());
    if let Some(path) = &args.save_device {
        save_device(gpu.card(), path)?;
    }
    if only_saves {
        return Ok(ExitCode::SUCCESS);
    }
    let (files, progress) = (args.options.files(&args.paths), Progress::new("kernels"));
    let report = |done, total| progress.set(done, total);
    let verification = gpu::verify(&args.paths, settings, &files, &mut *gpu, &report);
    drop((progress, gpu));
    let outcome = Outcome {
        diagnostics: diagnostics(&verification),
        unchecked: verification.unchecked.clone(),
        ..Outcome::default()
    };
    report_failures(&outcome);
    if verification.trials.is_empty() && outcome.could_not_check() && args.output.keeps_earlier() {
        return Ok(ExitCode::from(COULD_NOT_CHECK));
    }
    args.output.write(&files, |out, view| match args.format {
        Format::Human => human::write(out, &verification, &outcome, view),
        Format::Json => json::write(out, &verification, &outcome),
    })?;
    let disagrees = verification.trials.iter().any(|trial| trial.verdict > Verdict::Inconclusive);
    let fails = verification.trials.iter().any(|trial| trial.has_failed())
        || outcome.count(Severity::Error) > 0;
    Ok(ExitCode::from(match outcome.could_not_check() {
        true => COULD_NOT_CHECK,
        false => u8::from(disagrees || (fails && args.fail_on == Gate::Failure)),
    }))
}

impl Args {
    fn open(&self) -> Result<Box<dyn Gpu>, String> {
        if let Some(path) = &self.replay {
            return Ok(Box::new(replay::Recording::read(path)?));
        }
        let mut worker = vec![
            "verify".to_owned(),
            "--worker".into(),
            "--threads=1".into(),
            format!("--gpu={}", self.gpu),
        ];
        worker.extend(self.free_memory.map(|bytes| format!("--free-memory={bytes}")));
        let limits = TimeLimits { load: self.load_timeout, run: self.timeout };
        let supervisor =
            Supervisor::start(worker.into_iter().map(OsString::from).collect(), limits);
        Ok(Box::new(supervisor.map_err(|reason| format!("cannot verify: {reason}"))?))
    }
}

fn warn_of_departures(card: &Card) {
    for (limit, actual, assumed) in card.departures() {
        let (actual, assumed) = (grouped(actual), grouped(assumed));
        terminal::say(format!(
            "warning: this GPU has {actual} {limit}, but the rules assume {assumed}"
        ));
    }
}

fn save_device(card: &Card, path: &std::path::Path) -> Result<(), String> {
    let old = destination::head(path);
    if !old.is_empty()
        && crate::target::Device::from_profile(&String::from_utf8_lossy(&old)).is_err()
    {
        return Err(format!(
            "`--save-device` would overwrite `{}`, which is no GPU profile",
            path.display()
        ));
    }
    destination::replace(path, |out| out.write_all(card.device().to_profile().as_bytes()))
}

/// A module that cannot load gives each of its kernels the same findings; they are shown once.
fn diagnostics(verification: &Verification) -> Vec<Diagnostic> {
    let trials = verification.trials.chunk_by(|a, b| a.diagnostics == b.diagnostics);
    trials.flat_map(|alike| alike[0].diagnostics.clone()).collect()
}
