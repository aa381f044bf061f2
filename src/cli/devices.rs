//! `ptxlint devices`.

use super::Exit;

/// List the known GPUs
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Exit {
    Err("not built yet".into())
}
