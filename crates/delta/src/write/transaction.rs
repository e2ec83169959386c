//! A change to a Delta table, from its intent to its commit.

use std::sync::Arc;

use anylake_storage::Published;
use anylake_table::{
    BorrowedFile, Change, Edit, Error, FileRequest, Intent, Layout, Metadata, Operation, Outcome, Result, Snapshot,
    TableDefinition, Transaction, WriteRules,
};
use async_trait::async_trait;
use futures::TryStreamExt;
use serde_json::json;

use super::commit_info::Summary;
use super::draft::{Draft, restore_target};
use super::file_actions::{FileActionWriter, FileActions, Vectors};
use super::layout::DeltaLayout;
use super::{Attempt, borrow, check_writable, row_ids, rules};
use crate::cleanup;
use crate::definition::{CLUSTERING_DOMAIN, Definition};
use crate::log::{Action, Domain, Log, MetadataAction};
use crate::properties::{IN_COMMIT_TIMESTAMPS, IN_COMMIT_TIMESTAMPS_SINCE_TIME, IN_COMMIT_TIMESTAMPS_SINCE_VERSION};
use crate::snapshot::DeltaSnapshot;

pub struct DeltaTransaction {
    log: Log,
    intent: Intent,
    /// The version that the next attempt builds on. A new table has none.
    base: Option<DeltaSnapshot>,
    /// The table as it will be.
    definition: Arc<Definition>,
    rules: WriteRules,
    vectors: Vectors,
    started: i64,
}

impl DeltaTransaction {
    pub fn create(log: Log, table: &TableDefinition, intent: Intent) -> Result<Self> {
        let mut draft = Draft::new(&log);
        draft.define(table)?;
        intent.edits.iter().try_for_each(|edit| draft.apply(edit))?;
        let definition = Arc::new(draft.finish()?);
        Self::new(log, None, definition, intent)
    }

    pub fn change(base: DeltaSnapshot, intent: Intent) -> Result<Self> {
        let log = base.log().clone();
        check_writable(&log.root, &base.definition)?;
        let mut definition = Arc::clone(&base.definition);
        if !intent.edits.is_empty() {
            let mut draft = Draft::of(&log, &definition);
            intent.edits.iter().try_for_each(|edit| draft.apply(edit))?;
            definition = Arc::new(draft.finish()?);
        }
        rules::check_operation(&log.root, &base.definition, &definition, &intent.operation)?;
        Self::new(log, Some(base), definition, intent)
    }

    fn new(log: Log, base: Option<DeltaSnapshot>, definition: Arc<Definition>, intent: Intent) -> Result<Self> {
        intent.loan().map_or(Ok(()), |loan| borrow::check(&definition, loan))?;
        let (rules, started) = (rules::of(&definition)?, log.environment.now());
        Ok(Self { log, intent, base, definition, rules, vectors: Vectors::default(), started })
    }

    fn restored_version(&self) -> Result<Option<&DeltaSnapshot>> {
        let mut targets = self.intent.edits.iter().filter_map(|edit| match edit {
            Edit::Restore { to, .. } => Some(restore_target(to.as_ref())),
            _ => None,
        });
        targets.next().transpose()
    }

    async fn publish(&self, change: &Change) -> Result<(Published, Attempt<'_>)> {
        let (base, definition) = (self.base.as_ref(), &*self.definition);
        let attempt = Attempt::begin(&self.log, base).await;
        let mut files = self.file_actions(change, attempt.now).await?;
        let row_id_mark = row_ids::assign(&self.log, base, definition, attempt.version, &mut files).await?;
        let summary = Summary {
            intent: &self.intent,
            base,
            definition,
            change,
            files: &files,
            restored_size: self.restored_size().await?,
            elapsed_millis: attempt.now - self.started,
        };
        let details = summary.to_json();
        let mut actions = self.table_actions(&attempt);
        actions.extend(row_id_mark.map(Action::DomainMetadata).into_iter().chain(files.into_actions()));
        Ok((attempt.publish(definition, details, actions).await?, attempt))
    }

    async fn file_actions(&self, change: &Change, now: i64) -> Result<FileActions> {
        use Operation::{CompactLogs, Optimize, RewriteDeletes};
        let data_change = !matches!(self.intent.operation, Optimize { .. } | CompactLogs | RewriteDeletes);
        let writer = FileActionWriter { log: &self.log, definition: &self.definition, now, data_change };
        let mut actions = writer.new_files(change)?;
        let restored = self.restored_version()?;
        writer.restored_files(restored, change, &mut actions).await?;
        if let Some(base) = &self.base {
            if data_change && change.touched().next().is_some() {
                rules::check_removable(&self.log.root, &base.definition)?;
            }
            if let Some(restored) = restored {
                cleanup::check_restorable(base, restored, &change.restored).await?;
            }
            writer.touched_files(base, change, &self.vectors, &mut actions).await?;
        }
        writer.borrowed_files(change, &self.vectors, &mut actions)?;
        Ok(actions)
    }

    async fn restored_size(&self) -> Result<Option<(u64, u64)>> {
        let Some(restored) = self.restored_version()? else { return Ok(None) };
        let sum = |(count, bytes): (u64, u64), files: Vec<anylake_table::DataFile>| async move {
            Ok((count + files.len() as u64, bytes + files.iter().map(|file| file.size).sum::<u64>()))
        };
        restored.files(FileRequest::default()).try_fold((0, 0), sum).await.map(Some)
    }

    /// The protocol, metadata and clustering, as far as they differ from the base's.
    fn table_actions(&self, attempt: &Attempt<'_>) -> Vec<Action> {
        let (old, new) = (self.base.as_ref().map(|base| &*base.definition), &*self.definition);
        let mut actions = Vec::new();
        if old.is_none_or(|old| old.protocol != new.protocol) {
            actions.push(Action::Protocol(new.protocol.clone()));
        }
        let replaces = matches!(self.intent.operation, Operation::Create { .. });
        if replaces || old.is_none_or(|old| old.action != new.action) {
            actions.push(Action::MetaData(self.metadata_action(attempt)));
        }
        if old.map_or(&[][..], |old| &old.clustering) != new.clustering {
            let configuration = json!({"clusteringColumns": new.clustering, "domainName": CLUSTERING_DOMAIN});
            actions.push(Action::DomainMetadata(Domain::new(CLUSTERING_DOMAIN, &configuration)));
        }
        actions
    }

    /// Where in-commit timestamps begin is known only now, and differs with each attempt.
    fn metadata_action(&self, attempt: &Attempt<'_>) -> MetadataAction {
        let is_on = |definition: &Definition| definition.is_active("inCommitTimestamp", IN_COMMIT_TIMESTAMPS);
        let since = [
            (IN_COMMIT_TIMESTAMPS_SINCE_VERSION, attempt.version.0),
            (IN_COMMIT_TIMESTAMPS_SINCE_TIME, attempt.in_commit_timestamp()),
        ];
        let mut action = self.definition.action.clone();
        for (key, value) in since {
            if !is_on(&self.definition) {
                action.configuration.remove(key);
            } else if self.base.as_ref().is_some_and(|base| !is_on(&base.definition)) {
                action.configuration.insert(key.into(), value.to_string());
            }
        }
        action
    }

    /// Moves onto the newest version. The model cannot see all of a definition, such as its generated columns.
    async fn rebase(&mut self) -> Result<Outcome> {
        let head = DeltaSnapshot::load(&self.log, None).await?;
        if let Some(base) = &mut self.base {
            let (old, new) = (&base.definition, &head.definition);
            if (&old.protocol, &old.action, &old.clustering) != (&new.protocol, &new.action, &new.clustering) {
                return Err(Error::Conflict("it changed the table's schema, partitioning or properties".into()));
            }
            *base = head.clone();
        }
        Ok(Outcome::Behind(Arc::new(head)))
    }
}

#[async_trait]
impl Transaction for DeltaTransaction {
    fn metadata(&self) -> &Metadata {
        &self.definition.model
    }

    fn rules(&self) -> &WriteRules {
        &self.rules
    }

    fn layout(&self) -> Arc<dyn Layout> {
        Arc::new(DeltaLayout { log: self.log.clone(), definition: Arc::clone(&self.definition) })
    }

    async fn try_commit(&mut self, change: &Change) -> Result<Outcome> {
        // As in Spark, a statement that turns out to change nothing leaves no version.
        if let Some(base) = self.base.as_ref().filter(|_| change.is_empty() && self.intent.edits.is_empty()) {
            return Ok(Outcome::Committed(Some(base.state.version)));
        }
        self.vectors.store(&self.log, &change.deletes).await?;
        self.vectors
            .store(&self.log, &Vec::from_iter(change.borrowed.iter().filter_map(BorrowedFile::deletes)))
            .await?;
        match self.publish(change).await? {
            (Published::Ours, attempt) => Ok(Outcome::Committed(Some(attempt.version))),
            (Published::Unknown(cause), _) => Ok(Outcome::Unknown(cause.to_string())),
            (Published::Taken, _) => self.rebase().await,
        }
    }

    async fn abort(&mut self) {
        let files = std::mem::take(&mut self.vectors).files;
        if let Err(error) = self.log.environment.storage.delete_all(files).await {
            tracing::warn!("an unused deletion vector stays behind until the next VACUUM: {error}");
        }
    }
}
