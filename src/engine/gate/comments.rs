//! Finds the `// ptxlint: allow(rule)` comments of a file.

use std::ops::RangeInclusive;

use memchr::{memchr, memmem, memrchr};

use crate::settings::values;
use crate::source::{Location, SourceFile, Span};

const MARKER: &str = "ptxlint:";
/// How far below itself a comment on a line of its own looks for the end of its statement.
pub const MAX_COVERED_LINES: usize = 24;
/// What other linters call `allow`.
const FOREIGN_WORDS: [&str; 5] = ["allow", "disable", "ignore", "noqa", "suppress"];

/// One rule's name in a comment.
#[derive(Clone, Debug)]
pub struct Suppression {
    /// As written, so it may be no rule's name; `None` if the comment has the wrong form.
    pub name: Option<String>,
    pub location: Location,
    /// The comment's own line and, if it has no code, the statement below.
    pub lines: RangeInclusive<u32>,
}

impl Suppression {
    pub fn rule(&self) -> Option<&'static crate::rules::Rule> {
        crate::rules::Rule::named(&values::canonical(self.name.as_ref()?))
    }
}

pub fn suppressions(file: &SourceFile) -> Vec<Suppression> {
    scan(file, false)
}

/// Those after `#`, and those in the C++ of its strings.
pub fn script_suppressions(file: &SourceFile) -> Vec<Suppression> {
    scan(file, true)
}

fn scan(file: &SourceFile, is_script: bool) -> Vec<Suppression> {
    let bytes = file.text().as_bytes();
    let finder = memmem::Finder::new(MARKER);
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(marker) = finder.find(&bytes[from..]).map(|offset| from + offset) {
        let start = memrchr(b'\n', &bytes[..marker]).map_or(0, |newline| newline + 1);
        from = memchr(b'\n', &bytes[marker..]).map_or(bytes.len(), |offset| marker + offset);
        found.extend(read_line(file, start, marker, from, is_script).into_iter().flatten());
    }
    found
}

fn read_line(
    file: &SourceFile,
    start: usize,
    marker: usize,
    end: usize,
    is_script: bool,
) -> Option<Vec<Suppression>> {
    let text = file.text();
    let before_hash = code_before_hash(&text[start..marker]).filter(|_| is_script);
    let code_before = before_hash.or_else(|| code_before(&text[start..marker]))?;
    let rest = text[marker + MARKER.len()..end].trim_start();
    let (directive, code_after) = rest.split_once("*/").unwrap_or((rest, ""));
    let is_alone = code_before.trim().is_empty() && is_comment(code_after);
    let below = match before_hash {
        _ if !is_alone => 0,
        Some(_) => script_statement_lines(&text[end..]),
        None => statement_lines(&text[end..]),
    };
    // A notebook's code has other line numbers than its file.
    let line_at =
        |offset| file.locate(Span::new(offset, offset + 1)).start().map_or(1, |it| it.line);
    let last = file.line_span(file.position(marker).line + below).start as usize;
    let lines = line_at(marker)..=if below == 0 { line_at(marker) } else { line_at(last) };
    let suppression = |name: Option<&str>, part: &str| {
        let offset = part.as_ptr().addr() - text.as_ptr().addr();
        let location = file.locate(Span::new(offset, offset + part.len()));
        Suppression { name: name.map(str::to_owned), location, lines: lines.clone() }
    };
    match names(directive) {
        Some(names) => Some(names.into_iter().map(|name| suppression(Some(name), name)).collect()),
        None => is_attempt(directive).then(|| vec![suppression(None, directive.trim_end())]),
    }
}

/// The code on a line whose text up to the marker is `before`; `None` if the marker does not open
/// a comment there, as in a string or in code that is commented out.
fn code_before(before: &str) -> Option<&str> {
    let code = before.trim_end().trim_end_matches(['/', '*', '!']);
    let opener = &before.trim_end()[code.len()..];
    let is_blank = code.trim().is_empty();
    let opens = opener.contains("//") || opener.contains("/*") || (is_blank && opener == "*");
    let quotes = code.matches('"').count() - code.matches("\\\"").count();
    let is_quoted = (quotes + code.matches("'\"'").count()) % 2 == 1;
    (opens && !is_quoted && !code.trim_start().starts_with("//")).then_some(code)
}

/// The same for a comment that `#` opens, also after another tool's, as in `# noqa # ptxlint:`.
fn code_before_hash(before: &str) -> Option<&str> {
    let code = before.trim_end().strip_suffix('#')?.trim_end_matches('#');
    let is_quoted = code.matches('"').count() % 2 == 1;
    (!is_quoted && !code.trim_start().starts_with('#')).then_some(code)
}

/// The number of lines from a comment to the end of the next statement, or of the header after decorators.
fn script_statement_lines(below: &str) -> u32 {
    let mut depth = 0;
    let ends = |line: &str| {
        let code = line.split('#').next().unwrap_or_default().trim();
        depth += code.matches(['(', '[', '{']).count() as isize
            - code.matches([')', ']', '}']).count() as isize;
        (depth, code.to_owned())
    };
    let mut lines = below.lines().take(MAX_COVERED_LINES).skip(1).map(ends).enumerate().peekable();
    while let Some((index, (depth, code))) = lines.next() {
        let is_decorated = lines
            .peek()
            .is_some_and(|(_, (_, next))| next.starts_with("def ") || next.starts_with("@triton"));
        if depth <= 0
            && !code.is_empty()
            && !code.ends_with('\\')
            && !(is_decorated && (code.starts_with('@') || code.starts_with(')')))
        {
            return index as u32 + 1;
        }
    }
    MAX_COVERED_LINES as u32
}

fn is_comment(line: &str) -> bool {
    let line = line.trim();
    let is_closed_before_code = line.split_once("*/").is_some_and(|(_, code)| !code.is_empty());
    matches!(line, "" | "*" | "*/")
        || line.starts_with("//")
        || (line.starts_with("/*") && !is_closed_before_code)
        || (line.starts_with("* ") && !line.contains(';'))
}

/// The number of lines from a comment to the end of the next statement or function header.
fn statement_lines(below: &str) -> u32 {
    let ends = |line: &str| {
        let code = line.split("//").next().unwrap_or_default().trim();
        !is_comment(line)
            && (code.ends_with([';', '{', '}'])
                || code.contains("; /*")
                || code.starts_with("#define"))
    };
    let end = below.lines().take(MAX_COVERED_LINES).skip(1).position(ends);
    end.map_or(MAX_COVERED_LINES, |index| index + 1) as u32
}

fn names(directive: &str) -> Option<Vec<&str>> {
    let (word, rest) = directive.split_once('(')?;
    let names: Vec<&str> = rest.split_once(')')?.0.split(',').map(str::trim).collect();
    let names: Vec<&str> = names.into_iter().filter(|name| !name.is_empty()).collect();
    (word.trim().eq_ignore_ascii_case("allow") && !names.is_empty()).then_some(names)
}

/// Whether text that is no suppression was meant as one, rather than as prose.
fn is_attempt(directive: &str) -> bool {
    let word = directive.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    FOREIGN_WORDS.contains(&word) || (!word.is_empty() && directive[word.len()..].starts_with('('))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scan(text: &str) -> Vec<(Option<String>, RangeInclusive<u32>)> {
        let found = suppressions(&SourceFile::new("f", text));
        found.into_iter().map(|found| (found.name, found.lines)).collect()
    }

    #[test]
    fn a_comment_covers_its_line_or_the_next_statement() {
        for (text, lines) in [
            ("f(); // ptxlint: allow(a) because\ng();", 1..=1),
            ("/* ptxlint: allow( a, ) */ f();\ng();", 1..=1),
            ("f('\"', \"\\\"\"); //ptxlint:allow(a)", 1..=1),
            ("// ptxlint: allow(a)\r\n\r\n// why; {\r\nf(1,\r\n  2);\r\ng();", 1..=5),
            ("/*\n * ptxlint: allow(a)\n */\ntemplate <int N>\nvoid k() {\ng();", 2..=5),
        ] {
            assert_eq!(scan(text), [(Some("a".to_owned()), lines)], "{text}");
        }
    }

    #[test]
    fn strings_prose_and_quoted_source_are_not_suppressions() {
        for text in [
            "puts(\"// ptxlint: allow(a)\");",
            "// run ptxlint: allow(a)",
            "// ptxlint: a linter",
            "//k.cu:12   f(); // ptxlint: allow(a)",
            "// ptxlint:",
        ] {
            assert_eq!(scan(text), [], "{text}");
        }
    }

    #[test]
    fn a_near_miss_is_kept_to_be_reported() {
        for text in
            ["f(); // ptxlint: alow(a)", "f(); // ptxlint: allow a", "f(); // ptxlint: allow()"]
        {
            assert_eq!(scan(text), [(None, 1..=1)], "{text}");
        }
    }
}
