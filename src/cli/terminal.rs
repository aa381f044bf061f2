//! Standard error: messages, the progress bar, and whether to colour.

use crate::report::style::Tone;
use std::io::{IsTerminal, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use clap::ColorChoice;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::report::defuse::{Commands, Defused};

static COLOR: OnceLock<ColorChoice> = OnceLock::new();

/// A run shorter than this shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(400);

pub fn set_color(choice: ColorChoice) {
    COLOR.get_or_init(|| choice);
}

fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
}

/// Whether to colour what goes to a stream.
pub fn has_color(is_terminal: bool) -> bool {
    match COLOR.get().copied().unwrap_or_default() {
        ColorChoice::Always => true,
        ColorChoice::Never => false,
        ColorChoice::Auto => {
            is_terminal && !is_dumb() && std::env::var_os("NO_COLOR").is_none_or(|v| v.is_empty())
        }
    }
}

/// Writes a line to standard error, where a closed pipe is no failure.
pub fn say(text: impl std::fmt::Display) {
    labelled("", Tone::Plain, &text.to_string());
}

pub fn error(text: impl std::fmt::Display) {
    labelled("error: ", Tone::Bad, &text.to_string());
}

pub fn hint(text: impl std::fmt::Display) {
    labelled("hint: ", Tone::Accent, &text.to_string());
}

fn labelled(label: &str, tone: Tone, text: &str) {
    let mut line = match !label.is_empty() && has_color(std::io::stderr().is_terminal()) {
        true => tone.paint(label),
        false => label.to_owned(),
    };
    for character in text.chars() {
        match character {
            // Indented, so that a name with a line break cannot start a line of a CI log.
            '\n' if !label.is_empty() => line += "\n  |",
            '\n' | '\t' => line.push(character),
            _ if character.is_control() => line.extend(character.escape_default()),
            _ => line.push(character),
        }
    }
    line.push('\n');
    write(|out| out.write_all(line.as_bytes()));
}

/// Writes to standard error in one piece, so that no other program's output can land inside it.
/// There is nowhere left to report a failure.
pub fn write(write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) {
    let mut text = Vec::new();
    let mut out = Defused::new(&mut text, Commands::None);
    write(&mut out).and_then(|()| out.flush()).ok();
    std::io::stderr().write_all(&text).ok();
}

/// A progress bar that appears only on a terminal and in a long run, and leaves nothing behind.
pub struct Progress {
    noun: &'static str,
    /// `None` where there is no terminal.
    started: Option<Instant>,
    bar: OnceLock<ProgressBar>,
}

impl Progress {
    /// `noun` is what is counted, such as `files`.
    pub fn new(noun: &'static str) -> Self {
        let is_watched = std::io::stderr().is_terminal() && !is_dumb();
        Self { noun, started: is_watched.then(Instant::now), bar: OnceLock::new() }
    }

    pub fn set(&self, done: usize, total: usize) {
        if self.started.is_none_or(|started| started.elapsed() < PATIENCE) {
            return;
        }
        let bar = self.bar.get_or_init(|| self.start());
        bar.update(|state| {
            state.set_len(total as u64);
            state.set_pos(done as u64);
        });
    }

    fn start(&self) -> ProgressBar {
        let template =
            format!("[{{bar:30}}] {{human_pos}}/{{human_len}} {}, {{elapsed}}", self.noun);
        let style = ProgressStyle::with_template(&template).expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style.progress_chars("=> "));
        let bar = bar.with_elapsed(PATIENCE).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(250));
        bar
    }
}
