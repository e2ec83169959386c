//! A commit as the REST protocol spells it: what must still hold, and the updates that lead to the next metadata.

use std::collections::BTreeSet;

use anylake_table::{Result, Version, unsupported};
use itertools::Itertools;
use serde_json::{Value as Json, json};

use crate::metadata::{MAIN, TableMetadata};

/// In place of an id, the one that the server has just given.
const LAST_ADDED: i32 = -1;

/// All that can be asserted of `base`. More than the updates need, because the commit loop, and not the server, judges
/// whether a change still holds after another writer's.
pub(super) fn requirements(base: Option<&TableMetadata>, next: &TableMetadata) -> Vec<Json> {
    let Some(base) = base else { return vec![json!({"type": "assert-create"})] };
    let mut requirements = vec![
        json!({"type": "assert-current-schema-id", "current-schema-id": base.current_schema_id}),
        json!({"type": "assert-last-assigned-field-id", "last-assigned-field-id": base.last_column_id}),
        json!({"type": "assert-default-spec-id", "default-spec-id": base.default_spec_id}),
        json!({"type": "assert-last-assigned-partition-id", "last-assigned-partition-id": base.last_partition_id}),
        json!({"type": "assert-default-sort-order-id", "default-sort-order-id": base.default_sort_order_id}),
    ];
    requirements.extend(base.table_uuid.iter().map(|uuid| json!({"type": "assert-table-uuid", "uuid": uuid})));
    let refs: BTreeSet<_> = base.refs.keys().chain(next.refs.keys()).map(String::as_str).chain([MAIN]).collect();
    let unmoved = |name| json!({"type": "assert-ref-snapshot-id", "ref": name, "snapshot-id": base.head_id(name)});
    requirements.extend(refs.into_iter().map(unmoved));
    requirements
}

/// The updates that make `next` of `base`, in an order in which each finds what it refers to.
pub(super) fn between(base: Option<&TableMetadata>, next: &TableMetadata) -> Result<Vec<Json>> {
    let nothing = TableMetadata::default();
    let mut updates = Updates { base: base.unwrap_or(&nothing), next, list: Vec::new() };
    updates.identity();
    updates.properties();
    updates.definition()?;
    updates.snapshots();
    Ok(updates.list)
}

struct Updates<'a> {
    base: &'a TableMetadata,
    next: &'a TableMetadata,
    list: Vec<Json>,
}

impl Updates<'_> {
    fn identity(&mut self) {
        let Self { base, next, list } = self;
        if next.table_uuid != base.table_uuid {
            list.push(json!({"action": "assign-uuid", "uuid": next.table_uuid}));
        }
        if next.format_version != base.format_version {
            list.push(json!({"action": "upgrade-format-version", "format-version": next.format_version}));
        }
        if next.location != base.location {
            list.push(json!({"action": "set-location", "location": next.location}));
        }
    }

    fn properties(&mut self) {
        let (old, new) = (&self.base.properties, &self.next.properties);
        let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(*value));
        let changed: serde_json::Map<_, _> = changed.map(|(key, value)| (key.clone(), json!(value))).collect();
        if !changed.is_empty() {
            self.list.push(json!({"action": "set-properties", "updates": changed}));
        }
        let removed = old.keys().filter(|key| !new.contains_key(*key)).collect_vec();
        if !removed.is_empty() {
            self.list.push(json!({"action": "remove-properties", "removals": removed}));
        }
    }

    fn definition(&mut self) -> Result<()> {
        let (base, next) = (self.base, self.next);
        let is_new = base.schemas.is_empty();

        let mut added = None;
        for schema in next.schemas.iter().filter(|schema| base.schema_by_id(Some(schema.schema_id)).is_none()) {
            self.list.push(json!({"action": "add-schema", "schema": schema, "last-column-id": next.last_column_id}));
            added = Some(schema.schema_id);
        }
        if next.current_schema_id != base.current_schema_id {
            self.choose("set-current-schema", "schema-id", next.current_schema().schema_id, added);
        }

        let mut added = None;
        for spec in &next.partition_specs {
            let Ok(known) = base.spec_record(spec.spec_id) else {
                self.list.push(json!({"action": "add-spec", "spec": spec}));
                added = Some(spec.spec_id);
                continue;
            };
            if let Some((old, _)) = known.fields.iter().zip(&spec.fields).find(|(old, new)| old != new) {
                unsupported!(
                    "'{}' names a field of an earlier partitioning, which a REST catalog cannot rename; \
                     choose another name for the column",
                    old.name
                );
            }
        }
        if is_new || next.default_spec_id != base.default_spec_id {
            self.choose("set-default-spec", "spec-id", next.default_spec_id, added);
        }

        let mut added = None;
        let is_known = |id| base.sort_orders.iter().any(|known| known.order_id == id);
        for order in next.sort_orders.iter().filter(|order| !is_known(order.order_id)) {
            self.list.push(json!({"action": "add-sort-order", "sort-order": order}));
            added = Some(order.order_id);
        }
        if is_new || next.default_sort_order_id != base.default_sort_order_id {
            self.choose("set-default-sort-order", "sort-order-id", next.default_sort_order_id, added);
        }
        Ok(())
    }

    fn choose(&mut self, action: &str, key: &str, id: i32, last_added: Option<i32>) {
        self.list.push(json!({"action": action, key: if last_added == Some(id) { LAST_ADDED } else { id }}));
    }

    fn snapshots(&mut self) {
        let Self { base, next, list } = self;
        let (before, after) = (base.snapshots_by_id(), next.snapshots_by_id());
        for snapshot in next.snapshots.iter().filter(|snapshot| !before.contains_key(&snapshot.snapshot_id)) {
            list.push(json!({"action": "add-snapshot", "snapshot": snapshot}));
        }
        for (name, moved) in next.refs.iter().filter(|(name, found)| base.refs.get(*name) != Some(*found)) {
            let mut update = json!(moved);
            (update["action"], update["ref-name"]) = (json!("set-snapshot-ref"), json!(name));
            list.push(update);
        }
        for name in base.refs.keys().filter(|name| !next.refs.contains_key(*name)) {
            list.push(json!({"action": "remove-snapshot-ref", "ref-name": name}));
        }
        let is_gone = |id: &Version| before.contains_key(id) && !after.contains_key(id);
        for (action, files) in
            [("remove-statistics", &base.statistics), ("remove-partition-statistics", &base.partition_statistics)]
        {
            let gone = files.iter().map(|file| file.snapshot_id).filter(is_gone);
            list.extend(gone.map(|id| json!({"action": action, "snapshot-id": id})));
        }
        // One at a time, since Java's servers before 1.9 take no more.
        for id in base.snapshots.iter().map(|snapshot| snapshot.snapshot_id).filter(is_gone) {
            list.push(json!({"action": "remove-snapshots", "snapshot-ids": [id]}));
        }
    }
}
