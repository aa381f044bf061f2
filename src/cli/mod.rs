//! The command line.

mod annotate;
mod check;
mod completions;
mod destination;
mod devices;
mod diff;
mod explain;
mod levels;
mod lsp;
mod options;
mod output;
mod report;
mod run;
mod spared;
mod support;
mod terminal;
mod verify;

use std::ffi::OsString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use clap::{ColorChoice, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::api::STACK_BYTES;
use crate::report::defuse::{self, Commands};
use crate::report::style::printable;

/// A command's exit status, or the reason that it could not start, which is exit status 2.
type Exit = Result<ExitCode, String>;

const COULD_NOT_CHECK: u8 = 2;

const AFTER_HELP: &str = "\
With no command, ptxlint checks the paths given, or the current folder:
  ptxlint build/ --device A100
  ptxlint kernel.ptx --block 1024 --shared 64KiB
`ptxlint check --help` lists its options.

Exit status: 0 no error, 1 at least one error, 2 could not check.";

/// Explains what CUDA kernels will use and why launches will fail, with no GPU or toolkit.
#[derive(Parser)]
#[command(name = "ptxlint", version, after_help = AFTER_HELP, max_term_width = 100)]
#[command(override_usage = "ptxlint [OPTIONS] [PATH]...\n       ptxlint <COMMAND> [OPTIONS]")]
#[command(args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Colour the output; `auto` does so on a terminal, unless NO_COLOR is set
    #[arg(long, global = true, value_name = "WHEN", default_value_t, ignore_case = true)]
    #[arg(help_heading = "General")]
    color: ColorChoice,
    /// Use this many threads [default: one for each core]
    #[arg(long, short = 'j', global = true, value_name = "N", help_heading = "General")]
    #[arg(value_parser = clap::value_parser!(u16).range(0..=1024))]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Report(report::Args),
    Support(support::Args),
    Annotate(annotate::Args),
    Diff(diff::Args),
    Explain(explain::Args),
    Verify(verify::Args),
    Run(run::Args),
    Lsp(lsp::Args),
    Devices(devices::Args),
    Completions(completions::Args),
}

impl Command {
    fn run(self) -> Exit {
        match self {
            Self::Check(args) => check::run(args),
            Self::Report(args) => report::run(args),
            Self::Support(args) => support::run(args),
            Self::Annotate(args) => annotate::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Verify(args) => verify::run(args),
            Self::Run(args) => run::run(args),
            Self::Lsp(args) => lsp::run(args),
            Self::Devices(args) => devices::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}

pub fn run() -> ExitCode {
    report_panics_calmly();
    let cli = parse(std::env::args_os().collect());
    terminal::set_color(cli.color);
    let exit = start_threads(cli.threads).and_then(|()| on_large_stack(|| cli.command.run()));
    exit.unwrap_or_else(|reason| {
        terminal::error(reason);
        ExitCode::from(COULD_NOT_CHECK)
    })
}

fn parse(mut args: Vec<OsString>) -> Cli {
    if !names_a_command(args.get(1..).unwrap_or_default()) {
        args.insert(args.len().min(1), "check".into());
    }
    let matches = Cli::command().try_get_matches_from(&args);
    let cli = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    cli.unwrap_or_else(|error| {
        // clap repeats the word that it refuses, which may be the name of anyone's file.
        if error.use_stderr() && !args.iter().all(|arg| is_harmless(&arg.to_string_lossy())) {
            terminal::say(error.to_string().trim_end());
            std::process::exit(error.exit_code());
        }
        error.exit()
    })
}

fn is_harmless(word: &str) -> bool {
    defuse::line(&printable(word), Commands::None) == word
}

/// Whether the first word after any general options is a command, or asks about them all.
fn names_a_command(args: &[OsString]) -> bool {
    let mut words = args.iter().map(|arg| arg.to_str().unwrap_or_default());
    while let Some(word) = words.next() {
        match word {
            "--color" | "--threads" | "-j" => drop(words.next()),
            _ if ["--color=", "--threads=", "-j"].iter().any(|flag| word.starts_with(flag)) => {}
            "help" | "-h" | "--help" | "-V" | "--version" => return true,
            _ => return Command::has_subcommand(word),
        }
    }
    false
}

/// The command that a word is, or is a misspelling of.
fn command_like(word: &str) -> Option<String> {
    let cli = Cli::command();
    let shown = cli.get_subcommands().filter(|command| !command.is_hide_set());
    crate::text::closest(word, shown.map(|command| command.get_name())).map(str::to_owned)
}

fn start_threads(count: Option<u16>) -> Result<(), String> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count.unwrap_or(0).into());
    (pool.stack_size(STACK_BYTES).build_global())
        .map_err(|error| format!("cannot start threads: {error}; ask for fewer with `--threads`"))
}

/// Work that is not split up runs on the calling thread, which so needs as much stack as the pool.
fn on_large_stack(work: impl FnOnce() -> Exit + Send) -> Exit {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        let started = thread.spawn_scoped(scope, || catch_unwind(AssertUnwindSafe(work)));
        let ended = started.map_err(|error| format!("cannot start a thread: {error}"))?.join();
        ended.flatten().unwrap_or(Ok(ExitCode::from(COULD_NOT_CHECK)))
    })
}

fn report_panics_calmly() {
    if std::env::var_os("RUST_BACKTRACE").is_some_and(|value| value != "0") {
        return;
    }
    std::panic::set_hook(Box::new(|panic| {
        let cause = panic.payload_as_str().and_then(|text| text.lines().next()).unwrap_or_default();
        let place = panic.location().map_or(String::new(), |place| format!(" at {place}"));
        let cause = crate::text::clipped(cause, 200);
        terminal::error(format!("ptxlint panicked{place} ({cause}); please report this bug"));
    }));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_do_not_clash() {
        Cli::command().debug_assert();
    }
}
