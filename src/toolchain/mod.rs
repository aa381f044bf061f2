//! Finds and runs ptxas and nvcc for `--exact`.
