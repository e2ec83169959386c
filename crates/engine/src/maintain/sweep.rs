//! The one place that deletes a table's files: those of given-up versions, and orphans.
//!
//! The folder is listed before the format says what is in use, so a file that is committed meanwhile counts as in
//! use. Any error, and any doubt, stops the sweep before it has deleted anything.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anylake_sql::Vacuum;
use anylake_storage::{FileInfo, Location};
use anylake_table::{At, Cleanup, DataFile, ExpiredFile, ExpiredKind, FileRequest, Retention, Table, Version, invalid};
use arrow::array::StringArray;
use futures::TryStreamExt;
use itertools::Itertools;

use crate::write::rerun_on_conflict;
use crate::{Error, Result, Rows, Session, rows};

const HOUR: i64 = 3_600_000;
const DEFAULT_RETENTION: i64 = 7 * 24 * HOUR;
/// While some writer is known to be running, younger files may be its own.
const WRITER_GRACE: i64 = 72 * HOUR;
const ATTEMPTS: usize = 5;

/// What to sweep away.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sweep {
    pub retention: Retention,
    /// Orphans that were last changed by this time, in this folder of the table's.
    pub orphans: Option<(i64, Location)>,
    pub dry_run: bool,
}

/// The files that a sweep deleted, or that a dry run would.
pub(crate) struct Swept {
    pub expired: Vec<ExpiredFile>,
    pub orphans: Vec<Location>,
    pub oldest_kept: Option<Version>,
}

pub(crate) async fn vacuum(session: &Session, Vacuum { table, retain, dry_run }: &Vacuum) -> Result<Rows> {
    let table = session.resolver().table(table).await?.table;
    let usual = table.snapshot(&At::Latest).await?.retention()?.unwrap_or(DEFAULT_RETENTION);
    let retain = retain.map_or(usual, |retain| i64::try_from(retain.as_millis()).unwrap_or(i64::MAX));
    let cutoff = session.environment().now().saturating_sub(retain);
    check_retention(session, cutoff, usual / HOUR)?;
    let retention = Retention { older_than: Some(cutoff), ..Retention::default() };
    let swept = Sweep { retention, orphans: Some((cutoff, table.location().clone())), dry_run: *dry_run }
        .run(session, &*table)
        .await?;
    let paths = match dry_run {
        true => swept.files().sorted().collect(),
        false => vec![table.location().clone()],
    };
    rows::of_columns([("path", Arc::new(StringArray::from_iter_values(paths.iter().map(Location::to_string))) as _)])
}

/// Refuses a cutoff that is less than `hours` ago, unless the user has said that it is safe.
pub(crate) fn check_retention(session: &Session, cutoff: i64, hours: i64) -> Result<()> {
    if session.settings().retention_check && cutoff > session.environment().now() - hours * HOUR {
        invalid!(
            "a retention of less than {hours} hours can delete files that running readers and writers need; \
             if there are none, first run SET anylake.retention_check = false"
        );
    }
    Ok(())
}

impl Swept {
    fn files(&self) -> impl Iterator<Item = Location> {
        self.expired.iter().map(|file| &file.location).chain(&self.orphans).cloned()
    }
}

impl Sweep {
    pub async fn run(&self, session: &Session, table: &dyn Table) -> Result<Swept> {
        let sweep = || rerun_on_conflict(session, || self.try_run(session, table));
        for _ in 1..ATTEMPTS {
            match sweep().await {
                // Another sweep has deleted metadata that this one's plan was about to read.
                Err(Error::Table(anylake_table::Error::Storage(anylake_storage::Error::NotFound(_)))) => {}
                swept => return swept,
            }
        }
        sweep().await
    }

    async fn try_run(&self, session: &Session, table: &dyn Table) -> Result<Swept> {
        let (storage, root) = (&session.environment().storage, table.location());
        let listed: Vec<FileInfo> =
            if self.orphans.is_some() { storage.list_all(root).try_collect().await? } else { Vec::new() };
        let candidates = self.old_enough(session, root, &listed).await?;
        let mut plan = table.plan_cleanup(&self.retention).await?;

        let bounds = Bounds::find(session, table, &listed).await?;
        let is_orphan = |file: &Location| !spellings(file).any(|spelling| plan.owns(&spelling));
        let swept = Swept {
            expired: plan
                .expired()
                .iter()
                .filter(|file| bounds.allow(&file.location))
                .unique_by(|file| &file.location)
                .cloned()
                .collect(),
            orphans: candidates.into_iter().filter(|file| is_orphan(file) && bounds.allow(file)).sorted().collect(),
            oldest_kept: plan.oldest_kept(),
        };
        check_none_is_live(table, &swept).await?;
        if self.dry_run {
            return Ok(swept);
        }
        plan.begin().await?;
        // Metadata goes one file at a time, since the format's order is what keeps an interrupted sweep harmless.
        for together in swept.expired.chunk_by(|a, b| a.kind == b.kind && a.kind != ExpiredKind::Metadata) {
            storage.delete_all(together.iter().map(|file| file.location.clone()).collect()).await?;
        }
        storage.delete_all(swept.orphans.clone()).await?;
        plan.finish().await?;
        Ok(swept)
    }

    /// The listed files that no running writer can be about to commit.
    async fn old_enough(&self, session: &Session, root: &Location, listed: &[FileInfo]) -> Result<Vec<Location>> {
        let Some((asked, folder)) = &self.orphans else { return Ok(Vec::new()) };
        let (environment, mut cutoff) = (session.environment(), *asked);
        if cutoff > environment.now() - WRITER_GRACE && environment.storage.is_in_use(root).await? {
            tracing::warn!("a writer is at work in {root}, so files of the last three days do not count as orphans");
            cutoff = environment.now() - WRITER_GRACE;
        }
        let old = listed.iter().filter(|file| file.modified <= cutoff && file.location.relative_to(folder).is_some());
        Ok(old.map(|file| file.location.clone()).collect())
    }
}

/// A last look, by another road than the format's plan took, at what the table needs right now.
async fn check_none_is_live(table: &dyn Table, swept: &Swept) -> Result<()> {
    let doomed: HashSet<Location> = swept.files().map(|file| file.without_account()).collect();
    if doomed.is_empty() {
        return Ok(());
    }
    let snapshot = table.snapshot(&At::Latest).await?;
    let mut batches = snapshot.files(FileRequest::default());
    while let Some(files) = batches.try_next().await? {
        if let Some(live) =
            files.iter().flat_map(DataFile::locations).find(|file| doomed.contains(&file.without_account()))
        {
            return Err(
                anylake_table::Error::Conflict(format!("{live} is in use again, so nothing was deleted")).into()
            );
        }
    }
    Ok(())
}

/// What lies in or near a table's folder and is not that table's to delete.
struct Bounds {
    root: Location,
    /// The folder with its symbolic links resolved, if it is on a local disk.
    real_root: Option<PathBuf>,
    /// Other formats' metadata, and tables inside this one's folder.
    foreign_folders: Vec<Location>,
    /// What other formats' metadata in the same folder refers to.
    twins: Vec<Box<dyn Cleanup>>,
}

impl Bounds {
    async fn find(session: &Session, table: &dyn Table, listed: &[FileInfo]) -> Result<Self> {
        let (environment, root) = (session.environment(), table.location().clone());
        let real_root = root.local_path().and_then(|path| path.canonicalize().ok());
        let mut bounds = Self { root: root.clone(), real_root, foreign_folders: Vec::new(), twins: Vec::new() };
        for format in session.formats().iter() {
            if format.name() != table.format() {
                bounds.foreign_folders.push(root.join(format.metadata_folder()));
                if let Some(twin) = format.open(environment, &root).await? {
                    bounds.twins.push(twin.plan_cleanup(&Retention::default()).await?);
                }
            }
            let marker = format!("/{}/", format.metadata_folder());
            let paths = listed.iter().filter_map(|file| file.location.relative_to(&root));
            let nested = paths.filter_map(|path| Some(root.join(path.split_once(&marker)?.0))).unique();
            bounds.foreign_folders.extend(nested);
        }
        Ok(bounds)
    }

    fn allow(&self, file: &Location) -> bool {
        let is_inside = file.relative_to(&self.root).is_some_and(|path| !path.is_empty());
        let real_folder = || file.parent().local_path()?.canonicalize().ok();
        let stays_inside =
            self.real_root.as_ref().is_none_or(|root| real_folder().is_some_and(|folder| folder.starts_with(root)));
        is_inside
            && stays_inside
            && self.foreign_folders.iter().all(|folder| file.relative_to(folder).is_none())
            && self.twins.iter().all(|twin| !twin.owns(file))
    }
}

/// The names under which metadata may know a file: as listed, and with symbolic links resolved.
fn spellings(file: &Location) -> impl Iterator<Item = Location> {
    let real = std::iter::once_with(|| Location::parse(file.local_path()?.canonicalize().ok()?.to_str()?).ok());
    std::iter::once(file.clone()).chain(real.flatten())
}
