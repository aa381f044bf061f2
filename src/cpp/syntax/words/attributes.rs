//! Sets specifiers and attributes aside, so that they may stand anywhere.

use super::Writer;
use crate::cpp::syntax::ast::{Flags, TokenRange};
use crate::cpp::syntax::keywords;
use crate::preprocess::Kind;

#[derive(Clone, Copy, Debug)]
pub enum Attribute {
    Flags(Flags),
    /// Each with what stands inside its parentheses.
    Alignment(TokenRange),
    LaunchBounds(TokenRange),
    ClusterDims(TokenRange),
}

impl Writer<'_> {
    pub(super) fn note(&mut self, at: usize, attribute: Attribute) {
        self.written.attributes.push((at as u32, attribute));
    }

    /// If an attribute starts at `at`, notes it and gives the position after it.
    pub(super) fn attribute(&mut self, at: usize) -> Option<usize> {
        let tokens = self.tokens;
        let word = tokens.text(at);
        if word == "[" && tokens.text(at + 1) == "[" && tokens.after(at + 1) + 1 == tokens.after(at)
        {
            return Some(self.attribute_list(at, at, tokens.after(at)));
        }
        if tokens.kind(at) != Some(Kind::Name) {
            return None;
        }
        if let Some(flags) = keywords::specifier(word) {
            let is_linkage = word == "extern" && tokens.kind(at + 1) == Some(Kind::Literal);
            self.note(at, Attribute::Flags(flags));
            return Some(match word {
                "explicit" => tokens.after_parentheses(at + 1),
                _ => at + 1 + usize::from(is_linkage),
            });
        }
        if keywords::is_attribute(word) {
            let end = tokens.after_parentheses(at + 1);
            let is_assertion = matches!(word, "static_assert" | "_Static_assert");
            return Some(if is_assertion { end } else { self.attribute_list(at, at, end) });
        }
        None
    }

    fn attribute_list(&mut self, at: usize, start: usize, end: usize) -> usize {
        let tokens = self.tokens;
        for word in start..end {
            let inside = TokenRange::new(word + 2, tokens.after(word + 1) - 1);
            let has_arguments = tokens.text(word + 1) == "(" && inside.start < inside.end;
            let attribute = match tokens.text(word).trim_matches('_') {
                "packed" | "no_unique_address" => Attribute::Flags(Flags::PACKED),
                "cleanup" => Attribute::Flags(Flags::CLEANUP),
                "noreturn" => Attribute::Flags(Flags::NO_RETURN),
                "align" | "aligned" | "alignas" | "Alignas" | "builtin_align" if has_arguments => {
                    Attribute::Alignment(inside)
                }
                "launch_bounds" if has_arguments => Attribute::LaunchBounds(inside),
                "cluster_dims" if has_arguments => Attribute::ClusterDims(inside),
                _ => continue,
            };
            self.note(at, attribute);
        }
        end
    }
}
