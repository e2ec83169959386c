//! One run of a writing statement, from its first look at the table to its commit.

use std::sync::Arc;

use anylake_sql::ast::Ident;
use anylake_table::{Change, Check, Intent, Operation, Predicate, Snapshot};
use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::execute_stream_partitioned;
use futures::TryStreamExt;

use super::apply::{Applier, Sinks};
use super::clauses::{Clause, change_stream};
use crate::bind::{Binder, NamedTable};
use crate::maintain::compact_as_demanded;
use crate::scan::{FileReader, ScanOptions, TableScan, Target};
use crate::write::{Guard, Job, Tasks, Writer, rerun_on_conflict};
use crate::{Error, Result, Rows, Session, rows};

/// How joins are to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Joins {
    /// Faster, but one side must fit in memory.
    Hash,
    SortMerge,
}

/// Runs a statement until it commits: again after a conflict, and with joins that spill if it ran out of memory.
pub(super) async fn run<F: Future<Output = Result<Rows>>>(
    session: &Session,
    statement: impl Fn(Joins) -> F,
) -> Result<Rows> {
    match rerun_on_conflict(session, || statement(Joins::Hash)).await {
        Err(Error::Query(error)) if matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)) => {
            rerun_on_conflict(session, || statement(Joins::SortMerge)).await
        }
        done => done,
    }
}

pub(super) struct Attempt<'a> {
    pub session: &'a Session,
    pub binder: Binder<'a>,
    joins: Joins,
}

/// The table that a statement changes, at the version from which it starts.
pub(super) struct Subject {
    pub table: NamedTable,
    pub base: Arc<dyn Snapshot>,
    /// What qualifies its columns.
    pub qualifier: TableReference,
}

impl<'a> Attempt<'a> {
    pub fn new(session: &'a Session, joins: Joins) -> Result<Self> {
        Ok(Self { session, binder: Binder::new(session)?, joins })
    }

    pub async fn subject(&mut self, name: &anylake_sql::Name, alias: Option<&Ident>) -> Result<Subject> {
        let table = self.session.resolver().table(name).await?;
        let qualifier = TableReference::bare(alias.map_or(name.last(), |alias| &alias.value));
        Ok(Subject { base: self.binder.snapshot(&table).await?, table, qualifier })
    }

    pub async fn begin(&self, subject: &Subject, intent: Intent) -> Result<Job> {
        Job::begin(self.session, &subject.table, &subject.base, intent).await
    }

    pub fn zone(&self) -> String {
        self.session.settings().zone
    }

    /// The table's rows, with the columns that it is going to have, its system columns, and each row's address.
    pub fn addressed_rows(&self, subject: &Subject, writer: &Writer, target: &Arc<Target>) -> Result<LogicalPlan> {
        let extra_columns = writer.metadata.system_columns.iter().map(|column| column.field.clone()).collect();
        let options = ScanOptions { extra_columns, ..self.session.scan_options() };
        let scan = TableScan::new(self.session.scan_context(), Arc::clone(&subject.base), options);
        let scan = scan.with_schema(&writer.metadata.schema).with_target(Arc::clone(target));
        Ok(LogicalPlanBuilder::scan(subject.qualifier.clone(), provider_as_source(Arc::new(scan)), None)?.build()?)
    }

    /// Applies to each row of `rows` the first clause that it meets. They come from [`Attempt::addressed_rows`].
    pub async fn change_rows(
        &mut self,
        job: &Job,
        rows: LogicalPlan,
        clauses: Vec<Clause>,
        target: &Target,
    ) -> Result<Change> {
        let writer = Arc::clone(job.writer());
        let (plan, shape) = change_stream(rows, clauses, &writer, &self.zone())?;
        let guard = Arc::new(Guard::new(&mut self.binder, &writer, None).await?);
        let streams = self.execute(&plan).await?;
        let mut seen = target.take();
        let read = Predicate::Or(std::mem::take(&mut seen.read));
        let reader = Arc::new(FileReader::new(self.session.scan_context(), anylake_table::UTC, &writer.task));
        let applier = Applier { writer, guard, reader, shape, in_place: job.operation().changes_rows_in_place() };
        Ok(Change { read: Some(read), ..applier.apply(streams, seen).await? })
    }

    /// Writes `rows`, which have the table's columns, as new rows. Each must also satisfy `check`.
    pub async fn append(
        &mut self,
        job: &Job,
        rows: &LogicalPlan,
        check: Option<Check>,
        with_change_files: bool,
    ) -> Result<Change> {
        let guard = Arc::new(Guard::new(&mut self.binder, job.writer(), check).await?);
        let sinks = Sinks::open(job.writer(), with_change_files)?;
        let tasks = self.execute(rows).await?.into_iter().map(|mut stream| {
            let (guard, mut outputs) = (Arc::clone(&guard), sinks.outputs());
            async move {
                while let Some(batch) = stream.try_next().await? {
                    outputs.insert(&guard.admit(batch.columns(), batch.num_rows())?).await?;
                }
                outputs.close().await
            }
        });
        let mut change = Change::from_iter(Tasks::spawn(tasks).join().await?);
        change.absorb(sinks.close().await?);
        Ok(change)
    }

    async fn execute(&self, plan: &LogicalPlan) -> Result<Vec<SendableRecordBatchStream>> {
        let mut state = self.session.state()?;
        let options = &mut state.config_mut().options_mut().optimizer;
        options.prefer_hash_join &= self.joins == Joins::Hash;
        // Dealing batches out to threads would scatter neighbouring rows over the files, and widen their bounds.
        options.enable_round_robin_repartition = false;
        let task = state.task_ctx();
        Ok(execute_stream_partitioned(self.session.physical_plan(state, plan).await?, task)?)
    }

    /// Commits, and reports `num_affected_rows`.
    pub async fn finish(&self, job: Job, subject: Option<&Subject>, mut change: Result<Change>) -> Result<Rows> {
        if let Ok(written) = change {
            change = compact_as_demanded(self.session, job.writer(), written).await;
        }
        // A subquery or a source may have read any part of the table.
        if let (Ok(change), Some(subject)) = (&mut change, subject)
            && self.binder.has_read(subject.table.table.as_ref())
        {
            change.read = Some(Predicate::True);
        }
        let inserts_only = matches!(job.operation(), Operation::Overwrite { .. } | Operation::Create { .. });
        let counts = job.finish(change).await?.change.rows;
        let affected = counts.inserted + if inserts_only { 0 } else { counts.updated + counts.deleted };
        rows::single([("num_affected_rows", (affected as i64).into())])
    }
}
