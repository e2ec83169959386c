//! One action on the timeline, and the names of its files.

use anylake_storage::{FileInfo, Location};
use anylake_table::{Error, Result};
use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::{Instant, container};
use crate::table::HudiTable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Commit,
    DeltaCommit,
    ReplaceCommit,
    /// Completes as a commit.
    Compaction,
    /// Completes as a delta commit.
    LogCompaction,
    /// Completes as a replace commit.
    Clustering,
    Clean,
    Rollback,
    Restore,
    /// Has the instant of the write that it protects.
    Savepoint,
    Indexing,
    /// Lives in `.schema`, with the instant of the write that it goes with.
    SchemaCommit,
}

const NAMES: [(Action, &str); 12] = [
    (Action::Commit, "commit"),
    (Action::DeltaCommit, "deltacommit"),
    (Action::ReplaceCommit, "replacecommit"),
    (Action::Compaction, "compaction"),
    (Action::LogCompaction, "logcompaction"),
    (Action::Clustering, "clustering"),
    (Action::Clean, "clean"),
    (Action::Rollback, "rollback"),
    (Action::Restore, "restore"),
    (Action::Savepoint, "savepoint"),
    (Action::Indexing, "indexing"),
    (Action::SchemaCommit, "schemacommit"),
];

impl Action {
    pub fn parse(name: &str) -> Option<Self> {
        NAMES.into_iter().find_map(|(action, known)| (known == name).then_some(action))
    }

    pub fn name(self) -> &'static str {
        NAMES.into_iter().find_map(|(action, name)| (action == self).then_some(name)).unwrap_or_default()
    }

    /// Whether completing it makes a version.
    pub fn is_write(self) -> bool {
        matches!(self, Self::Commit | Self::DeltaCommit | Self::ReplaceCommit)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    Requested,
    Inflight,
    Completed,
}

/// An action in the furthest state that it has reached.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub time: Instant,
    pub action: Action,
    pub state: State,
    /// When it completed. Where that is not recorded, or has not happened, this is `time`.
    pub completed: Instant,
    /// One for each state, in their order. An archived entry has none.
    pub files: Vec<FileInfo>,
    /// For an archived entry: the file that holds it, and what its completed file held.
    pub archived: Option<(Location, Bytes)>,
}

impl Entry {
    /// Reads the name of one timeline file.
    pub fn parse(file: &FileInfo) -> Option<Self> {
        let (times, rest) = file.location.name().split_once('.')?;
        let (action, state) = match rest.split_once('.') {
            None if rest == "inflight" => ("commit", State::Inflight),
            None => (rest, State::Completed),
            Some((action, "requested")) => (action, State::Requested),
            Some((action, "inflight")) => (action, State::Inflight),
            Some(_) => return None,
        };
        let (time, completed) = times.split_once('_').unwrap_or((times, times));
        Some(Self {
            time: Instant::parse(time)?,
            action: Action::parse(action)?,
            state,
            completed: Instant::parse(completed)?,
            files: vec![file.clone()],
            archived: None,
        })
    }

    pub fn is_pending(&self) -> bool {
        self.state != State::Completed
    }

    /// The file of its furthest state, or the archive that holds it.
    pub fn location(&self) -> Option<&Location> {
        self.files.last().map(|file| &file.location).or(self.archived.as_ref().map(|(location, _)| location))
    }

    /// The file that holds its plan.
    pub fn requested(&self) -> Option<&Location> {
        self.requested_file().map(|file| &file.location)
    }

    fn requested_file(&self) -> Option<&FileInfo> {
        self.files.iter().find(|file| file.location.name().ends_with(".requested"))
    }

    /// What it recorded on completion. For a write, [`super::Timeline::outcome`] also follows it to the archive.
    pub async fn outcome<T: DeserializeOwned + Default>(&self, table: &HudiTable) -> Result<T> {
        match &self.archived {
            Some((archive, content)) => container::decode(archive, content),
            None => read(table, self.files.last()).await,
        }
    }

    pub async fn plan<T: DeserializeOwned + Default>(&self, table: &HudiTable) -> Result<T> {
        read(table, self.requested_file()).await
    }
}

async fn read<T: DeserializeOwned + Default>(table: &HudiTable, file: Option<&FileInfo>) -> Result<T> {
    let Some(file) = file else { return Ok(T::default()) };
    container::decode(&file.location, &table.storage().get_listed(file).await?)
}

/// For a record that no longer matters once its instant has been withdrawn or archived.
pub(crate) fn unless_gone<T: Default>(record: Result<T>) -> Result<T> {
    match record {
        Err(Error::Storage(anylake_storage::Error::NotFound(_))) => Ok(T::default()),
        record => record,
    }
}

/// The name of the file that puts an action in a state short of completion.
pub(crate) fn pending_name(time: &Instant, action: Action, state: State) -> String {
    match (action, state) {
        (_, State::Requested) => format!("{time}.{}.requested", action.name()),
        (Action::Commit, _) => format!("{time}.inflight"),
        _ => format!("{time}.{}.inflight", action.name()),
    }
}
