//! Arithmetic. Overflow and division by zero are errors.

use std::sync::Arc;

use anylake_table::invalid;
use arrow::array::{ArrayRef, AsArray, Datum};
use arrow::compute::kernels::numeric;
use arrow::compute::{cast, try_binary};
use arrow::datatypes::{
    DataType, Decimal128Type, Decimal256Type, DecimalType, Float64Type, IntervalMonthDayNanoType, i256,
};
use arrow::error::ArrowError;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};

use super::kernel::{Call, kernel};
use super::types::{MAX_PRECISION, digits};
use super::{Dialect, literal, type_name};
use crate::Result;

/// The kernels that fail on a zero.
pub const DIVISIONS: [&str; 3] = ["divide", "quotient", "remainder"];
/// A result that needs too many digits gives up those after the point, down to this many.
const MIN_SCALE: u8 = 6;

/// Builds the call of one of DataFusion's aggregates, with the modifiers that the user wrote.
pub type Aggregator<'a> = &'a dyn Fn(&str, Vec<Expr>) -> Result<Expr>;

impl Dialect<'_> {
    pub fn arithmetic(&self, left: Expr, op: Operator, right: Expr) -> Result<Expr> {
        let (left_type, right_type) = (self.plain(&self.type_of(&left)?), self.plain(&self.type_of(&right)?));
        if left_type.is_temporal() || right_type.is_temporal() {
            return self.time_arithmetic((left, left_type), op, (right, right_type));
        }
        let common = match self.common_type(&left_type, &right_type) {
            Ok(DataType::Utf8View | DataType::Null) => DataType::Float64,
            Ok(common) if common.is_numeric() => common,
            _ => invalid!("{op} does not apply to {} and {}", type_name(&left_type), type_name(&right_type)),
        };
        let returns = match op {
            _ if left_type.is_null() || right_type.is_null() => return self.null(&common),
            Operator::BitwiseAnd | Operator::BitwiseOr | Operator::BitwiseXor if !common.is_integer() => {
                invalid!("{op} takes whole numbers, not {}", type_name(&common))
            }
            Operator::IntegerDivide if common.is_floating() => invalid!("DIV takes whole numbers or decimals"),
            _ if common.is_decimal() => return self.decimal_arithmetic(left, op, right),
            Operator::Divide => DataType::Float64,
            Operator::IntegerDivide => DataType::Int64,
            _ => common,
        };
        let (left, right) = (self.cast(left, &returns)?, self.cast(right, &returns)?);
        let (name, body): (_, fn(&Call) -> Result<ArrayRef>) = match op {
            Operator::Plus if returns.is_integer() => ("add", |call| checked(call, numeric::add)),
            Operator::Minus if returns.is_integer() => ("subtract", |call| checked(call, numeric::sub)),
            Operator::Multiply if returns.is_integer() => ("multiply", |call| checked(call, numeric::mul)),
            Operator::Divide => ("divide", |call| float_division(call, |left, right| left / right)),
            Operator::IntegerDivide => ("quotient", |call| checked(call, numeric::div)),
            Operator::Modulo if returns.is_integer() => ("remainder", |call| checked(call, numeric::rem)),
            Operator::Modulo => ("remainder", |call| float_division(call, |left, right| left % right)),
            _ => return Ok(binary_expr(left, op, right)),
        };
        Ok(kernel(name, vec![left, right], returns, body))
    }

    pub fn negate(&self, value: Expr) -> Result<Expr> {
        match self.plain(&self.type_of(&value)?) {
            ty if ty.is_integer() => Ok(kernel("negate", vec![self.cast(value, &ty)?], ty, |call| {
                numeric::neg(&call.array(0)?).map_err(|error| overflow(error, call))
            })),
            DataType::Utf8View | DataType::Null => self.negate(self.cast(value, &DataType::Float64)?),
            ty if ty.is_numeric() || matches!(ty, DataType::Interval(_)) => match value.as_literal() {
                Some(number) => Ok(lit(number.arithmetic_negate()?)),
                None => Ok(-self.cast(value, &ty)?),
            },
            other => invalid!("- does not apply to {}", type_name(&other)),
        }
    }

    fn decimal_arithmetic(&self, left: Expr, op: Operator, right: Expr) -> Result<Expr> {
        let ((left, p1, s1), (right, p2, s2)) = (self.decimal(left)?, self.decimal(right)?);
        let (whole, scale) = match op {
            Operator::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
            Operator::Divide => (p1 - s1 + s2, MIN_SCALE.max(s1 + p2 + 1)),
            Operator::Modulo => ((p1 - s1).min(p2 - s2), s1.max(s2)),
            _ => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
        };
        let kept = scale.min(MAX_PRECISION.saturating_sub(whole).max(MIN_SCALE));
        let returns = DataType::Decimal128((whole + kept).clamp(1, MAX_PRECISION), kept as i8);
        let widen = |value, precision, scale| self.cast(value, &DataType::Decimal256(precision, scale as i8));
        match op {
            Operator::Divide => Ok(kernel("divide", vec![left, right], returns, |call| decimal_division(call, true))),
            Operator::IntegerDivide => {
                let whole = DataType::Decimal128(MAX_PRECISION, 0);
                self.cast(
                    kernel("quotient", vec![left, right], whole, |call| decimal_division(call, false)),
                    &DataType::Int64,
                )
            }
            _ if kept == scale => self.cast(binary_expr(left, op, right), &returns),
            _ => self.cast(binary_expr(widen(left, p1, s1)?, op, widen(right, p2, s2)?), &returns),
        }
    }

    /// An exact number as a decimal, with its precision and scale. A literal has only the digits that it needs.
    fn decimal(&self, value: Expr) -> Result<(Expr, u8, u8)> {
        let whole = value.as_literal().filter(|number| number.data_type().is_integer());
        let value = whole.and_then(|number| literal::decimal(&number.to_string())).map_or(value, lit);
        let ty = self.plain(&self.type_of(&value)?);
        let Some((precision, scale)) = digits(&ty) else { invalid!("{} is not an exact number", type_name(&ty)) };
        Ok((self.cast(value, &DataType::Decimal128(precision, scale as i8))?, precision, scale))
    }

    fn time_arithmetic(&self, left: (Expr, DataType), op: Operator, right: (Expr, DataType)) -> Result<Expr> {
        use DataType::{Date32, Duration, Int32, Interval, Null, Timestamp, Utf8View};
        use Operator::{Divide, Minus, Multiply, Plus};
        let span = Interval(arrow::datatypes::IntervalUnit::MonthDayNano);
        let has_time = !matches!(right.0.as_literal(), Some(ScalarValue::IntervalMonthDayNano(Some(span))) if span.nanoseconds == 0);
        let types = match (&left.1, op, &right.1) {
            (Null, _, ty) | (ty, _, Null) => return self.null(ty),
            (Date32, Plus | Minus, days) if days.is_integer() => {
                let name = if op == Plus { "date_add" } else { "date_sub" };
                return self.call(name, vec![left.0, self.cast(right.0, &Int32)?]);
            }
            (Interval(_), Multiply | Divide, factor) if factor.is_numeric() => {
                let factor = self.arithmetic(lit(1.0), op, right.0)?;
                return Ok(kernel("scale_interval", vec![self.cast(left.0, &span)?, factor], span, scale_interval));
            }
            (number, Plus, Date32) | (number, Multiply, Interval(_)) if number.is_numeric() => {
                return self.time_arithmetic(right, op, left);
            }
            (Interval(_), Plus, Date32 | Timestamp(..) | Utf8View) => return self.time_arithmetic(right, op, left),
            (Date32, Plus | Minus, Interval(_) | Duration(_)) if has_time => [self.timestamp_type(), span],
            (Utf8View, Plus | Minus, Interval(_)) => [self.timestamp_type(), span],
            (ty, Plus | Minus, Interval(_) | Duration(_)) if ty.is_temporal() => [ty.clone(), span],
            (Date32 | Timestamp(..) | Utf8View, Minus, Date32 | Timestamp(..) | Utf8View) => {
                let common = match self.common_type(&left.1, &right.1)? {
                    Date32 => Timestamp(arrow::datatypes::TimeUnit::Second, None),
                    other => other,
                };
                let between = binary_expr(self.cast(left.0, &common)?, op, self.cast(right.0, &common)?);
                return Ok(kernel("to_interval", vec![between], span, to_interval));
            }
            (left, _, right) => invalid!("{op} does not apply to {} and {}", type_name(left), type_name(right)),
        };
        self.settle(&op.to_string(), binary_expr(self.cast(left.0, &types[0])?, op, self.cast(right.0, &types[1])?))
    }

    /// DataFusion's sum of BIGINTs wraps around, so they are added as decimals.
    pub(super) fn sum(self, arguments: Vec<Expr>, aggregate: Aggregator) -> Result<Expr> {
        let value = self.number(arguments)?;
        match self.type_of(&value)? {
            DataType::Int64 => {
                self.cast(aggregate("sum", vec![self.cast(value, &DataType::Decimal128(20, 0))?])?, &DataType::Int64)
            }
            _ => aggregate("sum", vec![value]),
        }
    }

    /// DataFusion's average of decimals is cut off rather than rounded.
    pub(super) fn average(self, arguments: Vec<Expr>, aggregate: Aggregator) -> Result<Expr> {
        let value = self.number(arguments)?;
        let DataType::Decimal128(precision, scale) = self.type_of(&value)? else {
            return aggregate("avg", vec![value]);
        };
        let returns = DataType::Decimal128((precision + 4).min(MAX_PRECISION), (scale + 4).min(MAX_PRECISION as i8));
        let count = self.cast(aggregate("count", vec![value.clone()])?, &DataType::Decimal128(20, 0))?;
        Ok(kernel("average", vec![aggregate("sum", vec![value])?, count], returns, |call| decimal_division(call, true)))
    }

    /// The only argument, which is read as a DOUBLE if it is text.
    fn number(&self, mut arguments: Vec<Expr>) -> Result<Expr> {
        let value = arguments.remove(0);
        match self.plain(&self.type_of(&value)?) {
            DataType::Utf8View | DataType::Null => self.cast(value, &DataType::Float64),
            plain => self.cast(value, &plain),
        }
    }
}

fn checked(call: &Call, operation: fn(&dyn Datum, &dyn Datum) -> Result<ArrayRef, ArrowError>) -> Result<ArrayRef> {
    operation(&*call.datum(0)?, &*call.datum(1)?).map_err(|error| overflow(error, call))
}

fn overflow(error: ArrowError, call: &Call) -> crate::Error {
    let ArrowError::ArithmeticOverflow(detail) = error else { return error.into() };
    let (operation, ty) = (detail.trim_start_matches("Overflow happened on: "), type_name(call.returns));
    anylake_table::Error::Invalid(format!("{operation} overflows {ty}; cast an operand to a wider type")).into()
}

fn float_division(call: &Call, operation: impl Fn(f64, f64) -> f64) -> Result<ArrayRef> {
    let (left, right) = (cast(&call.array(0)?, &DataType::Float64)?, cast(&call.array(1)?, &DataType::Float64)?);
    let divide = |left, right| if right == 0.0 { Err(ArrowError::DivideByZero) } else { Ok(operation(left, right)) };
    let results = try_binary::<_, _, _, Float64Type>(
        left.as_primitive::<Float64Type>(),
        right.as_primitive::<Float64Type>(),
        divide,
    )?;
    Ok(cast(&results, call.returns)?)
}

/// Rounds halves away from zero if `rounds`, and else cuts the digits off.
fn decimal_division(call: &Call, rounds: bool) -> Result<ArrayRef> {
    let (left, right) = (call.array(0)?, call.array(1)?);
    let (left, right) = (left.as_primitive::<Decimal128Type>(), right.as_primitive::<Decimal128Type>());
    let (precision, scale) = digits(call.returns).unwrap_or((MAX_PRECISION, 0));
    let shift = i32::from(scale) + i32::from(right.scale()) - i32::from(left.scale());
    let power = |exponent: i32| i256::from_i128(10).checked_pow(exponent.max(0).unsigned_abs());
    let (up, down) = (power(shift), power(-shift));
    let quotient = |left: i128, right: i128| {
        let (left, right) = (i256::from_i128(left).checked_mul(up?)?, i256::from_i128(right).checked_mul(down?)?);
        let (quotient, remainder) = (left.checked_div(right)?, left.checked_rem(right)?);
        let is_half = rounds && remainder.wrapping_abs() >= right.wrapping_abs() - remainder.wrapping_abs();
        let rounded = if is_half { quotient + left.signum() * right.signum() } else { quotient };
        rounded.to_i128().filter(|_| Decimal256Type::is_valid_decimal_precision(rounded, precision))
    };
    let results = try_binary::<_, _, _, Decimal128Type>(left, right, |left, right| match right {
        0 => Err(ArrowError::DivideByZero),
        _ => quotient(left, right).ok_or_else(|| ArrowError::ArithmeticOverflow("a division".to_string())),
    });
    Ok(Arc::new(results.map_err(|error| overflow(error, call))?.with_data_type(call.returns.clone())))
}

const NANOS_PER_DAY: i128 = 86_400_000_000_000;

fn interval(months: i32, nanos: i128) -> Result<arrow::datatypes::IntervalMonthDayNano, ArrowError> {
    let days =
        i32::try_from(nanos / NANOS_PER_DAY).map_err(|_| ArrowError::ComputeError("an interval overflows".into()))?;
    Ok(IntervalMonthDayNanoType::make_value(months, days, (nanos % NANOS_PER_DAY) as i64))
}

fn scale_interval(call: &Call) -> Result<ArrayRef> {
    let (spans, factors) = (call.array(0)?, call.array(1)?);
    let (spans, factors) = (spans.as_primitive::<IntervalMonthDayNanoType>(), factors.as_primitive::<Float64Type>());
    Ok(Arc::new(try_binary::<_, _, _, IntervalMonthDayNanoType>(spans, factors, |span, factor| {
        let micros = (i128::from(span.days) * NANOS_PER_DAY + i128::from(span.nanoseconds)) / 1000;
        let nanos = ((micros as f64 * factor).round() as i128).saturating_mul(1000);
        interval((f64::from(span.months) * factor).round() as i32, nanos)
    })?))
}

/// A duration as whole days and the rest, so that it compares rightly with an interval literal.
fn to_interval(call: &Call) -> Result<ArrayRef> {
    let micros =
        cast(&cast(&call.array(0)?, &DataType::Duration(arrow::datatypes::TimeUnit::Microsecond))?, &DataType::Int64)?;
    let micros = micros.as_primitive::<arrow::datatypes::Int64Type>();
    Ok(Arc::new(micros.try_unary::<_, IntervalMonthDayNanoType, _>(|micros| interval(0, i128::from(micros) * 1000))?))
}
