//! Reads PTX into images.

use super::{Facts, Reader, Unread};
use crate::source::SourceFile;

/// Gives one image for each module of the text, each in a bundle of its own.
pub fn read(_reader: Reader, _file: &SourceFile) -> Result<Facts, Unread> {
    Err(Unread::Foreign("it is no known format".into()))
}
