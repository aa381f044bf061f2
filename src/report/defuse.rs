//! Keeps users' text from being obeyed by a CI service that reads the log.
//!
//! GitHub Actions obeys a line that starts with `::` and, like Azure Pipelines and TeamCity, its own
//! `##…[` anywhere in a line. Names and excerpts are joined and wrapped on their way out, so whole
//! lines are judged, as the last step.

use std::borrow::Cow;
use std::io::{self, Write};

use unicode_width::UnicodeWidthChar;

use super::style::stand_in;

/// What stands between `##` and `[` in a command.
const SERVICES: [&str; 3] = ["", "vso", "teamcity"];
/// Look-alikes of the same width, so that columns and underlines stay in place.
const BRACKET: char = '⁅';
const COLON: char = '∶';

/// Whose the `::` at the start of a line is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Commands {
    None,
    /// The format is made of workflow commands, and starts no line with users' text.
    Own,
}

/// Passes on what is written to it, a line at a time. It must be flushed at the end.
pub struct Defused<W> {
    out: W,
    commands: Commands,
    line: Vec<u8>,
}

impl<W: Write> Defused<W> {
    pub fn new(out: W, commands: Commands) -> Self {
        Self { out, commands, line: Vec::new() }
    }

    fn pass_on(&mut self) -> io::Result<()> {
        let text = String::from_utf8_lossy(&self.line);
        let written = self.out.write_all(line(&text, self.commands).as_bytes());
        self.line.clear();
        written
    }
}

impl<W: Write> Write for Defused<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let end = memchr::memchr(b'\n', bytes).map(|at| at + 1);
        self.line.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
        if end.is_some() {
            self.pass_on()?;
        }
        Ok(end.unwrap_or(bytes.len()))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.pass_on()?;
        self.out.flush()
    }
}

/// One line, in which nothing starts a command, reorders the text or ends the line early.
pub fn line(text: &str, commands: Commands) -> Cow<'_, str> {
    let is_plain = text.is_ascii() && memchr::memchr2(b'#', b'\r', text.as_bytes()).is_none();
    let colon = if commands == Commands::None { leading_colon(text) } else { None };
    if is_plain && colon.is_none() {
        return text.into();
    }
    let safe = |(at, character): (usize, char)| match character {
        ':' if Some(at) == colon => COLON,
        '[' if ends_in_command(&text[..at]) => BRACKET,
        // Colour is ptxlint's own: in users' text these have already been replaced.
        '\n' | '\t' | '\x1b' => character,
        _ => stand_in(character).unwrap_or(character),
    };
    text.char_indices().map(safe).collect()
}

/// The same for JSON on one line, which loses nothing by it: all these can only stand in a string.
pub fn json(text: String) -> String {
    if text.is_ascii() && !text.contains('#') {
        return text;
    }
    let mut safe = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let opens_command = character == '[' && ends_in_command(&text[..at]);
        if opens_command || stand_in(character).is_some() {
            safe += &format!("\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Whether a line that starts with `text` would be a workflow command.
pub fn starts_command(text: &str) -> bool {
    leading_colon(text).is_some()
}

fn leading_colon(text: &str) -> Option<usize> {
    let seen = text.char_indices().filter(|&(_, character)| is_compared(character));
    let mut seen = seen.skip_while(|(_, character)| character.is_whitespace());
    match (seen.next()?, seen.next()?) {
        ((at, ':'), (_, ':')) => Some(at),
        _ => None,
    }
}

/// Whether a `[` after `text` would open a command.
fn ends_in_command(text: &str) -> bool {
    SERVICES.iter().any(|service| {
        let mut before = text.chars().rev().filter(|&character| is_compared(character));
        let mut prefix = service.chars().rev().chain(['#', '#']);
        prefix.all(|wanted| before.next().is_some_and(|own| own.eq_ignore_ascii_case(&wanted)))
    })
}

/// A comparison that follows the locale passes over characters of no width.
fn is_compared(character: char) -> bool {
    character.width() != Some(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_broken_and_code_is_not() {
        for (text, safe) in [
            (" ::notice::x", " ∶:notice::x"),
            ("a ##[error] ##VSO[task] ##teamcity[x]", "a ##⁅error] ##VSO⁅task] ##teamcity⁅x]"),
            ("#\u{200d}#[error]", "#\u{200d}#⁅error]"),
            ("a\r::notice::\u{202e}", "a␍::notice::\u{fffd}"),
            ("std::max(name##_data[0], x##y[1])\n", "std::max(name##_data[0], x##y[1])\n"),
        ] {
            assert_eq!(line(text, Commands::None), safe);
        }
        assert_eq!(line("::error::##[x]", Commands::Own), "::error::##⁅x]");
    }

    #[test]
    fn a_command_cannot_hide_between_two_writes() {
        let mut written = Vec::new();
        let mut out = Defused::new(&mut written, Commands::None);
        for part in ["a\n:", ":x #", "#["] {
            out.write_all(part.as_bytes()).unwrap();
        }
        out.flush().unwrap();
        assert_eq!(written, "a\n∶:x ##⁅".as_bytes());
    }

    #[test]
    fn json_keeps_its_values() {
        let value = serde_json::json!({"##[a": ["##vso[\u{202e}\u{85}é"]});
        let text = json(value.to_string());
        assert_eq!(line(&text, Commands::None), text);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap(), value);
    }
}
