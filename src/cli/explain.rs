//! `ptxlint explain`.

use std::process::ExitCode;

use super::Exit;
use super::output::Output;
use crate::report::explain::Topic;
use crate::workspace::Files;

/// Show a rule's page, the likely causes of a CUDA error, or the list of rules
#[derive(clap::Args)]
pub struct Args {
    /// A rule's name, or a CUDA error by its name, message or number
    #[arg(value_name = "RULE_OR_ERROR")]
    words: Vec<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Exit {
    let topic = Topic::find(&args.words.join(" "))?;
    args.output.write(&Files::default(), |out, view| topic.write(out, view))?;
    Ok(ExitCode::SUCCESS)
}
