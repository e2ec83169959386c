//! A table's definition, spelled as SQL that reads back the same.

use anylake_catalog::View;
use anylake_sql::{quote_name, type_to_sql};
use anylake_table::{Field, FieldId, Metadata, Schema, Transform, Type};
use itertools::Itertools;

fn string(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

fn path(schema: &Schema, id: FieldId) -> String {
    schema.path(id).unwrap_or_default().iter().map(|field| quote_name(&field.name)).join(".")
}

/// A column or a transform of one, as `PARTITIONED BY` takes it.
fn term(schema: &Schema, source: FieldId, transform: &Transform) -> String {
    let column = path(schema, source);
    match transform {
        Transform::Identity => column,
        Transform::Year | Transform::Month | Transform::Day | Transform::Hour => format!("{transform}s({column})"),
        Transform::Bucket(count) => format!("bucket({count}, {column})"),
        Transform::Truncate(width) => format!("truncate({width}, {column})"),
        Transform::Void | Transform::Other(_) => format!("{transform}({column})"),
    }
}

/// The terms of the current partitioning. A void one is only the trace of a field that was dropped.
pub(super) fn partitioning(metadata: &Metadata) -> Vec<String> {
    let fields = metadata.spec.fields.iter().filter(|field| field.transform != Transform::Void);
    fields.map(|field| term(&metadata.schema, field.source, &field.transform)).collect()
}

/// Unlike [`type_to_sql`], with the nullability and comments of nested fields.
fn data_type(ty: &Type) -> String {
    match ty {
        Type::Struct(fields) => format!("STRUCT<{}>", fields.iter().map(|field| column(field, ": ")).join(", ")),
        Type::List(element) => format!("ARRAY<{}>", data_type(&element.ty)),
        Type::Map(entry) => format!("MAP<{}, {}>", data_type(&entry[0].ty), data_type(&entry[1].ty)),
        primitive => type_to_sql(primitive),
    }
}

fn column(field: &Field, separator: &str) -> String {
    let required = if field.nullable { "" } else { " NOT NULL" };
    let default = field.write_default.as_ref().and_then(|value| value.to_text(&field.ty).ok());
    let default = default.map(|text| format!(" DEFAULT {}", string(&text))).unwrap_or_default();
    let comment = field.comment.as_ref().map(|text| format!(" COMMENT {}", string(text))).unwrap_or_default();
    format!("{}{separator}{}{required}{default}{comment}", quote_name(&field.name), data_type(&field.ty))
}

fn list(keywords: &str, items: &[String]) -> Option<String> {
    (!items.is_empty()).then(|| format!("{keywords} ({})", items.join(", ")))
}

pub(super) fn create_table(name: &str, format: &str, location: &str, metadata: &Metadata) -> String {
    let columns = metadata.schema.fields.iter().map(|field| column(field, " ")).join(",\n  ");
    let clustering = metadata.clustering.iter().map(|id| path(&metadata.schema, *id)).collect_vec();
    let pairs =
        metadata.properties.iter().map(|(key, value)| format!("{} = {}", string(key), string(value))).join(",\n  ");
    let clauses = [
        Some(format!("CREATE TABLE {name} (\n  {columns})")),
        Some(format!("USING {format}")),
        list("PARTITIONED BY", &partitioning(metadata)),
        list("CLUSTER BY", &clustering),
        metadata.comment.as_ref().map(|text| format!("COMMENT {}", string(text))),
        Some(format!("LOCATION {}", string(location))),
        (!pairs.is_empty()).then(|| format!("TBLPROPERTIES (\n  {pairs})")),
    ];
    clauses.into_iter().flatten().join("\n")
}

pub(super) fn create_view(name: &str, view: &View) -> String {
    let head = format!("CREATE VIEW {name}");
    let columns = view.columns.iter().map(|column| quote_name(column)).collect_vec();
    let comment = view.comment.as_ref().map(|text| format!("\nCOMMENT {}", string(text))).unwrap_or_default();
    format!("{}{comment}\nAS {}", list(&head, &columns).unwrap_or(head), view.sql)
}
