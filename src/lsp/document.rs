//! The editor's buffers, and the names that the analysis knows them by.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use gen_lsp_types::{self as lsp, TextDocumentContentChangeEvent as Change, Uri};
use url::Url;

use super::positions::Encoding;
use crate::source::SourceFile;
use crate::toolchain::RealPath;

/// Open buffers by name.
pub type Documents = BTreeMap<Arc<str>, Document>;

/// One state of a buffer. Its name is its canonical path, so that an `#include` finds it.
#[derive(Clone)]
pub struct Document {
    /// As the client spells it.
    pub uri: Uri,
    pub version: i32,
    /// Unlike the version, never used twice, even when a file is closed and opened again.
    pub revision: u64,
    /// `None` if it is no file, as a new or a historic buffer is not.
    pub path: Option<PathBuf>,
    pub file: Arc<SourceFile<'static>>,
}

impl Document {
    pub fn open(item: lsp::TextDocumentItem) -> Self {
        let path = path_of(&item.uri);
        let name = match &path {
            Some(path) => path.to_string_lossy().into_owned(),
            None => {
                let language = serde_json::json!(item.language_id);
                let extension = match language.as_str() {
                    Some("python") => Some("py"),
                    Some("julia") => Some("jl"),
                    id => id.filter(|id| ["ptx", "sass", "c", "cpp"].contains(id)),
                };
                format!("{}.{}", item.uri.as_ref(), extension.unwrap_or("cu"))
            }
        };
        let file = Arc::new(SourceFile::new(name, with_known_line_ends(item.text)));
        Self { uri: item.uri, version: item.version, revision: next_revision(), path, file }
    }

    pub fn name(&self) -> &Arc<str> {
        self.file.name()
    }

    /// Whether it is C++ by its name, and so something that a build may have come from.
    pub fn is_source(&self) -> bool {
        crate::engine::sources::has_source_extension(self.name())
    }

    pub fn edit(&mut self, version: i32, changes: Vec<Change>, encoding: Encoding) {
        let mut changes = changes.into_iter().peekable();
        let mut text = None::<String>;
        let mut untouched;
        while let Some(change) = changes.next() {
            let mut edited = text.take().unwrap_or_else(|| self.file.text().to_owned());
            match change {
                Change::TextDocumentContentChangeWholeDocument(whole) => {
                    (edited, untouched) = (with_known_line_ends(whole.text), 0);
                }
                Change::TextDocumentContentChangePartial(part) => {
                    let start = encoding.offset(&self.file, part.range.start);
                    let end = encoding.offset(&self.file, part.range.end).max(start);
                    edited.replace_range(start..end, &with_known_line_ends(part.text));
                    untouched = start;
                }
            }
            // Editors send a "replace all" from the bottom up, for which the old positions hold.
            let is_earlier = |next: &Change| {
                matches!(next, Change::TextDocumentContentChangePartial(part)
                    if encoding.offset(&self.file, part.range.start.max(part.range.end)) < untouched)
            };
            if changes.peek().is_some_and(is_earlier) {
                text = Some(edited);
            } else {
                self.file = Arc::new(SourceFile::new(self.name().clone(), edited));
            }
        }
        (self.version, self.revision) = (version, next_revision());
    }
}

fn next_revision() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The protocol also ends a line at a carriage return alone.
fn with_known_line_ends(text: String) -> String {
    let bytes = text.as_bytes();
    if memchr::memchr_iter(b'\r', bytes).all(|at| bytes.get(at + 1) == Some(&b'\n')) {
        return text;
    }
    text.split("\r\n").map(|part| part.replace('\r', "\n")).collect::<Vec<_>>().join("\r\n")
}

pub fn path_of(uri: &Uri) -> Option<PathBuf> {
    let url = Url::parse(uri.as_ref()).ok().filter(|url| url.scheme() == "file")?;
    Some(canonical(&url.to_file_path().ok()?))
}

/// Also for a file that is not saved yet.
pub fn canonical(path: &Path) -> PathBuf {
    let in_folder = || Some(path.parent()?.real_path().ok()?.join(path.file_name()?));
    let absolute = || std::path::absolute(path).ok();
    path.real_path().ok().or_else(in_folder).or_else(absolute).unwrap_or_else(|| path.into())
}

/// The one name of a file that an analysis reached as `name`.
pub fn canonical_name(name: &str, documents: &Documents) -> Arc<str> {
    match documents.get_key_value(name) {
        Some((name, _)) => name.clone(),
        None => canonical(Path::new(name)).to_string_lossy().into(),
    }
}

pub fn file_uri(path: &Path) -> Option<Uri> {
    Url::from_file_path(path).ok().map(|url| Uri::from(String::from(url)))
}

pub fn uri_of(name: &str, documents: &Documents) -> Option<Uri> {
    documents.get(name).map(|open| open.uri.clone()).or_else(|| file_uri(Path::new(name)))
}

pub fn named<'a>(uri: &Uri, documents: &'a Documents) -> Option<&'a Document> {
    let by_path = || documents.get(&*path_of(uri)?.to_string_lossy());
    documents.values().find(|open| open.uri == *uri).or_else(by_path)
}
