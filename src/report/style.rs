//! Colour, wrapping, and text that is safe to send to a terminal.

use std::borrow::Cow;

use anstyle::{AnsiColor, Style};
use textwrap::{WordSeparator, WordSplitter, WrapAlgorithm};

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

impl Tone {
    pub fn paint(self, text: &str) -> String {
        let style = match self {
            _ if text.is_empty() => Style::new(),
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Bad => AnsiColor::Red.on_default().bold(),
            Self::Caution => AnsiColor::Yellow.on_default().bold(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Accent => AnsiColor::Cyan.on_default(),
        };
        format!("{style}{text}{style:#}")
    }
}

impl View<'_> {
    /// `text` in colour, if the destination takes colour.
    pub fn paint(&self, tone: Tone, text: &str) -> String {
        if self.color { tone.paint(text) } else { text.to_owned() }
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
    let options = textwrap::Options::new(width)
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation)
        .wrap_algorithm(WrapAlgorithm::FirstFit);
    textwrap::wrap(text, options).into_iter().map(Cow::into_owned).collect()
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
