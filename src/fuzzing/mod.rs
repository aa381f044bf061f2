//! Each parser behind one function that takes any bytes, for cargo-fuzz and the mutation tests.
//!
//! Unlike a real run, these do not catch panics.

#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use crate::engine::{self, Reader};
use crate::model::Unchecked;
use crate::report::{self, CheckFormat, View};
use crate::settings::{self, Settings};
use crate::source::{SourceFile, Sources, decode};
use crate::{preprocess, trace};

/// Every `#include` and source line is missing.
struct NoFiles;

impl Sources for NoFiles {
    fn open(&self, _name: &str) -> Option<Arc<SourceFile<'static>>> {
        None
    }
}

/// Reads, judges and renders `bytes` as the file `name`. Says whether they could be read.
pub fn lint(name: &str, bytes: &[u8]) -> bool {
    let mut settings = Settings::default();
    settings.detail = bytes.len().is_multiple_of(2);
    if settings.detail {
        settings.lines = crate::model::LineScope::AnyCode;
    }
    settings
        .rules
        .targets
        .devices
        .extend("H100".parse().ok().filter(|_| bytes.len().is_multiple_of(3)));
    let Ok(facts) = (Reader { settings: &settings, sources: &NoFiles }).read(&name.into(), bytes)
    else {
        return false;
    };
    let outcome = engine::judge(facts, &settings, &NoFiles);
    let has_panicked = outcome.unchecked.iter().any(|entry| entry.reason == Unchecked::BUG);
    assert!(!has_panicked, "the host analysis caught a panic");
    let view = View { color: false, width: Some(80), sources: &NoFiles };
    report::write_check(&mut std::io::sink(), &outcome, CheckFormat::Human, view).is_ok()
}

/// Says whether the macros could be expanded without a fault.
pub fn expand(bytes: &[u8]) -> bool {
    let file = SourceFile::new("input.cu", decode(bytes));
    preprocess::expand(&file, preprocess::Options::new(&NoFiles, &Default::default())).1.is_empty()
}

/// Says whether `bytes` are a baseline, a saved report or a configuration.
pub fn load_stored(bytes: &[u8]) -> bool {
    let file = SourceFile::new("ptxlint.toml", decode(bytes));
    settings::baseline::parse(file.text()).is_ok()
        | report::diff::read_saved(file.text()).is_ok()
        | settings::config::parse(&file, Path::new("")).is_ok()
}

/// Says whether `bytes` are a whole saved trace.
pub fn replay(bytes: &[u8]) -> bool {
    let settings = Settings::default();
    let mut session =
        trace::Session::new(Reader { settings: &settings, sources: &NoFiles }, &|_| {});
    let is_whole = trace::recording::replay_from(std::io::Cursor::new(bytes), &mut session).is_ok();
    session.finish();
    is_whole
}
