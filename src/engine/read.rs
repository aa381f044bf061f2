//! Decides a file's format by its content and hands it to the reader for that.

use std::sync::Arc;

use super::{Facts, binaries, gate, logs, ptx, sources};
use crate::settings::Settings;
use crate::source::{self, MAX_TEXT_BYTES, SourceFile, Sources};
use crate::text;

/// Why a file gave no facts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unread {
    /// It is something else, or holds no CUDA code. In a folder it is passed over.
    Foreign(String),
    /// It is of a known format, but damaged or past a limit.
    Broken(String),
}

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub settings: &'a Settings,
    /// For `#include`.
    pub sources: &'a dyn Sources,
}

impl Reader<'_> {
    pub fn read(self, name: &Arc<str>, bytes: &[u8]) -> Result<Facts, Unread> {
        let facts = if binaries::is_binary(bytes) {
            binaries::read(self, name, bytes)?
        } else if bytes.len() > MAX_TEXT_BYTES {
            let limit = text::size(MAX_TEXT_BYTES as u64);
            return Err(Unread::Broken(format!("it is over the limit of {limit} for a text file")));
        } else {
            self.read_text(&SourceFile::new(name.clone(), source::decode(bytes)))?
        };
        Ok(Facts { files: 1, ..facts })
    }

    fn read_text(self, file: &SourceFile) -> Result<Facts, Unread> {
        let mut facts = if sources::is_source(file) {
            sources::read(self, file)?
        } else if binaries::is_listing(file) {
            binaries::read_listing(self, file)?
        } else if logs::is_log(file) {
            logs::read(file)?
        } else {
            ptx::read(self, file)?
        };
        facts.suppressions.extend(gate::suppressions(file));
        Ok(facts)
    }
}
