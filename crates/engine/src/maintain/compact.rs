//! Tidying what modifies data files, while each row stays in its file or its file's group.

use std::sync::Arc;

use anylake_sql::ast;
use anylake_table::{Change, DataFile, Delete, Intent, Operation, RowCounts, RowDeletes, UTC};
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
        let (mut successor, mut rows) = (FileWriter::succeeding(&writer, &file).await?, RowCounts::default());
        let mut batches = reader.rows(&file, &writer.fields, None).await?;
        while let Some(batch) = batches.try_next().await? {
            rows.copied += batch.num_rows() as u64;
            successor.write(&batch).await?;
        }
        let added = vec![successor.close_as_successor(&file, rows).await?];
        Ok(Change { added, removed: vec![file], rows, ..Change::default() })
    })
    .await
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
