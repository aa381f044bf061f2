//! Integers as ranges and as formulas of inputs, conditions on them, and the search for a witness.
//!
//! It knows no language. Arithmetic is that of whole numbers, and a front end says where a type
//! makes it wrap. Every range holds all the values that its formula can take; the search may miss
//! a witness, but one that it gives has been evaluated and holds.

mod conditions;
mod op;
mod range;
mod search;
mod term;
#[cfg(test)]
mod tests;

pub use conditions::Conditions;
pub use op::Op;
pub use range::{Range, Width};
pub use search::{Assignment, Problem};
pub use term::{Node, Source, Term, Terms};
