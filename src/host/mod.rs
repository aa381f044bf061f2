//! The host machine: what a program's CUDA calls do, from source or from a trace.
