//! `ptxlint explain`.

use super::Exit;

/// Show a rule's page, the likely causes of a CUDA error, or the list of rules
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Exit {
    Err("not built yet".into())
}
