//! The command line.

mod check;
mod devices;
mod explain;
mod lsp;
mod options;
mod output;
mod report;
mod run;
mod verify;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A command's exit status, or the reason that it could not start, which is exit status 2.
type Exit = Result<ExitCode, String>;

/// Explains what CUDA kernels will use and why launches will fail, with no GPU or toolkit.
#[derive(Parser)]
#[command(name = "ptxlint", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Report(report::Args),
    Explain(explain::Args),
    Verify(verify::Args),
    Run(run::Args),
    Lsp(lsp::Args),
    Devices(devices::Args),
}

pub fn run() -> ExitCode {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    let first = args.get(1).and_then(|arg| arg.to_str()).unwrap_or_default();
    if !Command::has_subcommand(first)
        && !["help", "-h", "--help", "-V", "--version"].contains(&first)
    {
        args.insert(1, "check".into());
    }
    let exit = match Cli::parse_from(args).command {
        Command::Check(args) => check::run(args),
        Command::Report(args) => report::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Run(args) => run::run(args),
        Command::Lsp(args) => lsp::run(args),
        Command::Devices(args) => devices::run(args),
    };
    exit.unwrap_or_else(|reason| {
        eprintln!("ptxlint: {reason}");
        ExitCode::from(2)
    })
}
