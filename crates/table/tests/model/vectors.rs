use anylake_table::deletion_vector::{decode, encode};
use proptest::prelude::*;
use roaring::RoaringTreemap;

#[test]
fn a_frame_has_its_length_and_magic_number_first() {
    let frame = encode(&RoaringTreemap::from_iter([3]));
    assert_eq!(frame[..8], [0, 0, 0, frame.len() as u8 - 8, 0xD1, 0xD3, 0x39, 0x64]);
}

proptest! {
    #[test]
    fn any_damage_is_noticed(positions in prop::collection::btree_set(0..1_u64 << 34, 0..50), at: prop::sample::Index, bit in 0..8_u8) {
        let positions = RoaringTreemap::from_iter(positions);
        let mut frame = encode(&positions);
        prop_assert_eq!(decode(&frame).unwrap(), positions);
        let at = at.index(frame.len());
        prop_assert!(decode(&frame[..at]).is_err());
        frame[at] ^= 1_u8 << bit;
        prop_assert!(decode(&frame).is_err());
    }
}
