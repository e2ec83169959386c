//! How to find columns in files that were written without field ids.

use anylake_table::{ColumnMapping, Error, FieldId, Result};
use serde::Deserialize;

use super::{TableMetadata, or_default};

const PROPERTY: &str = "schema.name-mapping.default";

#[derive(Deserialize)]
struct MappedField {
    #[serde(rename = "field-id")]
    id: Option<FieldId>,
    #[serde(default, deserialize_with = "or_default")]
    names: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    fields: Vec<MappedField>,
}

impl TableMetadata {
    /// Columns are found by id, and where a file has none, by the table's name mapping.
    ///
    /// Without a mapping, such a file can only be one that the table was made from, so it has the first schema's
    /// names. A later column of the same name is another column.
    pub fn column_mapping(&self) -> Result<ColumnMapping> {
        let Some(json) = self.properties.get(PROPERTY) else {
            let first = self.schemas.first().and_then(|record| record.schema().ok());
            let fields = first.into_iter().flat_map(|schema| &schema.fields);
            return Ok(ColumnMapping { by_id: true, ..ColumnMapping::by_name(fields) });
        };
        let mut pending: Vec<MappedField> = serde_json::from_str(json)
            .map_err(|error| Error::Invalid(format!("the property '{PROPERTY}' is not a name mapping: {error}")))?;
        let mut mapping = ColumnMapping { by_id: true, ..ColumnMapping::default() };
        while let Some(field) = pending.pop() {
            mapping.names.extend(field.id.map(|id| (id, field.names)));
            pending.extend(field.fields);
        }
        Ok(mapping)
    }
}
