//! Declares a metadata table as a list of columns, each with a way to get its value from a row.

use anylake_table::{Field, Result, Schema, Type, UTC, Value};
use arrow::array::RecordBatch;
use itertools::Itertools;

type Getter<'a, T> = Box<dyn Fn(&T) -> Option<Value> + 'a>;

pub(super) struct Columns<'a, T> {
    fields: Vec<Field>,
    getters: Vec<Getter<'a, T>>,
}

impl<'a, T: 'a> Columns<'a, T> {
    pub fn new() -> Self {
        Self { fields: Vec::new(), getters: Vec::new() }
    }

    pub fn add(&mut self, name: &str, ty: Type, get: impl Fn(&T) -> Option<Value> + 'a) {
        self.fields.push(Field::new(name, ty));
        self.getters.push(Box::new(get));
    }

    /// Adds a struct of `members`, unless it would have none.
    pub fn add_struct(&mut self, name: &str, members: Self) {
        if !members.fields.is_empty() {
            self.add(name, members.struct_type(), move |row| members.struct_of(row));
        }
    }

    pub fn struct_type(&self) -> Type {
        Type::Struct(self.fields.clone())
    }

    pub fn struct_of(&self, row: &T) -> Option<Value> {
        Some(Value::Nested(self.getters.iter().map(|get| get(row)).collect()))
    }

    pub fn batch(self, rows: &[T]) -> Result<RecordBatch> {
        let schema = Schema::new(self.fields).to_arrow(UTC);
        let arrays = self.getters.iter().zip(schema.fields()).map(|(get, field)| {
            let values = rows.iter().map(get).collect_vec();
            Value::to_array(&values.iter().map(Option::as_ref).collect_vec(), field.data_type())
        });
        Ok(RecordBatch::try_new(schema.clone(), arrays.try_collect()?)?)
    }
}

pub(super) fn int(number: impl TryInto<i64>) -> Option<Value> {
    number.try_into().ok().map(Value::Int)
}

pub(super) fn text(text: &str) -> Option<Value> {
    Some(Value::String(text.into()))
}

pub(super) fn list_of(element: Type) -> Type {
    Type::List(Box::new(Field::new("element", element)))
}

/// A list or a map, which is null if it has no items.
pub(super) fn items(items: impl Iterator<Item = Option<Value>>) -> Option<Value> {
    let items = items.collect_vec();
    (!items.is_empty()).then_some(Value::Nested(items))
}
