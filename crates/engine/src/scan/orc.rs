//! ORC data files.

use std::error::Error;
use std::io::Read;
use std::sync::Arc;

use anylake_table::{Field, TimeUnit, Type, reshape};
use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field as ArrowField, Fields, Schema, SchemaRef};
use arrow::error::ArrowError;
use bytes::Bytes;
use orc_prost::Message;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::{ArrowReaderBuilder, TimestampPrecision, proto};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

use super::reader::Decoded;

pub(super) fn decode(content: Bytes, wanted: &[Field], batch_size: usize) -> Result<Decoded, String> {
    // Nanoseconds reach only the years 1677 to 2262, so they are used only where a column has them.
    let is_nanos = |field: &Field| matches!(field.ty, Type::Timestamp { unit: TimeUnit::Nanos, .. });
    let precision = match wanted.iter().flat_map(Field::walk).any(is_nanos) {
        true => TimestampPrecision::Nanosecond,
        false => TimestampPrecision::Microsecond,
    };
    let open = || -> Result<Decoded, Box<dyn Error>> {
        let footer = footer_bytes(&content)?;
        let builder =
            ArrowReaderBuilder::try_new(content)?.with_batch_size(batch_size).with_timestamp_precision(precision);
        let types = types(footer, builder.file_metadata().compression())?;
        let schema = Arc::new(Schema::new(with_ids(builder.schema().fields(), &types, 0)));
        Ok((Arc::clone(&schema), Box::new(builder.build().map(move |batch| under_schema(&batch?, &schema)))))
    };
    open().map_err(|error| error.to_string())
}

/// The ids of nested fields are part of a column's type, so the rows must have them as the schema does.
fn under_schema(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| {
        reshape(column, field.data_type()).map_err(|error| ArrowError::SchemaError(error.to_string()))
    });
    RecordBatch::try_new(Arc::clone(schema), columns.collect::<Result<_, _>>()?)
}

/// The file ends with its footer, its postscript, and the postscript's length in one byte.
fn footer_bytes(content: &Bytes) -> Result<Bytes, Box<dyn Error>> {
    let before = |end: usize, length: u64| end.checked_sub(length as usize).ok_or("it is cut short");
    let postscript_end = before(content.len(), 1)?;
    let footer_end = before(postscript_end, content[postscript_end].into())?;
    let postscript = proto::PostScript::decode(&content[footer_end..postscript_end])?;
    let footer_start = before(footer_end, postscript.footer_length())?;
    before(footer_start, postscript.metadata_length())?;
    Ok(content.slice(footer_start..footer_end))
}

/// The footer's list of types, for the attributes that `orc-rust` does not hand out.
fn types(footer: Bytes, compression: Option<Compression>) -> Result<Vec<proto::Type>, Box<dyn Error>> {
    let mut plain = Vec::new();
    Decompressor::new(footer, compression, Vec::new()).read_to_end(&mut plain)?;
    Ok(proto::Footer::decode(&plain[..])?.types)
}

/// Puts the `iceberg.id` attributes of the children of type `parent` where Parquet's field ids would be.
fn with_ids(fields: &Fields, types: &[proto::Type], parent: u32) -> Fields {
    let children = types.get(parent as usize).map_or(&[][..], |parent| &parent.subtypes);
    let numbered = fields.iter().zip(children).map(|(field, index)| {
        let inner = |fields: &Fields| with_ids(fields, types, *index);
        let data_type = match field.data_type() {
            DataType::Struct(fields) => DataType::Struct(inner(fields)),
            DataType::List(element) => DataType::List(Arc::clone(&inner(&[Arc::clone(element)].into())[0])),
            DataType::Map(entries, sorted) if let DataType::Struct(pair) = entries.data_type() => {
                DataType::Map(Arc::new(ArrowField::new_struct(entries.name(), inner(pair), false)), *sorted)
            }
            other => other.clone(),
        };
        let attributes = types.get(*index as usize).into_iter().flat_map(|ty| &ty.attributes);
        let id = attributes.filter(|attribute| attribute.key() == "iceberg.id");
        let id = id.map(|attribute| (PARQUET_FIELD_ID_META_KEY.to_string(), attribute.value().to_string()));
        field.as_ref().clone().with_data_type(data_type).with_metadata(id.collect())
    });
    numbered.collect()
}
