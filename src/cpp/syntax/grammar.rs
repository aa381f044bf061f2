//! Runs tree-sitter.

use std::cell::RefCell;
use std::ops::ControlFlow;

use tree_sitter::{ParseOptions, Parser, Tree};

/// The parser reports progress about every hundred steps. Recovering from errors in text that is
/// no C++ can take far more steps than there are bytes.
const BYTES_PER_REPORT: usize = 8;
const SPARE_REPORTS: usize = 200;

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new({
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_cuda::LANGUAGE.into()).expect("the grammar fits its runtime");
        parser
    });
}

/// `None` if the text takes too much work.
pub fn parse(text: &str) -> Option<Tree> {
    let mut reports = SPARE_REPORTS + text.len() / BYTES_PER_REPORT;
    let mut progress = |_: &_| {
        reports = reports.saturating_sub(1);
        if reports == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    PARSER.with_borrow_mut(|parser| {
        parser.reset();
        let options = ParseOptions::new().progress_callback(&mut progress);
        let mut read = |at, _| text.as_bytes().get(at..).unwrap_or_default();
        parser.parse_with_options(&mut read, None, Some(options))
    })
}
