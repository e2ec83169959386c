#![no_main]

use anylake_table::deletion_vector::{decode, encode};

libfuzzer_sys::fuzz_target!(|bitmap: &[u8]| {
    drop(decode(bitmap));
    // No mutation would hit on a right length and checksum.
    let body = [&encode(&Default::default())[4..8], bitmap].concat();
    let frame = [&(body.len() as u32).to_be_bytes()[..], &body, &crc32fast::hash(&body).to_be_bytes()].concat();
    if let Ok(positions) = decode(&frame) {
        assert_eq!(decode(&encode(&positions)).map(|again| again.len()), Ok(positions.len()));
    }
});
