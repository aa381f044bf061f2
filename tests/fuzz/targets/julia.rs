#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    ptxlint::fuzzing::lint("input.jl", bytes);
});
