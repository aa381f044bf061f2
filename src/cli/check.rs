//! `ptxlint check`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::options::{Checked, Options};
use super::output::Output;
use super::{COULD_NOT_CHECK, Exit};
use crate::model::Severity;
use crate::report::{self, CheckFormat};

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
}

pub fn run(args: Args) -> Exit {
    let Checked { outcome, files, .. } = args.options.check(&args.paths, &args.output, |_| {})?;
    let is_for_people = matches!(args.format, CheckFormat::Human | CheckFormat::Concise);
    args.output.write(&files, |out, view| match args.statistics && is_for_people {
        true => report::write_statistics(out, &outcome, view),
        false => report::write_check(out, &outcome, args.format, view),
    })?;
    if args.statistics && !is_for_people {
        report::write_statistics(&mut std::io::stderr(), &outcome, Output::stderr_view(&files))
            .ok();
    }
    Ok(ExitCode::from(if outcome.could_not_check() {
        COULD_NOT_CHECK
    } else {
        u8::from(outcome.count(Severity::Error) > 0)
    }))
}
