//! The C preprocessor, keeping every token's position.
