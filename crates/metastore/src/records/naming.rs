//! Creating a table whose format commits on storage, and then recording its name.

use std::sync::Arc;

use anylake_catalog::TableName;
use anylake_table::{Change, Layout, Metadata, Outcome, Result, Transaction, WriteRules};
use async_trait::async_trait;

use super::{Record, Records};

pub(super) struct Naming {
    pub inner: Box<dyn Transaction>,
    pub records: Records,
    pub name: TableName,
    pub record: Record,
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
        let outcome = self.inner.try_commit(change).await?;
        if let Outcome::Committed(_) = outcome
            && let Err(error) = self.records.add(&self.name, self.record.clone()).await
        {
            // Not an `Err`, which would have the data files deleted from under a table that exists.
            let (name, folder) = (&self.name, self.record.folder());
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
