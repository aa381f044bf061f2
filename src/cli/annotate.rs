//! `ptxlint annotate`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::options::{Checked, Options};
use super::output::Output;
use super::{COULD_NOT_CHECK, Exit};
use crate::model::LineScope;
use crate::report::annotate::{self, AnnotateFormat};
use crate::report::{Listing, SortKey};

/// Show what each line of a kernel costs
#[derive(clap::Args)]
pub struct Args {
    /// Files and folders; `-` is standard input
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// How to write the lines
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: AnnotateFormat,
    /// The order of the kernels; figures are sorted worst first
    #[arg(long, value_enum, default_value_t, ignore_case = true, value_name = "KEY")]
    sort: SortKey,
    /// Show only the first N kernels
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Exit {
    let Checked { mut outcome, files, plan } =
        args.options.check(&args.paths, &args.output, |given| {
            given.lines = LineScope::AnyCode;
            given.detail = args.format == AnnotateFormat::Html;
        })?;
    outcome.drop_unjudged();
    let status = ExitCode::from(if outcome.could_not_check() { COULD_NOT_CHECK } else { 0 });
    if outcome.is_void() && args.output.keeps_earlier() {
        return Ok(status);
    }
    let mut listing = Listing::new(&outcome, |file| plan.settings_of(file), args.sort);
    listing.entries.truncate(args.top.unwrap_or(usize::MAX));
    args.output.write(&files, |out, view| annotate::write(out, &listing, args.format, view))?;
    Ok(status)
}
