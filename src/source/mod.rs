//! Text files, and places in them.

mod decode;
mod file;
mod location;
mod recorded;

pub use decode::decode;
pub use file::{SourceFile, Span};
pub use location::{Location, Position, Range};
pub use recorded::recorded_path;

/// Text files are indexed with 32 bits, so larger ones are refused.
pub const MAX_TEXT_BYTES: usize = 1 << 30;

/// Gives the text of files by name. The core reads files only through this.
pub trait Sources: Sync {
    /// The decoded file, or `None` if it cannot be read.
    fn open(&self, name: &str) -> Option<std::sync::Arc<SourceFile<'static>>>;
}
