//! `ptxlint lsp`.

use super::Exit;

/// Serve editors over standard input and output
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Exit {
    Err("not built yet".into())
}
