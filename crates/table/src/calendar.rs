//! Old dates as Spark 2 wrote them, and as later releases do in LEGACY rebase mode: Julian before 15 October 1582.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Int64Type, TimeUnit};

use crate::{ColumnStats, Footer, Result, Value, unsupported};

/// 15 October 1582 and 1 January 1900, in days since 1970.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
const FIRST_DAY_OF_STANDARD_ZONES: i64 = -25_567;

/// Which of a file's values count days in the hybrid calendar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HybridCalendar {
    dates: bool,
    timestamps: bool,
    /// The writer's time zone, unless it was UTC or is not recorded.
    zone: Option<String>,
}

impl HybridCalendar {
    /// Judged by the footer, as Spark judges it. Most files have no such values.
    pub fn of(footer: &Footer) -> Option<Self> {
        let metadata = footer.metadata.file_metadata();
        let entry = |name: &str| {
            let mut entries = metadata.key_value_metadata().into_iter().flatten();
            let found = entries.find(|entry| entry.key.strip_prefix("org.apache.spark.") == Some(name))?;
            Some(found.value.as_deref().unwrap_or_default())
        };
        let version = entry("version")?;
        let dates = version < "3.0.0" || entry("legacyDateTime").is_some();
        let timestamps = if footer.has_int96() { version < "3.1.0" || entry("legacyINT96").is_some() } else { dates };
        let is_utc = |zone: &&str| ["UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00"].contains(zone);
        let zone = entry("timeZone").filter(|zone| !is_utc(zone)).map(String::from);
        (dates || timestamps).then_some(Self { dates, timestamps, zone })
    }

    pub fn concerns(&self, stored: &DataType) -> bool {
        match stored {
            DataType::Date32 => self.dates,
            DataType::Timestamp(TimeUnit::Millisecond | TimeUnit::Microsecond, _) => self.timestamps,
            DataType::Struct(fields) => fields.iter().any(|field| self.concerns(field.data_type())),
            DataType::List(inner) | DataType::Map(inner, _) => self.concerns(inner.data_type()),
            _ => false,
        }
    }

    /// A column's statistics, without their bounds if rebasing may move a value past them.
    pub(crate) fn true_stats(&self, stored: &DataType, stats: ColumnStats) -> ColumnStats {
        let is_modern =
            matches!(stats.lower, Some(Value::Int(least)) if least >= FIRST_GREGORIAN_DAY * per_day(stored));
        if is_modern || !self.concerns(stored) { stats } else { ColumnStats { lower: None, upper: None, ..stats } }
    }

    /// The same years, months and days, counted in the proleptic Gregorian calendar.
    pub fn rebase(&self, values: &ArrayRef) -> Result<ArrayRef> {
        Ok(match values.data_type() {
            stored if !self.concerns(stored) => Arc::clone(values),
            DataType::Date32 => {
                let days = values.as_primitive::<Date32Type>();
                Arc::new(days.unary::<_, Date32Type>(|day| day.saturating_add(days_ahead(day.into()) as i32)))
            }
            stored @ DataType::Timestamp(..) => {
                let per_day = per_day(stored);
                let ticks = cast(values, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
                if let Some(zone) = &self.zone
                    && ticks.iter().flatten().any(|tick| tick.div_euclid(per_day) < FIRST_DAY_OF_STANDARD_ZONES)
                {
                    unsupported!(
                        "a file has timestamps before 1900 in Spark's legacy calendar for {zone}; have Spark write them \
                         again with spark.sql.parquet.datetimeRebaseModeInWrite and int96RebaseModeInWrite set to CORRECTED"
                    );
                }
                let shift = |tick: i64| tick.saturating_add(days_ahead(tick.div_euclid(per_day)) * per_day);
                cast(&ticks.unary::<_, Int64Type>(shift), values.data_type())?
            }
            _ => {
                let data = values.to_data();
                let children =
                    data.child_data().iter().map(|child| Ok(self.rebase(&make_array(child.clone()))?.to_data()));
                let children = children.collect::<Result<_>>()?;
                make_array(data.into_builder().child_data(children).build()?)
            }
        })
    }
}

fn per_day(stored: &DataType) -> i64 {
    match stored {
        DataType::Timestamp(TimeUnit::Millisecond, _) => 86_400_000,
        DataType::Timestamp(..) => 86_400_000_000,
        _ => 1,
    }
}

/// By how many days the Gregorian date with the numbers of a Julian one follows it.
fn days_ahead(day: i64) -> i64 {
    if day >= FIRST_GREGORIAN_DAY {
        return 0;
    }
    // Years begin in March here, so that a leap day is the last of its year.
    const JULIAN_MARCH_OF_YEAR_ZERO: i64 = -719_470;
    let year = (4 * (day - JULIAN_MARCH_OF_YEAR_ZERO) + 3).div_euclid(1461);
    2 - year.div_euclid(100) + year.div_euclid(400)
}

#[cfg(test)]
mod tests {
    use arrow::array::{Date32Array, RecordBatch};
    use parquet::arrow::ArrowWriter;
    use parquet::file::metadata::KeyValue;

    use super::*;
    use crate::{ColumnMapping, Field, FieldId, Schema, Type};

    #[test]
    fn a_footers_julian_bounds_are_not_believed() -> Result<()> {
        let schema = Schema::new(vec![Field::new("day", Type::Date).with_id(FieldId(1))]);
        for (release, day, bound) in
            [("2.4.8", -354_280, None), ("2.4.8", 5, Some(5)), ("3.5.6", -354_280, Some(-354_280))]
        {
            let batch = RecordBatch::try_from_iter([("day", Arc::new(Date32Array::from(vec![day])) as ArrayRef)])?;
            let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None)?;
            writer.append_key_value_metadata(KeyValue::new("org.apache.spark.version".into(), release.to_string()));
            writer.write(&batch)?;
            let footer = Footer::new(writer.close()?, 0)?;
            let stats = footer.stats(&schema, &ColumnMapping::by_name(&schema.fields), &[FieldId(1)]);
            assert_eq!(stats.get(FieldId(1)).map(|stats| stats.upper.clone()), Some(bound.map(Value::Int)));
        }
        Ok(())
    }

    #[test]
    fn julian_dates_keep_their_numbers() {
        // Each day is the Julian day number of the date, less the 2,440,588 of 1 January 1970.
        for (day, date) in
            [(-719_164, "0001-01-01"), (-354_280, "1000-01-01"), (-141_428, "1582-10-04"), (-141_427, "1582-10-15")]
        {
            let rebased = Date32Type::to_naive_date_opt((day + days_ahead(day)) as i32);
            assert_eq!(rebased.map(|day| day.to_string()).as_deref(), Some(date));
        }
    }
}
