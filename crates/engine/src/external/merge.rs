//! One schema for files that differ.

use anylake_storage::Location;
use anylake_table::{Error, Field, Result, Type};

/// Adds the columns of `file` to `merged`, widening those that both have under any spelling.
pub(super) fn merge_file(merged: &mut Vec<Field>, fields: Vec<Field>, file: &Location) -> Result<()> {
    merge(merged, fields).map_err(|clash| misfit(file, &clash))
}

fn misfit(file: &Location, clash: &str) -> Error {
    Error::Invalid(format!("{file} does not fit the files before it: {clash}; read them apart and cast"))
}

fn merge(merged: &mut Vec<Field>, fields: Vec<Field>) -> Result<(), String> {
    let known = merged.len();
    for field in fields {
        match Field::position(&merged[..known], &field.name) {
            Some(index) => widen(&mut merged[index], field)?,
            None => merged.push(field),
        }
    }
    Ok(())
}

fn widen(merged: &mut Field, other: Field) -> Result<(), String> {
    match (&mut merged.ty, other.ty) {
        (Type::Struct(ours), Type::Struct(theirs)) => merge(ours, theirs),
        (Type::List(ours), Type::List(theirs)) => widen(ours, *theirs),
        (Type::Map(ours), Type::Map(theirs)) => ours.iter_mut().zip(*theirs).try_for_each(|(a, b)| widen(a, b)),
        (ours, theirs) => {
            let clash = || format!("'{}' is {theirs} here and {ours} there", merged.name);
            *ours = common_type(ours, &theirs).ok_or_else(clash)?;
            Ok(())
        }
    }
}

/// A type that holds the values of both.
fn common_type(a: &Type, b: &Type) -> Option<Type> {
    holds(a, b).or_else(|| holds(b, a))
}

/// [`common_type`], if `narrow` is of a kind that widens towards `wide`.
fn holds(narrow: &Type, wide: &Type) -> Option<Type> {
    use Type::{Byte, Decimal, Double, Float, Int, Long, Short, Timestamp, Void};
    Some(match (narrow, wide) {
        _ if narrow == wide => wide.clone(),
        (Void, _) | (Byte, Short) | (Byte | Short, Int) | (Byte | Short | Int, Long) => wide.clone(),
        (Byte | Short | Int | Long | Float, Float | Double) => Double,
        (Decimal { precision: a, scale: s }, Decimal { precision: b, scale: t }) => {
            let (whole_digits, scale) = (a.saturating_sub(*s).max(b.saturating_sub(*t)), *s.max(t));
            (whole_digits + scale <= 38).then_some(Decimal { precision: whole_digits + scale, scale })?
        }
        (Timestamp { unit: a, zoned }, Timestamp { unit: b, zoned: same }) if zoned == same => {
            Timestamp { unit: *a.max(b), zoned: *zoned }
        }
        _ => return None,
    })
}
