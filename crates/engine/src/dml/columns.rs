//! Giving each column of a table its new value: assigned, taken from a query, or its default.

use std::collections::BTreeMap;

use anylake_sql::{Assignment, ColumnPath, ast, is_default, type_to_sql};
use anylake_table::{Edit, Field, Metadata, Position, SchemaChange, Type, Value, invalid};
use datafusion::common::{Column, DFSchema, TableReference};
use datafusion::functions::core::expr_ext::FieldAccessor;
use datafusion::functions::core::expr_fn::named_struct;
use datafusion::logical_expr::{Expr, lit};
use itertools::Itertools;

use super::attempt::Attempt;
use crate::Result;
use crate::write::{Matching, Writer, assign};

/// New values by the position of their column.
pub(super) type Values = BTreeMap<usize, Expr>;

/// What a column gets when a write gives it `DEFAULT` or leaves it out, as SQL.
pub(super) fn default_sql(writer: &Writer, column: &Field) -> Result<String> {
    if let Some((_, sql)) = writer.rules.defaults.iter().find(|(id, _)| *id == column.id) {
        return Ok(sql.clone());
    }
    Ok(match &column.write_default {
        None => "NULL".to_string(),
        Some(Value::Binary(bytes)) => format!("X'{:02X}'", bytes.iter().format("")),
        Some(value) => {
            let text = value.to_text(&column.ty)?.replace('\\', r"\\").replace('\'', r"\'");
            format!("CAST('{text}' AS {})", type_to_sql(&column.ty))
        }
    })
}

impl Attempt<'_> {
    /// The values of a new row: those `given`, made to fit their columns, and defaults for the rest.
    pub async fn new_row(&mut self, writer: &Writer, given: Vec<(&Field, Expr)>, matching: Matching) -> Result<Values> {
        let mut values = Values::new();
        for (index, column) in writer.metadata.schema.fields.iter().enumerate() {
            let value = match given.iter().filter(|(field, _)| field.id == column.id).at_most_one() {
                Ok(Some((_, value))) => value.clone(),
                Ok(None) => self.binder.plan_text(&default_sql(writer, column)?, &DFSchema::empty()).await?,
                Err(_) => invalid!("column '{}' is given more than once", column.name),
            };
            values.insert(index, assign(value, column, &self.zone(), matching));
        }
        Ok(values)
    }

    /// Plans the value for `field` over the columns of `scope`.
    pub async fn value(&mut self, writer: &Writer, field: &Field, value: &ast::Expr, scope: &DFSchema) -> Result<Expr> {
        match is_default(value) {
            true => self.binder.plan_text(&default_sql(writer, field)?, scope).await,
            false => self.binder.plan_expression(value, scope).await,
        }
    }

    /// The values of `SET`. Setting a field inside a struct keeps the struct's other fields.
    pub async fn assignments(
        &mut self,
        writer: &Writer,
        target: &TableReference,
        assignments: &[Assignment],
        scope: &DFSchema,
    ) -> Result<Values> {
        let schema = &writer.metadata.schema;
        let mut assigned = Vec::new();
        for Assignment { column, value } in assignments {
            let field = schema.resolve(unqualified(column, target, &schema.fields))?;
            let path = schema.path(field.id).unwrap_or_default();
            if path.iter().rev().skip(1).any(|parent| !matches!(parent.ty, Type::Struct(_))) {
                invalid!("'{}' is inside an array or a map; set the whole column", schema.name_of(field.id));
            }
            let overlaps = |(other, _): &(&Field, Expr)| {
                other.walk().any(|inner| inner.id == field.id) || field.walk().any(|inner| inner.id == other.id)
            };
            if assigned.iter().any(overlaps) {
                invalid!("'{}' is set more than once", schema.name_of(field.id));
            }
            assigned.push((field, self.value(writer, field, value, scope).await?));
        }
        let changed = schema.fields.iter().enumerate().filter_map(|(index, column)| {
            let old = Expr::Column(Column::new(Some(target.clone()), &column.name));
            Some((index, updated(column, old, &assigned, &self.zone())?))
        });
        Ok(changed.collect())
    }
}

/// The new value of `field`, if it or anything inside it is assigned.
fn updated(field: &Field, old: Expr, assigned: &[(&Field, Expr)], zone: &str) -> Option<Expr> {
    let value = match assigned.iter().find(|(target, _)| field.walk().any(|inner| inner.id == target.id))? {
        (target, value) if target.id == field.id => value.clone(),
        _ => {
            let parts = field.ty.children().iter().flat_map(|child| {
                let old = old.clone().field(child.name.as_str());
                [lit(child.name.as_str()), updated(child, old.clone(), assigned, zone).unwrap_or(old)]
            });
            named_struct(parts.collect())
        }
    };
    Some(assign(value, field, zone, Matching::ByName))
}

/// Drops the target's name or alias from the front of a path.
pub(super) fn unqualified<'a>(path: &'a ColumnPath, target: &TableReference, columns: &[Field]) -> &'a [String] {
    match &path[..] {
        [first, rest @ ..] if first.eq_ignore_ascii_case(target.table()) && names_a_column(rest, columns) => rest,
        [first, rest @ ..]
            if first.eq_ignore_ascii_case(target.table()) && !rest.is_empty() && !names_a_column(path, columns) =>
        {
            rest
        }
        whole => whole,
    }
}

fn names_a_column(path: &[String], columns: &[Field]) -> bool {
    path.first().is_some_and(|name| Field::position(columns, name).is_some())
}

/// The columns that a query gives, as fields that have no ids yet.
pub(super) fn fields_of(query: &DFSchema) -> Result<Vec<Field>> {
    query.fields().iter().map(|field| Ok(Field::new(field.name(), Type::from_arrow(field.data_type())?))).collect()
}

/// The edit that adds whatever `incoming` has, at any depth, and the table lacks.
pub(super) fn evolution(metadata: &Metadata, incoming: &[Field]) -> Result<Option<Edit>> {
    fn additions(known: &[Field], incoming: &[Field], parent: &[String], found: &mut Vec<SchemaChange>) {
        for field in incoming {
            match Field::position(known, &field.name).map(|index| &known[index]) {
                Some(old) if std::mem::discriminant(&old.ty) == std::mem::discriminant(&field.ty) => {
                    additions(
                        old.ty.children(),
                        field.ty.children(),
                        &[parent, std::slice::from_ref(&old.name)].concat(),
                        found,
                    );
                }
                Some(_) => {}
                None => found.push(SchemaChange::Add {
                    parent: parent.to_vec(),
                    field: field.clone(),
                    position: Position::Last,
                }),
            }
        }
    }
    let (mut changes, mut schema, mut last_id) = (Vec::new(), metadata.schema.clone(), metadata.last_field_id);
    additions(&metadata.schema.fields, incoming, &[], &mut changes);
    for change in changes {
        schema.apply(change, &mut last_id)?;
    }
    Ok((schema != metadata.schema).then_some(Edit::Schema(schema)))
}
