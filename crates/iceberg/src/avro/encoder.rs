//! Writes records, with each field's schema declared beside its encoding so that the two cannot drift apart.

use serde_json::{Value as Json, json};

/// A value that has an Avro encoding. An `Option` is the union of null and its value.
pub(crate) trait Encode {
    fn encode(&self, out: &mut Vec<u8>);
}

impl Encode for i64 {
    fn encode(&self, out: &mut Vec<u8>) {
        let mut zigzag = ((self << 1) ^ (self >> 63)) as u64;
        while zigzag >= 0x80 {
            out.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        out.push(zigzag as u8);
    }
}

impl Encode for i32 {
    fn encode(&self, out: &mut Vec<u8>) {
        i64::from(*self).encode(out);
    }
}

impl Encode for u64 {
    fn encode(&self, out: &mut Vec<u8>) {
        (*self as i64).encode(out);
    }
}

impl Encode for bool {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }
}

impl Encode for [u8] {
    fn encode(&self, out: &mut Vec<u8>) {
        (self.len() as u64).encode(out);
        out.extend_from_slice(self);
    }
}

impl Encode for str {
    fn encode(&self, out: &mut Vec<u8>) {
        self.as_bytes().encode(out);
    }
}

impl<T: Encode + ?Sized> Encode for &T {
    fn encode(&self, out: &mut Vec<u8>) {
        (**self).encode(out);
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        i64::from(self.is_some()).encode(out);
        if let Some(value) = self {
            value.encode(out);
        }
    }
}

/// Encodes an optional array, which is null if it has no items.
pub(crate) fn encode_array<T>(
    items: impl Iterator<Item = T> + Clone,
    out: &mut Vec<u8>,
    encode: impl Fn(T, &mut Vec<u8>),
) {
    let count = items.clone().count() as u64;
    (count > 0).then_some(count).encode(out);
    if count > 0 {
        items.for_each(|item| encode(item, out));
        out.push(0);
    }
}

/// The schema of an Iceberg list.
pub(crate) fn array_of(element_id: i32, element: impl Into<Json>) -> Json {
    json!({"type": "array", "items": element.into(), "element-id": element_id})
}

type FieldEncoder<T> = Box<dyn Fn(&T, &mut Vec<u8>) + Send + Sync>;

/// The schema of a record, and how to encode a `T` as one.
pub(crate) struct RecordEncoder<T> {
    name: &'static str,
    fields: Vec<Json>,
    encoders: Vec<FieldEncoder<T>>,
}

impl<T> RecordEncoder<T> {
    pub fn new(name: &'static str) -> Self {
        Self { name, fields: Vec::new(), encoders: Vec::new() }
    }

    pub fn required(
        &mut self,
        id: i32,
        name: &str,
        ty: impl Into<Json>,
        encode: impl Fn(&T, &mut Vec<u8>) + Send + Sync + 'static,
    ) {
        let legal = legal_name(name);
        let mut field = json!({"name": legal, "type": ty.into(), "field-id": id});
        if legal != name {
            field["iceberg-field-name"] = name.into();
        }
        if field["type"].is_array() {
            field["default"] = Json::Null;
        }
        self.fields.push(field);
        self.encoders.push(Box::new(encode));
    }

    /// Adds a field whose `encode` writes an `Option`.
    pub fn optional(
        &mut self,
        id: i32,
        name: &str,
        ty: impl Into<Json>,
        encode: impl Fn(&T, &mut Vec<u8>) + Send + Sync + 'static,
    ) {
        self.required(id, name, json!(["null", ty.into()]), encode);
    }

    pub fn schema(&self) -> Json {
        json!({"type": "record", "name": self.name, "fields": self.fields})
    }

    pub fn encode(&self, record: &T, out: &mut Vec<u8>) {
        self.encoders.iter().for_each(|encode| encode(record, out));
    }
}

/// Escapes what Avro does not allow in a name, as Iceberg's Java library does.
fn legal_name(name: &str) -> String {
    let escape = |(index, c): (usize, char)| match c {
        '0'..='9' if index == 0 => format!("_{c}"),
        _ if c.is_ascii_alphanumeric() || c == '_' => c.to_string(),
        _ => format!("_x{:X}", u32::from(c)),
    };
    name.chars().enumerate().map(escape).collect()
}
