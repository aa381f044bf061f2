//! `ptxlint report`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::options::{Checked, Options};
use super::output::Output;
use super::{Exit, terminal};
use crate::model::LineScope;
use crate::report::sizes::{SizeKey, Sizes};
use crate::report::{self, Listing, ReportFormat, SortKey, View};

/// Show each kernel's resources
#[derive(clap::Args)]
pub struct Args {
    /// Files and folders; `-` is standard input
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// How to write the report
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: ReportFormat,
    /// The order of the kernels; figures are sorted worst first
    #[arg(long, value_enum, default_value_t, ignore_case = true, value_name = "KEY")]
    sort: SortKey,
    /// Show only the first N kernels
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Total the size of the code instead of listing kernels
    #[arg(long, value_enum, ignore_case = true, value_name = "KEY", conflicts_with = "sort")]
    sizes: Option<SizeKey>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Exit {
    let Checked { mut outcome, files, plan } =
        args.options.check(&args.paths, &args.output, |given| {
            given.detail = args.format.needs_detail();
            if args.format == ReportFormat::Html {
                given.lines = LineScope::Source;
            }
        })?;
    outcome.drop_unjudged();
    let status = ExitCode::from(if outcome.could_not_check() { 2 } else { 0 });
    if !args.format.lists_unchecked() {
        let view = View { color: false, width: None, sources: &files };
        terminal::write(|out| report::write_unchecked(out, &outcome, view));
    }
    if outcome.is_void() && args.output.keeps_earlier() {
        return Ok(status);
    }
    if let Some(key) = args.sizes {
        let (sizes, write) = (Sizes::new(&outcome, key, args.top), Sizes::writer(args.format)?);
        args.output.write(&files, |out, view| write(&sizes, out, view))?;
        return Ok(status);
    }
    let mut listing = Listing::new(&outcome, |file| plan.settings_of(file), args.sort);
    if args.format == ReportFormat::Json {
        listing.libraries = report::support::libraries(&outcome, |file| plan.settings_of(file));
    }
    listing.entries.truncate(args.top.unwrap_or(usize::MAX));
    if args.format == ReportFormat::Dot && listing.entries.iter().all(|e| e.kernel.detail.is_none())
    {
        return Err("there is no kernel to draw; a graph needs PTX or machine code".into());
    }
    args.output
        .write(&files, |out, view| report::write_report(out, &listing, args.format, view))?;
    Ok(status)
}
