//! Where results go: standard output or a file.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use crate::report::View;
use crate::source::Sources;

#[derive(clap::Args)]
pub struct Output {
    /// Write the results to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Output {
    /// Calls `write` on the destination. A closed pipe is no failure.
    pub fn write(
        &self,
        sources: &dyn Sources,
        write: impl FnOnce(&mut dyn Write, View) -> io::Result<()>,
    ) -> Result<(), String> {
        let view = View { color: io::stdout().is_terminal(), width: None, sources };
        let mut out = BufWriter::new(io::stdout().lock());
        match write(&mut out, view).and_then(|()| out.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.to_string()),
            _ => Ok(()),
        }
    }
}
