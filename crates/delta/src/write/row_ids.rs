//! "Row Tracking": every file's rows get ids above all that the table has given out.

use std::collections::HashSet;

use anylake_table::{Error, Result, Version};
use serde::Deserialize;
use serde_json::json;

use super::file_actions::{FileActions, row_count};
use crate::definition::Definition;
use crate::log::{Domain, FileAction, Log};
use crate::properties::{ROW_TRACKING, ROW_TRACKING_SUSPENDED};
use crate::snapshot::DeltaSnapshot;
use crate::stats;

const DOMAIN: &str = "delta.rowTracking";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mark {
    row_id_high_water_mark: i64,
}

/// Numbers the files that `actions` adds, as a commit of `version` on `base`. Gives the new high-water mark, if any.
pub async fn assign(
    log: &Log,
    base: Option<&DeltaSnapshot>,
    definition: &Definition,
    version: Version,
    actions: &mut FileActions,
) -> Result<Option<Domain>> {
    if !definition.protocol.supports("rowTracking") || definition.settings().is_on(ROW_TRACKING_SUSPENDED) {
        return Ok(None);
    }
    let mut old_mark = -1;
    if let Some(base) = base {
        old_mark = base.state.domain::<Mark>(DOMAIN)?.map_or(-1, |mark| mark.row_id_high_water_mark);
        if definition.settings().is_on(ROW_TRACKING) && !base.definition.settings().is_on(ROW_TRACKING) {
            backfill(base, actions).await?;
        }
    }
    let mut mark = old_mark;
    for add in &mut actions.adds {
        add.default_row_commit_version.get_or_insert(version.0);
        if add.base_row_id.is_none() {
            let rows = row_count(log, add).await?;
            if stats::row_count(add).is_none() {
                add.stats = Some(stats::amend(add.stats.as_deref(), rows, false).into());
            }
            add.base_row_id = mark.checked_add(1);
            mark = mark.checked_add_unsigned(rows).ok_or_else(|| Error::Invalid("the row ids are used up".into()))?;
        }
    }
    Ok((mark > old_mark).then(|| Domain::new(DOMAIN, &json!({"rowIdHighWaterMark": mark}))))
}

/// Adds again, in the commit that switches row tracking on, the files that stay and have no row ids yet.
async fn backfill(base: &DeltaSnapshot, actions: &mut FileActions) -> Result<()> {
    let removed: HashSet<String> = actions.removes.iter().map(|remove| remove.path.to_string()).collect();
    let lacking = base.adds_where(move |_, add| add.base_row_id.is_none() && !removed.contains(&*add.path)).await?;
    actions.adds.extend(lacking.into_iter().map(|(_, add)| FileAction { data_change: false, ..add }));
    Ok(())
}
