//! `ptxlint check`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::options::{Checked, Options};
use super::output::Output;
use super::{COULD_NOT_CHECK, Exit, destination, terminal};
use crate::engine::gate;
use crate::model::Severity;
use crate::report::{self, CheckFormat};
use crate::settings::baseline;
use crate::source::decode;
use crate::text::counted;
use crate::workspace::config;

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
    /// Accept today's findings, and record them in this file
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
        given.layer.baseline = args.baseline.clone();
        given.ignore_baseline = args.no_baseline || args.write_baseline.is_some();
    })?;
    if let Some(path) = &args.write_baseline {
        write_baseline(path, &args.paths, &mut checked)?;
    }
    let Checked { outcome, files, .. } = checked;
    let is_for_people = matches!(args.format, CheckFormat::Human | CheckFormat::Concise);
    args.output.write(&files, |out, view| match args.statistics && is_for_people {
        true => report::write_statistics(out, &outcome, view),
        false => report::write_check(out, &outcome, args.format, view),
    })?;
    if args.statistics && !is_for_people {
        report::write_statistics(&mut std::io::stderr(), &outcome, Output::stderr_view(&files))
            .ok();
    }
    let has_errors = outcome.count(Severity::Error) > 0;
    let status = if outcome.could_not_check() { COULD_NOT_CHECK } else { has_errors.into() };
    // The process ends here, which frees it faster than its destructors would.
    std::mem::forget(outcome);
    Ok(ExitCode::from(status))
}

fn refuse_to_replace_other_files(path: &Path, output: &Output) -> Result<(), String> {
    let head = destination::head(path);
    if !(head.trim_ascii().is_empty() || baseline::is_baseline(&decode(&head))) {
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
fn write_baseline(path: &Path, inputs: &[PathBuf], checked: &mut Checked) -> Result<(), String> {
    let Checked { outcome, files, settings } = checked;
    if outcome.could_not_check() {
        terminal::error(format!("`{}` was not written: it would be incomplete", path.display()));
        return Ok(());
    }
    let anchors = config::anchors(path, inputs, settings);
    let entries = gate::baseline::entries(outcome, &anchors, settings, files);
    destination::replace(path, |out| baseline::write(out, entries))?;
    outcome.baselined = std::mem::take(&mut outcome.diagnostics).len();
    let count = counted(outcome.baselined as u64, "finding");
    terminal::say(format!("Wrote {count} to {}.", path.display()));
    Ok(())
}
