//! Paimon's types, as a schema file spells them.

use std::collections::BTreeMap;

use anylake_storage::Location;
use anylake_table::{Error, Field, FieldId, Result, TimeUnit, Type, unsupported};
use serde_json::Value as Json;

/// Elements, keys and values have no id in a schema file. Theirs start here, above those of named fields.
const FIRST_UNNAMED_ID: i32 = i32::MAX / 4;
const UNNAMED_IDS_PER_FIELD: i32 = 1024;

/// What a declaration says beyond its [`Type`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Width {
    /// The length of a string or binary, or the fractional digits of a time or timestamp.
    pub size: u32,
    /// Whether it is `CHAR` or `BINARY`.
    pub is_padded: bool,
}

impl Width {
    pub const UNLIMITED: Self = Self { size: i32::MAX as u32, is_padded: false };
}

/// Reads the fields of one schema file.
pub(crate) struct TypeParser<'a> {
    file: &'a Location,
    pub widths: BTreeMap<FieldId, Width>,
}

impl<'a> TypeParser<'a> {
    pub fn new(file: &'a Location) -> Self {
        Self { file, widths: BTreeMap::new() }
    }

    pub fn fields(&mut self, fields: &Json) -> Result<Vec<Field>> {
        let fields = fields.as_array().ok_or_else(|| Error::corrupt(self.file, "a row has no list of fields"))?;
        fields.iter().map(|field| self.named(field)).collect()
    }

    fn named(&mut self, json: &Json) -> Result<Field> {
        let id = json["id"].as_i64().filter(|id| (0..i64::from(FIRST_UNNAMED_ID / UNNAMED_IDS_PER_FIELD)).contains(id));
        let (Some(id), Some(name)) = (id, json["name"].as_str()) else {
            return Err(Error::corrupt(self.file, "a field lacks its name or a valid id"));
        };
        let mut last_unnamed = FieldId(FIRST_UNNAMED_ID + id as i32 * UNNAMED_IDS_PER_FIELD);
        let field = self.field(FieldId(id as i32), name, &json["type"], &mut last_unnamed)?;
        let comment = json["description"].as_str().filter(|text| !text.is_empty()).map(String::from);
        Ok(Field { comment, ..field })
    }

    fn field(&mut self, id: FieldId, name: &str, json: &Json, last_unnamed: &mut FieldId) -> Result<Field> {
        let Some(text) = json.as_str().or(json["type"].as_str()).map(str::to_uppercase) else {
            return Err(Error::corrupt(self.file, format!("field '{name}' has no type")));
        };
        let keyword = text.split(['(', '<', ' ']).next().unwrap_or_default();
        let mut child = |name, json| self.field(last_unnamed.advance(), name, json, last_unnamed);
        let ty = match keyword {
            "ARRAY" | "VECTOR" => Type::List(Box::new(child("element", &json["element"])?)),
            "MAP" => Type::Map(Box::new([child("key", &json["key"])?.required(), child("value", &json["value"])?])),
            "MULTISET" => {
                Type::Map(Box::new([child("key", &json["element"])?.required(), child("value", &Json::from("INT"))?]))
            }
            "ROW" => Type::Struct(self.fields(&json["fields"])?),
            _ => {
                let Some((ty, width)) = primitive(keyword, &text) else {
                    unsupported!("field '{name}' in {} has the Paimon type {text}, which is not supported", self.file)
                };
                self.widths.insert(id, width);
                ty
            }
        };
        Ok(Field { nullable: !text.ends_with("NOT NULL"), ..Field::new(name, ty).with_id(id) })
    }
}

fn primitive(keyword: &str, text: &str) -> Option<(Type, Width)> {
    let arguments: Vec<u32> = match text.split_once('(') {
        Some((_, rest)) => {
            rest.split_once(')')?.0.split(',').map(|number| number.trim().parse().ok()).collect::<Option<_>>()?
        }
        None => Vec::new(),
    };
    let size = |default| arguments.first().copied().unwrap_or(default);
    let plain = |ty| (ty, Width::default());
    let sized = |ty, default| (ty, Width { size: size(default), is_padded: matches!(keyword, "CHAR" | "BINARY") });
    Some(match keyword {
        "BOOLEAN" => plain(Type::Boolean),
        "TINYINT" => plain(Type::Byte),
        "SMALLINT" => plain(Type::Short),
        "INT" | "INTEGER" => plain(Type::Int),
        "BIGINT" => plain(Type::Long),
        "FLOAT" => plain(Type::Float),
        "DOUBLE" => plain(Type::Double),
        "DATE" => plain(Type::Date),
        "VARIANT" => plain(Type::Variant),
        "DECIMAL" | "NUMERIC" | "DEC" => match (size(10), arguments.get(1).copied().unwrap_or(0)) {
            (precision @ 1..=38, scale) if scale <= precision => {
                plain(Type::Decimal { precision: precision as u8, scale: scale as u8 })
            }
            _ => return None,
        },
        "STRING" => (Type::String, Width::UNLIMITED),
        "BYTES" => (Type::Binary, Width::UNLIMITED),
        "CHAR" | "VARCHAR" => sized(Type::String, 1),
        "BINARY" | "VARBINARY" => sized(Type::Binary, 1),
        "TIME" if size(0) <= 9 => sized(Type::Time, 0),
        "TIMESTAMP" | "TIMESTAMP_LTZ" if size(6) <= 9 => {
            let unit = if size(6) <= 6 { TimeUnit::Micros } else { TimeUnit::Nanos };
            sized(Type::Timestamp { unit, zoned: keyword == "TIMESTAMP_LTZ" || text.contains("WITH LOCAL") }, 6)
        }
        _ => return None,
    })
}
