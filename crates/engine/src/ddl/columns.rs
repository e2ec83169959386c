//! Changes to a table's columns. The model applies them, and the table's format judges the result.

use anylake_sql::{ColumnPath, NewColumn};
use anylake_table::{Edit, FieldId, Metadata, Schema, SchemaChange, unsupported};

use crate::bind::Binder;
use crate::write::default_value;
use crate::{Result, Session};

/// A schema that is being changed.
pub(super) struct Draft<'a> {
    original: &'a Schema,
    schema: Schema,
    last_id: FieldId,
}

impl<'a> Draft<'a> {
    pub fn of(metadata: &'a Metadata) -> Self {
        Self { original: &metadata.schema, schema: metadata.schema.clone(), last_id: metadata.last_field_id }
    }

    pub async fn add(mut self, session: &Session, columns: &[NewColumn], if_not_exists: bool) -> Result<Option<Edit>> {
        for NewColumn { parent, definition, position } in columns {
            let mut field = definition.field.clone();
            if if_not_exists && self.schema.resolve(&[&parent[..], std::slice::from_ref(&field.name)].concat()).is_ok()
            {
                continue;
            }
            if definition.generated.is_some() {
                unsupported!("cannot add the generated column '{}': existing rows have no value for it", field.name);
            }
            if let Some(default) = &definition.default {
                field.write_default = default_value(&mut Binder::new(session)?, default, &field).await?;
                field.initial_default.clone_from(&field.write_default);
            }
            let change = SchemaChange::Add { parent: parent.clone(), field, position: position.clone() };
            self.schema.apply(change, &mut self.last_id)?;
        }
        Ok(self.finish())
    }

    pub fn remove(mut self, columns: &[ColumnPath], if_exists: bool) -> Result<Option<Edit>> {
        for path in columns {
            if !if_exists || self.schema.resolve(path).is_ok() {
                self.schema.apply(SchemaChange::Drop { path: path.clone() }, &mut self.last_id)?;
            }
        }
        Ok(self.finish())
    }

    pub fn alter(mut self, changes: &[SchemaChange]) -> Result<Option<Edit>> {
        for change in changes {
            self.schema.apply(change.clone(), &mut self.last_id)?;
        }
        Ok(self.finish())
    }

    /// Rows that are there already keep the value that they have.
    pub async fn set_default(
        mut self,
        session: &Session,
        path: &[String],
        default: Option<&str>,
    ) -> Result<Option<Edit>> {
        let value = match default {
            Some(default) => default_value(&mut Binder::new(session)?, default, self.schema.resolve(path)?).await?,
            None => None,
        };
        self.schema.apply(SchemaChange::SetDefault { path: path.to_vec(), value }, &mut self.last_id)?;
        Ok(self.finish())
    }

    /// `None` if nothing changed.
    fn finish(self) -> Option<Edit> {
        (self.schema != *self.original).then_some(Edit::Schema(self.schema))
    }
}
