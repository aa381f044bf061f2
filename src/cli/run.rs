//! `ptxlint run`.

use super::Exit;

/// Run a program and explain its failing CUDA calls
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Exit {
    Err("not built yet".into())
}
