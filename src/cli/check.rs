//! `ptxlint check`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::Exit;
use super::options::Options;
use super::output::Output;
use crate::model::Severity;
use crate::report::{self, CheckFormat};
use crate::workspace::{self, Files};

/// Lint files and folders (the default command)
#[derive(clap::Args)]
pub struct Args {
    /// Files and folders; `-` is standard input
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    format: CheckFormat,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Exit {
    let settings = args.options.settings(&args.paths)?;
    let files = Files::default();
    let outcome = workspace::check(&args.paths, &settings, &files, &|_, _| {});
    args.output.write(&files, |out, view| report::write_check(out, &outcome, args.format, view))?;
    Ok(ExitCode::from(if outcome.could_not_check() {
        2
    } else {
        u8::from(outcome.count(Severity::Error) > 0)
    }))
}
