use anylake_table::Comparison::{self, Eq, Gt, GtEq, Lt, LtEq, NotEq};
use anylake_table::Value::{self, Float, Int};
use anylake_table::{
    ColumnStats, Field, FieldId, FileStats, PartitionField, PartitionSpec, Predicate, Schema, Transform, Type,
};
use proptest::prelude::*;

use crate::text;

const X: FieldId = FieldId(1);

fn file(stats: ColumnStats) -> FileStats {
    FileStats(vec![(X, stats)])
}

fn between(lower: Value, upper: Value) -> ColumnStats {
    ColumnStats { lower: Some(lower), upper: Some(upper), nulls: Some(0), ..ColumnStats::default() }
}

fn x(comparison: Comparison, value: Value) -> Predicate {
    Predicate::Compare(X, comparison, value)
}

#[test]
fn what_is_not_known_keeps_the_file_and_proves_nothing() {
    for stats in [ColumnStats::default(), between(Int(9), Int(1)), between(Float(f64::NAN), Float(1.0))] {
        assert!(x(Eq, Int(100)).may_match(&file(stats.clone())));
        assert!(!x(Lt, Int(100)).must_match(&file(stats)));
    }
    let nulls_unknown = ColumnStats { nulls: None, ..between(Int(1), Int(2)) };
    assert!(Predicate::IsNull(X).may_match(&file(nulls_unknown.clone())));
    assert!(!x(Lt, Int(100)).must_match(&file(nulls_unknown)));
}

#[test]
fn a_float_maximum_counts_only_without_nans() {
    let ones = between(Float(1.0), Float(1.0));
    for predicate in [x(Gt, Float(100.0)), x(NotEq, Float(1.0)), x(Eq, Float(f64::NAN))] {
        assert!(predicate.may_match(&file(ones.clone())));
        assert!(!predicate.may_match(&file(ColumnStats { nans: Some(0), ..ones.clone() })));
    }
    assert!(!x(Eq, Float(1.0)).must_match(&file(ones)));
}

#[test]
fn the_two_zeros_are_equal() {
    assert!(x(Eq, Float(0.0)).may_match(&file(between(Float(-0.0), Float(-0.0)))));
    assert!(x(Eq, Float(-0.0)).may_match(&file(between(Float(0.0), Float(0.0)))));
}

#[test]
fn a_cut_maximum_is_rounded_up_or_left_out() {
    let upper = |value: &str| between(text(value), text(value)).truncated(2).upper;
    assert_eq!(upper("ab"), Some(text("ab")));
    assert_eq!(upper("abc"), Some(text("ac")));
    assert_eq!(upper("a\u{D7FF}z"), Some(text("a\u{E000}")));
    assert_eq!(upper("a\u{10FFFF}z"), Some(text("b")));
    assert_eq!(upper("\u{10FFFF}\u{10FFFF}z"), None);
}

#[test]
fn a_prefix_is_compared_with_bounds_cut_to_its_length() {
    let starts = |prefix: &str| Predicate::StartsWith(X, prefix.to_string());
    let stats = file(between(text("apple"), text("apricot")));
    assert!(starts("ap").must_match(&stats));
    assert!(starts("apq").may_match(&stats) && !starts("app").must_match(&stats));
    assert!(!starts("b").may_match(&stats) && !starts("aa").may_match(&stats));
}

fn comparisons() -> impl Strategy<Value = Comparison> {
    prop::sample::select(vec![Eq, NotEq, Lt, LtEq, Gt, GtEq])
}

fn holds(value: Option<i64>, comparison: Comparison, literal: i64) -> bool {
    value.is_some_and(|value| match comparison {
        Eq => value == literal,
        NotEq => value != literal,
        Lt => value < literal,
        LtEq => value <= literal,
        Gt => value > literal,
        GtEq => value >= literal,
    })
}

proptest! {
    #[test]
    fn statistics_never_contradict_the_rows(
        rows in prop::collection::vec(prop::option::of(-3..4_i64), 1..5), comparison in comparisons(), literal in -4..5_i64,
    ) {
        let stats = file(ColumnStats {
            lower: rows.iter().flatten().min().copied().map(Int),
            upper: rows.iter().flatten().max().copied().map(Int),
            values: Some(rows.len() as u64),
            nulls: Some(rows.iter().filter(|row| row.is_none()).count() as u64),
            ..ColumnStats::default()
        });
        let matching = rows.iter().filter(|row| holds(**row, comparison, literal)).count();
        prop_assert!(x(comparison, Int(literal)).may_match(&stats) || matching == 0);
        prop_assert!(!x(comparison, Int(literal)).must_match(&stats) || matching == rows.len());
    }

    #[test]
    fn projection_keeps_the_partition_of_every_matching_row(
        (transform, ty) in prop::sample::select(vec![
            (Transform::Identity, Type::Long), (Transform::Truncate(10), Type::Long), (Transform::Bucket(4), Type::Long),
            (Transform::Month, Type::Date), (Transform::Year, Type::Date), (Transform::Void, Type::Long),
        ]),
        value in -70..70_i64, comparison in comparisons(), literal in -70..70_i64,
    ) {
        prop_assume!(holds(Some(value), comparison, literal));
        let partition = [transform.apply_to_value(&Int(value), &ty).unwrap()];
        let field = PartitionField { id: FieldId(1000), name: "p".into(), source: X, ty: transform.result_type(&ty).unwrap(), transform };
        let (spec, schema) = (PartitionSpec { id: 0, fields: vec![field] }, Schema::new(vec![Field::new("x", ty).with_id(X)]));
        prop_assert!(spec.project(&x(comparison, Int(literal)), &schema).may_match(&spec.stats_of(&partition)));
    }
}
