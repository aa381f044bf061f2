//! Reads the listings of cuobjdump and nvdisasm into images.

use crate::engine::{Facts, Reader, Unread};
use crate::source::SourceFile;

pub fn is_listing(_file: &SourceFile) -> bool {
    false
}

pub fn read_listing(_reader: Reader, _file: &SourceFile) -> Result<Facts, Unread> {
    Err(Unread::Foreign("it holds no device code".into()))
}
