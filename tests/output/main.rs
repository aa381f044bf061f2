//! What the commands print, in every format.

#[path = "../common/mod.rs"]
mod common;

mod explain;
mod findings;
#[cfg(unix)]
mod injection;
mod kernels;
#[cfg(unix)]
mod leaks;
mod services;

const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";
const TOO_DEEP: u64 = 600_000;
/// Enough for a warning on what it reserves.
const LARGE: u64 = 100_000;

/// A kernel on one line, whose frame of `bytes` is indexed at run time.
fn kernel(name: &str, bytes: u64) -> String {
    format!(
        ".visible .entry {name}(.param .u64 p) {{ .local .align 4 .b8 depot[{bytes}]; \
         .reg .b64 %rd<5>; .reg .b32 %r<2>; ld.param.u64 %rd1, [p]; ld.global.u64 %rd2, [%rd1]; \
         mov.u64 %rd3, depot; add.u64 %rd4, %rd3, %rd2; st.local.u32 [%rd4], 1; \
         ld.local.u32 %r1, [%rd3]; st.global.u32 [%rd1], %r1; ret; }}\n"
    )
}

fn module(kernels: &[(&str, u64)]) -> String {
    kernels.iter().fold(HEADER.to_owned(), |text, (name, bytes)| text + &kernel(name, *bytes))
}

/// A heap pointer that escapes in `k.cu` and was allocated in `pool.cuh`, as PTX with its sources.
fn built_project() -> tempfile::TempDir {
    common::folder_with(&[
        ("build/k.ptx", include_str!("escape.ptx")),
        ("k.cu", "__global__ void k(void** out) {\n    *out = take(); // \x1b[2J\n}\n"),
        ("pool.cuh", "__device__ void* take() { return malloc(64); }\n"),
    ])
}
