//! The host machine, and the interpreter that drives it from source.

pub mod machine;
