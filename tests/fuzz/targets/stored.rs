#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    ptxlint::fuzzing::load_stored(bytes);
});
