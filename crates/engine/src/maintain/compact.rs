//! Tidying what modifies data files, while each row stays in its file or its file's group.

use std::sync::Arc;

use anylake_sql::ast;
use anylake_table::{Change, DataFile, Delete, Intent, Operation, RowCounts, RowDeletes, UTC, WrittenFile};
use futures::TryStreamExt;
use itertools::Itertools;

use super::rewrite::files_where;
use crate::bind::NamedTable;
use crate::scan::FileReader;
use crate::write::{Committed, FileWriter, Job, Tasks, Writer, rerun_on_conflict};
use crate::{Result, Session};

/// Merges every file that has logs with them, into the next file of its group. Gives `None` if there is none.
pub(crate) async fn compact_logs(session: &Session, table: &NamedTable) -> Result<Option<Committed>> {
    let select = |files: Vec<DataFile>| files.into_iter().filter(|file| file.logs.is_some()).collect();
    for_each_file(session, table, Operation::CompactLogs, None, select, |reader, writer, file| async move {
        let successor = merge_logs(&reader, &writer, &file, RowCounts::default()).await?;
        let rows = RowCounts { copied: successor.rows, ..RowCounts::default() };
        Ok(Change { added: vec![successor], removed: vec![file], rows, ..Change::default() })
    })
    .await
}

/// Adds to a statement's change the compactions that its table demands with it.
pub(crate) async fn compact_as_demanded(session: &Session, writer: &Arc<Writer>, mut change: Change) -> Result<Change> {
    let reader = Arc::new(FileReader::new(session.scan_context(), UTC, &writer.task));
    for (file, with_new_log) in writer.layout.must_compact(&change).await? {
        let new_log = change.logs.extract_if(.., |(logged, _)| logged.location == file.location).next();
        let logged = new_log.as_ref().map(|(_, log)| log.rows).unwrap_or_default();
        change.added.push(merge_logs(&reader, writer, &with_new_log, logged).await?);
        change.removed.push(file);
        if let Some((_, log)) = new_log {
            session.environment().storage.delete(&log.location).await?;
        }
    }
    Ok(change)
}

/// Writes the successor that has a file's merged rows, of which this statement `changed` some.
async fn merge_logs(
    reader: &Arc<FileReader>,
    writer: &Arc<Writer>,
    file: &DataFile,
    changed: RowCounts,
) -> Result<WrittenFile> {
    let (mut successor, mut rows) = (FileWriter::succeeding(writer, file).await?, 0_u64);
    let mut batches = reader.rows(file, &writer.fields, None).await?;
    while let Some(batch) = batches.try_next().await? {
        rows += batch.num_rows() as u64;
        successor.write(&batch).await?;
    }
    successor.close_as_successor(file, RowCounts { copied: rows.saturating_sub(changed.updated), ..changed }).await
}

/// Gives one file of position deletes to each data file that has at least `min_files`, or shares one with another.
pub(crate) async fn rewrite_deletes(
    session: &Session,
    table: &NamedTable,
    condition: Option<&ast::Expr>,
    min_files: usize,
) -> Result<Option<Committed>> {
    let select = |files: Vec<DataFile>| {
        let users = files.iter().flat_map(position_files).cloned().counts();
        let is_due = |file: &DataFile| {
            position_files(file).count() >= min_files || position_files(file).any(|used| users[used] > 1)
        };
        files.into_iter().filter(is_due).collect()
    };
    for_each_file(session, table, Operation::RewriteDeletes, condition, select, |reader, _, file| async move {
        let positions = reader.deleted_positions(&file).await?;
        Ok(Change { deletes: vec![RowDeletes { file, positions }], ..Change::default() })
    })
    .await
}

fn position_files(file: &DataFile) -> impl Iterator<Item = &anylake_storage::Location> {
    file.deletes.iter().filter(|delete| matches!(delete, Delete::Positions { .. })).filter_map(Delete::location)
}

/// Commits together what `work` makes of each selected file.
async fn for_each_file<F: Future<Output = Result<Change>> + Send + 'static>(
    session: &Session,
    table: &NamedTable,
    operation: Operation,
    condition: Option<&ast::Expr>,
    select: impl Fn(Vec<DataFile>) -> Vec<DataFile>,
    work: impl Fn(Arc<FileReader>, Arc<Writer>, DataFile) -> F,
) -> Result<Option<Committed>> {
    rerun_on_conflict(session, || async {
        let base = table.table.snapshot(&table.at).await?;
        let files = select(files_where(session, &base, condition).await?);
        if files.is_empty() {
            return Ok(None);
        }
        let job = Job::begin(session, table, &base, Intent::new(operation.clone())).await?;
        let reader = Arc::new(FileReader::new(session.scan_context(), UTC, &job.writer().task));
        let tasks = files.into_iter().map(|file| work(Arc::clone(&reader), Arc::clone(job.writer()), file)).collect();
        let change = Tasks::run(tasks, job.writer().threads()).await.map(Change::from_iter);
        job.finish(change).await.map(Some)
    })
    .await
}
