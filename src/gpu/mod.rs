//! Launches kernels through the CUDA driver for `verify`.
