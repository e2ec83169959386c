//! The records of one key become one row.

use std::collections::BTreeMap;

use anylake_table::{Comparison, FieldId, Predicate, Result, Value};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde_json::{Value as Json, json};

use crate::table::{DELETE, INSERT, Row, Table, UPDATE_BEFORE, block_on};

const NULL: i64 = -1;

/// What is left of one key's records, which are written one to a file.
fn merged(options: &Json, records: &[(i64, [i64; 3])]) -> Result<Option<[i64; 3]>> {
    let mut table = Table::new(options.clone());
    for (level, (kind, values)) in (1..).zip(records) {
        let entry = table.add(level, &[(*kind, (7, values.map(|value| (value != NULL).then_some(value))))]);
        entry["_FILE"]["_DELETE_ROW_COUNT"] = Json::Null;
    }
    let mut rows = block_on(table.rows())?;
    assert!(rows.len() <= 1);
    Ok(rows.pop().map(|(_, values)| values.map(|value| value.unwrap_or(NULL))))
}

#[test]
fn sequence_fields_come_before_the_order_of_writing() {
    let records = [(INSERT, [5, 1, 0]), (INSERT, [5, 2, 0]), (INSERT, [3, 3, 0]), (INSERT, [NULL, 4, 0])];
    assert_eq!(merged(&json!({}), &records).unwrap(), Some([NULL, 4, 0]));
    assert_eq!(merged(&json!({"sequence.field": "ts"}), &records).unwrap(), Some([5, 2, 0]));
    let descending = json!({"sequence.field": "b,ts", "sequence.field.sort-order": "descending"});
    assert_eq!(merged(&descending, &records).unwrap(), Some([3, 3, 0]));
}

#[test]
fn deletes_are_ignored_under_each_name_of_the_option() {
    let records = [(INSERT, [1, 1, 1]), (DELETE, [2, 2, 2])];
    assert_eq!(merged(&json!({}), &records).unwrap(), None);
    for name in
        ["ignore-delete", "deduplicate.ignore-delete", "first-row.ignore-delete", "partial-update.ignore-delete"]
    {
        for engine in ["deduplicate", "first-row", "partial-update"] {
            let options = json!({name: "true", "merge-engine": engine});
            assert_eq!(merged(&options, &records).unwrap(), Some([1, 1, 1]));
            assert_eq!(merged(&options, &records[1..]).unwrap(), None);
        }
    }
    for engine in ["first-row", "partial-update"] {
        let error = merged(&json!({"merge-engine": engine}), &records).unwrap_err();
        assert!(error.to_string().contains("'ignore-delete'"), "{error}");
    }
}

#[test]
fn the_first_row_stays() {
    let records = [(INSERT, [1, NULL, 1]), (INSERT, [2, 2, 2])];
    assert_eq!(merged(&json!({"merge-engine": "first-row"}), &records).unwrap(), Some([1, NULL, 1]));
}

#[test]
fn a_partial_update_keeps_the_last_value_of_each_column_since_a_delete() {
    let options = json!({"merge-engine": "partial-update", "partial-update.remove-record-on-delete": "true"});
    let records = [
        (INSERT, [1, 1, NULL]),
        (UPDATE_BEFORE, [9, 9, 9]),
        (INSERT, [2, NULL, NULL]),
        (DELETE, [NULL; 3]),
        (INSERT, [NULL, NULL, 3]),
    ];
    assert_eq!(merged(&options, &records[..3]).unwrap(), Some([2, 1, NULL]));
    assert_eq!(merged(&options, &records[..4]).unwrap(), None);
    assert_eq!(merged(&options, &records).unwrap(), Some([NULL, NULL, 3]));
}

#[test]
fn a_sequence_group_changes_only_when_its_ordering_is_not_behind() {
    let mut options = json!({"merge-engine": "partial-update", "fields.ts.sequence-group": "a"});
    let after = |options: &Json, record| merged(options, &[(INSERT, [5, 1, 1]), record]).unwrap();
    assert_eq!(after(&options, (INSERT, [4, 2, 2])), Some([5, 1, 2]));
    assert_eq!(after(&options, (INSERT, [NULL, 2, NULL])), Some([5, 1, 1]));
    assert_eq!(after(&options, (INSERT, [5, NULL, NULL])), Some([5, NULL, 1]));
    assert_eq!(after(&options, (DELETE, [4, 2, 2])), Some([5, 1, 1]));
    assert_eq!(after(&options, (DELETE, [6, 2, 2])), Some([6, NULL, 1]));
    options["partial-update.remove-record-on-sequence-group"] = json!("ts");
    assert_eq!(after(&options, (DELETE, [4, 2, 2])), Some([5, 1, 1]));
    assert_eq!(after(&options, (DELETE, [6, 2, 2])), None);
}

proptest! {
    #[test]
    fn each_key_is_merged_once_however_files_overlap(
        files in vec((0..40_i64, btree_map(0..12_i64, proptest::option::weighted(0.9, 0..9_i64), 1..8)), 1..10),
        (column, wanted) in prop_oneof![(Just(0), 0..50_i64), (Just(1), 0..9_i64)],
        keys_are_known: bool,
    ) {
        let (mut table, mut model) = (Table::new(json!({})), BTreeMap::new());
        for (start, values) in files {
            let kind = |value: &Option<i64>| if value.is_some() { INSERT } else { DELETE };
            let records: Vec<_> = values.iter().map(|(id, value)| (kind(value), (start + id, [*value; 3]))).collect();
            model.extend(records.iter().map(|(_, row)| *row));
            let entry = table.add(0, &records);
            if !keys_are_known && start % 2 == 0 {
                entry["_FILE"]["_MAX_KEY"] = json!([]);
            }
        }
        let mut expected: Vec<Row> = model.into_iter().filter(|(_, values)| values[0].is_some()).collect();
        prop_assert_eq!(&block_on(table.rows()).unwrap(), &expected);

        let mut found = block_on(table.scan(Predicate::Compare(FieldId(column), Comparison::Eq, Value::Int(wanted)))).unwrap();
        for rows in [&mut found, &mut expected] {
            rows.retain(|(id, values)| if column == 0 { *id == wanted } else { values[0] == Some(wanted) });
        }
        prop_assert_eq!(found, expected);
    }
}
