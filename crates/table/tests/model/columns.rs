use std::sync::Arc;

use anylake_table::{ColumnMapping, Field, FieldId, RowConverter, Type, UTC, Value};
use arrow::array::{Array, ArrayRef, AsArray, Int32Array, RecordBatch, StructArray};
use arrow::datatypes::{Fields, Int64Type};

fn field(id: i32, name: &str, ty: Type) -> Field {
    Field::new(name, ty).with_id(FieldId(id))
}

#[test]
fn nested_fields_are_found_by_id_and_a_default_stays_inside_its_struct() {
    let old = field(1, "s", Type::Struct(vec![field(2, "a", Type::Int), field(3, "b", Type::Int)]));
    let stored = Fields::from(vec![old.to_stored_arrow(true)]);
    let arrow::datatypes::DataType::Struct(inner) = stored[0].data_type().clone() else { unreachable!() };
    let ints = |first: i32| Arc::new(Int32Array::from(vec![Some(first), None])) as ArrayRef;
    let structs = StructArray::new(inner, vec![ints(10), ints(20)], Some(vec![true, false].into()));
    let batch = RecordBatch::try_from_iter([("s", Arc::new(structs) as ArrayRef)]).unwrap();

    // `a` is now `b` and wider; the old `b` is gone; a new `a` has a default.
    let defaulted = Field { initial_default: Some(Value::Int(7)), ..field(4, "a", Type::Long) };
    let new = field(1, "renamed", Type::Struct(vec![defaulted, field(2, "b", Type::Long)]));
    let mapping = ColumnMapping { by_id: true, ..ColumnMapping::by_name([&new]) };
    let rows = RowConverter::new(&stored, &mapping, &[new], UTC).unwrap().convert(&batch).unwrap();

    let result = rows.column(0).as_struct();
    let values = |index: usize| result.column(index).as_primitive::<Int64Type>().iter().collect::<Vec<_>>();
    assert_eq!((values(0), values(1)), (vec![Some(7), None], vec![Some(10), None]));
    assert!(result.is_null(1));
}

#[test]
fn case_matters_only_where_it_tells_fields_apart() {
    let stored = Fields::from(vec![field(9, "NAME", Type::Int).to_stored_arrow(false)]);
    let (lower, upper) = (field(1, "name", Type::Int), field(2, "NAME", Type::Int));
    assert_eq!(ColumnMapping::by_name([&lower]).locate(&stored, lower.id), Some(0));
    assert_eq!(ColumnMapping::by_name([&lower, &upper]).locate(&stored, lower.id), None);
}
