//! `ptxlint completions`.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use super::output::Output;
use super::{Cli, Exit};
use crate::workspace::Files;

/// Print a shell's completion script
#[derive(clap::Args)]
pub struct Args {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args) -> Exit {
    // `check` is implied, so its flags and paths complete at the top level too.
    let cli = Cli::command();
    let check = cli.find_subcommand("check").into_iter().flat_map(|check| check.get_arguments());
    let flags: Vec<_> = check.filter(|arg| !arg.is_positional()).cloned().collect();
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli.args(flags), "ptxlint", &mut script);
    Output::default().write(&Files::default(), |out, _| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}
