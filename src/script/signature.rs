//! The parameters of the kernels in CUDA C++, and whether a script's arguments suit them.
//!
//! Only types that are written out are judged. Anything behind a macro, an alias or a template is not.

use super::library::arrays::dtype_of;
use super::value::{Class, Dtype, Home, Int, Type, Value};
use crate::model::Frontend;
use crate::model::host::Mismatch;
use crate::preprocess::lexemes;

const QUALIFIERS: [&str; 5] =
    ["const", "volatile", "__restrict__", "__restrict", "__grid_constant__"];

#[derive(Clone)]
pub struct Signature {
    pub name: String,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    /// Without qualifiers: `unsigned int *`.
    pub written: String,
    pub is_pointer: bool,
    /// Its own, or what it points to.
    pub dtype: Option<Dtype>,
}

/// The kernels that are no templates, and whose parameters no condition or macro can change.
pub fn all(source: &str) -> Vec<Signature> {
    let tokens: Vec<&str> = lexemes(source, 0).map(|word| &source[word.span.range()]).collect();
    let macros: Vec<&str> =
        tokens.windows(3).filter(|it| it[..2] == ["#", "define"]).map(|it| it[2]).collect();
    let mut found: Vec<Signature> = Vec::new();
    for (start, _) in tokens.iter().enumerate().filter(|(_, token)| **token == "__global__") {
        let mut before =
            tokens[..start].iter().rev().take_while(|it| !matches!(**it, ";" | "{" | "}"));
        if !before.any(|token| *token == "template") {
            found.extend(signature(&tokens[start + 1..], &macros));
        }
    }
    // A name that is there twice is overloaded, or depends on a condition.
    let names: Vec<String> = found.iter().map(|it| it.name.clone()).collect();
    found.retain(|it| names.iter().filter(|name| **name == it.name).count() == 1);
    found
}

fn signature(mut tokens: &[&str], macros: &[&str]) -> Option<Signature> {
    let (name, list) = loop {
        let open = tokens.iter().take(16).position(|token| *token == "(")?;
        let close = open + tokens[open..].iter().position(|token| *token == ")")?;
        let name = *tokens.get(open.checked_sub(1)?)?;
        if !name.starts_with("__") {
            break (name, (tokens.get(close + 1) == Some(&"{")).then(|| &tokens[open + 1..close])?);
        }
        tokens = &tokens[close + 1..];
    };
    if list.iter().any(|token| matches!(*token, "#" | "(" | "<" | "=")) || macros.contains(&name) {
        return None;
    }
    let items = list.split(|token| *token == ",").filter(|item| !matches!(item, [] | ["void"]));
    let parameters = items.map(|item| parameter(item, macros)).collect::<Option<_>>()?;
    Some(Signature { name: name.to_owned(), parameters })
}

fn parameter(tokens: &[&str], macros: &[&str]) -> Option<Parameter> {
    let (tokens, is_array) = match tokens {
        [start @ .., "[", "]"] => (start, true),
        _ => (tokens, false),
    };
    let words: Vec<&str> =
        tokens.iter().copied().filter(|it| !QUALIFIERS.contains(it) && *it != "*").collect();
    let (name, ty) = words
        .split_last()
        .filter(|(name, ty)| !ty.is_empty() && **name != "]" && !macros.contains(name))?;
    let stars = tokens.iter().filter(|token| **token == "*").count() + usize::from(is_array);
    let is_plain = stars <= 1 && !ty.iter().any(|word| macros.contains(word));
    Some(Parameter {
        name: (*name).to_owned(),
        written: format!("{} {}", ty.join(" "), "*".repeat(stars)).trim_end().to_owned(),
        is_pointer: stars > 0,
        dtype: if is_plain { dtype(ty) } else { None },
    })
}

fn dtype(words: &[&str]) -> Option<Dtype> {
    let is_unsigned = words.contains(&"unsigned");
    let rest: Vec<&str> =
        words.iter().copied().filter(|it| !matches!(*it, "unsigned" | "signed")).collect();
    let bits = match rest[..] {
        ["float"] => return Some(Dtype::FLOAT32),
        ["double"] => return Some(Dtype::FLOAT64),
        ["half" | "__half"] => return Dtype::named("float16"),
        ["bool"] => return Some(Dtype::BOOL),
        ["size_t"] => return Dtype::named("uint64"),
        [fixed] if fixed.contains("int") && fixed.ends_with("_t") => {
            return Dtype::named(fixed.strip_suffix("_t")?);
        }
        ["char"] => 8,
        ["short"] | ["short", "int"] => 16,
        [] | ["int"] => 32,
        // A plain `long` depends on the system.
        ["long", "long"] | ["long", "long", "int"] => 64,
        _ => return None,
    };
    Dtype::named(&format!("{}int{bits}", if is_unsigned { "u" } else { "" }))
}

impl Parameter {
    /// What is wrong with passing `value`, and whether no program could mean it.
    pub fn mismatch(&self, value: &Value, frontend: Frontend) -> Option<(Mismatch, bool)> {
        let wanted = self.dtype?;
        let given = match value {
            Value::Array(array) if array.home == Home::Host && self.is_pointer => {
                return Some((Mismatch::HostArray, false));
            }
            // A host array of one element is passed by value.
            Value::Array(array) if !self.is_pointer => {
                return (array.home == Home::Device && !(wanted.is_integer() && wanted.bytes == 8))
                    .then_some((Mismatch::ArrayForScalar, true));
            }
            Value::Array(array) => array.dtype?,
            // cuda-python converts Python's numbers by rules of its own.
            _ if frontend == Frontend::CudaPython => return None,
            _ => dtype_of(value)?,
        };
        let is_same_class =
            given.class == wanted.class || (given.is_integer() && wanted.is_integer());
        let (given_name, wanted_name) = (given.name(), wanted.name());
        let is_same_size = given.bytes == wanted.bytes;
        if let Value::Array(_) = value {
            // Bytes and the halves of complex numbers are read as other types on purpose.
            let is_raw = wanted.bytes == 1 || given.class == Class::Complex;
            let mismatch = Mismatch::Elements { given: given_name, wanted: wanted_name };
            let is_proven = is_same_class && given.class == Class::Float;
            return (!(is_raw || is_same_class && is_same_size)).then_some((mismatch, is_proven));
        }
        let is_pythons =
            matches!(value, Value::Int(Int { ty: Type::Native, .. }) | Value::Float(_, None));
        let suits = match frontend {
            _ if self.is_pointer => given.is_integer(),
            // It takes only NumPy's scalars, and packs each by its own size.
            Frontend::PyCuda => !is_pythons && is_same_class && is_same_size,
            // The kernel reads the low bytes of a wider integer.
            _ => {
                is_same_class
                    && (is_same_size || (given.is_integer() && given.bytes > wanted.bytes))
            }
        };
        let is_proven =
            !is_same_class || !wanted.is_integer() || (is_pythons && frontend == Frontend::PyCuda);
        (!suits).then_some((
            Mismatch::Scalar { given: given_name, wanted: wanted_name, is_pythons },
            is_proven,
        ))
    }
}
