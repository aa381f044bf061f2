//! `ptxlint diff`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::slice;

use rayon::prelude::*;

use super::options::{self, Options};
use super::output::Output;
use super::{COULD_NOT_CHECK, Exit, destination, terminal};
use crate::engine::{self, Outcome, Reader, Unread};
use crate::model::{Gravity, Severity, Unchecked};
use crate::report::diff::{self, Build, Diff, Format, Gate, Trigger};
use crate::report::{Listing, SortKey, support, wire};
use crate::rules::policy::Names;
use crate::settings::{Overrides, Settings};
use crate::source::decode;
use crate::text::counted;
use crate::workspace::{Entry, Files, STDIN_NAME, config};

/// Show what changed between two builds
#[derive(clap::Args)]
pub struct Args {
    /// A file, a folder, or a saved `ptxlint report --format json`
    old: PathBuf,
    /// The same for the new build
    new: PathBuf,
    /// Exit with status 1 if this got worse, by more than AMOUNT if given; may repeat
    ///
    /// WHAT is registers, spill-bytes, stack-bytes, shared-bytes, instructions, occupancy, any (of
    /// those), added or removed. AMOUNT is a number, or a percentage of the old figure:
    /// `--fail-on spill-bytes,registers=8,instructions=10%`.
    #[arg(long, value_name = "WHAT[=AMOUNT]", value_delimiter = ',', help_heading = "Gating")]
    fail_on: Vec<Trigger>,
    /// Let a change from one estimate to another fail too
    #[arg(long, help_heading = "Gating")]
    gate_estimates: bool,
    /// Fail only on kernels that both builds have, and not on the spills of a new one
    #[arg(long, help_heading = "Gating")]
    growth_only: bool,
    /// Compare a kernel that lost its architecture with its build for a new one
    #[arg(long)]
    across_archs: bool,
    #[command(flatten)]
    options: Options,
    /// How to write the changes
    #[arg(long, value_enum, default_value_t, ignore_case = true, help_heading = "Output")]
    format: Format,
    #[command(flatten)]
    output: Output,
}

#[derive(Default)]
struct Side {
    build: Build,
    /// A path that was named could not be read.
    has_failed: bool,
    /// The configuration makes an error of a file that could not be read.
    is_denied: bool,
}

pub fn run(args: Args) -> Exit {
    if [&args.old, &args.new].iter().all(|path| *path == Path::new(STDIN_NAME)) {
        return Err("only one of OLD and NEW can be standard input".into());
    }
    args.output.spare([&args.old, &args.new])?;
    let (mut old, mut new) =
        (read(&args, &args.old, &args.new)?, read(&args, &args.new, &args.old)?);
    // Against a build that could not be read, every kernel would seem added or removed.
    let is_lost =
        [&old.build, &new.build].iter().any(|it| it.kernels.is_empty() && it.failure().is_some());
    let failure = old.build.failure().or(new.build.failure()).cloned();
    let patterns = args.options.overrides()?.kernels;
    for side in [&mut old, &mut new] {
        // A library is told of as a whole, which a few kernels of it are not.
        if is_lost || !patterns.is_empty() {
            side.build.libraries = None;
        }
        side.build.kernels.retain(|kernel| {
            let names = Names::of(&kernel.name);
            !is_lost
                && (patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(&names)))
        });
    }
    let gate = Gate {
        triggers: args.fail_on.clone(),
        estimates: args.gate_estimates,
        growth_only: args.growth_only,
    };
    let diff = Diff::new(&old.build, &new.build, &gate, args.across_archs);
    if !(is_lost && args.output.keeps_earlier()) {
        args.output.write(&Files::default(), |out, view| diff.write(out, args.format, view))?;
    }
    if diff.undecided > 0 {
        let changes = counted(diff.undecided as u64, "change");
        terminal::hint(format!(
            "`--fail-on` passed over {changes} in estimates; compare cubins, or pass `--exact`"
        ));
    }
    if old.has_failed || new.has_failed {
        return Ok(ExitCode::from(COULD_NOT_CHECK));
    }
    if !gate.triggers.is_empty()
        && let Some(wire::Unchecked { file, reason, .. }) =
            failure.as_ref().or(diff.blind_spot(&old.build, &new.build))
    {
        return Err(format!("`--fail-on` cannot judge the kernels of {file}: {reason}"));
    }
    if diff.shares_no_arch() {
        let advice =
            "the builds share no architecture; `--across-archs` compares them all the same";
        if diff.failures() == 0 && !gate.triggers.is_empty() {
            return Err(format!("`--fail-on` has nothing to judge: {advice}"));
        }
        terminal::hint(advice);
    }
    if !patterns.is_empty() && old.build.kernels.is_empty() && new.build.kernels.is_empty() {
        return Err("no kernel of either build matches `--kernel`".into());
    }
    Ok(ExitCode::from(u8::from(diff.failures() > 0 || new.is_denied)))
}

fn read(args: &Args, path: &PathBuf, other: &Path) -> Result<Side, String> {
    let overrides = args.options.overrides()?;
    // A build that was copied out of the project is read for the same GPUs as the other.
    let fallback_config = config::config_of(other, &overrides);
    let overrides =
        Overrides { fallback_config, kernels: Vec::new(), ignore_baseline: true, ..overrides };
    let is_stream = !path.is_dir() && (!path.is_file() || destination::is_stream(path));
    if is_stream || diff::is_saved_report(&decode(&destination::head(path))) {
        let (settings, files) = (config::settings_for(path, &overrides)?, args.options.files(&[]));
        let side = read_once(&Entry::new(path, true), &settings, &files);
        args.output.spare(&settings.read_from).and(args.output.spare_read(&files))?;
        return Ok(side);
    }
    let checked =
        args.options.check(slice::from_ref(path), &args.output, |given| *given = overrides)?;
    Ok(live(checked.outcome, |file| checked.plan.settings_of(file)))
}

/// Reads what may be a saved report and may be a pipe, so that its start cannot be read twice.
fn read_once(entry: &Entry, settings: &Settings, files: &Files) -> Side {
    let attempt = files.load(entry).and_then(|bytes| {
        if diff::is_saved_report(&decode(&bytes[..bytes.len().min(4096)])) {
            let build = diff::read_saved(&decode(&bytes)).map_err(Unread::Broken)?;
            return Ok(Side { build, ..Side::default() });
        }
        let facts = Reader { settings, sources: files }.read(&entry.name, &bytes)?;
        Ok(live(engine::judge(facts, settings, files), |_| settings))
    });
    attempt.unwrap_or_else(|(Unread::Foreign(reason) | Unread::Broken(reason))| {
        let unchecked = vec![Unchecked::new(&entry.name, Gravity::Failed, reason)];
        let outcome = Outcome { unchecked, ..Outcome::default() };
        options::report_failures(&outcome);
        live(outcome, |_| settings)
    })
}

fn live<'a>(mut outcome: Outcome, settings_of: impl Fn(&str) -> &'a Settings + Sync) -> Side {
    outcome.drop_unjudged();
    let listing = Listing::new(&outcome, &settings_of, SortKey::File);
    let build = Build {
        kernels: listing.entries.par_iter().map(wire::Kernel::from).collect(),
        libraries: Some(support::libraries(&outcome, &settings_of)),
        unchecked: outcome.unchecked.iter().map(wire::Unchecked::from).collect(),
    };
    let mut errors = outcome.diagnostics.iter().filter(|found| found.severity == Severity::Error);
    Side {
        build,
        has_failed: outcome.could_not_check(),
        is_denied: errors.any(|found| found.rule == "unchecked"),
    }
}
