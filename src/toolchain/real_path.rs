//! The one spelling of a file that exists.

use std::io;
use std::path::{Path, PathBuf};

pub trait RealPath {
    /// As `canonicalize`, but without the `\\?\` that Windows would put before it. Editors,
    /// compilers and paths that were only made absolute do not have that.
    fn real_path(&self) -> io::Result<PathBuf>;
}

impl RealPath for Path {
    fn real_path(&self) -> io::Result<PathBuf> {
        dunce::canonicalize(self)
    }
}
