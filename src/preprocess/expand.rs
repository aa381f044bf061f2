//! Expands macros.

use std::rc::Rc;

use super::directive::Macro;
use super::lexer::{Kind, Token, token_at};
use super::{
    FaultKind, MAX_EXPANDED_TOKENS, MAX_INCLUDED_BYTES, MAX_MADE_BYTES, MAX_NESTING, Preprocessor,
};
use crate::text::{grouped, size};

pub enum Pending {
    Token(Token),
    /// The end of a macro's expansion, after which it may expand again.
    End(Rc<Macro>),
    /// The end of an argument that is expanded on its own.
    Wall,
}

impl Preprocessor<'_> {
    fn next_unexpanded(&mut self) -> Option<Token> {
        while !self.is_stopped {
            match self.pending.pop() {
                None => return self.next_in_file(),
                Some(Pending::Token(token)) => return Some(token),
                Some(Pending::End(finished)) => finished.is_active.set(false),
                Some(Pending::Wall) => {
                    self.pending.push(Pending::Wall);
                    break;
                }
            }
        }
        None
    }

    pub(super) fn next_expanded(&mut self) -> Option<Token> {
        loop {
            let token = self.next_unexpanded()?;
            if token.kind != Kind::Name || token.is_painted {
                return Some(token);
            }
            let Some(called) = self.macros.get(self.texts.of(&token)).cloned() else {
                return Some(self.built_in(token));
            };
            if called.is_active.get() {
                return Some(Token { is_painted: true, ..token });
            }
            if !self.call(token, called) {
                return Some(token);
            }
        }
    }

    pub(super) fn expand_all(&mut self, tokens: Vec<Token>) -> Vec<Token> {
        let Some(first) = tokens.first() else { return tokens };
        if self.nesting >= MAX_NESTING {
            let message = format!("macros nest more than {MAX_NESTING} deep");
            self.fault(FaultKind::Limit, first, message);
        }
        self.spend(tokens.len(), first);
        self.nesting += 1;
        self.pending.push(Pending::Wall);
        self.pending.extend(tokens.into_iter().rev().map(Pending::Token));
        let expanded = std::iter::from_fn(|| self.next_expanded()).collect();
        self.pending.pop();
        self.nesting -= 1;
        expanded
    }

    fn spend(&mut self, tokens: usize, at: &Token) {
        self.expanded_tokens += tokens;
        if self.expanded_tokens > MAX_EXPANDED_TOKENS {
            let limit = grouped(MAX_EXPANDED_TOKENS as u64);
            self.fault(FaultKind::Limit, at, format!("macros expand to over {limit} tokens"));
        } else if self.texts.made.len() > MAX_MADE_BYTES {
            let limit = size(MAX_MADE_BYTES as u64);
            self.fault(FaultKind::Limit, at, format!("`#` and `##` make over {limit} of text"));
        } else if self.expanded_bytes > MAX_INCLUDED_BYTES {
            let limit = size(MAX_INCLUDED_BYTES as u64);
            self.fault(FaultKind::Limit, at, format!("macros expand to over {limit} of text"));
        }
    }

    fn built_in(&mut self, token: Token) -> Token {
        let (text, kind) = match self.texts.of(&token) {
            "__LINE__" => {
                let file = &self.texts.files[token.file as usize];
                (file.position(token.place.start as usize).line.to_string(), Kind::Number)
            }
            "__COUNTER__" => {
                self.counter += 1;
                ((self.counter - 1).to_string(), Kind::Number)
            }
            "__FILE__" => (quoted(self.texts.files[token.file as usize].name()), Kind::Literal),
            word @ ("struct" | "class") if self.packing.last() == Some(&true) => {
                (format!("{word} __attribute__((packed)) "), Kind::Literal)
            }
            _ => return token,
        };
        self.texts.make(&text, kind, token)
    }

    /// Queues the expansion. False if a function-like macro is only named.
    fn call(&mut self, mut name: Token, called: Rc<Macro>) -> bool {
        let mut arguments = Vec::new();
        if let Some(count) = called.parameters {
            let next = self.next_unexpanded();
            if !next.is_some_and(|next| next.is(b'(')) {
                self.pending.extend(next.map(Pending::Token));
                return false;
            }
            let most = if called.is_variadic { count } else { usize::MAX };
            let Some((found, close)) = self.arguments(most) else {
                self.fault(FaultKind::Syntax, &name, "the macro's arguments never end");
                return false;
            };
            arguments = found;
            arguments.resize(count, Vec::new());
            if close.file == name.file {
                name.place.end = name.place.end.max(close.place.end);
            }
        }
        let mut tokens = self.substitute(&called, &called.body, &arguments, name);
        if let Some(first) = tokens.first_mut() {
            (first.follows_space, first.starts_line) = (name.follows_space, name.starts_line);
        } else if name.starts_line {
            self.output.break_line();
        }
        called.is_active.set(true);
        self.pending.push(Pending::End(called));
        self.pending.extend(tokens.into_iter().rev().map(Pending::Token));
        true
    }

    /// The arguments and the closing parenthesis.
    fn arguments(&mut self, most: usize) -> Option<(Vec<Vec<Token>>, Token)> {
        let (mut done, mut current, mut depth) = (Vec::new(), Vec::new(), 0_usize);
        loop {
            let token = self.next_unexpanded()?;
            match token.kind {
                Kind::Mark(b')') if depth == 0 => {
                    done.push(current);
                    return Some((done, token));
                }
                Kind::Mark(b',') if depth == 0 && done.len() + 1 < most => {
                    done.push(std::mem::take(&mut current));
                    continue;
                }
                Kind::Mark(b'(') => depth += 1,
                Kind::Mark(b')') => depth -= 1,
                _ => {}
            }
            current.push(token);
        }
    }

    fn substitute(
        &mut self,
        called: &Macro,
        body: &[(Token, Option<usize>)],
        arguments: &[Vec<Token>],
        call: Token,
    ) -> Vec<Token> {
        let mut expanded: Vec<Option<Vec<Token>>> = vec![None; arguments.len()];
        let mut tokens: Vec<Token> = Vec::new();
        let (mut index, mut is_pasting, mut left_is_empty) = (0, false, true);
        while let Some(&(token, parameter)) = body.get(index).filter(|_| !self.is_stopped) {
            index += 1;
            let own = Token { file: call.file, place: call.place, ..token };
            let next = body.get(index);
            let is_raw = is_pasting || next.is_some_and(|next| next.0.kind == Kind::Paste);
            let mut piece = match (parameter, next.and_then(|next| next.1)) {
                _ if token.kind == Kind::Paste => {
                    is_pasting = true;
                    continue;
                }
                (None, Some(operand)) if token.is(b'#') => {
                    index += 1;
                    let text = quoted(&self.spell(&arguments[operand]));
                    vec![self.texts.make(&text, Kind::Literal, own)]
                }
                (Some(at), _) if is_raw => arguments[at].clone(),
                (Some(at), _) => expanded[at]
                    .get_or_insert_with(|| self.expand_all(arguments[at].clone()))
                    .clone(),
                _ if called.is_variadic && self.texts.of(&token) == "__VA_OPT__" => {
                    let inner = parenthesized(&body[index..]);
                    index += inner.len() + 2;
                    let is_nested = inner.iter().any(|it| self.texts.of(&it.0) == "__VA_OPT__");
                    match arguments.last().is_some_and(|rest| !rest.is_empty()) && !is_nested {
                        true => self.substitute(called, inner, arguments, call),
                        false => Vec::new(),
                    }
                }
                _ => vec![own],
            };
            self.expanded_bytes += piece.iter().map(|it| it.spelling.range().len()).sum::<usize>();
            self.spend(piece.len().max(1), &call);
            if let Some(first) = piece.first_mut() {
                (first.follows_space, first.starts_line) = (token.follows_space, false);
            }
            let pastes = std::mem::take(&mut is_pasting) && !left_is_empty;
            left_is_empty = piece.is_empty() && !pastes;
            if pastes {
                self.paste(&mut tokens, &mut piece, call);
            }
            tokens.append(&mut piece);
        }
        tokens
    }

    fn paste(&mut self, left: &mut Vec<Token>, right: &mut [Token], call: Token) {
        let Some(&last) = left.last() else { return };
        let Some(first) = right.first_mut() else {
            // `, ## __VA_ARGS__` drops its comma when nothing follows.
            left.truncate(left.len() - usize::from(last.is(b',')));
            return;
        };
        let text = [self.texts.of(&last), self.texts.of(first)].concat();
        match token_at(&text, 0, 0).filter(|whole| whole.spelling.range() == (0..text.len())) {
            Some(whole) => {
                left.pop();
                let like = Token { file: call.file, place: call.place, ..last };
                *first = self.texts.make(&text, whole.kind, like);
            }
            None => first.follows_space = false,
        }
    }
}

/// What stands inside the parentheses that `body` starts with.
fn parenthesized(body: &[(Token, Option<usize>)]) -> &[(Token, Option<usize>)] {
    let mut depth = 0;
    let close = body.iter().position(|(token, _)| {
        depth += i32::from(token.is(b'(')) - i32::from(token.is(b')'));
        depth <= 0
    });
    body.get(1..close.unwrap_or(body.len())).unwrap_or_default()
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
