//! Where results go: standard output or a file.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use super::spared::is_spared;
use super::{destination, terminal};
use crate::report::View;
use crate::report::defuse::{Commands, Defused};
use crate::source::Sources;
use crate::workspace::Files;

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
        files: &Files,
        write: impl FnOnce(&mut dyn Write, View) -> io::Result<()>,
    ) -> Result<(), String> {
        self.write_with(Commands::None, files, write)
    }

    pub fn write_with(
        &self,
        commands: Commands,
        files: &Files,
        write: impl FnOnce(&mut dyn Write, View) -> io::Result<()>,
    ) -> Result<(), String> {
        let is_terminal = self.file().is_none() && io::stdout().is_terminal();
        let size = is_terminal.then(terminal_size::terminal_size).flatten();
        let width = size.map(|(width, _)| usize::from(width.0));
        let view = View { color: terminal::has_color(is_terminal), width, sources: files };
        let defused = |out: &mut dyn Write| {
            let mut out = Defused::new(out, commands);
            write(&mut out, view).and_then(|()| out.flush())
        };
        self.spare_read(files)?;
        match self.file() {
            Some(path) => destination::replace(path, defused),
            None => {
                let written = destination::buffered(io::stdout().lock(), defused);
                destination::settle(written, "standard output")
            }
        }
    }

    /// For a run that checked nothing: whether there is an earlier result to leave as it is, which
    /// the user is then told.
    pub fn keeps_earlier(&self) -> bool {
        let Some(path) = self.file().filter(|path| !destination::head(path).is_empty()) else {
            return false;
        };
        terminal::say(format!(
            "`{}` was left as it was, since nothing was checked.",
            path.display()
        ));
        true
    }

    /// Fails if the destination could not be written, and leaves it as it is.
    pub fn probe(&self) -> Result<(), String> {
        self.file().map_or(Ok(()), destination::probe)
    }

    /// The view for results that go to standard error.
    pub fn stderr_view(sources: &dyn Sources) -> View<'_> {
        let width = terminal_size::terminal_size_of(io::stderr()).map(|(width, _)| width.0.into());
        View { color: terminal::has_color(io::stderr().is_terminal()), width, sources }
    }

    /// Fails if the destination is one of `inputs` under any name, or is an input by its kind.
    pub fn spare<P: AsRef<Path>>(&self, inputs: impl IntoIterator<Item = P>) -> Result<(), String> {
        let files = Files::default();
        inputs.into_iter().for_each(|input| files.mark_used(input.as_ref()));
        self.spare_read(&files)
    }

    /// The same for the files that a run has read.
    pub fn spare_read(&self, files: &Files) -> Result<(), String> {
        match self.file().filter(|path| !destination::is_stream(path)) {
            Some(path) if is_spared(path) || files.has_read(path) => Err(format!(
                "`--output` would overwrite `{}`, which is an input or source code; choose another name",
                path.display()
            )),
            _ => Ok(()),
        }
    }
}
