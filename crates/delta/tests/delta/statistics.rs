//! Statistics must never rule out a file that has a matching row, whoever wrote them.

use anylake_table::Comparison::{Eq, Gt, Lt};
use anylake_table::{ColumnStats, Comparison, Field, FileRole, Operation, Predicate, Type, Value};
use serde_json::{Value as Json, json};

use crate::fixture::{Fixture, add, definition, metadata};

async fn keeps(table: &Fixture, path: &[&str], comparison: Comparison, value: Value) -> bool {
    let path: Vec<String> = path.iter().map(|name| name.to_string()).collect();
    let id = table.latest().await.metadata().schema.resolve(&path).unwrap().id;
    !table.matching(Predicate::Compare(id, comparison, value)).await.is_empty()
}

/// A table with one file, whose column `c` has bounds with this JSON.
fn bounded(ty: &str, lower: &str, upper: &str) -> Fixture {
    let stats = format!(r#"{{"numRecords":2,"minValues":{{"c":{lower}}},"maxValues":{{"c":{upper}}}}}"#);
    Fixture::foreign(metadata(&[("c", json!(ty))], &[]), &[add("a", json!({"stats": stats}))])
}

#[tokio::test]
async fn a_timestamp_maximum_may_be_cut_to_milliseconds() {
    let second = r#""2001-09-09T01:46:40.000Z""#;
    let table = bounded("timestamp", second, second);
    assert!(keeps(&table, &["c"], Eq, Value::Int(1_000_000_000_000_999)).await);
    assert!(!keeps(&table, &["c"], Eq, Value::Int(1_000_000_000_001_000)).await);
    assert!(!keeps(&table, &["c"], Lt, Value::Int(1_000_000_000_000_000)).await);
}

#[tokio::test]
async fn a_string_maximum_may_be_a_prefix() {
    for upper in [r#""abc""#, r#""abc\ufffd""#] {
        let table = bounded("string", r#""a""#, upper);
        assert!(keeps(&table, &["c"], Eq, Value::String("abc😀".into())).await);
        assert!(!keeps(&table, &["c"], Eq, Value::String("abd".into())).await);
    }
}

#[tokio::test]
async fn a_wide_decimal_may_have_been_a_double() {
    let table = bounded("decimal(38,2)", "1.2345678901234568e+22", "1.2345678901234568e+22");
    assert!(keeps(&table, &["c"], Eq, Value::Decimal(1_234_567_890_123_456_789_012_345)).await);
    assert!(!keeps(&table, &["c"], Eq, Value::Decimal(1_234_567_890_124_000_000_000_000)).await);
}

#[tokio::test]
async fn a_float_maximum_may_hide_nan() {
    let table = bounded("double", "1.0", "1.0");
    assert!(keeps(&table, &["c"], Gt, Value::Float(100.0)).await);
    assert!(!keeps(&table, &["c"], Eq, Value::Float(100.0)).await);
    let id = table.latest().await.metadata().schema.fields[0].id;
    let [above, below] =
        [(Gt, 100.0), (Lt, 200.0)].map(|(how, limit)| Predicate::Compare(id, how, Value::Float(limit)));
    assert!(table.matching(Predicate::And(vec![above, below])).await.is_empty());
}

#[tokio::test]
async fn unreadable_statistics_keep_the_file() {
    for (lower, upper) in [("null", "null"), ("9", "1"), (r#""x""#, "{}"), ("1", "2,,")] {
        assert!(keeps(&bounded("long", lower, upper), &["c"], Eq, Value::Int(5)).await, "{lower} {upper}");
    }
}

#[tokio::test]
async fn a_dotted_name_is_not_a_nested_field() {
    let inner = json!({"type": "struct", "fields": [{"name": "b", "type": "long", "nullable": true}]});
    let bounds = json!({"a.b": 1, "a": {"b": 2}});
    let stats = json!({"minValues": bounds, "maxValues": bounds}).to_string();
    let columns = [("a.b", json!("long")), ("a", inner)];
    let table = Fixture::foreign(metadata(&columns, &[]), &[add("a", json!({"stats": stats}))]);
    assert!(keeps(&table, &["a.b"], Eq, Value::Int(1)).await && !keeps(&table, &["a.b"], Eq, Value::Int(2)).await);
    assert!(
        keeps(&table, &["a", "b"], Eq, Value::Int(2)).await && !keeps(&table, &["a", "b"], Eq, Value::Int(1)).await
    );
}

/// A table that we wrote, with one file whose column `c` has these statistics.
async fn written(ty: Type, lower: Value, upper: Value, nans: u64) -> Fixture {
    let table = Fixture::new();
    table.create(definition(vec![Field::new("c", ty)], &[])).await.commit().await.unwrap();
    let mut writer = table.begin(Operation::Append).await;
    let mut file = writer.write(2, Vec::new(), FileRole::Data).await;
    let stats = ColumnStats { lower: Some(lower), upper: Some(upper), nans: Some(nans), ..ColumnStats::default() };
    file.stats.set(writer.transaction.metadata().schema.fields[0].id, stats);
    writer.change.added.push(file);
    writer.commit().await.unwrap();
    table
}

fn recorded(table: &Fixture) -> String {
    table.actions(1, "add")[0]["stats"].as_str().unwrap().to_string()
}

fn recorded_bounds(table: &Fixture) -> [Json; 2] {
    let stats: Json = serde_json::from_str(&recorded(table)).unwrap();
    [stats["minValues"]["c"].clone(), stats["maxValues"]["c"].clone()]
}

#[tokio::test]
async fn written_bounds_are_rounded_outward() {
    let times = written(Type::TIMESTAMP, Value::Int(-1), Value::Int(1), 0).await;
    assert_eq!(recorded_bounds(&times), ["1969-12-31T23:59:59.999Z", "1970-01-01T00:00:00.001Z"]);
    let long = Value::String("a".repeat(40));
    let strings = written(Type::String, long.clone(), long, 0).await;
    assert_eq!(recorded_bounds(&strings), ["a".repeat(32), "a".repeat(31) + "b"]);
    let digits = Value::Decimal(1_234_567_890_123_456_789_012_345);
    let decimals = written(Type::Decimal { precision: 38, scale: 2 }, digits.clone(), digits, 0).await;
    assert!(recorded(&decimals).contains(r#""maxValues":{"c":12345678901234567890123.45}"#));
}

#[tokio::test]
async fn written_floats_have_bounds_only_without_nan_and_then_prune() {
    let with_nan = written(Type::Double, Value::Float(1.0), Value::Float(1.0), 1).await;
    assert_eq!(recorded_bounds(&with_nan), [Json::Null, Json::Null]);
    assert!(keeps(&with_nan, &["c"], Gt, Value::Float(100.0)).await);
    let plain = written(Type::Double, Value::Float(0.0), Value::Float(1.0), 0).await;
    assert!(recorded(&plain).contains(r#""minValues":{"c":-0.0}"#));
    assert!(!keeps(&plain, &["c"], Gt, Value::Float(100.0)).await);
}
