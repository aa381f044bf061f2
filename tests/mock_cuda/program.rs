//! A CUDA program that takes one step for each of its arguments.

use std::ffi::{CStr, CString, c_char};

unsafe extern "C" {
    safe fn cuInit(flags: u32) -> u32;
    safe fn cuMemAlloc_v2(out: &mut u64, bytes: u64) -> u32;
    safe fn cuMemFree_v2(address: u64) -> u32;
    safe fn cuptiFinalize() -> u32;
    safe fn mock_give_up() -> u32;
    fn mock_pretend(name: *const c_char, status: u32) -> u32;
    fn cuLaunchKernel(
        name: *const c_char,
        gx: u32,
        gy: u32,
        gz: u32,
        x: u32,
        y: u32,
        z: u32,
    ) -> u32;
}

fn launch(name: &CStr, depth: u32) {
    unsafe { cuLaunchKernel(name.as_ptr(), 1, 1, 1, 10, 1, depth) }; // the launch
}

fn main() {
    cuInit(0);
    let mut address = 0;
    for step in std::env::args().skip(1) {
        match step.as_str() {
            "launch" => launch(c"tick", 1),
            "deep" => launch(c"tick", 100),
            "costly" => launch(c"frame_100000", 1),
            "huge" => launch(c"frame_403592", 1),
            "allocate" => _ = cuMemAlloc_v2(&mut address, 256),
            "exhaust" => _ = cuMemAlloc_v2(&mut address, 1 << 40),
            "free" => _ = cuMemFree_v2(address), // the free
            "storm" => (0..5000).for_each(|_| launch(c"tick", 100)),
            "threads" => std::thread::scope(|scope| {
                for _ in 0..4 {
                    scope.spawn(|| (0..250_000).for_each(|_| launch(c"tick", 1)));
                }
            }),
            "read" => _ = std::io::copy(&mut std::io::stdin(), &mut std::io::stdout()),
            "finalize" => _ = cuptiFinalize(),
            "give-up" => _ = mock_give_up(),
            // `cuStreamQuery=700` is a call with that result.
            _ => {
                let Some((name, status)) = step.split_once('=') else { std::process::abort() };
                let name = CString::new(name).unwrap();
                unsafe { mock_pretend(name.as_ptr(), status.parse().unwrap()) };
            }
        }
    }
}
