//! The functions that DataFusion lacks, or defines otherwise than Spark. Any other name is looked up in DataFusion.

use std::ops::RangeInclusive;

use anylake_table::invalid;
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, Operator, lit, when};
use itertools::Itertools;

use self::Definition::{Aggregate, Scalar, Sql};
use super::arithmetic::Aggregator;
use super::collection::Indexing;
use super::compare::none_is_null;
use super::{Dialect, type_name};
use crate::Result;

#[derive(Clone, Copy)]
pub(crate) enum Definition {
    /// An expression in which `$1` is the first argument, and `builtin.f` is DataFusion's `f`.
    Sql(&'static str),
    Scalar(fn(Dialect, Vec<Expr>) -> Result<Expr>),
    Aggregate(fn(Dialect, Vec<Expr>, Aggregator) -> Result<Expr>),
}

/// Names separated by spaces, the numbers of arguments, and the meaning.
type Entry = (&'static str, RangeInclusive<usize>, Definition);

const MANY: usize = usize::MAX;

#[rustfmt::skip]
const SCALARS: &[Entry] = &[
    ("coalesce", 1..=MANY, Scalar(|d, values| d.call("coalesce", d.unify(values)?))),
    ("greatest", 2..=MANY, Scalar(|d, values| d.call("greatest", d.unify(values)?))),
    ("least", 2..=MANY, Scalar(|d, values| d.call("least", d.unify(values)?))),
    ("nvl ifnull", 2..=2, Sql("coalesce($1, $2)")),
    ("nvl2", 3..=3, Sql("if($1 IS NOT NULL, $2, $3)")),
    ("if", 3..=3, Sql("CASE WHEN $1 THEN $2 ELSE $3 END")),
    ("nullif", 2..=2, Sql("if($1 = $2, NULL, $1)")),
    ("isnull", 1..=1, Sql("$1 IS NULL")),
    ("isnotnull", 1..=1, Sql("$1 IS NOT NULL")),
    ("equal_null", 2..=2, Sql("$1 <=> $2")),
    ("typeof", 1..=1, Scalar(|d, values| d.name_of_type(values))),

    ("boolean", 1..=1, Sql("$1::BOOLEAN")),
    ("tinyint", 1..=1, Sql("$1::TINYINT")),
    ("smallint", 1..=1, Sql("$1::SMALLINT")),
    ("int", 1..=1, Sql("$1::INT")),
    ("bigint", 1..=1, Sql("$1::BIGINT")),
    ("float", 1..=1, Sql("$1::FLOAT")),
    ("double", 1..=1, Sql("$1::DOUBLE")),
    ("decimal", 1..=1, Sql("$1::DECIMAL")),
    ("string", 1..=1, Sql("$1::STRING")),
    ("binary", 1..=1, Sql("$1::BINARY")),
    ("date to_date", 1..=1, Sql("$1::DATE")),
    ("timestamp to_timestamp to_timestamp_ltz timestamp_seconds", 1..=1, Sql("$1::TIMESTAMP")),
    ("to_timestamp_ntz", 1..=1, Sql("$1::TIMESTAMP_NTZ")),
    ("try_to_timestamp", 1..=1, Sql("try_cast($1 AS TIMESTAMP)")),

    ("mod", 2..=2, Sql("$1 % $2")),
    ("pmod", 2..=2, Sql("if($1 % $2 < 0, ($1 % $2 + $2) % $2, $1 % $2)")),
    ("try_divide", 2..=2, Sql("$1 / nullif($2, 0)")),
    ("negative", 1..=1, Sql("-$1")),
    ("positive", 1..=1, Sql("$1")),
    ("sign signum", 1..=1, Sql("builtin.signum($1::DOUBLE)")),
    ("sqrt", 1..=1, Sql("if($1::DOUBLE < 0, 'NaN'::DOUBLE, builtin.sqrt($1::DOUBLE))")),
    ("pow power", 2..=2, Sql("builtin.pow($1::DOUBLE, $2::DOUBLE)")),
    ("ln log", 1..=1, Sql("if($1::DOUBLE > 0, builtin.ln($1::DOUBLE), NULL)")),
    ("log", 2..=2, Sql("ln($2) / ln($1)")),
    ("log2", 1..=1, Sql("if($1::DOUBLE > 0, builtin.log2($1::DOUBLE), NULL)")),
    ("log10", 1..=1, Sql("if($1::DOUBLE > 0, builtin.log10($1::DOUBLE), NULL)")),
    ("log1p", 1..=1, Sql("ln($1::DOUBLE + 1)")),
    ("e", 0..=0, Sql("exp(1D)")),
    ("isnan", 1..=1, Sql("builtin.isnan($1::DOUBLE) IS TRUE")),
    ("rand random", 0..=0, Sql("builtin.random()")),
    ("rand random", 1..=1, Scalar(|d, values| d.seeded_random(values))),
    ("randn", 0..=0, Sql("builtin.sqrt(-2 * builtin.ln(1 - rand())) * cos(2 * pi() * rand())")),
    ("randn", 1..=1, Sql("builtin.sqrt(-2 * builtin.ln(1 - rand($1))) * cos(2 * pi() * rand(~$1))")),
    ("round", 1..=2, Scalar(|d, values| d.round(values))),

    ("concat", 1..=MANY, Scalar(|d, parts| d.concat(parts))),
    ("concat_ws", 1..=MANY, Scalar(|d, parts| d.call("concat_ws", d.texts_and_arrays(parts)?))),
    ("upper ucase", 1..=1, Sql("builtin.upper($1::STRING)")),
    ("lower lcase", 1..=1, Sql("builtin.lower($1::STRING)")),
    ("initcap", 1..=1, Sql("array_join(transform(split(lower($1), ' '), w -> upper(left(w, 1)) || substr(w, 2)), ' ')")),
    ("length len char_length character_length", 1..=1, Scalar(|d, values| d.call("length", d.texts_and_arrays(values)?))),
    ("substring substr", 2..=2, Sql("substring($1, $2, 2147483647)")),
    ("substring substr", 3..=3, Scalar(|d, mut values| {
        let text = d.texts_and_arrays(vec![values.remove(0)])?;
        d.call("substring", [text, d.cast_all(values, &[DataType::Int64, DataType::Int64])?].concat())
    })),
    ("left", 2..=2, Sql("substring($1, 1, $2)")),
    ("right", 2..=2, Sql("builtin.right($1::STRING, if($2 < 0, 0, $2))")),
    ("lpad", 2..=2, Sql("lpad($1, $2, ' ')")),
    ("lpad", 3..=3, Sql("builtin.lpad($1::STRING, if($2 < 0, 0, $2), $3::STRING)")),
    ("rpad", 2..=2, Sql("rpad($1, $2, ' ')")),
    ("rpad", 3..=3, Sql("builtin.rpad($1::STRING, if($2 < 0, 0, $2), $3::STRING)")),
    ("ltrim", 1..=1, Sql("builtin.ltrim($1::STRING)")),
    ("ltrim", 2..=2, Sql("builtin.ltrim($2, $1)")),
    ("rtrim", 1..=1, Sql("builtin.rtrim($1::STRING)")),
    ("rtrim", 2..=2, Sql("builtin.rtrim($2, $1)")),
    ("replace", 2..=2, Sql("replace($1, $2, '')")),
    ("replace", 3..=3, Sql("if($2 = '' AND $3 IS NOT NULL, $1::STRING, builtin.replace($1::STRING, $2, $3))")),
    ("locate position", 2..=2, Sql("instr($2, $1)")),
    ("locate position", 3..=3, Sql(
        "CASE WHEN $3 IS NULL THEN 0 WHEN $3 < 1 THEN instr($2, $1) * 0 \
            ELSE coalesce(nullif(instr(substr($2, $3), $1), 0) + $3 - 1, instr($2, $1) * 0) END",
    )),
    ("overlay", 3..=3, Sql("overlay($1 PLACING $2 FROM $3 FOR -1)")),
    ("overlay", 4..=4, Sql("substr($1, 1, $3 - 1) || $2 || substr($1, $3 + if($4 < 0, length($2), $4))")),
    ("char chr", 1..=1, Sql("if($1 IS NULL, NULL, builtin.char(coalesce($1::BIGINT, 0)))")),
    ("startswith", 2..=2, Sql("starts_with($1, $2)")),
    ("endswith", 2..=2, Sql("ends_with($1, $2)")),
    ("rlike regexp regexp_like", 2..=2, Sql("$1 RLIKE $2")),
    ("regexp_replace", 3..=3, Sql(r"builtin.regexp_replace($1, $2, builtin.regexp_replace($3, r'\$(\d)', '$${${1}}', 'g'), 'g')")),
    ("regexp_extract", 2..=2, Sql("regexp_extract($1, $2, 1)")),
    ("regexp_extract", 3..=3, Sql("if($1 IS NULL, NULL, coalesce(get(regexp_match($1, '(' || $2 || ')'), $3), ''))")),
    ("split", 2..=2, Scalar(|d, values| d.split(values))),
    ("reverse", 1..=1, Scalar(|d, values| {
        d.call(if d.type_of(&values[0])?.is_list() { "array_reverse" } else { "reverse" }, values)
    })),
    ("to_json", 1..=1, Scalar(|d, values| d.write_json(values))),
    ("get_json_object", 2..=2, Scalar(|d, values| d.read_json(values))),
    ("md5", 1..=1, Sql("builtin.md5($1::BINARY)")),

    ("now current_timestamp", 0..=0, Scalar(|d, _| d.now())),
    ("current_date curdate", 0..=0, Sql("now()::DATE")),
    ("localtimestamp", 0..=0, Sql("now()::TIMESTAMP_NTZ")),
    ("current_timezone", 0..=0, Scalar(|d, _| Ok(lit(d.zone())))),
    ("date_part datepart", 2..=2, Scalar(|d, values| d.date_part(values))),
    ("year", 1..=1, Sql("date_part('year', $1)")),
    ("quarter", 1..=1, Sql("date_part('quarter', $1)")),
    ("month", 1..=1, Sql("date_part('month', $1)")),
    ("weekofyear", 1..=1, Sql("date_part('week', $1)")),
    ("day dayofmonth", 1..=1, Sql("date_part('day', $1)")),
    ("dayofweek", 1..=1, Sql("date_part('dow', $1)")),
    ("dayofyear", 1..=1, Sql("date_part('doy', $1)")),
    ("weekday", 1..=1, Sql("(dayofweek($1) + 5) % 7")),
    ("hour", 1..=1, Sql("date_part('hour', $1)")),
    ("minute", 1..=1, Sql("date_part('minute', $1)")),
    ("second", 1..=1, Sql("date_part('second', $1)::INT")),
    ("date_add dateadd", 2..=2, Sql("$1::DATE + $2::INT")),
    ("date_sub", 2..=2, Sql("$1::DATE - $2::INT")),
    ("datediff date_diff", 2..=2, Sql("unix_date($1::DATE) - unix_date($2::DATE)")),
    ("timestampadd date_add dateadd", 3..=3, Sql("$3 + $1 * $2")),
    ("timestampdiff datediff date_diff", 3..=3, Scalar(|d, values| d.whole_units_between(values))),
    ("add_months", 2..=2, Sql("builtin.add_months($1::DATE, $2::INT)")),
    ("last_day", 1..=1, Sql("builtin.last_day($1::DATE)")),
    ("next_day", 2..=2, Sql("builtin.next_day($1::DATE, $2)")),
    ("trunc", 2..=2, Sql("builtin.trunc($1::DATE, $2)")),
    ("date_trunc datetrunc", 2..=2, Scalar(|d, values| d.truncate_time(values))),
    ("months_between", 2..=2, Sql(
        "round((year($1) - year($2)) * 12 + month($1) - month($2) + if(\
            day($1) = day($2) OR ($1::DATE = last_day($1) AND $2::DATE = last_day($2)), 0D, \
            ((day($1) - day($2)) * 86400 + (hour($1) - hour($2)) * 3600 + (minute($1) - minute($2)) * 60 \
                + second($1) - second($2)) / 2678400), 8)",
    )),
    ("make_timestamp", 6..=6, Sql("(make_date($1, $2, $3)::TIMESTAMP_NTZ + INTERVAL 1 SECOND * ($4 * 3600 + $5 * 60 + $6))::TIMESTAMP")),
    ("date_from_unix_date", 1..=1, Sql("DATE '1970-01-01' + $1::INT")),
    ("timestamp_millis", 1..=1, Sql("($1::BIGINT * 0.001)::TIMESTAMP")),
    ("timestamp_micros", 1..=1, Sql("($1::BIGINT * 0.000001)::TIMESTAMP")),
    ("unix_timestamp", 0..=0, Sql("unix_timestamp(now())")),
    ("unix_timestamp to_unix_timestamp unix_seconds", 1..=1, Sql("$1::TIMESTAMP::BIGINT")),
    ("unix_timestamp to_unix_timestamp", 2..=2, Sql("unix_timestamp(to_timestamp($1, $2))")),
    ("from_unixtime", 1..=1, Sql("from_unixtime($1, 'yyyy-MM-dd HH:mm:ss')")),
    ("from_unixtime", 2..=2, Sql("date_format($1::BIGINT::TIMESTAMP, $2)")),
    ("from_utc_timestamp", 2..=2, Sql("builtin.from_utc_timestamp($1::TIMESTAMP, $2)")),
    ("to_utc_timestamp", 2..=2, Sql("builtin.to_utc_timestamp($1::TIMESTAMP, $2)")),
    ("date_format", 2..=2, Scalar(|d, values| d.format_time(values))),
    ("to_date", 2..=2, Scalar(|d, values| d.parse_time(values, DataType::Date32, false))),
    ("to_timestamp to_timestamp_ltz", 2..=2, Scalar(|d, values| d.parse_time(values, d.timestamp_type(), false))),
    ("try_to_timestamp", 2..=2, Scalar(|d, values| d.parse_time(values, d.timestamp_type(), true))),
    ("to_timestamp_ntz", 2..=2, Scalar(|d, values| d.parse_time(values, DataType::Timestamp(TimeUnit::Microsecond, None), false))),

    ("array", 0..=MANY, Scalar(|d, values| d.array(values))),
    ("map", 0..=MANY, Scalar(|d, values| d.map(values))),
    ("named_struct", 2..=MANY, Scalar(|d, values| d.structure(values))),
    ("get", 2..=2, Scalar(|d, values| d.element(values, Indexing::TryFromZero))),
    ("element_at", 2..=2, Scalar(|d, values| d.element(values, Indexing::FromOne))),
    ("try_element_at", 2..=2, Scalar(|d, values| d.element(values, Indexing::TryFromOne))),
    ("size cardinality array_size", 1..=1, Sql("if($1 IS NULL, NULL, builtin.size($1))")),
    ("array_contains array_has list_contains list_has", 2..=2, Scalar(|d, values| d.with_element("array_contains", values))),
    ("array_append", 2..=2, Sql("concat($1, array($2))")),
    ("array_remove", 2..=2, Scalar(|d, values| d.with_element("array_remove_all", values))),
    ("array_prepend", 2..=2, Sql("concat(array($2), $1)")),
    ("array_position", 2..=2, Sql("if($1 IS NULL OR $2 IS NULL, NULL, coalesce(builtin.array_position($1, $2), 0))")),
    ("arrays_overlap", 2..=2, Sql(
        "array_has_any(array_compact($1), array_compact($2)) OR if(size($1) * size($2) > 0, \
            nullif(size(array_compact($1)) + size(array_compact($2)) < size($1) + size($2), true), size($1) * size($2) > 0)",
    )),
    ("arrays_zip", 1..=MANY, Scalar(|d, arrays| d.zip(arrays))),
    ("array_join", 2..=2, Sql("builtin.array_join($1, $2)")),
    ("array_join", 3..=3, Sql("if($3 IS NULL, NULL, builtin.array_join($1, $2, $3))")),
    ("flatten", 1..=1, Sql("if(size(array_compact($1)) < size($1), NULL, builtin.flatten($1))")),
    ("array_sort", 1..=1, Sql("builtin.array_sort($1, 'ASC', 'NULLS LAST')")),
    ("sort_array", 1..=1, Sql("sort_array($1, true)")),
    ("sort_array", 2..=2, Sql("builtin.array_sort($1, if($2, 'ASC', 'DESC'), if($2, 'NULLS FIRST', 'NULLS LAST'))")),
    ("sequence", 2..=3, Scalar(|d, values| d.sequence(values))),
    ("map_contains_key", 2..=2, Sql("array_contains(map_keys($1), $2)")),
];

#[rustfmt::skip]
const AGGREGATES: &[Entry] = &[
    ("sum", 1..=1, Aggregate(|d, values, aggregate| d.sum(values, aggregate))),
    ("avg mean", 1..=1, Aggregate(|d, values, aggregate| d.average(values, aggregate))),
    ("min", 1..=1, Aggregate(|d, values, aggregate| d.extreme("min", values, aggregate))),
    ("max", 1..=1, Aggregate(|d, values, aggregate| d.extreme("max", values, aggregate))),
    ("count", 1..=MANY, Aggregate(|d, values, aggregate| aggregate("count", vec![d.row_without_nulls(values)?]))),
    ("count_if", 1..=1, Sql("count(if($1, 1, NULL))")),
    ("every", 1..=1, Sql("bool_and($1)")),
    ("any some", 1..=1, Sql("bool_or($1)")),
    ("first", 1..=1, Sql("first_value($1)")),
    ("last", 1..=1, Sql("last_value($1)")),
    ("first", 2..=2, Sql("if($2, first_value($1) IGNORE NULLS, first_value($1))")),
    ("last", 2..=2, Sql("if($2, last_value($1) IGNORE NULLS, last_value($1))")),
    ("max_by", 2..=2, Sql("max(if($2 IS NULL, NULL, named_struct('k', $2, 'v', $1))).v")),
    ("min_by", 2..=2, Sql("min(if($2 IS NULL, NULL, named_struct('k', $2, 'v', $1))).v")),
    ("std", 1..=1, Sql("stddev($1)")),
    ("variance", 1..=1, Sql("var($1)")),
    ("median", 1..=1, Sql("builtin.median($1::DOUBLE)")),
    ("percentile percentile_cont", 2..=2, Sql("builtin.percentile_cont($1::DOUBLE, $2::DOUBLE)")),
    ("percentile_approx approx_percentile", 2..=3, Sql("approx_percentile_cont($1, $2::DOUBLE)")),
    ("approx_count_distinct", 1..=1, Sql("approx_distinct($1)")),
    ("grouping", 1..=1, Sql("builtin.grouping($1)::TINYINT")),
    ("grouping_id", 1..=MANY, Aggregate(|d, keys, aggregate| d.cast(aggregate("grouping", keys)?, &DataType::Int64))),
    ("row_number", 0..=0, Sql("builtin.row_number()::INT")),
    ("rank", 0..=0, Sql("builtin.rank()::INT")),
    ("dense_rank", 0..=0, Sql("builtin.dense_rank()::INT")),
    ("ntile", 1..=1, Sql("builtin.ntile($1)::INT")),
];

fn entries(table: &'static [Entry], name: &str) -> impl Iterator<Item = &'static Entry> {
    table.iter().filter(move |(names, ..)| names.split(' ').any(|known| known == name))
}

/// Our own definition of the function with this name in lower case, if there is one.
pub(crate) fn definition(name: &str, arguments: usize) -> Result<Option<Definition>> {
    let overloads = entries(SCALARS, name).chain(entries(AGGREGATES, name)).collect_vec();
    let found = overloads.iter().find(|(_, counts, _)| counts.contains(&arguments));
    if found.is_none() && !overloads.is_empty() {
        let mut counts = overloads.iter().map(|(_, counts, _)| match (counts.start(), counts.end()) {
            (least, &MANY) => format!("{least} or more"),
            (least, most) => (*least..=*most).join(" or "),
        });
        invalid!("{name} takes {} arguments, not {arguments}", counts.join(" or "));
    }
    Ok(found.map(|(.., definition)| *definition))
}

/// Whether it is an aggregate or a window function.
pub(crate) fn is_aggregate(state: &SessionState, name: &str) -> bool {
    entries(AGGREGATES, name).next().is_some()
        || state.aggregate_functions().contains_key(name)
        || state.window_functions().contains_key(name)
}

/// Whether the first argument is a unit of time, written as a bare word. It arrives as an interval of one such unit.
pub(crate) fn takes_unit(name: &str, arguments: usize) -> bool {
    arguments == 3 && ["timestampadd", "date_add", "dateadd", "timestampdiff", "datediff", "date_diff"].contains(&name)
}

/// DataFusion's name for a function that takes a lambda.
pub(crate) fn higher_order_name(name: &str) -> &str {
    match name {
        "transform" => "array_transform",
        "filter" => "array_filter",
        "exists" => "array_any_match",
        other => other,
    }
}

/// Every function that a query can call, in order.
pub(crate) fn function_names(state: &SessionState) -> Vec<String> {
    let own = SCALARS.iter().chain(AGGREGATES).flat_map(|(names, ..)| names.split(' '));
    let special =
        ["exists", "explode", "explode_outer", "filter", "posexplode", "posexplode_outer", "struct", "transform"];
    let built_in = state
        .scalar_functions()
        .keys()
        .chain(state.aggregate_functions().keys())
        .chain(state.window_functions().keys());
    own.chain(special)
        .chain(built_in.map(String::as_str).filter(|name| !name.starts_with("__")))
        .sorted()
        .dedup()
        .map(String::from)
        .collect()
}

impl Dialect<'_> {
    /// The same throughout a statement.
    fn now(self) -> Result<Expr> {
        let micros = self.state.execution_props().query_execution_start_time.map(|start| start.timestamp_micros());
        Ok(lit(ScalarValue::TimestampMicrosecond(micros, Some(self.zone().into()))))
    }

    /// The argument is not evaluated, unless it has an aggregate, which decides how many rows the query has.
    fn name_of_type(self, mut arguments: Vec<Expr>) -> Result<Expr> {
        let value = arguments.remove(0);
        let name = lit(type_name(&self.type_of(&value)?));
        Ok(match value.exists(|node| Ok(matches!(node, Expr::AggregateFunction(_))))? {
            true => when(value.is_null(), name.clone()).otherwise(name)?,
            false => name,
        })
    }

    fn date_part(self, mut arguments: Vec<Expr>) -> Result<Expr> {
        let value = arguments.remove(1);
        let value = match self.plain(&self.type_of(&value)?) {
            ty if ty.is_temporal() => self.cast(value, &ty)?,
            _ => self.cast(value, &self.timestamp_type())?,
        };
        let Some(Some(part)) = arguments[0].as_literal().and_then(ScalarValue::try_as_str) else {
            invalid!("date_part takes the name of the part as a string literal");
        };
        let call = |part: &str| {
            self.settle("date_part", datafusion::functions::datetime::date_part().call(vec![lit(part), value.clone()]))
        };
        let plus_one = |number| self.arithmetic(number, Operator::Plus, lit(1));
        match part.to_lowercase().as_str() {
            "dow" | "dayofweek" => plus_one(call("dow")?),
            "dow_iso" | "dayofweek_iso" | "isodow" => {
                plus_one(self.arithmetic(call("dow")? + lit(6), Operator::Modulo, lit(7))?)
            }
            "yearofweek" => call("isoyear"),
            "second" | "seconds" => {
                let micros = self.cast(call("microsecond")?, &DataType::Decimal128(8, 0))?;
                self.cast(micros * lit(ScalarValue::Decimal128(Some(1), 6, 6)), &DataType::Decimal128(8, 6))
            }
            other => call(other),
        }
    }

    /// Casts to text whatever is not binary or an array.
    fn texts_and_arrays(self, values: Vec<Expr>) -> Result<Vec<Expr>> {
        let is_kept = |ty: DataType| ty.is_binary() || ty.is_list();
        values
            .into_iter()
            .map(|value| if is_kept(self.type_of(&value)?) { Ok(value) } else { self.text(value) })
            .collect()
    }

    /// One value that is null if any of `values` is, and tells rows apart as they do.
    fn row_without_nulls(self, mut values: Vec<Expr>) -> Result<Expr> {
        if values.len() == 1 {
            return Ok(values.remove(0));
        }
        Ok(when(none_is_null(&values), self.call("struct", values)?).end()?)
    }
}
