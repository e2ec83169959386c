//! Timeline files: one record in an Avro container, or JSON for the writes of table version 6.

use std::collections::HashMap;

use anylake_storage::Location;
use anylake_table::{Error, Result};
use apache_avro::types::Value as Avro;
use apache_avro::{Reader, Schema, Writer};
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

/// A record of the timeline.
///
/// Java resolves Avro by name, so a schema needs only the fields that anylake fills and those without a default.
pub(crate) trait Record: Serialize {
    fn schema(&self) -> Json;

    fn to_avro(&self) -> Result<Bytes> {
        encode(self).map_err(|error| Error::Invalid(format!("cannot encode a record of the timeline: {error}")))
    }
}

type Failure = Box<dyn std::error::Error>;

fn encode(record: &(impl Record + ?Sized)) -> Result<Bytes, Failure> {
    let schema = Schema::parse(record.schema())?;
    let mut writer = Writer::new(&schema, Vec::new())?;
    writer.append_value(conform(serde_json::to_value(record)?, &schema)?)?;
    Ok(writer.into_inner()?.into())
}

fn conform(value: Json, schema: &Schema) -> Result<Avro, Failure> {
    Ok(match (schema, value) {
        (Schema::Union(union), value) => {
            let mut variants = (0..).zip(union.variants());
            let (index, variant) =
                variants.find(|(_, variant)| matches!(variant, Schema::Null) == value.is_null()).ok_or("no variant")?;
            Avro::Union(index, conform(value, variant)?.into())
        }
        (Schema::Record(record), Json::Object(mut values)) => {
            let fields = record.fields.iter().map(|field| {
                Ok((field.name.clone(), conform(values.remove(&field.name).unwrap_or_default(), &field.schema)?))
            });
            Avro::Record(fields.collect::<Result<_, Failure>>()?)
        }
        (Schema::Map(map), Json::Object(values)) => {
            let entries = values.into_iter().map(|(key, value)| Ok((key, conform(value, &map.types)?)));
            Avro::Map(entries.collect::<Result<HashMap<_, _>, Failure>>()?)
        }
        (Schema::Array(array), Json::Array(items)) => {
            Avro::Array(items.into_iter().map(|item| conform(item, &array.items)).collect::<Result<_, _>>()?)
        }
        (_, value) => Avro::try_from(value)?.resolve(schema)?,
    })
}

/// Reads either encoding. Hudi leaves some of these files empty.
pub(crate) fn decode<T: DeserializeOwned + Default>(file: &Location, content: &[u8]) -> Result<T> {
    let decoded = || -> Result<T, Failure> {
        if content.is_empty() {
            return Ok(T::default());
        }
        if !content.starts_with(b"Obj\x01") {
            return Ok(serde_json::from_slice(content)?);
        }
        let record = Reader::new(content)?.next().ok_or("it holds no record")??;
        Ok(serde_json::from_value(Json::try_from(record)?)?)
    };
    decoded().map_err(|error| Error::corrupt(file, error))
}

pub(super) fn record(name: &str, fields: impl IntoIterator<Item = Json>) -> Json {
    let fields: Vec<Json> = fields.into_iter().collect();
    json!({"type": "record", "name": name, "namespace": "org.apache.hudi.avro.model", "fields": fields})
}

pub(super) fn required(name: &str, ty: impl Into<Json>) -> Json {
    json!({"name": name, "type": ty.into()})
}

pub(super) fn optional(name: &str, ty: impl Into<Json>) -> Json {
    json!({"name": name, "type": ["null", ty.into()], "default": null})
}

pub(super) fn version() -> Json {
    json!({"name": "version", "type": ["int", "null"], "default": 1})
}

pub(super) fn array(items: impl Into<Json>) -> Json {
    json!({"type": "array", "items": items.into()})
}

pub(super) fn map(values: impl Into<Json>) -> Json {
    json!({"type": "map", "values": values.into()})
}
