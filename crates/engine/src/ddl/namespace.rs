//! `CREATE NAMESPACE` and `DROP NAMESPACE`.

use anylake_catalog::{EntryKind, Warehouse};
use anylake_sql::{CreateNamespace, DropNamespace};
use anylake_table::{invalid, unsupported};

use super::{tolerating_absence, tolerating_presence};
use crate::bind::Namespace;
use crate::{Result, Session};

pub(crate) async fn create_namespace(session: &Session, statement: CreateNamespace) -> Result<()> {
    let CreateNamespace { name, if_not_exists, comment, location, mut properties } = statement;
    if location.is_some() {
        unsupported!("a namespace cannot have a LOCATION; give one to each of its tables");
    }
    properties.extend(comment.map(|comment| ("comment".to_string(), comment)));
    let namespace = session.resolver().namespace(&name)?;
    tolerating_presence(if_not_exists, namespace.catalog.create_namespace(&namespace.name, properties).await)
}

pub(crate) async fn drop_namespace(session: &Session, statement: DropNamespace) -> Result<()> {
    let DropNamespace { name, if_exists, cascade } = statement;
    let namespace = session.resolver().namespace(&name)?;
    // Before anything in it is dropped.
    if namespace.name.eq_ignore_ascii_case(Warehouse::DEFAULT_NAMESPACE) {
        invalid!("the namespace {name} cannot be dropped");
    }
    tolerating_absence(if_exists, remove(&namespace, cascade).await)?;
    let current = session.current_namespace();
    if current.catalog_name == namespace.catalog_name && current.name.to_lowercase() == namespace.name.to_lowercase() {
        session.set_current_namespace(Namespace { name: Warehouse::DEFAULT_NAMESPACE.to_string(), ..current });
    }
    Ok(())
}

async fn remove(Namespace { catalog, name, .. }: &Namespace, cascade: bool) -> anylake_table::Result<()> {
    if cascade {
        for (entry, kind) in catalog.list(name).await? {
            match kind {
                EntryKind::Table => catalog.drop_table(&entry, false).await?,
                EntryKind::View => catalog.drop_view(&entry).await?,
            }
        }
    }
    catalog.drop_namespace(name).await
}
