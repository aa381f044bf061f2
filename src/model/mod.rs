//! What the readers find and the rules judge. Data only.

mod accesses;
mod compilation;
mod detail;
mod diagnostic;
mod evidence;
pub mod host;
mod image;
mod kernel;
mod launch;
pub mod library;
mod lines;
pub mod name;
mod status;
mod steps;
mod threads;

pub use accesses::*;
pub use compilation::*;
pub use detail::*;
pub use diagnostic::*;
pub use evidence::*;
pub use image::*;
pub use kernel::*;
pub use launch::*;
pub use lines::*;
pub use status::*;
pub use steps::*;
pub use threads::*;
