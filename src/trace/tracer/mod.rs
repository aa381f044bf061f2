//! The library that the CUDA driver loads into a traced program.
//!
//! `build.rs` compiles this folder as a crate of its own, with the standard library only. It
//! records and judges nothing: each event is one line of JSON on the parent's socket, in the shape
//! that `trace::event` reads. No lock of its own is held while it calls the driver.
#![allow(unsafe_code, reason = "it lives between the C interfaces of CUPTI and the driver")]

mod calls;
mod cupti;
mod driver;
mod graphs;
mod images;
mod kernels;
mod launches;
mod order;
mod parent;
mod queue;
mod record;
mod stack;
mod system;

use std::ffi::c_int;

/// The driver calls this once, from `cuInit`, in the library named by `CUDA_INJECTION64_PATH`.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    if parent::connect().is_some() {
        let program = std::env::args_os().next().unwrap_or_default();
        let start = parent::Object::event("start")
            .value("pid", std::process::id())
            .text("program", &program.to_string_lossy());
        match cupti::attach() {
            Ok(refused) => {
                parent::send(start);
                if let Some(first) = refused.first() {
                    let count = refused.len();
                    parent::send_gap(&format!(
                        "CUPTI would not report {count} of CUDA's calls, such as {first}"
                    ));
                }
            }
            Err(reason) => parent::send(start.text("detached", &reason)),
        }
    }
    1
}
