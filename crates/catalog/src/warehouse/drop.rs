//! Dropping a table, and deciding whether its files go with it.

use anylake_storage::Location;
use anylake_table::{Result, invalid};

use super::Warehouse;
use super::lookup::Found;
use super::registry::{Pointer, Registry, Target};
use crate::catalog::missing;
use crate::folder::{self, resolved};
use crate::{EntryKind, TableName};

impl Warehouse {
    pub(super) async fn remove_table(&self, name: &TableName, purge: bool) -> Result<()> {
        let registry = self.log.read().await?;
        let Some((name, found)) = self.find(&registry, name).await? else {
            return Err(missing(EntryKind::Table, name));
        };
        let (folder, owned, managed) = match found {
            Found::View(_) => invalid!("{name} is a view; use DROP VIEW"),
            Found::Folder(folder) => (folder, true, true),
            Found::Pointer(pointer) => {
                let folder = pointer.folder(&self.root)?;
                let inside = resolved(&folder).relative_to(&resolved(&self.root)).is_some();
                (folder, pointer.owned, pointer.owned && inside)
            }
        };
        let heir = self.other_name(&registry, &name, &folder).await?;
        match &heir {
            Some(other) if purge => invalid!("cannot purge {name}: {other} has the same files; drop it without PURGE"),
            None if purge || managed => self.delete(&registry, &name, &folder).await?,
            _ => {}
        }
        let forget = |registry: &mut Registry| {
            registry.remove(&name);
            for record in registry.records.iter_mut().filter(|record| owned && Some(&record.name) == heir.as_ref()) {
                if let Target::Table(pointer) = &mut record.target {
                    *pointer = Pointer::new(&self.root, &folder, &pointer.format, true);
                }
            }
            Ok(())
        };
        self.log.update(forget).await
    }

    /// Another name by which the table in `folder` goes.
    async fn other_name(&self, registry: &Registry, name: &TableName, folder: &Location) -> Result<Option<TableName>> {
        let real = resolved(folder);
        for (other, pointer) in registry.pointers().filter(|(other, _)| *other != name) {
            if resolved(&pointer.folder(&self.root)?) == real {
                return Ok(Some(other.clone()));
            }
        }
        let path = real.relative_to(&resolved(&self.root)).and_then(|path| path.split_once('/'));
        let Some((namespace, table)) = path else { return Ok(None) };
        Ok(match self.find(registry, &TableName::new(namespace, table)).await? {
            Some((other, Found::Folder(_))) if other != *name => Some(other),
            _ => None,
        })
    }

    async fn delete(&self, registry: &Registry, name: &TableName, folder: &Location) -> Result<()> {
        let real = resolved(folder);
        if resolved(&self.root).relative_to(&real).is_some() {
            invalid!("cannot delete the files of {name}: its folder {folder} holds the warehouse");
        }
        if registry.find(name).is_some() && self.table_folders(vec![folder.clone()]).await?.is_empty() {
            // Whatever is there now is not the table.
            return Ok(());
        }
        if let Some(nested) = folder::nested_table(&self.formats, &self.environment, folder).await? {
            invalid!("cannot drop {name}: its folder holds another table, at {nested}; drop or move that one first");
        }
        let parent = folder.parent();
        let is_shelter = parent.parent() == self.root && self.find_namespace(registry, parent.name()).await?.is_none();
        folder::delete(&self.formats, &self.environment.storage, folder).await?;
        if is_shelter {
            // Left empty, it would pass for a namespace.
            folder::remove_if_bare(&self.environment.storage, &parent).await?;
        }
        Ok(())
    }
}
