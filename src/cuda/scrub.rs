//! Blanks what the grammar stumbles over, keeping every offset, and notes what it meant.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::ir::Qualifier;
use crate::preprocess::words;
use crate::source::Span;

#[derive(Clone, Copy, Debug)]
pub enum Mark {
    Flag(Qualifier),
    /// Each with its arguments, parentheses included.
    Alignment(Span),
    LaunchBounds(Span),
    Cluster(Span),
}

/// By the offset of what was blanked.
pub type Marks = BTreeMap<u32, Mark>;

/// Stands for the first digit of a number that is to be parsed as a name.
pub const DISGUISED_DIGIT: u8 = b'$';

const NOISE: [&str; 13] = [
    "__forceinline__",
    "__noinline__",
    "__inline__",
    "__inline",
    "__forceinline",
    "__restrict__",
    "__restrict",
    "__grid_constant__",
    "__extension__",
    "CUDART_CB",
    "CUDA_CB",
    "__stdcall",
    "__cdecl",
];

pub fn scrub(text: &str) -> (Vec<u8>, Marks) {
    let tokens: Vec<Span> = words(text).collect();
    let word = |index: usize| tokens.get(index).map_or("", |span| &text[span.range()]);
    let types: FxHashSet<&str> = (1..tokens.len())
        .filter(|&index| {
            matches!(word(index - 1), "typename" | "class" | "struct" | "using" | "enum")
        })
        .map(word)
        .collect();
    let (mut bytes, mut marks) = (text.as_bytes().to_vec(), Marks::new());
    let mut index = 0;
    while let Some(&token) = tokens.get(index) {
        let group = || {
            let mut depth = 0;
            (index + 1..tokens.len().min(index + 500))
                .find(|&at| {
                    depth += i32::from(word(at) == "(") - i32::from(word(at) == ")");
                    depth <= 0
                })
                .filter(|&close| close > index + 1)
        };
        let mut last = Some(index);
        let mut with_arguments = |mark: fn(Span) -> Mark| {
            last = group();
            last.map(|close| mark(Span { start: tokens[index + 1].start, end: tokens[close].end }))
        };
        let mark = match word(index) {
            "__global__" => Some(Mark::Flag(Qualifier::Global)),
            "__device__" => Some(Mark::Flag(Qualifier::Device)),
            "__host__" => Some(Mark::Flag(Qualifier::Host)),
            "__shared__" => Some(Mark::Flag(Qualifier::Shared)),
            "__constant__" => Some(Mark::Flag(Qualifier::Constant)),
            "__managed__" => Some(Mark::Flag(Qualifier::Managed)),
            "__align__" | "alignas" | "__builtin_align__" => with_arguments(Mark::Alignment),
            "__launch_bounds__" => with_arguments(Mark::LaunchBounds),
            "__cluster_dims__" => with_arguments(Mark::Cluster),
            "__attribute__" | "__declspec" | "_Pragma" | "__pragma" | "__maxnreg__" => {
                last = group();
                (index..last.unwrap_or(index)).find_map(|at| match word(at) {
                    "packed" | "__packed__" => Some(Mark::Flag(Qualifier::Packed)),
                    "cleanup" | "__cleanup__" => Some(Mark::Flag(Qualifier::Cleanup)),
                    "aligned" | "align" if word(at + 3) == ")" => Some(Mark::Alignment(Span {
                        start: tokens[at + 1].start,
                        end: tokens[at + 3].end,
                    })),
                    _ => None,
                })
            }
            "(" => {
                // The grammar takes `(n) * 4`, which macros leave everywhere, for a cast.
                let is_operand = index > 0 && is_before_operand(word(index - 1));
                let mut name = index + 1;
                while [word(name + 1), word(name + 2)] == [":", ":"] {
                    name += 3;
                }
                let is_value = || !types.contains(word(name)) && is_plain_name(word(name));
                if is_operand
                    && word(name + 1) == ")"
                    && matches!(word(name + 2), "*" | "+" | "-" | "&")
                    && is_value()
                {
                    bytes[token.start as usize] = b' ';
                    bytes[tokens[name + 1].start as usize] = b' ';
                }
                last = None;
                None
            }
            ")" => {
                // The grammar takes `sizeof(int)-1` for a cast of -1, so the number becomes a name.
                let number = word(index + 2);
                if matches!(word(index + 1), "+" | "-")
                    && number.starts_with(|first: char| first.is_ascii_digit())
                    && number.bytes().all(|byte| byte.is_ascii_alphanumeric())
                    && tokens[index + 1].end == tokens[index + 2].start
                {
                    bytes[tokens[index + 2].start as usize] = DISGUISED_DIGIT;
                }
                last = None;
                None
            }
            "__typeof__" => {
                bytes[token.range()].copy_from_slice(b"decltype  ");
                last = None;
                None
            }
            "typeid" | "va_arg" => {
                // The grammar has no place for their types, and their values are not followed.
                let whole = group().map(|close| token.start as usize..tokens[close].end as usize);
                if let Some(whole) = whole.map(|range| &mut bytes[range]).filter(|it| it.len() > 7)
                {
                    whole.fill(b' ');
                    whole[..7].copy_from_slice(b"__any()");
                }
                last = None;
                None
            }
            "new" => {
                // The grammar has no `new const T *[n]`.
                if word(index + 1) == "const" {
                    bytes[tokens[index + 1].range()].fill(b' ');
                }
                let open =
                    (index + 2..index + 12).find(|&at| matches!(word(at), "[" | ";" | "(" | ")"));
                let stars = (index..open.filter(|&at| word(at) == "[").unwrap_or(index)).rev();
                stars
                    .take_while(|&at| word(at) == "*")
                    .for_each(|at| bytes[tokens[at].start as usize] = b' ');
                last = None;
                None
            }
            other => {
                last = last.filter(|_| NOISE.contains(&other));
                None
            }
        };
        marks.extend(mark.map(|mark| (token.start, mark)));
        if let Some(last) = last {
            bytes[token.start as usize..tokens[last].end as usize].fill(b' ');
        }
        index = last.unwrap_or(index) + 1;
    }
    (bytes, marks)
}

fn is_before_operand(word: &str) -> bool {
    word == "return" || (word.len() == 1 && "(,=+-*/%<&|?:[{!".contains(word))
}

fn is_plain_name(word: &str) -> bool {
    const TYPES: [&str; 12] = [
        "int",
        "long",
        "short",
        "char",
        "unsigned",
        "signed",
        "float",
        "double",
        "bool",
        "void",
        "uint",
        "CUdeviceptr",
    ];
    word.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && !word.ends_with("_t")
        && !TYPES.contains(&word)
}
