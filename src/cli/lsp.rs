//! `ptxlint lsp`.

use std::process::ExitCode;

use super::Exit;

/// Serve editors over standard input and output
#[derive(clap::Args)]
pub struct Args {
    /// Changes nothing; some editors always pass it
    #[arg(long)]
    stdio: bool,

    /// Changes nothing: the server ends when its input does
    #[arg(long = "clientProcessId", value_name = "PID")]
    client_process_id: Option<u32>,
}

pub fn run(_args: Args) -> Exit {
    Ok(if crate::lsp::serve() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
