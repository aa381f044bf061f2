//! Finds and loads `ptxlint.toml`.
