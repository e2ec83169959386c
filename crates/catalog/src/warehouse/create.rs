//! Creating a table in the warehouse.

use std::sync::Arc;

use anylake_storage::Location;
use anylake_table::{
    Change, Format, Intent, Layout, Metadata, Outcome, Result, TableDefinition, Transaction, WriteRules, invalid,
};
use async_trait::async_trait;

use super::Warehouse;
use super::registry::{Pointer, Registry, RegistryLog, Target};
use crate::TableName;
use crate::folder::{self, Site, resolved};

impl Warehouse {
    pub(super) async fn create(
        &self,
        format: &dyn Format,
        location: Option<Location>,
        mut definition: TableDefinition,
        intent: Intent,
    ) -> Result<Box<dyn Transaction>> {
        let registry = self.log.read().await?;
        let name = self.spell(&registry, &TableName::new(&definition.namespace, &definition.name)).await?;
        self.check_free(&registry, &name).await?;
        let home = self.root.join(&name.namespace).join(&name.name);
        let folder = location.unwrap_or_else(|| self.unused_folder(&registry, &home));
        self.check_apart(&registry, &folder).await?;
        definition.namespace.clone_from(&name.namespace);
        let is_new_namespace = self.find_namespace(&registry, &name.namespace).await?.is_none();
        let top = if is_new_namespace && folder == home { home.parent() } else { folder.clone() };
        let inner = folder::begin_create(
            &self.formats,
            &self.environment,
            format,
            Site { folder: folder.clone(), top },
            definition,
            intent,
        )
        .await?;
        if folder == home {
            return Ok(inner);
        }
        let pointer = Pointer::new(&self.root, &folder, format.name(), true);
        Ok(Box::new(Naming { inner, log: self.log.clone(), name, folder, pointer }))
    }

    /// `home`, unless a renamed table still lives there: then `home-2`, and so on.
    fn unused_folder(&self, registry: &Registry, home: &Location) -> Location {
        let (mut folder, mut number) = (home.clone(), 1);
        while registry.owns(&self.root, &folder) {
            number += 1;
            folder = home.parent().join(&format!("{}-{number}", home.name()));
        }
        folder
    }

    /// Refuses a folder that overlaps the warehouse's own or another table's, whose cleanup would take its files.
    async fn check_apart(&self, registry: &Registry, folder: &Location) -> Result<()> {
        if resolved(&self.root).relative_to(&resolved(folder)).is_some() {
            invalid!("cannot create a table in {folder}, which holds the warehouse; use a folder of its own");
        }
        for (name, pointer) in registry.pointers() {
            if folder.relative_to(&pointer.folder(&self.root)?).is_some() {
                invalid!("cannot create a table in {folder}, which belongs to {name}; use a folder of its own");
            }
        }
        let path: Vec<_> = folder.relative_to(&self.root).unwrap_or_default().split('/').collect();
        let above = (1..path.len()).map(|depth| self.root.join(&path[..depth].join("/"))).collect();
        if let Some(table) = self.table_folders(above).await?.first() {
            invalid!("cannot create a table in {folder}, inside the table at {table}; use a folder of its own");
        }
        Ok(())
    }
}

/// The creation of a table that is not where its name suggests, which ends by recording the name.
struct Naming {
    inner: Box<dyn Transaction>,
    log: RegistryLog,
    name: TableName,
    folder: Location,
    pointer: Pointer,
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
        let Self { log, name, folder, pointer, .. } = &*self;
        if let Outcome::Committed(_) = outcome
            && let Err(error) = log.update(|registry| registry.add(name, Target::Table(pointer.clone()))).await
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
