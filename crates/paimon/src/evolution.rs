//! Reading a file that was written with an earlier schema.
//!
//! Fields are followed by id, and found in the file under the names that they had then: old files store no ids.

use anylake_table::{ColumnMapping, Field, Result, Type, unsupported};

use crate::merge::system_fields;
use crate::schema::{Column, TableSchema};
use crate::types::Width;

/// How to find the fields of `table` in a file that was `written` with that schema.
pub(crate) fn mapping(written: &TableSchema, table: &TableSchema) -> Result<ColumnMapping> {
    let mut changes = Vec::new();
    changed_types(&written.schema.fields, &table.schema.fields, &mut changes);
    let floats_by_text = changes.iter().any(|(old, new)| old.ty.is_floating() && new.ty == Type::String);
    for (old, new) in changes {
        let (old, new) = (written.column(old), table.column(new));
        // Going by text would turn the float 1.1 into the double 1.1, where Paimon has 1.100000023841858.
        let is_misread = floats_by_text && (&old.ty, &new.ty) == (&Type::Float, &Type::Double);
        if is_misread || !is_cast_alike(&old, &new) {
            unsupported!(
                "the type of '{}' was changed from {} to {}, which anylake cannot convert as Paimon does; \
                 rewrite the older files with a full compaction",
                table.schema.name_of(new.id),
                spell(&old),
                spell(&new)
            );
        }
    }
    let system = system_fields();
    let system = system.iter().filter(|_| !written.key.is_empty());
    Ok(ColumnMapping { floats_by_text, ..ColumnMapping::by_name(written.schema.fields.iter().chain(system)) })
}

/// Whether the bounds of a column's old values are bounds of what they are read as.
pub(crate) fn keeps_values(old: &Type, new: &Type) -> bool {
    old == new || is_integer(old) && is_integer(new)
}

/// Collects the pairs of fields whose values may need a cast.
fn changed_types<'a>(old: &'a [Field], new: &'a [Field], changes: &mut Vec<(&'a Field, &'a Field)>) {
    for new in new {
        if let Some(old) = old.iter().find(|old| old.id == new.id) {
            match (&old.ty, &new.ty) {
                (Type::Struct(_), Type::Struct(_)) | (Type::List(_), Type::List(_)) | (Type::Map(_), Type::Map(_)) => {
                    changed_types(old.ty.children(), new.ty.children(), changes);
                }
                _ => changes.push((old, new)),
            }
        }
    }
}

/// Whether Arrow's cast either gives what Paimon's does or fails. Paimon's also cuts, pads and wraps around.
fn is_cast_alike(old: &Column, new: &Column) -> bool {
    let is_exact = |ty: &Type| is_integer(ty) || matches!(ty, Type::Decimal { .. });
    let is_number = |ty: &Type| is_exact(ty) || ty.is_floating();
    let is_wider = !new.width.is_padded && new.width.size >= old.width.size;
    match (&old.ty, &new.ty) {
        (from, to) if from == to && old.width == new.width => true,
        (Type::String | Type::Binary, Type::String | Type::Binary) if old.ty == new.ty => is_wider,
        (Type::Timestamp { .. }, Type::Timestamp { .. }) | (Type::Time, Type::Time) => is_wider,
        (Type::String, Type::Binary) | (Type::Binary | Type::Boolean | Type::Date, Type::String) => {
            new.width == Width::UNLIMITED
        }
        (from, Type::String) => is_number(from) && new.width == Width::UNLIMITED,
        (Type::String, to) => is_number(to) || matches!(to, Type::Boolean | Type::Date),
        (Type::Date, Type::Timestamp { .. }) | (Type::Timestamp { .. }, Type::Date) => true,
        (Type::Boolean, other) | (other, Type::Boolean) => is_integer(other),
        (from, Type::Decimal { .. }) => is_exact(from),
        (from, to) => is_number(from) && is_number(to),
    }
}

fn is_integer(ty: &Type) -> bool {
    matches!(ty, Type::Byte | Type::Short | Type::Int | Type::Long)
}

fn spell(column: &Column) -> String {
    match (&column.ty, column.width) {
        (Type::String | Type::Binary, width) if width != Width::UNLIMITED => {
            format!("{} of {}length {}", column.ty, if width.is_padded { "fixed " } else { "" }, width.size)
        }
        (Type::Time | Type::Timestamp { .. }, width) => format!("{} with {} digits", column.ty, width.size),
        (ty, _) => ty.to_string(),
    }
}
