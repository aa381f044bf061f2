//! The analysis of CUDA C++ source, in stages. Each imports only from those before it.

mod syntax;

mod library;

mod unit;

mod sema;

mod summary;

mod survey;

mod effort;

mod eval;

mod models;

mod lockstep;

mod schedule;

mod families;

mod checks;

mod outcome;

mod request;

mod unlaunched;

mod analysis;

#[cfg(test)]
mod fixture;

pub use analysis::analyse;
pub use library::api_name;
pub use outcome::Analysis;
pub use request::{Request, StatedArgument, StatedLaunch};
pub use syntax::StringLiteral;
pub use unit::Unit;
