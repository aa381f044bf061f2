//! The names in a stretch of PTX, and the block that declares each.
//!
//! The parser resolves names to indices and keeps no place for them, so navigation reads the text.

use std::ops::Range;

const STATE_SPACES: [&str; 6] = [".reg", ".local", ".shared", ".param", ".const", ".global"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a> {
    pub text: &'a str,
    pub start: usize,
    pub role: Role,
    /// The innermost `{ }` around it, as an index into [`Names::parents`].
    block: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Use,
    Label,
    Variable,
    /// `%r<4>`, which declares `%r0` to `%r3`.
    Family(u64),
}

impl Name<'_> {
    pub fn bytes(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    fn declares(&self, text: &str) -> bool {
        match self.role {
            Role::Use => false,
            Role::Label | Role::Variable => self.text == text,
            Role::Family(count) => (text.strip_prefix(self.text))
                .and_then(|number| number.parse::<u64>().ok())
                .is_some_and(|number| number < count),
        }
    }
}

pub struct Names<'a> {
    pub all: Vec<Name<'a>>,
    /// Block 0 is the outermost, and its own parent.
    parents: Vec<usize>,
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

impl<'a> Names<'a> {
    pub fn read(text: &'a str, range: Range<usize>) -> Self {
        let mut names = Self { all: Vec::new(), parents: vec![0] };
        let bytes = &text.as_bytes()[..range.end];
        let (mut at, mut block, mut is_declaring) = (range.start, 0, false);
        while let Some(&byte) = bytes.get(at) {
            let end = token_end(bytes, at);
            match byte {
                b'{' => {
                    names.parents.push(block);
                    (block, is_declaring) = (names.parents.len() - 1, false);
                }
                b'}' => block = names.parents[block],
                b';' | b'=' | b')' => is_declaring = false,
                // After an opcode, as in `ld.param`, a state space declares nothing.
                b'.' if at == 0 || !is_in_name(bytes[at - 1]) => {
                    is_declaring |= STATE_SPACES.contains(&&text[at..end]);
                }
                b'%' | b'$' | b'_' | b'a'..=b'z' | b'A'..=b'Z' => {
                    let role = role(&text[end..range.end], is_declaring);
                    names.all.push(Name { text: &text[at..end], start: at, role, block });
                }
                _ => {}
            }
            at = end;
        }
        names
    }

    pub fn at(&self, offset: usize) -> Option<Name<'a>> {
        let after = self.all.partition_point(|name| name.start <= offset);
        self.all[..after].last().filter(|name| offset <= name.bytes().end).copied()
    }

    /// The declaration that `name` refers to, and the uses of the same thing. Without a declaration
    /// here, the uses that have none.
    pub fn resolve(&self, name: Name<'a>) -> (Option<Name<'a>>, Vec<Name<'a>>) {
        let is_family = matches!(name.role, Role::Family(_));
        let mut visible = vec![None; self.parents.len()];
        for other in
            self.all.iter().rev().filter(|o| o.declares(name.text) || (is_family && **o == name))
        {
            visible[other.block] = Some(*other);
        }
        for block in 1..visible.len() {
            visible[block] = visible[block].or(visible[self.parents[block]]);
        }
        let declaration = visible[name.block];
        let is_alike = |other: &Name| {
            if is_family { name.declares(other.text) } else { other.text == name.text }
        };
        let uses = (self.all.iter().copied())
            .filter(|other| other.role == Role::Use && is_alike(other))
            .filter(|other| visible[other.block] == declaration);
        (declaration, uses.collect())
    }
}

fn role(after: &str, is_declaring: bool) -> Role {
    let after = after.trim_start_matches([' ', '\t']);
    let count = after.strip_prefix('<').and_then(|rest| {
        rest[..rest.floor_char_boundary(32)].split_once('>')?.0.trim().parse().ok()
    });
    match (is_declaring, count) {
        (true, Some(count)) => Role::Family(count),
        (true, None) => Role::Variable,
        _ if after.starts_with(':') && !after.starts_with("::") => Role::Label,
        _ => Role::Use,
    }
}

/// Comments, strings, numbers and modifiers are single tokens, so no name is found inside them.
fn token_end(bytes: &[u8], start: usize) -> usize {
    let past = |from: usize, end: &[u8]| {
        memchr::memmem::find(&bytes[from..], end).map_or(bytes.len(), |at| from + at + end.len())
    };
    let word = |from: usize| from + bytes[from..].iter().take_while(|&&b| is_in_name(b)).count();
    match &bytes[start..] {
        [b'/', b'/', ..] => past(start, b"\n"),
        [b'/', b'*', ..] => past(start + 2, b"*/"),
        [b'"', rest @ ..] => {
            memchr::memchr2(b'"', b'\n', rest).map_or(bytes.len(), |at| start + at + 2)
        }
        [b':', b':', ..] => word(start + 2),
        [first, ..] if is_in_name(*first) || matches!(first, b'.' | b'%') => word(start + 1),
        _ => start + 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_declaration_wins() {
        let text = "(.param .u64 p) { .reg .b32 %r<3>, t; ld.param.u32 t, [p]; // t\n\
            { .reg .b32 t; L: mov.b64 %r2, {t, t}; bra L; } { L: bra L; } add.u32 t, %r2, %r3; }";
        let names = Names::read(text, 0..text.len());
        let resolved = |before: &str| {
            let offset = text.find(before).unwrap() + before.len();
            let (declaration, uses) = names.resolve(names.at(offset).unwrap());
            (declaration.map(|name| &text[..name.start]), uses.len())
        };
        for (before, declared_after, uses) in [
            ("add.u32 ", "%r<3>, ", 2),
            ("%r2, {", "{ .reg .b32 ", 2),
            ("t, [", ".u64 ", 1),
            ("L: bra ", "} { ", 1),
            ("mov.b64 ", ") { .reg .b32 ", 2),
        ] {
            let (declaration, count) = resolved(before);
            assert!(declaration.unwrap().ends_with(declared_after) && count == uses, "{before}");
        }
        assert_eq!(resolved("t, %r2, "), (None, 1));
    }
}
