//! Reads CUDA source, and runs its host code against the kernels in view.

use super::{Facts, Reader, Unread};
use crate::model::host::HostFacts;
use crate::settings::Settings;
use crate::source::SourceFile;

/// What is kept of one source file until all inputs are read.
#[derive(Clone, Debug)]
pub struct Unit {}

pub fn is_source(_file: &SourceFile) -> bool {
    false
}

pub fn read(_reader: Reader, _file: &SourceFile) -> Result<Facts, Unread> {
    Err(Unread::Foreign("it does not use CUDA".into()))
}

/// Runs the host code of `facts.units`. It may add to the images and to what is unchecked.
pub fn analyse(_facts: &mut Facts, _settings: &Settings) -> HostFacts {
    HostFacts::default()
}
