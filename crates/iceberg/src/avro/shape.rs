//! A writer's schema, reduced to what says where one value ends and the next begins.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::Decoded;

const BAD_SCHEMA: &str = "its Avro schema is not valid";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    Null,
    Boolean,
    /// An int, a long or an enum.
    Integer,
    Float,
    Double,
    /// Bytes or a string.
    Bytes,
    Fixed(usize),
    /// An array, or a map as an array of pairs.
    Array(Box<Shape>),
    Union(Vec<Shape>),
    Record(Vec<Member>),
}

/// A field of a record. Writers disagree about names, so only the Iceberg field id is kept.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Member {
    pub id: Option<i64>,
    pub shape: Shape,
}

impl Shape {
    pub fn parse(schema: &[u8]) -> Decoded<Self> {
        Self::of(&serde_json::from_slice(schema).map_err(|_| BAD_SCHEMA)?, &mut HashMap::new())
    }

    /// `named` holds the types that may be used again by name. Records are not among them: no manifest repeats one,
    /// and a schema that did could describe an endless value.
    fn of<'a>(schema: &'a Json, named: &mut HashMap<&'a str, Self>) -> Decoded<Self> {
        let kind = match schema {
            Json::String(name) => return Self::by_name(name, named),
            Json::Array(branches) => {
                return branches.iter().map(|branch| Self::of(branch, named)).collect::<Decoded<_>>().map(Self::Union);
            }
            _ => schema.get("type").ok_or(BAD_SCHEMA)?,
        };
        let shape = match kind.as_str() {
            Some("record") => Self::Record(Self::members(&schema["fields"], named)?),
            Some("array") => Self::Array(Box::new(Self::of(&schema["items"], named)?)),
            Some("map") => {
                let pair = [Self::Bytes, Self::of(&schema["values"], named)?].map(|shape| Member { id: None, shape });
                Self::Array(Box::new(Self::Record(pair.into())))
            }
            Some("fixed") => Self::Fixed(schema["size"].as_u64().ok_or(BAD_SCHEMA)? as usize),
            Some("enum") => Self::Integer,
            _ => Self::of(kind, named)?,
        };
        if let (Self::Fixed(_) | Self::Integer, Some(name)) = (&shape, schema["name"].as_str()) {
            named.insert(unqualified(name), shape.clone());
        }
        Ok(shape)
    }

    fn members<'a>(fields: &'a Json, named: &mut HashMap<&'a str, Self>) -> Decoded<Vec<Member>> {
        let member =
            |field: &'a Json| Ok(Member { id: field["field-id"].as_i64(), shape: Self::of(&field["type"], named)? });
        fields.as_array().ok_or(BAD_SCHEMA)?.iter().map(member).collect()
    }

    fn by_name(name: &str, named: &HashMap<&str, Self>) -> Decoded<Self> {
        Ok(match name {
            "null" => Self::Null,
            "boolean" => Self::Boolean,
            "int" | "long" => Self::Integer,
            "float" => Self::Float,
            "double" => Self::Double,
            "bytes" | "string" => Self::Bytes,
            _ => named.get(unqualified(name)).ok_or(BAD_SCHEMA)?.clone(),
        })
    }
}

fn unqualified(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}
