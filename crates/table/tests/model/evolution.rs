use anylake_table::{Field, FieldChange, Position, Schema, SchemaChange, Type};

fn schema() -> Schema {
    let point = Type::Struct(vec![Field::new("x", Type::Int), Field::new("y", Type::Int)]);
    Schema::numbered(vec![Field::new("id", Type::Long), Field::new("point", point)]).unwrap()
}

fn path(dotted: &str) -> Vec<String> {
    dotted.split('.').map(String::from).collect()
}

#[test]
fn a_field_that_is_dropped_and_added_again_is_another_field() {
    let (old, mut new) = (schema(), schema());
    let mut last = old.highest_id();
    new.apply(SchemaChange::Drop { path: path("POINT.y") }, &mut last).unwrap();
    let add = SchemaChange::Add { parent: path("point"), field: Field::new("y", Type::Int), position: Position::First };
    new.apply(add, &mut last).unwrap();

    let (before, after) = (old.resolve(&path("point.y")).unwrap(), new.resolve(&path("point.y")).unwrap());
    assert_eq!((before.id.0, after.id.0), (4, 5));
    assert_eq!(old.changes_to(&new), [FieldChange::Added(after), FieldChange::Dropped(before)]);
}

#[test]
fn names_must_differ_by_more_than_case() {
    let rename = SchemaChange::Rename { path: path("point.x"), name: "Y".into() };
    let error = schema().apply(rename, &mut schema().highest_id()).unwrap_err();
    assert!(error.to_string().contains("two columns named"), "{error}");
}
