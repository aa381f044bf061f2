//! Parses preprocessed CUDA C++ into an owned tree.
//!
//! tree-sitter does the parsing, one declaration or function body at a time. A declaration is
//! parsed without regard to the file that includes it; a body waits until it is needed, and may ask
//! what the names around it mean. Parsing always gives a result: what is not understood becomes
//! `Unparsed`.

pub mod ast;
mod body;
mod declarations;
mod grammar;
mod keywords;
mod literal;
mod lower;
mod part;
mod strings;
#[cfg(test)]
mod tests;
mod tokens;
mod words;

pub use part::{LIBRARY_FOLDER, Part, parts};
pub use strings::StringLiteral;
pub use words::{NameKind, Names};
