//! Reads saved `ptxas -v` build logs into images.

use super::{Facts, Unread};
use crate::source::SourceFile;

pub fn is_log(_file: &SourceFile) -> bool {
    false
}

pub fn read(_file: &SourceFile) -> Result<Facts, Unread> {
    Err(Unread::Foreign("it holds no figures".into()))
}
