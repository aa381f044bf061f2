//! `ptxlint support`.

use std::path::PathBuf;
use std::process::ExitCode;

use super::options::{Checked, Options};
use super::output::Output;
use super::{COULD_NOT_CHECK, Exit, terminal};
use crate::report::support::{Format, Overview};
use crate::report::{self, write_diagnostic};
use crate::rules::compatibility::support_lost;
use crate::rules::policy::unchecked;
use crate::rules::{Level, Rule};
use crate::settings::Selector;
use crate::target::Arch;

/// Show which GPUs and drivers each library or program runs on
#[derive(clap::Args)]
pub struct Args {
    /// Wheels, libraries, programs and other compiled code, or folders of them
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    options: Options,
    /// How to write the matrix
    #[arg(long, value_enum, default_value_t, ignore_case = true, help_heading = "Output")]
    format: Format,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Exit {
    let mut is_asked = false;
    let Checked { outcome, files, plan } =
        args.options.check(&args.paths, &args.output, |given| {
            let layer = &mut given.layer;
            is_asked = layer.archs.len() + layer.devices.len() + layer.device_files.len() > 0;
            let kept = [support_lost::RULE.name, unchecked::RULE.name];
            let others = Rule::all().filter(|rule| !kept.contains(&rule.name));
            layer.levels.extend(others.map(|rule| (Selector::Rule(rule.name), Level::Allow)));
        })?;
    // Only flags narrow the matrix. A configuration's GPUs are those that a project tests on.
    let mut asked = Vec::new();
    if is_asked && let Some(project) = plan.projects.first() {
        asked.extend(
            project.settings.rules.targets.all_archs().iter().map(|it| Arch::sm(it.number)),
        );
        asked.dedup();
    }
    let overview = Overview::new(&outcome, |file| plan.settings_of(file), asked);
    let is_empty = overview.libraries.is_empty();
    if !(is_empty && args.output.keeps_earlier()) {
        args.output.write(&files, |out, view| overview.write(out, args.format, view))?;
    }
    let view = Output::stderr_view(&files);
    if args.format == Format::Csv {
        terminal::write(|out| report::write_unchecked(out, &outcome, view));
    }
    if args.format != Format::Human || args.output.file().is_some() {
        terminal::write(|out| {
            overview.failures().try_for_each(|it| write_diagnostic(out, it, view))
        });
    }
    if outcome.could_not_check() {
        return Ok(ExitCode::from(COULD_NOT_CHECK));
    }
    if is_empty {
        return Err(
            "the inputs hold no compiled code; name a wheel, a library or a build folder".into()
        );
    }
    Ok(ExitCode::from(u8::from(overview.failures().next().is_some())))
}
