//! What the readers find and the rules judge. Data only.

mod compilation;
mod detail;
mod diagnostic;
mod evidence;
pub mod host;
mod image;
mod kernel;
mod launch;
pub mod library;
pub mod name;
mod status;
mod threads;

pub use compilation::*;
pub use detail::*;
pub use diagnostic::*;
pub use evidence::*;
pub use image::*;
pub use kernel::*;
pub use launch::*;
pub use status::*;
pub use threads::*;
