//! `ptxlint devices`.

use std::process::ExitCode;

use super::Exit;
use super::output::Output;
use crate::report::devices;
use crate::target::Device;
use crate::workspace::Files;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Human,
    Json,
}

/// List the known GPUs
#[derive(clap::Args)]
pub struct Args {
    /// Only these, named as for `--device`
    #[arg(value_name = "NAME")]
    named: Vec<Device>,
    /// How to write the list
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Exit {
    let shown = if args.named.is_empty() { Device::all() } else { &args.named };
    args.output.write(&Files::default(), |out, view| match args.format {
        Format::Human => devices::write_table(out, shown, view),
        Format::Json => devices::write_json(out, shown),
    })?;
    Ok(ExitCode::SUCCESS)
}
