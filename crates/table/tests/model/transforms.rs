use anylake_table::Value::{self, Decimal, Int};
use anylake_table::{TimeUnit, Transform, Type};

use crate::text;

fn apply(transform: Transform, value: Value, ty: &Type) -> Value {
    transform.apply_to_value(&value, ty).unwrap().unwrap()
}

/// The hashes are those of appendix B of the Iceberg specification.
#[test]
fn buckets_use_the_specified_hashes() {
    let nanos = Type::Timestamp { unit: TimeUnit::Nanos, zoned: false };
    let cases = [
        (Int(34), Type::Int, 2_017_239_379_i32),
        (Int(34), Type::Long, 2_017_239_379),
        (Decimal(1420), Type::Decimal { precision: 9, scale: 2 }, -500_754_589),
        (Int(17_486), Type::Date, -653_330_422),
        (Int(81_068_000_000), Type::Time, -662_762_989),
        (Int(1_510_871_468_000_000), Type::TIMESTAMP, -2_047_944_441),
        (Int(1_510_871_468_000_001_001), nanos, -1_207_196_810),
        (text("iceberg"), Type::String, 1_210_000_089),
        (Value::Binary(vec![0, 1, 2, 3]), Type::Fixed(4), -188_683_207),
    ];
    for (value, ty, hash) in cases {
        assert_eq!(
            apply(Transform::Bucket(1_000_003), value, &ty),
            Int(i64::from(hash & i32::MAX) % 1_000_003),
            "{ty}"
        );
    }
}

#[test]
fn times_round_down_before_1970() {
    for transform in [Transform::Year, Transform::Month, Transform::Day, Transform::Hour] {
        assert_eq!(apply(transform, Int(-1_000_000), &Type::TIMESTAMP), Int(-1));
    }
    assert_eq!(apply(Transform::Month, Int(17_486), &Type::Date), Int(47 * 12 + 10));
}

#[test]
fn truncation_rounds_down_and_cuts_whole_characters() {
    assert_eq!(apply(Transform::Truncate(10), Int(-1), &Type::Int), Int(-10));
    assert_eq!(apply(Transform::Truncate(50), Decimal(1065), &Type::Decimal { precision: 9, scale: 2 }), Decimal(1050));
    assert_eq!(apply(Transform::Truncate(2), text("éàü"), &Type::String), text("éà"));
    assert!(Transform::Truncate(10).apply_to_value(&Int(i32::MIN.into()), &Type::Int).is_err());
}

#[test]
fn decimals_take_the_fewest_bytes_that_keep_their_sign() {
    let ty = Type::Decimal { precision: 9, scale: 0 };
    for (digits, bytes) in [(0, &[0][..]), (127, &[127]), (128, &[0, 128]), (-128, &[128]), (-129, &[255, 127])] {
        assert_eq!(Decimal(digits).to_bytes(&ty), bytes);
        assert_eq!(Value::decimal_from_bytes(bytes), Some(Decimal(digits)));
    }
}
