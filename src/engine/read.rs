//! Decides a file's format by its content and hands it to the reader for that.

use std::sync::Arc;

use super::{Facts, binaries, caches, gate, impostor, logs, ptx, scripts, sources};
use crate::binary::{LFS_POINTER, is_lfs_pointer};
use crate::model::{Gravity, Unchecked};
use crate::settings::Settings;
use crate::source::{self, MAX_TEXT_BYTES, SourceFile, Sources};
use crate::{script, text};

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
        if let Some(facts) = caches::read(self, name, bytes) {
            return facts;
        }
        // Its kernels are read from the cubin beside it.
        if sources::has_source_extension(name) && caches::is_generated_source(name, self.sources) {
            return Ok(Facts::default());
        }
        let mut facts = self.read_by_content(name, bytes)?;
        caches::attach(name, &mut facts, self.sources);
        Ok(facts)
    }

    fn read_by_content(self, name: &Arc<str>, bytes: &[u8]) -> Result<Facts, Unread> {
        if binaries::is_binary(bytes) {
            return Ok(Facts { files: 1, ..binaries::read(self, name, bytes)? });
        }
        if bytes.len() > MAX_TEXT_BYTES {
            let limit = text::size(MAX_TEXT_BYTES as u64);
            return Err(Unread::Broken(format!("it is over the limit of {limit} for a text file")));
        }
        let file = SourceFile::new(name.clone(), source::decode(bytes));
        // Builds keep empty files to make a target link, so it is no failure, and no input either.
        if sources::has_cuda_extension(name) && file.text().trim().is_empty() {
            let unchecked = vec![Unchecked::new(name, Gravity::Listed, "it is empty")];
            return Ok(Facts { unchecked, ..Facts::default() });
        }
        Ok(Facts { files: 1, ..self.read_text(&file)? })
    }

    fn read_text(self, file: &SourceFile) -> Result<Facts, Unread> {
        if script::has_script_extension(file.name()) && !is_lfs_pointer(file.text().as_bytes()) {
            return scripts::read(self, file);
        }
        let mut facts = if sources::is_source(file) {
            self.read_source(file)?
        } else if is_lfs_pointer(file.text().as_bytes()) {
            return Err(Unread::Foreign(LFS_POINTER.into()));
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

    fn read_source(self, file: &SourceFile) -> Result<Facts, Unread> {
        // Whether it would have used CUDA cannot be told, so even a `.h` is not passed over.
        if let Some(reason) = impostor::non_code(file.text()) {
            return Err(Unread::Broken(reason.into()));
        }
        if impostor::is_prose(file.text()) {
            return Err(Unread::Foreign("it is text, but not source code".into()));
        }
        let mut facts = sources::read(self, file)?;
        facts.unchecked.extend(stray_nul(file));
        let included = facts.units.iter().flat_map(|unit| &unit.included);
        for header in included.filter_map(|name| self.sources.open(name)) {
            facts.unchecked.extend(match impostor::non_code(header.text()) {
                Some(reason) => Some(Unchecked::new(header.name(), Gravity::Unreadable, reason)),
                None => stray_nul(&header),
            });
        }
        Ok(facts)
    }
}

/// A NUL is read as a space, as compilers do, but may stand where a crash wiped out code.
fn stray_nul(file: &SourceFile) -> Option<Unchecked> {
    let line = file.position(memchr::memchr(0, file.text().as_bytes())?).line;
    let reason = format!("line {line}: it has NUL bytes, which were read as spaces");
    Some(Unchecked::new(file.name(), Gravity::Listed, reason))
}
