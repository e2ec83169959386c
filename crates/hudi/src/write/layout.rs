//! The pending instant of a write, and the files that are named after it.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anylake_storage::{Location, Published};
use anylake_table::{
    Change, DataFile, Error, FileRole, FileShape, Layout, LogChanges, Metadata, Partition, Result, RowCounts,
    WrittenLog, invalid, unsupported,
};
use arrow::array::ArrayRef;
use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::OnceCell;

use super::base_file::BaseFile;

use super::heartbeat::{Heartbeat, marker_folder};
use super::outcome::{self, WriteKind};
use super::plans::Plans;
use super::rows::Stamper;
use crate::definition::Definition;
use crate::file_name::{FileKind, FileName, PARTITION_METADATA};
use crate::keys::KeyFormat;
use crate::lock::TableLock;
use crate::slices::{GroupId, Slice};
use crate::snapshot::HudiSnapshot;
use crate::table::HudiTable;
use crate::timeline::container::Record;
use crate::timeline::records::ReplacePlan;
use crate::timeline::{Action, Instant, Timeline};

#[derive(Debug)]
pub(crate) struct HudiLayout {
    pub table: HudiTable,
    /// The version on which the write began. A new table has none.
    pub base: Option<HudiSnapshot>,
    pub definition: Definition,
    pub kind: WriteKind,
    pub keys: Option<KeyFormat>,
    /// Whether a row's key decides its file group, so that anylake cannot start new ones.
    pub is_bucketed: bool,
    /// The table services that were pending when the write began.
    pub plans: Plans,
    pub instant: OnceCell<(Instant, Heartbeat)>,
    pub progress: Mutex<Progress>,
}

/// What a write has made so far.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub files: Vec<Location>,
    /// The files that made folders into partitions.
    pub partition_files: Vec<Location>,
    partitions: HashSet<String>,
    logs: HashMap<GroupId, u32>,
    tasks: u32,
}

impl HudiLayout {
    pub fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The write's instant. A statement that writes nothing never takes one.
    async fn time(&self) -> Result<&Instant> {
        let (time, _) = (self.instant.get_or_try_init(|| async {
            let lock = TableLock::acquire(&self.table).await?;
            let timeline = Timeline::list(&self.table, self.definition.config.clone());
            let taken = async { self.take_instant(&lock, &timeline.await?).await }.await;
            lock.release(taken).await
        }))
        .await?;
        Ok(time)
    }

    /// Puts a new pending instant on the timeline.
    pub async fn take_instant(&self, lock: &TableLock, timeline: &Timeline) -> Result<(Instant, Heartbeat)> {
        lock.confirm().await?;
        let time = timeline.next_instant(None)?;
        let heartbeat = Heartbeat::start(&self.table, &time).await?;
        let (plan, inflight) = match self.kind.action {
            // Spark takes a replace commit whose inflight file is empty for a clustering.
            Action::ReplaceCommit => {
                (ReplacePlan::default().to_avro()?, outcome::encode(&self.kind.blank(), timeline)?)
            }
            _ => Default::default(),
        };
        timeline.start(&time, self.kind.action, plan, inflight).await?;
        Ok((time, heartbeat))
    }

    /// Announces a file with a marker, through which Spark would find it to roll the write back.
    async fn announce(&self, folder: &str, name: &FileName, marker: &str) -> Result<Location> {
        let marker = marker_folder(&self.table, self.time().await?).join(&format!("{folder}/{name}.marker.{marker}"));
        self.table.storage().put(&marker, Bytes::new()).await?;
        let location = self.table.location.join(&format!("{folder}/{name}"));
        self.progress().files.push(location.clone());
        Ok(location)
    }

    /// The folder of a partition, which gets the file that marks it as one.
    async fn open_partition(&self, partition: &Partition) -> Result<String> {
        let folder = self.definition.partitioning.folder(partition)?;
        let file = self.table.location.join(&folder).join(PARTITION_METADATA);
        if self.progress().partitions.contains(&folder) {
            return Ok(folder);
        }
        if self.table.storage().head(&file).await?.is_none() {
            if let Some(column) = self.definition.partitioning.column_with_slash(partition) {
                invalid!(
                    "a value of partition column '{column}' holds '/', which this table does not escape: {folder}"
                );
            }
            let depth = folder.split('/').filter(|name| !name.is_empty()).count();
            let content = format!("commitTime={}\npartitionDepth={depth}\n", self.time().await?);
            match self.table.storage().put_if_absent(&file, content.into()).await? {
                Published::Ours => self.progress().partition_files.push(file),
                Published::Taken => {}
                Published::Unknown(error) => return Err(error.into()),
            }
        }
        self.progress().partitions.insert(folder.clone());
        Ok(folder)
    }

    fn new_file_id(&self) -> Result<String> {
        if self.is_bucketed {
            unsupported!(
                "{} has a bucket index, and adding rows to such a table is not supported",
                self.table.location
            );
        }
        // An id that starts with zeros would pass for the number of a bucket.
        let mut ids = std::iter::repeat_with(|| format!("{}-0", self.table.environment.uuid()));
        Ok(ids.find(|id| !id.starts_with("00")).unwrap_or_default())
    }

    async fn stamper(&self, partition_path: &str, file_name: &str) -> Result<Stamper> {
        let time = self.time().await?.clone();
        let mut progress = self.progress();
        progress.tasks += 1;
        Ok(Stamper {
            schema: Stamper::schema(&self.definition),
            keys: self.keys.clone(),
            has_meta_fields: self.definition.config.has_meta_fields(),

            time,
            task: progress.tasks - 1,
            partition_path: partition_path.into(),
            file_name: file_name.into(),
            rows: 0,
        })
    }

    async fn log_name(&self, slice: &Slice) -> Result<FileName> {
        let time = self.time().await?;
        let (instant, versions_before) = match self.definition.config.has_completion_times() {
            true => (time, 0),
            false => (self.plans.slice_instant(slice).unwrap_or(time), slice.last_log_version),
        };
        let version =
            versions_before + *self.progress().logs.entry(slice.group.clone()).and_modify(|n| *n += 1).or_insert(1);
        // In table version 6, only the token keeps apart the logs of two writers.
        let token = format!("0-{}-0", self.table.environment.random() % 1_000_000_000);
        Ok(FileName {
            file_id: slice.group.1.clone(),
            instant: instant.clone(),
            kind: FileKind::Log { version },
            token,
        })
    }
}

/// The slice behind one of a snapshot's files.
pub(crate) fn slice_of(file: &DataFile) -> Result<&Slice> {
    file.native.get().ok_or_else(|| Error::Invalid(format!("{} is not a file of a Hudi table", file.location)))
}

#[async_trait]
impl Layout for HudiLayout {
    async fn new_file(&self, partition: &Partition, role: FileRole<'_>) -> Result<Box<dyn FileShape>> {
        let ((folder, file_id), marker) = match role {
            FileRole::Data => {
                let file_id = self.new_file_id()?;
                ((self.open_partition(partition).await?, file_id), "CREATE")
            }
            FileRole::Successor(file) => (slice_of(file)?.group.clone(), "MERGE"),
            FileRole::Changes => unsupported!("writing Hudi's change data files is not supported"),
        };
        let instant = self.time().await?.clone();
        let name = FileName { file_id, instant, kind: FileKind::Base, token: "0-0-0".into() };
        let (location, stamper) =
            (self.announce(&folder, &name, marker).await?, self.stamper(&folder, &name.to_string()).await?);
        Ok(Box::new(BaseFile::new(location, stamper, self.definition.file_avro())?))
    }

    fn partition_values(&self, _: &Metadata, sources: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        self.definition.partitioning.values(sources)
    }

    async fn accepts_log(&self, file: &DataFile) -> Result<bool> {
        Ok(!self.has_duplicate_keys(slice_of(file)?).await?)
    }

    async fn must_compact(&self, change: &Change) -> Result<Vec<(DataFile, DataFile)>> {
        match (&self.base, self.instant.get()) {
            (Some(base), Some((time, _))) if self.kind.action == Action::DeltaCommit && self.keys.is_some() => {
                self.with_revived_keys(base, time, change).await
            }
            _ => Ok(Vec::new()),
        }
    }

    async fn write_log(&self, file: &DataFile, changes: LogChanges) -> Result<WrittenLog> {
        let slice = slice_of(file)?;
        let (folder, file_id) = &slice.group;
        let mut stamper = self.stamper(folder, file_id).await?;
        let updated: Vec<_> = changes.updated.iter().map(|rows| Ok(stamper.stamp(rows)?.0)).collect::<Result<_>>()?;
        let deleted: Vec<_> = changes.deleted.iter().map(|rows| stamper.keys(rows, None)).collect::<Result<_>>()?;
        let content = crate::log::encode(&stamper.time, folder, &self.definition.file_avro(), &updated, &deleted)?;
        let marker = if self.definition.config.has_completion_times() { "CREATE" } else { "APPEND" };
        let location = self.announce(folder, &self.log_name(slice).await?, marker).await?;
        let count = |batches: &[arrow::array::RecordBatch]| batches.iter().map(|rows| rows.num_rows() as u64).sum();
        let rows =
            RowCounts { updated: count(&changes.updated), deleted: count(&changes.deleted), ..Default::default() };
        let size = content.len() as u64;
        self.table.storage().put(&location, content).await?;
        Ok(WrittenLog { location, size, rows })
    }
}
