//! Compactions and clusterings that another engine has planned and not yet carried out.

use std::collections::HashMap;

use anylake_table::{Change, Result, unsupported};

use super::layout::slice_of;
use crate::file_name::FileName;
use crate::slices::{GroupId, Slice};
use crate::timeline::records::{CompactionPlan, ReplacePlan};
use crate::timeline::{Action, Instant, Timeline, unless_gone};

/// The file groups that pending plans will read, each with its plan's action and instant.
#[derive(Debug, Default)]
pub(crate) struct Plans(HashMap<GroupId, (Action, Instant)>);

impl Plans {
    pub async fn load(timeline: &Timeline) -> Result<Self> {
        let mut plans = HashMap::new();
        for entry in timeline.pending() {
            let (action, slices) = match entry.action {
                Action::Compaction | Action::LogCompaction => {
                    (entry.action, unless_gone::<CompactionPlan>(entry.plan(&timeline.table).await)?.operations)
                }
                Action::Clustering | Action::ReplaceCommit => {
                    let plan = unless_gone::<ReplacePlan>(entry.plan(&timeline.table).await)?.clustering_plan;
                    let groups = plan.into_iter().flat_map(|plan| plan.input_groups);
                    (Action::Clustering, groups.flat_map(|group| group.slices).collect())
                }
                _ => continue,
            };
            plans.extend(slices.into_iter().map(|s| ((s.partition_path, s.file_id), (action, entry.time.clone()))));
        }
        Ok(Self(plans))
    }

    pub fn covers(&self, group: &GroupId) -> bool {
        self.0.contains_key(group)
    }

    pub fn has_instant(&self, time: &Instant) -> bool {
        self.0.values().any(|(_, planned)| planned == time)
    }

    /// The instant after which table version 6 names a new log: that of a pending compaction, or of the slice.
    pub fn slice_instant<'a>(&'a self, slice: &'a Slice) -> Option<&'a Instant> {
        match self.0.get(&slice.group) {
            Some((Action::Compaction, time)) => Some(time),
            _ => slice.files().last().map(|file| &file.name.instant),
        }
    }

    /// Refuses a change that a plan would undo. A compaction leaves room for the logs that follow it.
    pub fn check(&self, change: &Change) -> Result<()> {
        let removed = change.removed.iter().map(|file| (file, None));
        let logged = change.logs.iter().map(|(file, log)| (file, FileName::parse(log.location.name())));
        for (file, log) in removed.chain(logged) {
            match (self.0.get(&slice_of(file)?.group), log) {
                (None, _) => {}
                (Some((Action::Compaction | Action::LogCompaction, time)), Some(log)) if log.instant >= *time => {}
                (Some((action, time)), _) => {
                    unsupported!(
                        "the {} that another engine planned at {time} covers {}; have that engine run or cancel it",
                        action.name(),
                        file.location
                    );
                }
            }
        }
        Ok(())
    }
}
