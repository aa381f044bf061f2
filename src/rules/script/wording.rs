//! A finding's help in the words of a library: what it raises, and a fix in its language.

use crate::model::{Diagnostic, Frontend, Status};
use crate::target::limits::MAX_THREADS_PER_BLOCK;

/// What the rules on threads advise in C++, and the same in Numba.
const NUMBA_WORDS: [(&str, &str); 6] = [
    ("__syncthreads()", "cuda.syncthreads()"),
    ("__syncwarp()", "cuda.syncwarp()"),
    ("`atomicAdd`", "`cuda.atomic.add`"),
    ("Use an atomic", "Use `cuda.atomic.add` or its like"),
    (" or `cudaMemset`", ""),
    ("`cudaErrorIllegalAddress`", "CUDA_ERROR_ILLEGAL_ADDRESS"),
];

pub fn translate(found: &mut Diagnostic, frontend: Frontend) {
    if let Some(fix) = fix(found, frontend) {
        found.help = Some(format!("{} {fix}", failure(found, frontend)));
    } else if (frontend, found.rule) == (Frontend::Julia, "device-heap-use") {
        found.help = Some("`CUDA.limit!(CUDA.LIMIT_MALLOC_HEAP_SIZE, bytes)` sets its size, before the first launch.".to_owned());
    } else if let (Frontend::Numba, Some(help)) = (frontend, &mut found.help) {
        NUMBA_WORDS.iter().for_each(|(cpp, numba)| *help = help.replace(cpp, numba));
    }
    if frontend == Frontend::Triton && found.rule == "index-overflow" {
        // A program has no threads that its author sees.
        found.message = found.message.replacen("thread 0 of block", "program", 1).replacen(
            "thread 0",
            "program 0",
            1,
        );
    }
}

fn failure(found: &Diagnostic, frontend: Frontend) -> String {
    let is_julia = frontend == Frontend::Julia;
    let raised = match (frontend, found.rule) {
        (_, "device-heap-exhausted") => {
            return "`malloc` returns a null pointer once the heap is full.".to_owned();
        }
        (_, "index-overflow") => {
            return format!(
                "The access lands on other data, or a later call fails with {}.",
                Status::ILLEGAL_ADDRESS
            );
        }
        (_, "shared-size-too-small") if !is_julia => {
            return "The kernel computes with the wrong data, or a later call fails with CUDA_ERROR_ILLEGAL_ADDRESS.".to_owned();
        }
        (Frontend::Julia, "shared-size-too-small") => {
            "a `KernelException` for the `BoundsError`, unless bounds are not checked"
        }
        (Frontend::Julia, "block-dim-limit") => {
            "\"Number of threads in z-dimension exceeds device limit\", or the same for another axis"
        }
        (Frontend::Julia, "grid-dim-limit") => {
            "\"Number of blocks in y-dimension exceeds device limit\", or the same for another axis"
        }
        (Frontend::Julia, "block-thread-limit" | "launch-bounds-exceeded") => {
            "\"Number of threads per block exceeds kernel limit\", or its like for one axis"
        }
        (Frontend::Julia, "zero-launch-dim") => "an error that the dimensions are not positive",
        (Frontend::Julia, "shared-opt-in" | "shared-memory-limit") => {
            "\"Amount of dynamic shared memory exceeds kernel limit\""
        }
        (Frontend::Julia, _) => "`CuError`: invalid argument (ERROR_INVALID_VALUE)",
        (Frontend::Numba | Frontend::CudaPython, "zero-launch-dim") => {
            "`ValueError`, or in older releases CUDA_ERROR_INVALID_VALUE"
        }
        (Frontend::Numba, _) => {
            "`CUDAError`, or in older releases `CudaAPIError`, with CUDA_ERROR_INVALID_VALUE"
        }
        (Frontend::CuPy, _) => "`CUDADriverError: CUDA_ERROR_INVALID_VALUE: invalid argument`",
        (Frontend::PyCuda, _) => "`LogicError` with \"invalid argument\"",
        (Frontend::CudaPython, _) => "`CUDAError` or returns CUDA_ERROR_INVALID_VALUE",
        (Frontend::Triton, "block-thread-limit") => "`OutOfResources: out of resource: threads`",
        (Frontend::Triton, _) => "`RuntimeError: Triton Error [CUDA]: invalid argument`",
    };
    format!("{} {} {raised}.", frontend.name(), if is_julia { "throws" } else { "raises" })
}

/// `None` where the rule's own help will do.
fn fix(found: &Diagnostic, frontend: Frontend) -> Option<String> {
    let is_julia = frontend == Frontend::Julia;
    let round_up = if is_julia { "`cld(n, threads)`" } else { "`(n + block - 1) // block`" };
    let measure = found.measure.unwrap_or(0);
    Some(match (found.rule, frontend) {
        ("block-thread-limit", Frontend::Triton) => format!("Use `num_warps={}` or fewer.", MAX_THREADS_PER_BLOCK / 32),
        ("block-thread-limit" | "block-dim-limit", _) => {
            let order = match frontend {
                Frontend::Numba => " The grid comes first: `kernel[blocks, threads]`.",
                Frontend::CuPy => " The grid comes first: `kernel(grid, block, args)`.",
                _ => "",
            };
            format!("Keep a block within 1,024 threads and its z within 64, and cover the rest with more blocks: {round_up}.{order}")
        }
        ("launch-bounds-exceeded", Frontend::Numba | Frontend::Julia) => "Launch fewer threads, or raise the kernel's bound.".to_owned(),
        ("grid-dim-limit", _) => "Only the first axis goes past 65,535: put the long extent there, or give each block more work.".to_owned(),
        ("zero-launch-dim", _) => format!("Round the number of blocks up, as in {round_up}, and skip the launch when there is no work."),
        ("shared-opt-in", Frontend::Numba) => "Numba has no opt-in of its own: use smaller tiles, or keep part of the data in global memory.".to_owned(),
        ("shared-opt-in", _) => {
            let call = match frontend {
                Frontend::CuPy => format!("kernel.max_dynamic_shared_size_bytes = {measure}"),
                Frontend::PyCuda => format!("kernel.set_attribute(function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, {measure})"),
                Frontend::Julia => format!("attributes(kernel.fun)[CUDA.FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = {measure}"),
                _ => format!("cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, {measure})"),
            };
            format!("Opt in before the launch: `{call}`.")
        }
        ("shared-memory-limit", _) if found.subject.as_deref() != Some("static") => "No opt-in goes higher: use smaller tiles or fewer stages.".to_owned(),
        ("shared-size-too-small", _) => {
            let argument = match frontend {
                Frontend::Numba => "the fourth item of `kernel[grid, block, stream, bytes]`",
                Frontend::CuPy => "`shared_mem`",
                Frontend::PyCuda => "`shared`",
                Frontend::Julia => "`shmem`",
                _ => "the launch's shared size",
            };
            format!("Give the size in bytes, and not in elements, as {argument}.")
        }
        ("local-memory-limit", Frontend::Numba) => "Make the local array smaller, or pass a device array with a row for each thread.".to_owned(),
        ("device-heap-exhausted", Frontend::Julia) => "Call `CUDA.limit!(CUDA.LIMIT_MALLOC_HEAP_SIZE, bytes)` before the first launch, or pass the kernel an array.".to_owned(),
("heap-limit-too-late", Frontend::Julia) => "Call `CUDA.limit!` before the first launch.".to_owned(),
        ("index-overflow", Frontend::Triton) => "Widen the index before it is multiplied: `tl.program_id(0).to(tl.int64)`.".to_owned(),
        _ => return None,
    })
}
