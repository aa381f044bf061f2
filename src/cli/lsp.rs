//! `ptxlint lsp`.

use std::process::ExitCode;

use super::Exit;

/// Serve editors over standard input and output
#[derive(clap::Args)]
pub struct Args {
    /// Changes nothing; some editors always pass it
    #[arg(long)]
    stdio: bool,
}

pub fn run(_args: Args) -> Exit {
    Ok(if crate::lsp::serve() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
