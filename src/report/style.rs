//! Colour, wrapping, and text that is safe to send to a terminal.

use std::borrow::Cow;

use unicode_width::UnicodeWidthStr;

use super::View;
use crate::model::Severity;
use crate::text::clipped;

/// Prose is hard to read in longer lines, however wide the terminal is.
const PROSE_COLUMNS: usize = 100;
const NARROWEST_COLUMNS: usize = 40;
const MAX_MESSAGE_CHARACTERS: usize = 2000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Bad,
    Caution,
    Good,
    Accent,
}

impl From<Severity> for Tone {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Error => Self::Bad,
            Severity::Warning => Self::Caution,
            Severity::Note => Self::Accent,
        }
    }
}

impl View<'_> {
    /// `text` in colour, if the destination takes colour.
    pub fn paint(&self, tone: Tone, text: &str) -> String {
        let code = match tone {
            _ if !self.color || text.is_empty() => return text.to_owned(),
            Tone::Plain => return text.to_owned(),
            Tone::Strong => "1",
            Tone::Faint => "2",
            Tone::Bad => "1;31",
            Tone::Caution => "1;33",
            Tone::Good => "32",
            Tone::Accent => "36",
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }

    /// The width to wrap prose at.
    pub fn prose_width(&self) -> usize {
        self.width.unwrap_or(PROSE_COLUMNS).clamp(NARROWEST_COLUMNS, PROSE_COLUMNS)
    }
}

/// What stands for a character that would move the cursor, start an escape sequence or reorder
/// the line; `None` for an ordinary one.
pub fn stand_in(character: char) -> Option<char> {
    match character {
        '\t' => Some(' '),
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(character)),
        '\x7f'..='\u{9f}'
        | '\u{61c}'
        | '\u{200e}'
        | '\u{200f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2066}'..='\u{206f}'
        | '\u{fffe}'
        | '\u{ffff}' => Some(char::REPLACEMENT_CHARACTER),
        _ => None,
    }
}

/// Text from an input as one line with no control characters.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.chars().all(|character| stand_in(character).is_none()) {
        return text.into();
    }
    text.chars().map(|character| stand_in(character).unwrap_or(character)).collect()
}

/// A message as one printable line of bounded length.
pub fn sentence(text: &str) -> String {
    printable(&clipped(text, MAX_MESSAGE_CHARACTERS)).into_owned()
}

/// Breaks at spaces only, so that paths, flags and error names stay whole.
pub fn wrapped(text: &str, width: usize) -> Vec<String> {
    let mut lines = vec![String::new()];
    let mut used = 0;
    for word in text.split(' ') {
        let word_width = visible_width(word);
        if used > 0 && used + 1 + word_width > width {
            lines.push(String::new());
            used = 0;
        }
        let last = lines.len() - 1;
        if used > 0 || word.is_empty() {
            lines[last].push(' ');
            used += 1;
        }
        lines[last].push_str(word);
        used += word_width;
    }
    lines
}

/// The columns that `text` takes, without the sequences that [`View::paint`] adds.
fn visible_width(text: &str) -> usize {
    let mut parts = text.split('\x1b');
    let first = parts.next().unwrap_or_default().width();
    first
        + parts.map(|part| part.split_once('m').map_or(0, |(_, rest)| rest.width())).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_visible() {
        assert_eq!(printable("a\x1b[2J\r\n\u{9b}\u{202e}\té"), "a␛[2J␍␊\u{fffd}\u{fffd} é");
    }

    #[test]
    fn words_stay_whole_and_colour_takes_no_room() {
        assert_eq!(wrapped("use --some-long-flag now", 8), ["use", "--some-long-flag", "now"]);
        assert_eq!(wrapped("\x1b[1mab\x1b[0m cd ef", 5), ["\x1b[1mab\x1b[0m cd", "ef"]);
    }
}
