//! Reads CUDA C++ source.
