//! Expands macros.

use std::sync::Arc;

use ustr::Ustr;

use super::lexer::{Kind, Token, lexeme_at, spell};
use super::macros::Macro;
use super::outline::{Outline, Piece, Run, Segment};
use super::{FaultKind, MAX_EXPANDED_TOKENS, MAX_MADE_BYTES, MAX_NESTING, Preprocessor};
use crate::source::Span;
use crate::text::{grouped, size};

pub enum Pending {
    Token(Token),
    /// The end of a macro's expansion, after which it may expand again.
    End(Ustr),
    /// The end of an argument that is expanded on its own.
    Wall,
}

fn run_at(outline: &Outline, position: usize) -> &Run {
    match &outline.segments[position] {
        Segment::Text(run) => run,
        Segment::Directive(_) => unreachable!("the position is that of a run"),
    }
}

impl Preprocessor<'_> {
    pub(super) fn expand_run(&mut self, outline: &Outline, position: usize) {
        let run = run_at(outline, position);
        if let Some((piece, cost)) = run.recall(&self.macros) {
            self.spend(cost, run.span);
            return self.output.pieces.push(piece);
        }
        let (faults, spent) = (self.output.faults.len(), self.expanded_tokens);
        self.consulted.clear();
        (self.unread, self.is_repeatable) = (run.span, true);
        let tokens = std::iter::from_fn(|| self.next_expanded()).collect();
        let piece = Arc::new(Piece::new(&outline.file, tokens));
        if self.is_repeatable && !self.is_stopped && faults == self.output.faults.len() {
            let cost = self.expanded_tokens - spent;
            run.remember(self.consulted.drain().collect(), piece.clone(), cost);
        }
        self.output.pieces.push(piece);
    }

    fn next_unexpanded(&mut self) -> Option<Token> {
        while !self.is_stopped {
            match self.pending.pop() {
                None => return self.next_in_file(),
                Some(Pending::Token(token)) => return Some(token),
                Some(Pending::End(finished)) => _ = self.active.remove(&finished),
                Some(Pending::Wall) => {
                    self.pending.push(Pending::Wall);
                    break;
                }
            }
        }
        None
    }

    /// Only a macro's arguments go on past the end of the run.
    fn next_in_file(&mut self) -> Option<Token> {
        if self.unread.start >= self.unread.end {
            if !self.is_in_arguments {
                return None;
            }
            let position = self.next_run();
            self.is_repeatable = false;
            self.unread = run_at(&self.innermost().outline, position?).span;
        }
        let text = self.innermost().outline.file.text();
        let token = lexeme_at(text, self.unread.start as usize)?.intern(text);
        self.unread.start = token.place.end;
        Some(token)
    }

    fn next_expanded(&mut self) -> Option<Token> {
        loop {
            let token = self.next_unexpanded()?;
            if token.kind != Kind::Name || token.is_painted {
                return Some(token);
            }
            let called = self.macros.get(&token.text);
            self.consulted.insert(token.text, called.map(|called| called.fingerprint));
            let Some(called) = called.cloned() else {
                return Some(self.built_in(token));
            };
            if self.active.contains(&token.text) {
                return Some(Token { is_painted: true, ..token });
            }
            if !self.call(token, &called) {
                return Some(token);
            }
        }
    }

    pub(super) fn expand_all(&mut self, tokens: Vec<Token>) -> Vec<Token> {
        let Some(first) = tokens.first() else { return tokens };
        if self.nesting >= MAX_NESTING {
            let message = format!("macros nest more than {MAX_NESTING} deep");
            self.fault(FaultKind::Limit, first.place, message);
        }
        self.spend(tokens.len(), first.place);
        self.nesting += 1;
        self.pending.push(Pending::Wall);
        self.pending.extend(tokens.into_iter().rev().map(Pending::Token));
        let expanded = std::iter::from_fn(|| self.next_expanded()).collect();
        self.pending.pop();
        self.nesting -= 1;
        expanded
    }

    fn spend(&mut self, tokens: usize, at: Span) {
        self.expanded_tokens += tokens;
        if self.expanded_tokens > MAX_EXPANDED_TOKENS {
            let limit = grouped(MAX_EXPANDED_TOKENS as u64);
            self.fault(FaultKind::Limit, at, format!("macros expand to over {limit} tokens"));
        } else if self.made_bytes > MAX_MADE_BYTES {
            let limit = size(MAX_MADE_BYTES as u64);
            self.fault(FaultKind::Limit, at, format!("`#` and `##` make over {limit} of text"));
        }
    }

    fn make(&mut self, text: &str, kind: Kind, like: Token) -> Token {
        self.made_bytes += text.len();
        Token { kind, text: text.into(), is_expanded: true, is_painted: false, ..like }
    }

    fn built_in(&mut self, token: Token) -> Token {
        let file = &self.innermost().outline.file;
        let (text, kind) = match token.text.as_str() {
            "__LINE__" => {
                (file.position(token.place.start as usize).line.to_string(), Kind::Number)
            }
            "__FILE__" => (quoted(file.name()), Kind::Literal),
            "__COUNTER__" => {
                self.is_repeatable = false;
                self.counter += 1;
                ((self.counter - 1).to_string(), Kind::Number)
            }
            _ => return token,
        };
        self.make(&text, kind, token)
    }

    /// Queues the expansion. False if a function-like macro is only named.
    fn call(&mut self, mut name: Token, called: &Macro) -> bool {
        let mut arguments = Vec::new();
        if let Some(count) = called.parameters {
            let next = self.next_unexpanded();
            if !next.is_some_and(|next| next.is("(")) {
                self.pending.extend(next.map(Pending::Token));
                return false;
            }
            let was_in_arguments = std::mem::replace(&mut self.is_in_arguments, true);
            let found = self.arguments(if called.is_variadic { count } else { usize::MAX });
            self.is_in_arguments = was_in_arguments;
            let Some((found, close)) = found else {
                self.fault(FaultKind::Syntax, name.place, "the macro's arguments never end");
                return false;
            };
            arguments = found;
            arguments.resize(count, Vec::new());
            name.place.end = name.place.end.max(close.place.end);
        }
        let mut tokens = self.substitute(called, &called.body, &arguments, name);
        if let Some(first) = tokens.first_mut() {
            (first.follows_space, first.starts_line) = (name.follows_space, name.starts_line);
        } else if let Some(mut next) = self.next_unexpanded() {
            next.follows_space |= name.follows_space;
            next.starts_line |= name.starts_line;
            self.pending.push(Pending::Token(next));
        }
        self.active.insert(called.name);
        self.pending.push(Pending::End(called.name));
        self.pending.extend(tokens.into_iter().rev().map(Pending::Token));
        true
    }

    /// The arguments and the closing parenthesis.
    fn arguments(&mut self, most: usize) -> Option<(Vec<Vec<Token>>, Token)> {
        let (mut done, mut current, mut depth) = (Vec::new(), Vec::new(), 0_usize);
        loop {
            let token = self.next_unexpanded()?;
            match token.text.as_str() {
                ")" if depth == 0 => {
                    done.push(current);
                    return Some((done, token));
                }
                "," if depth == 0 && done.len() + 1 < most => {
                    done.push(std::mem::take(&mut current));
                    continue;
                }
                "(" => depth += 1,
                ")" => depth -= 1,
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
        while !self.is_stopped
            && let Some(&(token, parameter)) = body.get(index)
        {
            index += 1;
            let own = Token { place: call.place, is_expanded: true, ..token };
            let next = body.get(index);
            let is_raw = is_pasting || next.is_some_and(|next| next.0.is("##"));
            let mut piece = match (parameter, next.and_then(|next| next.1)) {
                _ if token.is("##") => {
                    is_pasting = true;
                    continue;
                }
                (None, Some(operand)) if token.is("#") => {
                    index += 1;
                    vec![self.make(&quoted(&spell(&arguments[operand])), Kind::Literal, own)]
                }
                (Some(at), _) if is_raw => arguments[at].clone(),
                (Some(at), _) => expanded[at]
                    .get_or_insert_with(|| self.expand_all(arguments[at].clone()))
                    .clone(),
                _ if called.is_variadic && token.is("__VA_OPT__") => {
                    let inner = parenthesized(&body[index..]);
                    index += inner.len() + 2;
                    let is_nested = inner.iter().any(|it| it.0.is("__VA_OPT__"));
                    if arguments.last().is_some_and(|rest| !rest.is_empty()) && !is_nested {
                        self.substitute(called, inner, arguments, call)
                    } else {
                        Vec::new()
                    }
                }
                _ => vec![own],
            };
            // A long token counts as several, so that their text is bounded too.
            let weight: usize = piece.iter().map(|token| 1 + token.text.len() / 32).sum();
            self.spend(weight.max(1), call.place);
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
            left.truncate(left.len() - usize::from(last.is(",")));
            return;
        };
        let text = [last.text.as_str(), &first.text].concat();
        match lexeme_at(&text, 0).filter(|whole| whole.span.range() == (0..text.len())) {
            Some(whole) => {
                left.pop();
                *first = self.make(&text, whole.kind, Token { place: call.place, ..last });
            }
            None => first.follows_space = false,
        }
    }
}

/// What stands inside the parentheses that `body` starts with.
fn parenthesized(body: &[(Token, Option<usize>)]) -> &[(Token, Option<usize>)] {
    let mut depth = 0;
    let close = body.iter().position(|(token, _)| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth <= 0
    });
    body.get(1..close.unwrap_or(body.len())).unwrap_or_default()
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
