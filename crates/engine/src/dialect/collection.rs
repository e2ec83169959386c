//! Arrays, maps and structs: making them, and reaching into them.

use std::sync::Arc;

use anylake_table::{Error, invalid};
use arrow::array::{
    Array, ArrayRef, AsArray, Int32Array, ListArray, MapArray, UInt32Array, make_comparator, new_empty_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Int64Type};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, lit, when};
use itertools::Itertools;

use super::compare::none_is_null;
use super::kernel::{Body, Call, kernel};
use super::types::{list_of, map_of, nested};
use super::{Dialect, same_name, suggestion, type_name, written_name};
use crate::Result;

/// How an index finds an element of an array.
#[derive(Clone, Copy)]
pub enum Indexing {
    /// `a[i]`
    FromZero,
    /// `get(a, i)`, which is null out of bounds.
    TryFromZero,
    /// `element_at(a, i)`, which counts from the end if `i` is negative.
    FromOne,
    TryFromOne,
}

pub(super) const KERNELS: &[(&str, Body)] = &[
    ("element_at", |call| pick(call, 1, false)),
    ("get", |call| pick(call, 0, true)),
    ("lookup", look_up),
    ("only_value", only_value),
    ("positions", positions),
    ("subscript", |call| pick(call, 0, false)),
    ("try_element_at", |call| pick(call, 1, true)),
];

impl Dialect<'_> {
    /// `value.name`: a struct's field, or a map's value.
    pub fn field(&self, value: Expr, name: &str) -> Result<Expr> {
        let fields = match self.type_of(&value)? {
            DataType::Struct(fields) => fields,
            DataType::Map(..) => return self.subscript(value, lit(name)),
            other => invalid!("there is no field '{name}' in a value of type {}", type_name(&other)),
        };
        let names = fields.iter().map(|field| field.name().as_str()).collect_vec();
        match names.iter().find(|known| **known == name).or_else(|| names.iter().find(|known| same_name(known, name))) {
            Some(known) => self.call("get_field", vec![value, lit(*known)]),
            None => {
                Err(Error::NotFound(format!("there is no field '{name}'{}", suggestion(name, &names, "fields"))).into())
            }
        }
    }

    /// `value[index]`
    pub fn subscript(&self, value: Expr, index: Expr) -> Result<Expr> {
        match (self.type_of(&value)?, index.as_literal().and_then(ScalarValue::try_as_str).flatten()) {
            (DataType::Struct(_), Some(name)) => self.field(value, name),
            _ => self.element(vec![value, index], Indexing::FromZero),
        }
    }

    /// An array's element or a map's value, given the collection and then an index or a key.
    pub(super) fn element(self, arguments: Vec<Expr>, indexing: Indexing) -> Result<Expr> {
        let collection = self.plain(&self.type_of(&arguments[0])?);
        match &collection {
            DataType::List(element) => {
                let (returns, arguments) =
                    (element.data_type().clone(), self.cast_all(arguments, &[collection, DataType::Int64])?);
                Ok(match indexing {
                    Indexing::FromZero => kernel("subscript", arguments, returns),
                    Indexing::TryFromZero => kernel("get", arguments, returns),
                    Indexing::FromOne => kernel("element_at", arguments, returns),
                    Indexing::TryFromOne => kernel("try_element_at", arguments, returns),
                })
            }
            DataType::Map(entry, _) if let DataType::Struct(pair) = entry.data_type() => {
                let key = nested(self.common_type(pair[0].data_type(), &self.type_of(&arguments[1])?)?);
                let returns = nested(pair[1].data_type().clone());
                let arguments = self.cast_all(arguments, &[map_of(key.clone(), returns.clone()), key])?;
                Ok(kernel("lookup", arguments, returns))
            }
            other => invalid!("only an array or a map has elements, not {}", type_name(other)),
        }
    }

    /// `array(values)`
    pub(super) fn array(self, values: Vec<Expr>) -> Result<Expr> {
        if values.is_empty() {
            return Ok(lit(ScalarValue::List(ScalarValue::new_list_nullable(&[], &DataType::Null))));
        }
        let values = self.unify(values)?.into_iter().map(|value| self.as_nested(value)).try_collect()?;
        self.call("make_array", values)
    }

    /// `map(key, value, ..)`
    pub(super) fn map(self, arguments: Vec<Expr>) -> Result<Expr> {
        if arguments.len() % 2 == 1 {
            invalid!("map takes keys and values in turn, so an even number of arguments");
        }
        if arguments.is_empty() {
            let DataType::Map(entry, _) = map_of(DataType::Utf8, DataType::Null) else { invalid!("a map has entries") };
            let entries = new_empty_array(entry.data_type()).as_struct().clone();
            let empty = MapArray::try_new(entry, OffsetBuffer::from_lengths([0]), entries, None, false)?;
            return Ok(lit(ScalarValue::Map(Arc::new(empty))));
        }
        let (keys, values) = arguments.into_iter().tuples().unzip();
        self.call("map_from_arrays", vec![self.array(keys)?, self.array(values)?])
    }

    /// `named_struct(name, value, ..)`
    pub(super) fn structure(self, arguments: Vec<Expr>) -> Result<Expr> {
        self.call("named_struct", arguments.into_iter().map(|value| self.as_nested(value)).try_collect()?)
    }

    /// `concat`, of arrays, of binaries or of anything as text. It is null if any part is.
    pub(super) fn concat(self, parts: Vec<Expr>) -> Result<Expr> {
        let types: Vec<_> = parts.iter().map(|part| self.type_of(part)).try_collect()?;
        if types.iter().any(DataType::is_list) {
            let parts = self.unify(parts)?;
            return Ok(when(none_is_null(&parts), self.call("array_concat", parts)?).end()?);
        }
        let ty = if types.iter().all(DataType::is_binary) { DataType::Binary } else { DataType::Utf8View };
        let parts: Vec<_> = parts.into_iter().map(|part| self.cast(part, &ty)).try_collect()?;
        self.call("concat", parts)
    }

    /// A call of one of DataFusion's functions of an array and a value, with both brought to one element type.
    /// It is null if the value is.
    pub(super) fn with_element(self, name: &str, arguments: Vec<Expr>) -> Result<Expr> {
        let DataType::List(element) = self.plain(&self.type_of(&arguments[0])?) else {
            invalid!("{name} takes an array first")
        };
        let common = nested(self.common_type(element.data_type(), &self.type_of(&arguments[1])?)?);
        let arguments = self.cast_all(arguments, &[list_of(common.clone()), common])?;
        Ok(when(arguments[1].clone().is_not_null(), self.call(name, arguments)?).end()?)
    }

    /// `arrays_zip(arrays)`, whose fields are named after the arrays that are columns, and else numbered from zero.
    pub(super) fn zip(self, arrays: Vec<Expr>) -> Result<Expr> {
        let field = |(number, array): (usize, &Expr)| {
            let DataType::List(element) = self.plain(&self.type_of(array)?) else {
                invalid!("arrays_zip takes arrays")
            };
            let name = array.try_as_col().map_or(number.to_string(), |column| written_name(column).to_string());
            Ok(Field::new(name, element.data_type().clone(), true))
        };
        let fields = arrays.iter().enumerate().map(field).collect::<Result<_>>()?;
        let is_whole = none_is_null(&arrays);
        let zipped = self.cast(self.call("arrays_zip", arrays)?, &list_of(DataType::Struct(fields)))?;
        Ok(when(is_whole, zipped).end()?)
    }

    /// `sequence(first, last [, step])`, of whole numbers, dates or timestamps.
    pub(super) fn sequence(self, mut arguments: Vec<Expr>) -> Result<Expr> {
        let step = arguments.drain(2..).next();
        let mut arguments = self.unify(arguments)?;
        let ty = self.type_of(&arguments[0])?;
        let unit = if ty.is_temporal() { lit(ScalarValue::new_interval_mdn(0, 1, 0)) } else { lit(1_i64) };
        let rising = self.compare(arguments[0].clone(), Operator::LtEq, arguments[1].clone())?;
        arguments.push(step.unwrap_or(when(rising, unit.clone()).otherwise(self.negate(unit)?)?));
        self.cast(self.call("generate_series", arguments)?, &list_of(ty))
    }

    /// For each array, that of its indices.
    pub fn positions(&self, array: Expr) -> Result<Expr> {
        let array = self.cast(array.clone(), &self.plain(&self.type_of(&array)?))?;
        Ok(kernel("positions", vec![array], list_of(DataType::Int32)))
    }

    /// `value`, which was taken from a subquery that had `count` rows. More than one is an error.
    pub fn only_value(&self, value: Expr, count: Expr) -> Result<Expr> {
        let returns = self.type_of(&value)?;
        Ok(kernel("only_value", vec![value, count], returns))
    }

    fn as_nested(&self, value: Expr) -> Result<Expr> {
        let ty = nested(self.type_of(&value)?);
        self.cast(value, &ty)
    }
}

fn pick(call: &Call, first: i64, is_try: bool) -> Result<ArrayRef> {
    let (arrays, indices) = (call.array(0)?, call.array(1)?);
    let (arrays, indices) = (arrays.as_list::<i32>(), indices.as_primitive::<Int64Type>());
    let positions = indices.iter().enumerate().map(|(row, index)| {
        let Some(index) = index.filter(|_| arrays.is_valid(row)) else { return Ok(None) };
        let length = i64::from(arrays.value_length(row));
        match if first == 1 && index < 0 { length + index } else { index.saturating_sub(first) } {
            position if (0..length).contains(&position) => {
                Ok(Some(arrays.value_offsets()[row] as u32 + position as u32))
            }
            _ if is_try => Ok(None),
            _ => invalid!(
                "the index {index} is outside an array of {length} elements; get and try_element_at give NULL instead"
            ),
        }
    });
    Ok(take(arrays.values(), &positions.collect::<Result<UInt32Array>>()?, None)?)
}

fn look_up(call: &Call) -> Result<ArrayRef> {
    let (maps, keys) = (call.array(0)?, call.array(1)?);
    let (maps, offsets) = (maps.as_map(), maps.as_map().value_offsets());
    let compare = make_comparator(maps.keys(), &keys, Default::default())?;
    let position = |row: usize| {
        let mut entries = offsets[row] as usize..offsets[row + 1] as usize;
        entries.find(|entry| maps.is_valid(row) && compare(*entry, row).is_eq()).map(|entry| entry as u32)
    };
    Ok(take(maps.values(), &(0..maps.len()).map(position).collect::<UInt32Array>(), None)?)
}

fn positions(call: &Call) -> Result<ArrayRef> {
    let arrays = call.array(0)?;
    let lengths = || arrays.as_list::<i32>().offsets().lengths();
    let positions = Int32Array::from_iter_values(lengths().flat_map(|length| 0..length as i32));
    let (element, offsets) = (Field::new_list_field(DataType::Int32, true), OffsetBuffer::from_lengths(lengths()));
    Ok(Arc::new(ListArray::try_new(element.into(), offsets, Arc::new(positions), arrays.nulls().cloned())?))
}

fn only_value(call: &Call) -> Result<ArrayRef> {
    if call.array(1)?.as_primitive::<Int64Type>().iter().any(|count| count > Some(1)) {
        invalid!("a subquery that is used as a value gave more than one row");
    }
    call.array(0)
}
