//! `ptxlint check`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::options::{Checked, Options};
use super::output::Output;
use super::spared::is_spared;
use super::{COULD_NOT_CHECK, Exit, destination, terminal};
use crate::engine::Outcome;
use crate::model::Severity;
use crate::report::defuse::Commands;
use crate::report::{self, CheckFormat};
use crate::settings::baseline;
use crate::source::decode;
use crate::text::{counted, grouped};
use crate::workspace::{Checkout, Files};

/// Lint files and folders (the default command)
#[derive(clap::Args)]
pub struct Args {
    /// PTX, CUDA source, binaries, SASS listings, build logs, or folders of them; `-` is standard input
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
    /// How to write the findings
    #[arg(long, value_enum, default_value_t, ignore_case = true, help_heading = "Output")]
    format: CheckFormat,
    #[command(flatten)]
    output: Output,
    /// Count the findings by rule instead of listing them; beside other formats, on standard error
    #[arg(long, help_heading = "Output")]
    statistics: bool,
    /// Report only what is new or worse than in this file
    #[arg(long, value_name = "FILE", help_heading = "Baselines")]
    baseline: Option<PathBuf>,
    /// Accept today's findings, and record them in this file; entries that this run does not judge are kept
    #[arg(long, value_name = "FILE", help_heading = "Baselines")]
    write_baseline: Option<PathBuf>,
    /// Report everything, though ptxlint.toml names a baseline
    #[arg(long, conflicts_with = "baseline", help_heading = "Baselines")]
    no_baseline: bool,
}

pub fn run(args: Args) -> Exit {
    if let Some(path) = &args.write_baseline {
        refuse_to_replace_other_files(path, &args.output)?;
    }
    let mut checked = args.options.check(&args.paths, &args.output, |given| {
        given.layer.baseline = args.write_baseline.clone().or(args.baseline.clone());
        given.rewrites_baseline = args.write_baseline.is_some();
        given.ignore_baseline = args.no_baseline && !given.rewrites_baseline;
    })?;
    if let Some(path) = &args.write_baseline {
        write_baseline(path, &mut checked)?;
    }
    let Checked { mut outcome, files, .. } = checked;
    if args.format.is_for_a_service() {
        let checkout = Checkout::find();
        outcome.rename_files(|file| checkout.path_of(file));
    }
    if !(outcome.is_void() && args.output.keeps_earlier()) {
        write(&args, &outcome, &files)?;
    }
    let has_errors = outcome.count(Severity::Error) > 0;
    let status = if outcome.could_not_check() { COULD_NOT_CHECK } else { has_errors.into() };
    // The process ends here, which frees it faster than its destructors would.
    std::mem::forget(outcome);
    Ok(ExitCode::from(status))
}

fn write(args: &Args, outcome: &Outcome, files: &Files) -> Result<(), String> {
    if args.statistics && matches!(args.format, CheckFormat::Human | CheckFormat::Concise) {
        return args.output.write(files, |out, view| report::write_statistics(out, outcome, view));
    }
    let commands = if args.format == CheckFormat::Github { Commands::Own } else { Commands::None };
    args.output.write_with(commands, files, |out, view| {
        report::write_check(out, outcome, args.format, view)
    })?;
    if args.statistics {
        terminal::write(|out| report::write_statistics(out, outcome, Output::stderr_view(files)));
    }
    Ok(())
}

fn refuse_to_replace_other_files(path: &Path, output: &Output) -> Result<(), String> {
    let head = destination::head(path);
    let is_blank = head.trim_ascii().is_empty() && !is_spared(path);
    if !is_blank && !baseline::is_baseline(&decode(&head)) {
        let path = path.display();
        return Err(format!(
            "`--write-baseline` would overwrite `{path}`, which is not a baseline"
        ));
    }
    if output.file() == Some(path) || path == Path::new("-") {
        return Err("`--write-baseline` needs a file of its own".into());
    }
    Ok(())
}

/// Leaves the outcome as a run against the new baseline would.
fn write_baseline(path: &Path, checked: &mut Checked) -> Result<(), String> {
    let Checked { outcome, plan, .. } = checked;
    if outcome.could_not_check() {
        terminal::error(format!("`{}` was not written: it would be incomplete", path.display()));
        return Ok(());
    }
    let tally = std::mem::take(&mut outcome.baseline);
    let old = plan.projects.iter().find_map(|project| project.settings.baseline.as_deref());
    let kept: Vec<_> = old.into_iter().flat_map(|old| tally.kept(old)).collect();
    let entries = tally.current().chain(kept.iter().copied()).cloned().collect();
    destination::replace(path, |out| baseline::write(out, entries))?;
    outcome.baselined = std::mem::take(&mut outcome.diagnostics).len();
    let count = counted(outcome.baselined as u64, "finding");
    let kept = match kept.len() as u64 {
        0 => String::new(),
        kept => format!(", and kept {} that this run did not judge", grouped(kept)),
    };
    terminal::say(format!("Wrote {count} to {}{kept}.", path.display()));
    Ok(())
}
