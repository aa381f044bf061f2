//! Adds the compiler's own figures to what was read, under `--exact`.

use super::Entry;
use crate::engine::{Facts, Reader};

pub fn refine(_reader: Reader, _entry: &Entry, _bytes: &[u8], _facts: &mut Facts) {}
