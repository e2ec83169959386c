//! How a table's rows are divided among files, and what that says about a predicate.

use serde::{Deserialize, Serialize};

use crate::{ColumnStats, Comparison, FieldId, FileStats, Predicate, Schema, Transform, Type, Value};

/// A file's partition: one value for each field of its spec.
pub type Partition = Vec<Option<Value>>;

/// One item of `PARTITIONED BY`, before a format has named and numbered it.
#[derive(Clone, Debug, PartialEq)]
pub struct PartitionTerm {
    pub source: FieldId,
    pub transform: Transform,
    /// The name that the user gave it, if any.
    pub name: Option<String>,
}

/// A transformed column by which files are partitioned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionField {
    /// Unique among the table's partition fields. These ids are apart from those of the schema.
    pub id: FieldId,
    pub name: String,
    pub source: FieldId,
    pub transform: Transform,
    /// The type of the partition values.
    pub ty: Type,
}

/// One way of partitioning. A table whose partitioning changed has several.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PartitionSpec {
    pub id: i32,
    pub fields: Vec<PartitionField>,
}

impl PartitionSpec {
    /// Turns a predicate on rows into one on this spec's partition fields, which is true of at least every
    /// partition that can hold a matching row.
    pub fn project(&self, predicate: &Predicate, schema: &Schema) -> Predicate {
        let project_all = |terms: &[Predicate]| terms.iter().map(|term| self.project(term, schema)).collect();
        match predicate {
            Predicate::And(terms) => Predicate::And(project_all(terms)),
            Predicate::Or(terms) => Predicate::Or(project_all(terms)),
            Predicate::False => Predicate::False,
            leaf => {
                let fields = self.fields.iter().filter(|field| Some(field.source) == leaf.field());
                Predicate::And(
                    fields.filter_map(|field| field.project(leaf, &schema.field(field.source)?.ty)).collect(),
                )
            }
        }
    }

    /// A partition as statistics by partition field id, against which to test a projected predicate.
    pub fn stats_of(&self, partition: &[Option<Value>]) -> FileStats {
        self.fields
            .iter()
            .zip(partition)
            .map(|(field, value)| (field.id, ColumnStats::constant(value.as_ref())))
            .collect()
    }
}

impl PartitionField {
    /// What a condition on the source column implies for this field, if anything.
    fn project(&self, leaf: &Predicate, source: &Type) -> Option<Predicate> {
        use Comparison::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
        let apply = |value: &Value| self.transform.apply_to_value(value, source).ok().flatten();
        let among = |values: &[Value]| {
            let transformed: Vec<Value> = values.iter().map(apply).collect::<Option<_>>()?;
            Some(Predicate::In(
                self.id,
                transformed.into_iter().flat_map(|value| [self.loosen(&value), value]).collect(),
            ))
        };
        match (&self.transform, leaf) {
            (Transform::Void | Transform::Other(_), _) => None,
            (_, Predicate::IsNull(_)) => Some(Predicate::IsNull(self.id)),
            (_, Predicate::IsNotNull(_)) => Some(Predicate::IsNotNull(self.id)),
            (Transform::Identity, Predicate::Compare(_, comparison, value)) => {
                Some(Predicate::Compare(self.id, *comparison, value.clone()))
            }
            (Transform::Identity, Predicate::In(_, values)) => Some(Predicate::In(self.id, values.clone())),
            (Transform::Identity, Predicate::StartsWith(_, prefix)) => {
                Some(Predicate::StartsWith(self.id, prefix.clone()))
            }
            (Transform::Truncate(width), Predicate::StartsWith(_, prefix)) => {
                Some(Predicate::StartsWith(self.id, prefix.chars().take(*width as usize).collect()))
            }
            (_, Predicate::In(_, values)) => among(values),
            (_, Predicate::Compare(_, Eq, value)) => among(std::slice::from_ref(value)),
            (Transform::Bucket(_), _) | (_, Predicate::Compare(_, NotEq, _)) => None,
            (_, Predicate::Compare(_, comparison @ (Lt | LtEq), value)) => {
                let greatest = apply(&step(value, if *comparison == Lt { -1 } else { 0 }))?;
                Some(Predicate::Compare(self.id, LtEq, self.loosen(&greatest)))
            }
            (_, Predicate::Compare(_, comparison, value)) => {
                Some(Predicate::Compare(self.id, GtEq, apply(&step(value, if *comparison == Gt { 1 } else { 0 }))?))
            }
            _ => None,
        }
    }

    /// The highest partition value under which a row of partition `value` may be filed: Iceberg up to 0.10 wrote
    /// time partitions before 1970 one too high.
    fn loosen(&self, value: &Value) -> Value {
        let is_time = matches!(self.transform, Transform::Year | Transform::Month | Transform::Day | Transform::Hour);
        step(value, i64::from(is_time && matches!(value, Value::Int(..0))))
    }
}

/// The neighbouring value, for types that have neighbours.
fn step(value: &Value, by: i64) -> Value {
    match value {
        Value::Int(number) => Value::Int(number.saturating_add(by)),
        Value::Decimal(digits) => Value::Decimal(digits.saturating_add(by.into())),
        other => other.clone(),
    }
}
