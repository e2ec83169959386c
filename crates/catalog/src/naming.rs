//! Creating a table whose format commits on storage, and then recording its name.

use std::sync::Arc;

use anylake_storage::Location;
use anylake_table::{Change, Layout, Metadata, Outcome, Result, Transaction, WriteRules};
use async_trait::async_trait;
use futures::future::BoxFuture;
use futures::lock::Mutex;

use crate::TableName;

/// A transaction that creates the table in `folder`, and ends by giving it `name`.
pub struct Naming {
    inner: Box<dyn Transaction>,
    name: TableName,
    folder: Location,
    record: Mutex<BoxFuture<'static, Result<()>>>,
}

impl Naming {
    /// `record` records the name. It is awaited only after the commit.
    pub fn new(
        inner: Box<dyn Transaction>,
        name: TableName,
        folder: Location,
        record: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Self {
        Self { inner, name, folder, record: Mutex::new(Box::pin(record)) }
    }
}

#[async_trait]
impl Transaction for Naming {
    fn metadata(&self) -> &Metadata {
        self.inner.metadata()
    }

    fn rules(&self) -> &WriteRules {
        self.inner.rules()
    }

    fn layout(&self) -> Arc<dyn Layout> {
        self.inner.layout()
    }

    async fn try_commit(&mut self, change: &Change) -> Result<Outcome> {
        let Self { inner, name, folder, record } = self;
        let outcome = inner.try_commit(change).await?;
        if let Outcome::Committed(_) = outcome
            && let Err(error) = record.get_mut().await
        {
            // Not an `Err`, which would have the data files deleted from under a table that exists.
            return Ok(Outcome::Unknown(format!(
                "the table was created at {folder}, but naming it {name} failed ({error}); \
                 name it with CREATE TABLE .. LOCATION '{folder}'"
            )));
        }
        Ok(outcome)
    }

    async fn abort(&mut self) {
        self.inner.abort().await;
    }
}
