//! `ptxlint verify`.

use super::Exit;

/// Launch the kernels on the GPU and hold the predictions against it
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Exit {
    Err("not built yet".into())
}
