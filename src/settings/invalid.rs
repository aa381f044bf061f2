//! A fault in the configuration or in a file that it names.

use std::fmt;

use crate::source::{Location, SourceFile, Span};
use crate::text::{clipped, closest};

const SHOWN_CHARACTERS: usize = 120;

#[derive(Clone, Debug)]
pub struct Invalid {
    pub message: String,
    pub location: Option<Location>,
    /// The line at fault, with carets on a second line.
    excerpt: Option<String>,
}

impl Invalid {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), location: None, excerpt: None }
    }

    pub fn at(file: &SourceFile, span: Span, message: impl Into<String>) -> Self {
        let (start, end) = (file.position(span.start as usize), file.position(span.end as usize));
        let line = file.text().get(file.line_span(start.line).range()).unwrap_or_default();
        let line = clipped(line, SHOWN_CHARACTERS).replace('\t', " ");
        let (indent, length) = (start.column as usize - 1, line.chars().count());
        let stop =
            if end.line == start.line { length.min(end.column as usize - 1) } else { length };
        let excerpt = (indent <= length && length > 0).then(|| {
            let carets = "^".repeat(stop.saturating_sub(indent).max(1));
            format!("    {line}\n    {}{carets}", " ".repeat(indent))
        });
        Self { message: message.into(), location: Some(file.locate(span)), excerpt }
    }

    /// The place and the message, without the excerpt.
    pub fn in_one_line(&self) -> String {
        match &self.location {
            Some(location) => format!("{location}: {}", self.message),
            None => self.message.clone(),
        }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.in_one_line())?;
        self.excerpt.iter().try_for_each(|excerpt| write!(f, "\n{excerpt}"))
    }
}

impl From<Invalid> for String {
    fn from(invalid: Invalid) -> Self {
        invalid.to_string()
    }
}

/// "unknown key `x`; did you mean `y`?", or with nothing near, what `otherwise` advises.
pub fn unknown<'a>(
    kind: &str,
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
    otherwise: &str,
) -> String {
    let advice = closest(word, known).map(|near| format!("did you mean `{near}`?"));
    format!("unknown {kind} `{}`; {}", clipped(word, 80), advice.as_deref().unwrap_or(otherwise))
}
