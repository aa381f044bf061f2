//! Analyses of device code.
