//! Storing a value in a column: the cast that `INSERT`, `UPDATE` and `MERGE` apply, which never loses a value quietly.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use anylake_table::{Error as TableError, Field, Type, reshape};
use arrow::array::timezone::Tz;
use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeBinaryArray, ListArray, MapArray, StructArray, new_empty_array, new_null_array,
};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Int64Type};
use arrow::error::ArrowError;
use chrono::{DateTime, Offset, TimeZone};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// How the fields of a struct value find those of its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Matching {
    ByPosition,
    /// By name if every field of the value has a namesake, with nulls for the rest; else by position.
    ByName,
}

/// `value` as a value of `column`. Text and wall-clock times are read in `zone`.
pub(crate) fn assign(value: Expr, column: &Field, zone: &str, matching: Matching) -> Expr {
    ScalarUDF::from(Assign::new(column.clone(), zone.into(), matching)).call(vec![value])
}

#[derive(Debug, PartialEq)]
pub(crate) struct Assign {
    pub column: Field,
    pub zone: String,
    pub matching: Matching,
    to: DataType,
    signature: Signature,
}

impl Assign {
    pub fn new(column: Field, zone: String, matching: Matching) -> Self {
        Self {
            to: column.ty.to_arrow(&zone),
            column,
            zone,
            matching,
            signature: Signature::any(1, Volatility::Immutable),
        }
    }
}

impl Eq for Assign {}

impl Hash for Assign {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.column.name, &self.to).hash(state);
    }
}

impl ScalarUDFImpl for Assign {
    fn name(&self) -> &str {
        "assign"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _arguments: &[DataType]) -> datafusion::error::Result<DataType> {
        Ok(self.to.clone())
    }

    fn simplify(
        &self,
        mut arguments: Vec<Expr>,
        context: &SimplifyContext,
    ) -> datafusion::error::Result<ExprSimplifyResult> {
        let from = context.get_data_type(&arguments[0])?;
        // What can never be stored is refused now, even if no row comes.
        self.apply(&new_empty_array(&from))?;
        Ok(if from == self.to {
            ExprSimplifyResult::Simplified(arguments.remove(0))
        } else {
            ExprSimplifyResult::Original(arguments)
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> datafusion::error::Result<ColumnarValue> {
        Ok(ColumnarValue::Array(self.apply(&call.args[0].to_array(call.number_rows)?)?))
    }
}

impl Assign {
    fn apply(&self, values: &ArrayRef) -> Result<ArrayRef> {
        self.convert(values, &self.to).map_err(|error| {
            let cause = match error {
                Error::Table(TableError::Arrow(
                    ArrowError::CastError(cause) | ArrowError::InvalidArgumentError(cause),
                )) => cause,
                other => other.to_string(),
            };
            TableError::Invalid(format!(
                "a value does not fit column '{}' of type {}: {cause}",
                self.column.name, self.column.ty
            ))
            .into()
        })
    }

    fn convert(&self, values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
        Ok(match (values.data_type(), to) {
            (from, to) if from == to => Arc::clone(values),
            (DataType::Null, _) => new_null_array(to, values.len()),
            (DataType::Dictionary(_, inner), _) => self.convert(&cast(values, inner)?, to)?,
            (DataType::Struct(_), DataType::Struct(_)) => {
                Arc::new(self.convert_struct(values.as_struct(), to, self.matching)?)
            }
            (DataType::LargeList(element) | DataType::FixedSizeList(element, _), DataType::List(_)) => {
                self.convert(&cast(values, &DataType::List(Arc::clone(element)))?, to)?
            }
            (DataType::List(_), DataType::List(element)) => {
                let (_, offsets, elements, nulls) = values.as_list::<i32>().clone().into_parts();
                Arc::new(ListArray::try_new(
                    Arc::clone(element),
                    offsets,
                    self.convert(&elements, element.data_type())?,
                    nulls,
                )?)
            }
            (DataType::Map(..), DataType::Map(entry, sorted)) => {
                let (_, offsets, entries, nulls, _) = values.as_map().clone().into_parts();
                let entries = self.convert_struct(&entries, entry.data_type(), Matching::ByPosition)?;
                Arc::new(MapArray::try_new(Arc::clone(entry), offsets, entries, nulls, *sorted)?)
            }
            (from, DataType::FixedSizeBinary(16))
                if self.column.walk().any(|field| field.ty == Type::Uuid) && from.is_string() =>
            {
                parse_uuids(values)?
            }
            (from, DataType::Binary | DataType::FixedSizeBinary(_)) if from.is_string() || from.is_binary() => {
                cast(&cast(values, &DataType::Binary)?, to)?
            }
            (DataType::Timestamp(_, Some(zone)), DataType::Timestamp(_, None)) => wall_clock(values, zone, to)?,
            (from, to) if is_assignable(from, to) => cast(values, to)?,
            (from, _) => {
                let name = Type::from_arrow(from).map_or_else(|_| from.to_string(), |ty| ty.to_string());
                return Err(ArrowError::CastError(format!("it is of type {name}; convert it with CAST")).into());
            }
        })
    }

    fn convert_struct(&self, values: &StructArray, to: &DataType, matching: Matching) -> Result<StructArray> {
        let DataType::Struct(targets) = to else { return Ok(values.clone()) };
        let same_name = |a: &String, b: &String| a.to_lowercase() == b.to_lowercase();
        let has_namesake = |name: &String| targets.iter().any(|target| same_name(target.name(), name));
        let by_name = matching == Matching::ByName && values.fields().iter().all(|field| has_namesake(field.name()));
        if !by_name && values.num_columns() != targets.len() {
            let (found, wanted) = (values.num_columns(), targets.len());
            return Err(ArrowError::CastError(format!("a struct has {found} fields where {wanted} are needed")).into());
        }
        let columns = targets.iter().enumerate().map(|(position, target)| {
            let named = || values.fields().iter().position(|field| same_name(field.name(), target.name()));
            match if by_name { named() } else { Some(position) } {
                Some(index) => self.convert(values.column(index), target.data_type()),
                None => Ok(new_null_array(target.data_type(), values.len())),
            }
        });
        Ok(StructArray::try_new(targets.clone(), columns.try_collect()?, values.nulls().cloned())?)
    }
}

/// Numbers go to numbers, times to times, and anything plain to text and back.
fn is_assignable(from: &DataType, to: &DataType) -> bool {
    let is_moment =
        |data_type: &DataType| matches!(data_type, DataType::Date32 | DataType::Date64 | DataType::Timestamp(..));
    let is_clock = |data_type: &DataType| matches!(data_type, DataType::Time32(_) | DataType::Time64(_));
    let both = |is: &dyn Fn(&DataType) -> bool| is(from) && is(to);
    both(&DataType::is_numeric)
        || both(&is_moment)
        || both(&is_clock)
        || (!from.is_nested() && !to.is_nested() && (from.is_string() || to.is_string()))
}

fn cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(values, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

fn parse_uuids(texts: &ArrayRef) -> Result<ArrayRef> {
    let parse =
        |text: &str| uuid::Uuid::try_parse(text).map_err(|_| ArrowError::CastError(format!("'{text}' is not a UUID")));
    let texts = cast(texts, &DataType::Utf8)?;
    let uuids: Vec<_> = texts.as_string::<i32>().iter().map(|text| text.map(parse).transpose()).try_collect()?;
    Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(uuids.into_iter(), 16)?))
}

/// What a clock in `zone` shows at each instant.
fn wall_clock(instants: &ArrayRef, zone: &str, to: &DataType) -> Result<ArrayRef> {
    let (zone, per_second) = (zone.parse::<Tz>()?, ticks_per_second(to));
    let ticks = reshape(&reshape(instants, to)?, &DataType::Int64)?;
    let shifted = ticks.as_primitive::<Int64Type>().unary::<_, Int64Type>(|tick| {
        let instant = DateTime::from_timestamp(tick.div_euclid(per_second), 0).unwrap_or_default();
        tick.saturating_add(
            i64::from(zone.offset_from_utc_datetime(&instant.naive_utc()).fix().local_minus_utc()) * per_second,
        )
    });
    Ok(reshape(&(Arc::new(shifted) as ArrayRef), to)?)
}

fn ticks_per_second(timestamp: &DataType) -> i64 {
    match timestamp {
        DataType::Timestamp(arrow::datatypes::TimeUnit::Nanosecond, _) => 1_000_000_000,
        DataType::Timestamp(arrow::datatypes::TimeUnit::Millisecond, _) => 1_000,
        _ => 1_000_000,
    }
}
