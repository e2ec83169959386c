//! How to find columns in files that were written without field ids.

use anylake_table::{ColumnMapping, Error, Field, FieldId, Loan, Result, Shape};
use arrow::datatypes::{DataType, FieldRef};
use serde::{Deserialize, Serialize};

use super::{TableMetadata, or_default};

pub(crate) const NAME_MAPPING: &str = "schema.name-mapping.default";

#[derive(Default, Serialize, Deserialize)]
struct MappedField {
    #[serde(rename = "field-id", skip_serializing_if = "Option::is_none")]
    id: Option<FieldId>,
    #[serde(default, deserialize_with = "or_default")]
    names: Vec<String>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    fields: Vec<MappedField>,
}

impl MappedField {
    fn of(field: &Field) -> Self {
        let fields = field.ty.children().iter().map(Self::of).collect();
        Self { id: Some(field.id), names: vec![field.name.clone()], fields }
    }
}

impl TableMetadata {
    /// Columns are found by id, and where a file has none, by the table's name mapping.
    pub fn column_mapping(&self) -> Result<ColumnMapping> {
        let mut pending = self.mapped_fields()?;
        let mut mapping = ColumnMapping { by_id: true, ..ColumnMapping::default() };
        while let Some(field) = pending.pop() {
            mapping.names.extend(field.id.map(|id| (id, field.names)));
            pending.extend(field.fields);
        }
        Ok(mapping)
    }

    /// Without a mapping, a file without ids can only be one that the table was made from, so it has the first
    /// schema's names. A later column of the same name is another column.
    fn mapped_fields(&self) -> Result<Vec<MappedField>> {
        let Some(json) = self.properties.get(NAME_MAPPING) else {
            let first = self.schemas.first().and_then(|record| record.schema().ok());
            return Ok(first.into_iter().flat_map(|schema| &schema.fields).map(MappedField::of).collect());
        };
        serde_json::from_str(json)
            .map_err(|error| Error::Invalid(format!("the property '{NAME_MAPPING}' is not a name mapping: {error}")))
    }

    /// Adds the names in some of a loan's shapes to the mapping. No name that it has changes its meaning.
    pub fn map_names(&mut self, loan: &Loan, shapes: &[&Shape]) -> Result<()> {
        if shapes.is_empty() {
            return Ok(());
        }
        let has_meanings = !self.snapshots.is_empty() || self.properties.contains_key(NAME_MAPPING);
        let mut mapped = if has_meanings { self.mapped_fields()? } else { Vec::new() };
        let (schema, mut last_id) = (self.current_schema().schema()?, self.last_column_id);
        for shape in shapes {
            let id_of = |column: &FieldRef| {
                let lent = shape.field_in(column)?;
                loan.schema.walk().zip(schema.walk()).find(|(theirs, _)| theirs.id == lent).map(|(_, ours)| ours.id)
            };
            learn(&mut mapped, &shape.stored, &[], &id_of, &mut last_id).map_err(|name| {
                loan.misfit(shape, &format!("it has no field ids, and in other files '{name}' may be another column"))
            })?;
        }
        self.last_column_id = last_id;
        self.properties.insert(NAME_MAPPING.into(), serde_json::json!(mapped).to_string());
        Ok(())
    }
}

/// Maps the name of each of `columns`, or gives one that means another field already. A column that holds no field
/// gets an id of its own, as if it had been dropped.
fn learn(
    mapped: &mut Vec<MappedField>,
    columns: &[FieldRef],
    fixed_names: &[&str],
    id_of: &dyn Fn(&FieldRef) -> Option<FieldId>,
    last_id: &mut FieldId,
) -> Result<(), String> {
    for (position, column) in columns.iter().enumerate() {
        let (name, id) =
            (fixed_names.get(position).map_or(column.name().clone(), |name| name.to_string()), id_of(column));
        let index = match mapped.iter().position(|field| field.names.contains(&name)) {
            Some(index) if id.is_some() && mapped[index].id != id => return Err(name),
            Some(index) => index,
            None => {
                let id = Some(id.unwrap_or_else(|| last_id.advance()));
                let index = mapped.iter().position(|field| field.id == id).unwrap_or(mapped.len());
                mapped.resize_with(mapped.len().max(index + 1), || MappedField { id, ..MappedField::default() });
                mapped[index].names.push(name);
                index
            }
        };
        let fixed_names: &[&str] = match column.data_type() {
            DataType::List(_) => &["element"],
            DataType::Map(..) => &["key", "value"],
            _ => &[],
        };
        learn(&mut mapped[index].fields, Shape::inside(column), fixed_names, id_of, last_id)?;
    }
    Ok(())
}
