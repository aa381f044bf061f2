//! Looks ahead in a run of tokens, by brackets alone.

use crate::preprocess::{Kind, Token};

/// Template arguments longer than this are not looked through.
const MAX_ANGLE_TOKENS: usize = 2_000;

/// Tokens with each bracket's partner. Past either end, every token is the empty word.
#[derive(Debug, Default)]
pub struct Tokens {
    all: Vec<Token>,
    partners: Vec<u32>,
}

const ALONE: u32 = u32::MAX;

impl Tokens {
    pub fn new(all: Vec<Token>) -> Self {
        let (mut partners, mut open) = (vec![ALONE; all.len()], Vec::<usize>::new());
        for (index, token) in all.iter().enumerate() {
            let opener = match token.text.as_str() {
                "(" | "[" | "{" => {
                    open.push(index);
                    continue;
                }
                ")" => "(",
                "]" => "[",
                "}" => "{",
                _ => continue,
            };
            // A brace closes whatever was left open inside it.
            while opener == "{" && open.pop_if(|last| !all[*last].is("{")).is_some() {}
            if let Some(first) = open.pop_if(|last| all[*last].is(opener)) {
                (partners[first], partners[index]) = (index as u32, first as u32);
            }
        }
        Self { all, partners }
    }

    pub fn all(&self) -> &[Token] {
        &self.all
    }

    pub fn text(&self, index: usize) -> &'static str {
        self.all.get(index).map_or("", |token| token.text.as_str())
    }

    pub fn before(&self, index: usize) -> &'static str {
        self.text(index.wrapping_sub(1))
    }

    pub fn kind(&self, index: usize) -> Option<Kind> {
        self.all.get(index).map(|token| token.kind)
    }

    /// A name that is no keyword.
    pub fn is_identifier(&self, index: usize) -> bool {
        self.kind(index) == Some(Kind::Name) && !super::keywords::is_keyword(self.text(index))
    }

    pub fn partner(&self, index: usize) -> Option<usize> {
        self.partners.get(index).filter(|at| **at != ALONE).map(|at| *at as usize)
    }

    /// The position after the token, or after the whole group that it opens.
    pub fn after(&self, index: usize) -> usize {
        self.partner(index).unwrap_or(index).max(index) + 1
    }

    /// The position after the parentheses at `index`, if there are any.
    pub fn after_parentheses(&self, index: usize) -> usize {
        if self.text(index) == "(" { self.after(index) } else { index }
    }

    /// The positions from `start` up to `end` that lie in no bracket.
    pub fn outermost(&self, start: usize, end: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start), |at| Some(self.after(*at)))
            .take_while(move |at| *at < end)
    }

    /// The `>` that would close template arguments opened at `index`.
    pub fn closing_angle(&self, index: usize) -> Option<usize> {
        let mut depth = 0;
        for at in self.outermost(index, self.all.len()).take(MAX_ANGLE_TOKENS) {
            match self.text(at) {
                "<" => depth += 1,
                ">" if depth == 1 => return Some(at),
                ">" => depth -= 1,
                ";" | ")" | "]" | "}" => break,
                _ => {}
            }
        }
        None
    }

    /// If the `<<<` of a launch starts at `index`: where its sizes start, and where its `>>>` does.
    pub fn launch_at(&self, index: usize) -> Option<(usize, usize)> {
        let sizes = match [self.text(index), self.text(index + 1)] {
            ["<<<", _] => index + 1,
            ["<<", "<"] => index + 2,
            _ => return None,
        };
        let inside = self.outermost(sizes, self.all.len()).take_while(|at| self.text(*at) != ";");
        let end = inside
            .into_iter()
            .find(|at| [0, 1, 2, 3].map(|next| self.text(at + next)) == [">", ">", ">", "("])?;
        Some((sizes, end))
    }

    /// The position after a name such as `a::b<c>::d`, if one starts at `index`.
    pub fn after_path(&self, index: usize) -> Option<usize> {
        let mut at = index + usize::from(self.text(index) == "::");
        loop {
            at += usize::from(self.text(at) == "template");
            if !self.is_identifier(at) {
                return None;
            }
            at += 1;
            if self.text(at) == "<" {
                at = self.closing_angle(at)? + 1;
            }
            let goes_on = self.is_identifier(at + 1) || self.text(at + 1) == "template";
            if self.text(at) != "::" || !goes_on {
                return Some(at);
            }
            at += 1;
        }
    }
}
