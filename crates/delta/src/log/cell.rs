//! Reads a row of Arrow columns with serde, so that checkpoints need no types of their own.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Int32Type, Int64Type};
use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};

/// One value of an array. Strings are borrowed from the array.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub array: &'a dyn Array,
    pub row: usize,
}

impl Cell<'_> {
    fn is_null(self) -> bool {
        self.array.is_null(self.row) || self.array.data_type().is_null()
    }
}

impl<'a> Deserializer<'a> for Cell<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let Self { array, row } = self;
        let rows = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match array.data_type() {
            _ if self.is_null() => visitor.visit_unit(),
            DataType::Boolean => visitor.visit_bool(array.as_boolean().value(row)),
            DataType::Int32 => visitor.visit_i32(array.as_primitive::<Int32Type>().value(row)),
            DataType::Int64 => visitor.visit_i64(array.as_primitive::<Int64Type>().value(row)),
            DataType::Utf8 => visitor.visit_borrowed_str(array.as_string::<i32>().value(row)),
            DataType::Utf8View => visitor.visit_borrowed_str(array.as_string_view().value(row)),
            DataType::Binary => visitor.visit_borrowed_bytes(array.as_binary::<i32>().value(row)),
            DataType::Struct(fields) => {
                let cells = array.as_struct().columns().iter().map(|array| Cell { array: array.as_ref(), row });
                let members = fields.iter().map(|field| field.name().as_str()).zip(cells);
                visitor.visit_map(MapDeserializer::new(members.filter(|(_, cell)| !cell.is_null())))
            }
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                let elements = rows(list.value_offsets()).map(|row| Cell { array: list.values().as_ref(), row });
                visitor.visit_seq(SeqDeserializer::new(elements))
            }
            DataType::Map(..) => {
                let map = array.as_map();
                let entry =
                    |row| (Cell { array: map.keys().as_ref(), row }, Cell { array: map.values().as_ref(), row });
                visitor.visit_map(MapDeserializer::new(rows(map.value_offsets()).map(entry)))
            }
            other => Err(Error::custom(format!("no action has a field of type {other}"))),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct
        seq tuple tuple_struct map struct enum identifier
    }
}

impl<'a> IntoDeserializer<'a> for Cell<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
