//! What the interpreter knows of values, types and memory.

mod contents;
mod int;
mod term;
mod ty;
mod value;

pub use contents::{Contents, Memory, Rest};
pub use int::Int;
pub use term::{Input, InputKind, Term, Terms};
pub use ty::{Class, Field, Layout, List, Ty};
pub use value::{
    Callee, Candidate, Closure, Form, Joiner, Local, Meaning, Promoted, Ptr, Real, Typed, Value,
};
