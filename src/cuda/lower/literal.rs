//! Numbers and strings.

use std::sync::Arc;

use tree_sitter::Node;

use super::{Lower, named_children};
use crate::cuda::ir::{Expr, ExprKind, Text};
use crate::preprocess::integer_literal;

impl Lower<'_> {
    pub(super) fn number(&self, node: Node) -> Option<ExprKind> {
        let text =
            self.source.text.get(self.span(node).range())?.to_ascii_lowercase().replace('\'', "");
        let digits = text.trim_start_matches(['-', '+']);
        let kind = if let Some(value) = integer_literal(digits) {
            let suffix = &digits[digits.trim_end_matches(['u', 'l', 'z']).len()..];
            let may_be_unsigned = suffix.contains('u') || digits.starts_with('0');
            let most = if may_be_unsigned { u32::MAX as u64 } else { i32::MAX as u64 };
            let bytes = if suffix.contains(['l', 'z']) || value > most { 8 } else { 4 };
            let is_signed = !suffix.contains('u') && value >> (bytes * 8 - 1) == 0;
            ExprKind::Int { value, bytes, is_signed }
        } else {
            let value = digits.trim_end_matches(['f', 'l']).parse().ok()?;
            ExprKind::Float { value, bytes: if digits.ends_with('f') { 4 } else { 8 } }
        };
        let span = self.span(node);
        Some(if text.starts_with('-') {
            ExprKind::Negate(Box::new(Expr { kind, span }))
        } else {
            kind
        })
    }

    pub(super) fn character(&self, node: Node) -> Option<ExprKind> {
        let value = match self.text(node).as_bytes() {
            [b'\'', plain, b'\''] => *plain,
            [b'\'', b'\\', escaped, b'\''] => unescaped(char::from(*escaped)) as u8,
            _ => return None,
        };
        Some(ExprKind::Int { value: value.into(), bytes: 1, is_signed: true })
    }

    pub(super) fn string(&mut self, node: Node) -> ExprKind {
        let mut text = Text::default();
        let pieces =
            if node.kind() == "concatenated_string" { named_children(node) } else { vec![node] };
        for piece in pieces.into_iter().flat_map(named_children) {
            let (written, start) = (self.text(piece), self.span(piece).start);
            match piece.kind() {
                "escape_sequence" => match written.chars().nth(1) {
                    Some('\n' | '\r') | None => {}
                    Some('u' | 'U') => {
                        let code = u32::from_str_radix(&written[2..], 16).ok();
                        text.push(code.and_then(char::from_u32).unwrap_or('\0'), start);
                    }
                    Some(letter) => text.push(unescaped(letter), start),
                },
                "string_content" | "raw_string_content" => {
                    written
                        .char_indices()
                        .for_each(|(at, next)| text.push(next, start + at as u32));
                }
                _ => {}
            }
        }
        let is_module = [".version", ".target"].iter().all(|word| text.value.contains(word))
            && [".entry", ".func"].iter().any(|word| text.value.contains(word));
        if !is_module {
            text.lines = Vec::new();
        }
        let text = Arc::new(text);
        if is_module {
            self.part.modules.push((text.clone(), self.source.clone()));
        }
        ExprKind::Text(text)
    }
}

impl Text {
    fn push(&mut self, character: char, at: u32) {
        if self.value.is_empty() || self.value.ends_with('\n') {
            self.lines.push(at);
        }
        self.value.push(character);
    }
}

fn unescaped(letter: char) -> char {
    match letter {
        'n' => '\n',
        't' => '\t',
        'r' => '\r',
        '0' => '\0',
        other => other,
    }
}
