//! Reads containers and SASS listings into images.

use std::sync::Arc;

use super::{Facts, Reader, Unread};
use crate::source::SourceFile;

/// Decides from the first 4 KiB or fewer.
pub fn is_binary(_head: &[u8]) -> bool {
    false
}

pub fn read(_reader: Reader, _name: &Arc<str>, _bytes: &[u8]) -> Result<Facts, Unread> {
    Err(Unread::Foreign("it holds no device code".into()))
}

pub fn is_listing(_file: &SourceFile) -> bool {
    false
}

pub fn read_listing(_reader: Reader, _file: &SourceFile) -> Result<Facts, Unread> {
    Err(Unread::Foreign("it holds no device code".into()))
}
