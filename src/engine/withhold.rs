//! Takes out of the results the words that they quote from files which may not be quoted.

use super::Outcome;
use crate::model::{Diagnostic, Gravity, name};
use crate::source::{Location, Sources};

const QUOTES: [char; 2] = ['`', '"'];
const ERROR_DIRECTIVE: &str = "#error";

pub fn apply(outcome: &mut Outcome, sources: &dyn Sources) {
    outcome.diagnostics.iter_mut().for_each(|found| from_finding(found, sources));
    for entry in outcome.unchecked.iter_mut().filter(|it| it.gravity != Gravity::Unjudged) {
        let quotes = entry.reason.contains(QUOTES) || entry.reason.contains(ERROR_DIRECTIVE);
        if quotes
            && !sources.may_quote(&entry.file)
            && let Some(file) = sources.inspect(&entry.file)
        {
            entry.reason = without_words_of(file.text(), &entry.reason, None);
        }
    }
}

fn from_finding(found: &mut Diagnostic, sources: &dyn Sources) {
    found.builds.iter_mut().for_each(|build| from_finding(build, sources));
    let kernel = found.kernel.clone();
    let clean = |place: &Location, text: &mut String| {
        if place.range.is_some()
            && !sources.may_quote(&place.file)
            && let Some(file) = sources.inspect(&place.file)
        {
            *text =
                without_words_of(file.text(), text, kernel.as_deref().map(name::short).as_deref());
        }
    };
    for text in [&mut found.message].into_iter().chain(&mut found.label).chain(&mut found.help) {
        clean(&found.location, text);
    }
    found.related.iter_mut().for_each(|label| clean(&label.location, &mut label.text));
}

/// `message` with `…` for what it quotes from `text`. A finding would mean little without its kernel.
fn without_words_of(text: &str, message: &str, kernel: Option<&str>) -> String {
    let mut rest = match message.find(ERROR_DIRECTIVE) {
        Some(at) => &message[..at + ERROR_DIRECTIVE.len()],
        None => message,
    };
    let mut kept = String::new();
    while let Some(open) = rest.find(QUOTES) {
        let (before, after) = rest.split_at(open + 1);
        let close = after.find(&before[open..]).unwrap_or(after.len());
        let quoted = &after[..close];
        // A quotation may be clipped or respaced, so its first word stands for it.
        let word =
            quoted.split(|c: char| !c.is_alphanumeric() && c != '_').find(|it| !it.is_empty());
        let is_withheld = Some(quoted) != kernel && word.is_some_and(|word| text.contains(word));
        let end = (close + 1).min(after.len());
        kept.extend([before, if is_withheld { "…" } else { quoted }, &after[close..end]]);
        rest = &after[end..];
    }
    kept + rest
}

#[cfg(test)]
mod tests {
    use super::without_words_of;

    #[test]
    fn only_what_the_file_holds_is_withheld() {
        let cleaned = |message| without_words_of("k(key * 2)", message, Some("k"));
        assert_eq!(cleaned("`k` takes `key*2`; use `half`"), "`k` takes `…`; use `half`");
        assert_eq!(cleaned("found \"key\" and `key"), "found \"…\" and `…");
        assert_eq!(cleaned("line 1: #error any text"), "line 1: #error");
    }
}
