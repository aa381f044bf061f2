//! Parses text, mending the slips of code that was never compiled.

use std::cell::RefCell;
use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, Parser, Tree};

/// The parser reports progress about every hundred steps. Recovering from errors in text that is
/// no C++ can take far more steps than there are bytes.
const BYTES_PER_REPORT: usize = 16;
const SPARE_REPORTS: usize = 2_000;

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new({
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_cuda::LANGUAGE.into()).expect("the grammar fits its runtime");
        parser
    });
}

/// `None` if the text takes too much work.
pub fn parse(text: &[u8]) -> Option<Tree> {
    let mut reports = SPARE_REPORTS + text.len() / BYTES_PER_REPORT;
    let mut progress = |_: &_| {
        reports = reports.saturating_sub(1);
        if reports == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    PARSER.with_borrow_mut(|parser| {
        parser.reset();
        let options = ParseOptions::new().progress_callback(&mut progress);
        parser.parse_with_options(
            &mut |at, _| text.get(at..).unwrap_or_default(),
            None,
            Some(options),
        )
    })
}

/// Parses again with semicolons added and ellipses removed, if that leaves fewer errors.
pub fn parse_mended(text: &mut Vec<u8>) -> Option<Tree> {
    let tree = parse(text)?;
    if !tree.root_node().has_error() {
        return Some(tree);
    }
    let mended = mend(text);
    match (mended != *text).then(|| parse(&mended)).flatten() {
        Some(better) if damage(better.root_node()) < damage(tree.root_node()) => {
            *text = mended;
            Some(better)
        }
        _ => Some(tree),
    }
}

fn damage(root: Node) -> usize {
    let (mut total, mut pending) = (0, vec![root]);
    while let Some(node) = pending.pop() {
        total +=
            if node.is_error() { 10 + node.byte_range().len() } else { node.is_missing().into() };
        pending.extend(node.children(&mut node.walk()).filter(Node::has_error));
    }
    total
}

fn mend(text: &[u8]) -> Vec<u8> {
    let mut mended = text.to_vec();
    let (mut start, mut statement, mut depth) = (0, 0, 0_i64);
    for end in memchr::memchr_iter(b'\n', text) {
        let line = text[start..end].trim_ascii();
        let count = |byte| memchr::memchr_iter(byte, line).count() as i64;
        depth = (depth + count(b'(') - count(b')')).max(0);
        if line.len() > 2 && depth == 0 && line.iter().all(|byte| b".;".contains(byte)) {
            mended[start..end].fill(b' ');
            statement = end;
        } else if line.last().is_some_and(|last| b";{}:".contains(last)) && depth == 0 {
            statement = end;
        } else if depth == 0
            && !line.is_empty()
            && lacks_semicolon(&text[statement..end], &text[end..])
        {
            mended[end] = b';';
            statement = end;
        }
        start = end + 1;
    }
    mended
}

fn lacks_semicolon(statement: &[u8], rest: &[u8]) -> bool {
    const OPENERS: [&[u8]; 10] = [
        b"if",
        b"for",
        b"while",
        b"else",
        b"switch",
        b"do",
        b"template",
        b"struct",
        b"class",
        b"namespace",
    ];
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (statement, rest) = (statement.trim_ascii(), rest.trim_ascii_start());
    let first = statement.split(|byte| !is_word(byte)).next().unwrap_or_default();
    let ends_value = statement.last().is_some_and(|last| is_word(last) || b")]\"".contains(last));
    let starts_anew = rest.first().is_none_or(|next| is_word(next) || *next == b'}');
    let does_something = statement.iter().any(|byte| b"(=*[".contains(byte));
    ends_value
        && starts_anew
        && does_something
        && !OPENERS.contains(&first)
        && !rest.starts_with(b"const\n")
}
