//! Where results go: standard output or a file.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use super::{destination, terminal};
use crate::engine::binaries;
use crate::report::View;
use crate::settings::{baseline, config};
use crate::source::{Sources, decode};

/// No report is given such a name on purpose.
const INPUT_EXTENSIONS: [&str; 13] =
    ["ptx", "cubin", "fatbin", "sass", "cu", "cuh", "c", "cc", "cpp", "cxx", "h", "hh", "hpp"];

/// The default is standard output.
#[derive(Default, clap::Args)]
pub struct Output {
    /// Write the results to this file instead of standard output
    #[arg(long, short, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,
}

impl Output {
    /// The file that `--output` names.
    pub fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|&path| path != Path::new("-"))
    }

    /// Calls `write` on the destination. A closed pipe is no failure.
    pub fn write(
        &self,
        sources: &dyn Sources,
        write: impl FnOnce(&mut dyn Write, View) -> io::Result<()>,
    ) -> Result<(), String> {
        let is_terminal = self.file().is_none() && io::stdout().is_terminal();
        let size = is_terminal.then(terminal_size::terminal_size).flatten();
        let width = size.map(|(width, _)| usize::from(width.0));
        let view = View { color: terminal::has_color(is_terminal), width, sources };
        match self.file() {
            Some(path) if holds_an_input(path) => Err(refusal(path)),
            Some(path) => destination::replace(path, |out| write(out, view)),
            None => {
                let written = destination::buffered(io::stdout().lock(), |out| write(out, view));
                destination::settle(written, "standard output")
            }
        }
    }

    /// The view for results that go to standard error.
    pub fn stderr_view(sources: &dyn Sources) -> View<'_> {
        let width = terminal_size::terminal_size_of(io::stderr()).map(|(width, _)| width.0.into());
        View { color: terminal::has_color(io::stderr().is_terminal()), width, sources }
    }

    /// Fails if the destination is one of `inputs` under any name, or is an input by its kind.
    pub fn spare<P: AsRef<Path>>(&self, inputs: impl IntoIterator<Item = P>) -> Result<(), String> {
        let Some(path) = self.file().filter(|path| path.is_file()) else { return Ok(()) };
        let own = path.canonicalize().ok();
        let is_own = |input: P| own.is_some() && input.as_ref().canonicalize().ok() == own;
        if holds_an_input(path) || inputs.into_iter().any(is_own) {
            return Err(refusal(path));
        }
        Ok(())
    }
}

fn holds_an_input(path: &Path) -> bool {
    let head = destination::head(path);
    let path = path.canonicalize().unwrap_or_default();
    let extension = path.extension().unwrap_or_default();
    !head.is_empty()
        && (INPUT_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
            || path.ends_with(config::FILE_NAME)
            || path.ends_with("compile_commands.json")
            || binaries::is_binary(&head)
            || baseline::is_baseline(&decode(&head)))
}

fn refusal(path: &Path) -> String {
    format!(
        "`--output` would overwrite `{}`, which is an input; choose another name",
        path.display()
    )
}
