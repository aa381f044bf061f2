//! Text files, and places in them.

mod assembly;
mod decode;
pub mod extension;
mod file;
mod include;
mod location;
mod recorded;

use std::sync::Arc;

pub use assembly::Assembly;
pub use decode::decode;
pub use file::{SourceFile, Span};
pub use include::{Include, normalized};
pub use location::{Location, Position, Range};
pub use recorded::{is_library_header, recorded_path};

/// Text files are indexed with 32 bits, so larger ones are refused.
pub const MAX_TEXT_BYTES: usize = 1 << 30;

/// Gives the text of files by name. The core reads files only through this.
pub trait Sources: Sync {
    /// The decoded file, or `None` if it cannot be read.
    /// A file that may not be quoted counts as unreadable, unless it is named like source code.
    fn open(&self, name: &str) -> Option<Arc<SourceFile<'static>>>;

    /// Any file, to count its lines or search it. None of its text may reach a result.
    fn inspect(&self, name: &str) -> Option<Arc<SourceFile<'static>>> {
        self.open(name)
    }

    /// Whether the file's text may be shown or stored. An input can name any file on the machine.
    fn may_quote(&self, _name: &str) -> bool {
        true
    }

    /// The file, if its text may be shown or stored.
    fn quote(&self, name: &str) -> Option<Arc<SourceFile<'static>>> {
        if self.may_quote(name) { self.open(name) } else { None }
    }

    /// Nobody waits for the result any longer, as its text has been edited since. Long work may stop.
    fn is_abandoned(&self) -> bool {
        false
    }

    /// The file that an `#include` means.
    fn include(&self, include: Include) -> Option<Arc<SourceFile<'static>>> {
        include.places().find_map(|place| self.open(&place.to_string_lossy()))
    }
}
