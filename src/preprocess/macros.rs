//! Macro definitions.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use ustr::{Ustr, UstrMap};
use xxhash_rust::xxh3::Xxh3;

use super::lexer::{Kind, Token, lexemes};

pub type Macros = UstrMap<Arc<Macro>>;

#[derive(Debug)]
pub struct Macro {
    pub name: Ustr,
    /// `None` for an object-like macro. A variadic one's last takes the rest.
    pub parameters: Option<usize>,
    pub is_variadic: bool,
    /// Each token with the parameter that it names.
    pub body: Vec<(Token, Option<usize>)>,
    /// Equal for two definitions that expand alike.
    pub fingerprint: u64,
}

impl Macro {
    /// From what follows `#define`.
    pub fn parse(line: &[Token]) -> Result<Arc<Self>, &'static str> {
        let Some((name, mut body)) = line.split_first().filter(|line| line.0.kind == Kind::Name)
        else {
            return Err("`#define` needs a name");
        };
        let (mut names, mut parameters, mut is_variadic) = (UstrMap::default(), None, false);
        if body.first().is_some_and(|next| next.is("(") && !next.follows_space) {
            let close = body.iter().position(|token| token.is(")"));
            let close = close.ok_or("the macro's parameters never end")?;
            let list = &body[1..close];
            is_variadic = list.last().is_some_and(|last| last.is("..."));
            let each = list.split(|token| token.is(",")).filter_map(<[Token]>::first);
            let each =
                each.map(|it| if it.is("...") { Ustr::from("__VA_ARGS__") } else { it.text });
            parameters = Some(each.clone().count());
            names.extend(each.zip(0..));
            body = &body[close + 1..];
        }
        // nvcc takes `#define UNROLL #pragma unroll`, and such a pragma changes no meaning.
        if matches!(body, [hash, word, ..] if hash.is("#") && word.is("pragma") && !names.contains_key(&word.text))
        {
            body = &[];
        }
        let body: Vec<_> = body.iter().map(|it| (*it, names.get(&it.text).copied())).collect();
        let mut hasher = Xxh3::new();
        (parameters, is_variadic).hash(&mut hasher);
        for (token, parameter) in &body {
            (token.text.precomputed_hash(), token.follows_space, parameter).hash(&mut hasher);
        }
        let fingerprint = hasher.finish();
        Ok(Arc::new(Self { name: name.text, parameters, is_variadic, body, fingerprint }))
    }

    /// From the text that would follow `#define`.
    pub fn from_text(text: &str) -> Result<Arc<Self>, &'static str> {
        Self::parse(&lexemes(text, 0).map(|lexeme| lexeme.intern(text)).collect::<Vec<_>>())
    }
}
