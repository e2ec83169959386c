//! The partition of a borrowed file. A reader trusts it over the file, so it is proven and never guessed.

use anylake_table::{
    Borrowing, Partition, PartitionField, PartitionSpec, PartitionTerm, Schema, TimeUnit, Transform, Type, Value,
};
use itertools::Itertools;

use super::Lender;
use super::survey::Surveyed;

/// Some terms, with the values that one file has for them.
pub(super) type Placed = (Vec<PartitionTerm>, Partition);

pub(super) struct Partitioner<'a> {
    pub lender: &'a Lender,
    pub schema: &'a Schema,
    pub borrowing: &'a dyn Borrowing,
    /// Whether both tables are of one format, in which a transform means the same.
    pub same_format: bool,
}

impl Partitioner<'_> {
    /// The partitioning of a new table, which is the lender's as far as it can be, and each file's place.
    pub fn inherit(&self, files: &[Surveyed]) -> (Vec<PartitionTerm>, Vec<Placed>) {
        let (source, mixes) = (self.lender.snapshot.metadata(), self.borrowing.mixes_partitionings());
        let mut terms = self.terms_of(&source.spec);
        terms.retain(|term| mixes || files.iter().all(|file| self.value(file, term).is_some()));
        for field in source.spec.fields.iter().filter(|field| field.transform != Transform::Void) {
            if !terms.iter().any(|term| is_same(field, term)) {
                tracing::warn!("the new table cannot be partitioned by '{}', as {} is", field.name, self.lender.name);
            }
        }
        let place = |file: &Surveyed| {
            let own = self.spec_of(file).filter(|_| mixes).map_or_else(|| terms.clone(), |spec| self.terms_of(spec));
            own.into_iter().filter_map(|term| self.value(file, &term).map(|value| (term, value))).unzip()
        };
        let places = files.iter().map(place).collect();
        (terms, places)
    }

    fn spec_of(&self, file: &Surveyed) -> Option<&PartitionSpec> {
        self.lender.snapshot.metadata().specs().find(|spec| spec.id == file.entry.spec_id)
    }

    fn terms_of(&self, spec: &PartitionSpec) -> Vec<PartitionTerm> {
        let terms = spec.fields.iter().map(|field| PartitionTerm {
            source: field.source,
            transform: field.transform.clone(),
            name: (self.same_format && field.transform != Transform::Identity).then(|| field.name.clone()),
        });
        // No borrower counts in milliseconds.
        let keeps_unit = |term: &PartitionTerm| {
            self.schema
                .field(term.source)
                .is_some_and(|field| !matches!(field.ty, Type::Timestamp { unit: TimeUnit::Millis, .. }))
        };
        let is_kept = |term: &PartitionTerm| {
            term.transform != Transform::Void && keeps_unit(term) && self.borrowing.can_partition(self.schema, term)
        };
        terms.filter(is_kept).collect_vec()
    }

    /// The value, null or not, that a term has in every row of a file, if that is certain.
    pub fn value(&self, file: &Surveyed, term: &PartitionTerm) -> Option<Option<Value>> {
        let field = self.schema.field(term.source)?;
        let apply = |value: &Value| term.transform.apply_to_value(value, &field.ty).ok();
        let value = match (file.constant(field.id), file.facts.stats.get(field.id)) {
            _ if term.transform == Transform::Void => None,
            (Some(None), _) => None,
            (Some(Some(constant)), _) => apply(constant)?,
            _ if let Some(recorded) = self.recorded(file, term) => recorded,
            (None, Some(stats)) if stats.is_all_null() => None,
            // Bounds leave NaN out.
            (None, Some(stats)) if stats.nulls == Some(0) && !field.ty.is_floating() => {
                let (lower, upper) = (stats.bounds().0?, stats.bounds().1?);
                let keeps_order = !matches!(term.transform, Transform::Bucket(_));
                apply(lower).filter(|value| lower == upper || (keeps_order && Some(value) == apply(upper).as_ref()))?
            }
            (None, _) => return None,
        };
        value.as_ref().is_none_or(|value| self.borrowing.can_record(value, &field.ty)).then_some(value)
    }

    /// What the lender's own metadata has for a transform.
    fn recorded(&self, file: &Surveyed, term: &PartitionTerm) -> Option<Option<Value>> {
        let spec = self.spec_of(file).filter(|_| self.same_format && term.transform != Transform::Identity)?;
        file.entry.partition.get(spec.fields.iter().position(|field| is_same(field, term))?).cloned()
    }
}

fn is_same(field: &PartitionField, term: &PartitionTerm) -> bool {
    field.source == term.source && field.transform == term.transform
}
