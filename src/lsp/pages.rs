//! The rules' pages as files, which a diagnostic can link to without a network.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use gen_lsp_types::Uri;

use super::document::file_uri;
use crate::rules::Rule;

/// `None` if the page cannot be written.
pub fn link(rule: &'static Rule) -> Option<Uri> {
    static WRITTEN: Mutex<Vec<(&str, Option<Uri>)>> = Mutex::new(Vec::new());
    let mut written = WRITTEN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, uri)) = written.iter().find(|(name, _)| *name == rule.name) {
        return uri.clone();
    }
    let uri = write(rule).and_then(|path| file_uri(&path));
    written.push((rule.name, uri.clone()));
    uri
}

fn write(rule: &Rule) -> Option<PathBuf> {
    let folder =
        crate::toolchain::cache_folder()?.join(concat!("rules-", env!("CARGO_PKG_VERSION")));
    let path = folder.join(format!("{}.md", rule.name));
    if std::fs::read(&path).is_ok_and(|saved| saved == rule.page.as_bytes()) {
        return Some(path);
    }
    std::fs::create_dir_all(&folder).ok()?;
    // Another server may be writing or showing the same page.
    let mut draft = tempfile::NamedTempFile::new_in(&folder).ok()?;
    draft.write_all(rule.page.as_bytes()).ok()?;
    draft.persist(&path).ok()?;
    Some(path)
}
