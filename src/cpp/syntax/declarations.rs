//! Cuts the text of a namespace or class into declarations, and parses each on its own, so that
//! what cannot be read in one spoils no other.

use super::ast::*;
use super::body::Deferred;
use super::keywords::{self, is_class_key};
use super::lower::{self, Declared};
use super::tokens::Tokens;
use crate::preprocess::Kind;

/// The items, and the declarations that could not be parsed.
pub fn of_namespace(tokens: &Tokens) -> (Vec<Item>, Vec<TokenRange>) {
    let (mut items, mut unparsed, mut snippet) = (Vec::new(), Vec::new(), Vec::new());
    let (mut at, end) = (0, tokens.all().len());
    while at < end {
        if let Some((item, next)) = namespace_bracket(tokens, at) {
            items.push(item);
            at = next;
            continue;
        }
        let range = TokenRange::new(at, end_of_declaration(tokens, at, end));
        at = range.end as usize;
        match lower::declaration(tokens, range, None, 0) {
            Declared::Items(found) => {
                if !snippet.is_empty() && found.iter().all(|it| matches!(it, Item::Variable(_))) {
                    snippet.push(range);
                }
                items.extend(found);
            }
            Declared::Statement => snippet.push(range),
            Declared::Unparsed => unparsed.push(range),
        }
    }
    if let (Some(first), Some(last)) = (snippet.first(), snippet.last()) {
        let at = TokenRange { start: first.start, end: last.end };
        let name = Path::plain(special::SNIPPET.into(), *first);
        let body = Body::Deferred(Deferred::new(snippet));
        items.push(Item::Function(Box::new(Function { body, ..lower::blank_function(name, at) })));
    }
    (items, unparsed)
}

/// `depth` counts the classes around this one.
pub fn of_class(tokens: &Tokens, inside: TokenRange, class: Name, depth: usize) -> Members {
    let mut members = Members::default();
    let (mut at, end) = (inside.start as usize, inside.end as usize);
    while at < end {
        if matches!(tokens.text(at), "public" | "protected" | "private") {
            at += 2;
            continue;
        }
        let range = TokenRange::new(at, end_of_declaration(tokens, at, end));
        at = range.end as usize;
        match lower::declaration(tokens, range, Some(class), depth) {
            Declared::Items(found) => members.items.extend(found),
            Declared::Statement | Declared::Unparsed => members.is_damaged = true,
        }
    }
    for (position, item) in members.items.iter().enumerate() {
        if matches!(item, Item::Record(record) if record.is_anonymous) {
            members.anonymous.push(position as u32);
        }
        for name in item.names() {
            members.by_name.entry(name).or_default().push(position as u32);
        }
    }
    members
}

fn namespace_bracket(tokens: &Tokens, at: usize) -> Option<(Item, usize)> {
    let is_inline = tokens.text(at) == "inline";
    let key = at + usize::from(is_inline);
    match tokens.text(key) {
        "}" => Some((Item::Close, key + 1)),
        "extern" if tokens.kind(key + 1) == Some(Kind::Literal) && tokens.text(key + 2) == "{" => {
            Some((Item::Open { names: Vec::new(), is_inline: false, is_unnamed: false }, key + 3))
        }
        "namespace" => {
            let head = || tokens.outermost(key + 1, tokens.all().len());
            let brace = head().find(|it| matches!(tokens.text(*it), "{" | "=" | ";"))?;
            let is_name = |it: &usize| {
                tokens.is_identifier(*it) && matches!(tokens.before(*it), "namespace" | "::")
            };
            let names = head().take_while(|it| *it < brace).filter(is_name);
            let names: Vec<Name> = names.map(|it| tokens.all()[it].text).collect();
            let item = Item::Open { is_unnamed: names.is_empty(), names, is_inline };
            (tokens.text(brace) == "{").then_some((item, brace + 1))
        }
        _ => None,
    }
}

fn end_of_declaration(tokens: &Tokens, start: usize, limit: usize) -> usize {
    let (mut at, mut has_class_head, mut has_value, mut has_arrow) = (start, false, false, false);
    while at < limit {
        let (word, next) = (tokens.text(at), tokens.after(at));
        match word {
            ";" => return next,
            // An undefined macro that stood alone ends here.
            "}" | "public" | "protected" | "private"
                if at > start && (word == "}" || tokens.text(next) == ":") =>
            {
                return at;
            }
            "namespace" if at > start && tokens.before(at) != "using" => return at,
            "template" if tokens.text(next) == "<" => {
                at = tokens.closing_angle(next).unwrap_or(at) + 1;
                continue;
            }
            "(" if !keywords::is_attribute(tokens.before(at))
                && !keywords::is_decltype(tokens.before(at))
                && matches!(tokens.text(next), "{" | "const" | "noexcept" | "->") =>
            {
                has_class_head = false;
            }
            "{" if !has_class_head
                && (tokens.kind(next) != Some(Kind::Mark)
                    || matches!(tokens.text(next), "}" | "~" | "[" | "::")) =>
            {
                if tokens.text(next) != "catch" {
                    return next.min(limit);
                }
            }
            // With its `;`, `void f() {};` would be read as a variable.
            "{" if !has_class_head
                && !has_value
                && tokens.text(next) == ";"
                && (has_arrow || ends_signature(tokens.before(at))) =>
            {
                return next;
            }
            "=" => has_value |= tokens.before(at) != "operator",
            "->" => has_arrow = true,
            _ => has_class_head |= is_class_key(word),
        }
        at = next;
    }
    limit.max(start + 1)
}

fn ends_signature(word: &str) -> bool {
    matches!(word, ")" | "}" | "const" | "noexcept" | "override" | "final" | "&" | "&&" | "...")
}
