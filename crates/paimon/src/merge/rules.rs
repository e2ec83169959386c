//! How a table's options say that the records of one key are merged.

use anylake_storage::Location;
use anylake_table::{Error, Field, FieldId, Result, Schema, unsupported};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::system_fields;
use crate::schema::TableSchema;

/// The option's name, and then its earlier ones. The first that is set counts, whatever the engine.
const IGNORE_DELETE: [&str; 4] =
    ["ignore-delete", "first-row.ignore-delete", "deduplicate.ignore-delete", "partial-update.ignore-delete"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Engine {
    Deduplicate,
    FirstRow,
    PartialUpdate,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rules {
    pub engine: Engine,
    pub key: Vec<FieldId>,
    /// The fields that order a key's records before their sequence numbers do.
    pub sequence: Vec<FieldId>,
    pub is_descending: bool,
    pub ignores_deletes: bool,
    pub removes_on_delete: bool,
    pub groups: Vec<SequenceGroup>,
    /// Whether compaction leaves one live record of a key above level 0, so that those files need no merging.
    pub is_merged_on_write: bool,
    /// Files below this level wait for a compaction, and no reader sees them until then.
    pub lowest_level: i64,
}

/// Fields of a partial update that change together, and only for a record whose `ordering` is not behind.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SequenceGroup {
    pub ordering: Vec<FieldId>,
    pub members: Vec<FieldId>,
    /// Whether a delete removes the whole row, and not just these fields.
    pub removes_row: bool,
}

impl Rules {
    pub fn new(table: &Location, schema: &TableSchema) -> Result<Self> {
        let options = &schema.options;
        let engine = match options.get("merge-engine").unwrap_or("deduplicate").to_lowercase().as_str() {
            "deduplicate" => Engine::Deduplicate,
            "first-row" => Engine::FirstRow,
            "partial-update" => Engine::PartialUpdate,
            other => unsupported!(
                "{table} has the merge engine '{other}'; anylake reads deduplicate, first-row and partial-update"
            ),
        };
        let has_vectors = options.is_on("deletion-vectors.enabled");
        let skips_level_0 = match has_vectors {
            true => !options.is_on("deletion-vectors.merge-on-read"),
            false => engine == Engine::FirstRow,
        };
        Ok(Self {
            engine,
            key: schema.key.iter().map(|column| column.id).collect(),
            sequence: ids(table, schema, options.get("sequence.field").unwrap_or_default())?,
            is_descending: options.is("sequence.field.sort-order", "descending"),
            ignores_deletes: IGNORE_DELETE
                .iter()
                .find(|key| options.get(key).is_some())
                .is_some_and(|key| options.is_on(key)),
            removes_on_delete: options.is_on("partial-update.remove-record-on-delete"),
            groups: if engine == Engine::PartialUpdate { sequence_groups(table, schema)? } else { Vec::new() },
            is_merged_on_write: has_vectors || engine == Engine::FirstRow,
            lowest_level: skips_level_0.into(),
        })
    }

    /// The columns that merging reads.
    pub fn needs(&self, schema: &Schema) -> Vec<Field> {
        let ids = self.key.iter().chain(&self.sequence).chain(self.groups.iter().flat_map(|group| &group.ordering));
        ids.unique().filter_map(|id| schema.field(*id).cloned()).chain(system_fields()).collect()
    }
}

fn sequence_groups(table: &Location, schema: &TableSchema) -> Result<Vec<SequenceGroup>> {
    let options = &schema.options;
    let functions = options.of_fields("aggregate-function").map(|(_, function)| function);
    if let Some(function) = functions.chain(options.get("fields.default-aggregate-function")).next() {
        unsupported!(
            "{table} has partial updates with aggregation (the aggregate-function '{function}'), which anylake cannot read"
        );
    }
    let removing =
        ids(table, schema, options.get("partial-update.remove-record-on-sequence-group").unwrap_or_default())?;
    let group = |(ordering, members)| {
        let (ordering, mut members) = (ids(table, schema, ordering)?, ids(table, schema, members)?);
        members.retain(|member| !ordering.contains(member));
        Ok(SequenceGroup { removes_row: ordering.iter().any(|id| removing.contains(id)), ordering, members })
    };
    let groups: Vec<_> = options.of_fields("sequence-group").map(group).collect::<Result<_>>()?;
    if let Some(id) = groups.iter().flat_map(|group| group.ordering.iter().chain(&group.members)).duplicates().next() {
        unsupported!(
            "column '{}' of {table} is in more than one sequence-group, which anylake cannot read",
            schema.schema.name_of(*id)
        );
    }
    Ok(groups)
}

/// The columns that an option lists.
fn ids(table: &Location, schema: &TableSchema, names: &str) -> Result<Vec<FieldId>> {
    let unknown = |name| Error::corrupt(table, format!("its options name the column '{name}', which it lacks"));
    let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
    names.map(|name| schema.find(name).map(|field| field.id).ok_or_else(|| unknown(name))).collect()
}
