#![no_main]

libfuzzer_sys::fuzz_target!(init: anylake_fuzz::prepare(&anylake_delta::Delta), |input: &[u8]| anylake_fuzz::read(input));
