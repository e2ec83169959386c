//! Thrift values of any shape. A record is written back with the fields that this crate does not know.

use std::collections::BTreeMap;

use anylake_table::Properties;
use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TOutputProtocol, TSetIdentifier,
    TStructIdentifier, TType, field_id,
};
use thrift::{ProtocolErrorKind, new_protocol_error};

const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    Struct(Struct),
    List(TType, Vec<Value>),
    Set(TType, Vec<Value>),
    Map(TType, TType, Vec<(Value, Value)>),
}

/// Fields by their ids. One that is absent, or of another type, reads as empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Struct(pub BTreeMap<i16, Value>);

impl Struct {
    pub fn with(mut self, id: i16, value: impl Into<Value>) -> Self {
        self.0.insert(id, value.into());
        self
    }

    pub fn with_some(self, id: i16, value: Option<impl Into<Value>>) -> Self {
        value.into_iter().fold(self, |fields, value| fields.with(id, value))
    }

    pub fn text(&self, id: i16) -> String {
        self.0.get(&id).map(Value::text).unwrap_or_default()
    }

    pub fn number(&self, id: i16) -> Option<i64> {
        match self.0.get(&id)? {
            Value::I32(number) => Some((*number).into()),
            Value::I64(number) => Some(*number),
            _ => None,
        }
    }

    pub fn child(&self, id: i16) -> Self {
        if let Some(Value::Struct(child)) = self.0.get(&id) { child.clone() } else { Self::default() }
    }

    pub fn texts(&self, id: i16) -> Vec<String> {
        self.items(id).iter().map(Value::text).collect()
    }

    pub fn children(&self, id: i16) -> impl Iterator<Item = &Self> {
        self.items(id).iter().filter_map(|item| if let Value::Struct(child) = item { Some(child) } else { None })
    }

    pub fn properties(&self, id: i16) -> Properties {
        let Some(Value::Map(_, _, pairs)) = self.0.get(&id) else { return Properties::new() };
        pairs.iter().map(|(key, value)| (key.text(), value.text())).collect()
    }

    fn items(&self, id: i16) -> &[Value] {
        if let Some(Value::List(_, items)) = self.0.get(&id) { items } else { &[] }
    }

    pub fn read(input: &mut dyn TInputProtocol, depth: usize) -> thrift::Result<Self> {
        let mut fields = BTreeMap::new();
        input.read_struct_begin()?;
        loop {
            let field = input.read_field_begin()?;
            if field.field_type == TType::Stop {
                return input.read_struct_end().map(|()| Self(fields));
            }
            fields.insert(field_id(&field)?, Value::read(input, field.field_type, depth + 1)?);
            input.read_field_end()?;
        }
    }

    pub fn write(&self, output: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        output.write_struct_begin(&TStructIdentifier::new(""))?;
        for (id, value) in &self.0 {
            output.write_field_begin(&TFieldIdentifier { name: None, field_type: value.ty(), id: Some(*id) })?;
            value.write(output)?;
            output.write_field_end()?;
        }
        output.write_field_stop()?;
        output.write_struct_end()
    }
}

impl Value {
    fn text(&self) -> String {
        if let Self::Bytes(bytes) = self { String::from_utf8_lossy(bytes).into_owned() } else { String::new() }
    }

    fn ty(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I8(_) => TType::I08,
            Self::I16(_) => TType::I16,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::Struct(_) => TType::Struct,
            Self::List(..) => TType::List,
            Self::Set(..) => TType::Set,
            Self::Map(..) => TType::Map,
        }
    }

    fn read(input: &mut dyn TInputProtocol, ty: TType, depth: usize) -> thrift::Result<Self> {
        if depth > MAX_DEPTH {
            return Err(new_protocol_error(ProtocolErrorKind::DepthLimit, "the reply is nested too deeply"));
        }
        let items = |input: &mut dyn TInputProtocol, ty, count: i32| -> thrift::Result<Vec<_>> {
            (0..count).map(|_| Self::read(input, ty, depth + 1)).collect()
        };
        Ok(match ty {
            TType::Bool => Self::Bool(input.read_bool()?),
            TType::I08 => Self::I8(input.read_i8()?),
            TType::I16 => Self::I16(input.read_i16()?),
            TType::I32 => Self::I32(input.read_i32()?),
            TType::I64 => Self::I64(input.read_i64()?),
            TType::Double => Self::Double(input.read_double()?),
            TType::String => Self::Bytes(input.read_bytes()?),
            TType::Struct => Self::Struct(Struct::read(input, depth)?),
            TType::List => {
                let TListIdentifier { element_type, size } = input.read_list_begin()?;
                let list = Self::List(element_type, items(input, element_type, size)?);
                input.read_list_end().map(|()| list)?
            }
            TType::Set => {
                let TSetIdentifier { element_type, size } = input.read_set_begin()?;
                let set = Self::Set(element_type, items(input, element_type, size)?);
                input.read_set_end().map(|()| set)?
            }
            TType::Map => {
                let map = input.read_map_begin()?;
                let (keys, values) = (map.key_type.unwrap_or(TType::String), map.value_type.unwrap_or(TType::String));
                let pair = |_| Ok((Self::read(input, keys, depth + 1)?, Self::read(input, values, depth + 1)?));
                let map = Self::Map(keys, values, (0..map.size).map(pair).collect::<thrift::Result<_>>()?);
                input.read_map_end().map(|()| map)?
            }
            other => {
                return Err(new_protocol_error(ProtocolErrorKind::InvalidData, format!("a value of type {other}")));
            }
        })
    }

    fn write(&self, output: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        match self {
            Self::Bool(value) => output.write_bool(*value),
            Self::I8(value) => output.write_i8(*value),
            Self::I16(value) => output.write_i16(*value),
            Self::I32(value) => output.write_i32(*value),
            Self::I64(value) => output.write_i64(*value),
            Self::Double(value) => output.write_double(*value),
            Self::Bytes(bytes) => output.write_bytes(bytes),
            Self::Struct(fields) => fields.write(output),
            Self::List(ty, items) => {
                output.write_list_begin(&TListIdentifier::new(*ty, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(output))?;
                output.write_list_end()
            }
            Self::Set(ty, items) => {
                output.write_set_begin(&TSetIdentifier::new(*ty, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(output))?;
                output.write_set_end()
            }
            Self::Map(keys, values, pairs) => {
                output.write_map_begin(&TMapIdentifier::new(*keys, *values, pairs.len() as i32))?;
                pairs.iter().flat_map(|(key, value)| [key, value]).try_for_each(|item| item.write(output))?;
                output.write_map_end()
            }
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Bytes(text.into())
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<Struct> for Value {
    fn from(fields: Struct) -> Self {
        Self::Struct(fields)
    }
}

impl From<Vec<Struct>> for Value {
    fn from(items: Vec<Struct>) -> Self {
        Self::List(TType::Struct, items.into_iter().map(Self::Struct).collect())
    }
}

impl From<&Properties> for Value {
    fn from(properties: &Properties) -> Self {
        Self::Map(
            TType::String,
            TType::String,
            properties.iter().map(|(key, value)| (key.into(), value.into())).collect(),
        )
    }
}
