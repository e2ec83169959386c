//! A base file that is being written.

use std::sync::Arc;

use anylake_storage::Location;
use anylake_table::{FileShape, Result};
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::Type as PhysicalType;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::bloom::KeyIndex;
use super::rows::Stamper;
use crate::schema::avro::decimal_size;

pub(crate) struct BaseFile {
    location: Location,
    stamper: Stamper,
    index: KeyIndex,
    avro_schema: String,
    types: SchemaDescriptor,
}

impl BaseFile {
    pub fn new(location: Location, stamper: Stamper, avro_schema: String) -> Result<Self> {
        let usual = ArrowSchemaConverter::new().convert(&stamper.schema)?;
        let types = SchemaDescriptor::new(with_fixed_decimals(&usual.root_schema_ptr())?);
        Ok(Self { location, stamper, index: KeyIndex::default(), avro_schema, types })
    }
}

/// Spark rewrites base files through Avro, which reads a decimal only from bytes, and never from an integer.
fn with_fixed_decimals(ty: &TypePtr) -> Result<TypePtr> {
    Ok(Arc::new(match ty.as_ref() {
        Type::GroupType { basic_info, fields } => {
            let fields = fields.iter().map(with_fixed_decimals).collect::<Result<_>>()?;
            Type::GroupType { basic_info: basic_info.clone(), fields }
        }
        Type::PrimitiveType { basic_info, scale, precision: precision @ 1.., .. } => Type::PrimitiveType {
            basic_info: basic_info.clone(),
            physical_type: PhysicalType::FIXED_LEN_BYTE_ARRAY,
            type_length: decimal_size(*precision as u8),
            scale: *scale,
            precision: *precision,
        },
        other => other.clone(),
    }))
}

impl FileShape for BaseFile {
    fn location(&self) -> &Location {
        &self.location
    }

    fn schema(&self) -> SchemaRef {
        self.stamper.schema.clone()
    }

    fn parquet_schema(&self) -> Option<SchemaDescriptor> {
        Some(self.types.clone())
    }

    fn shape(&mut self, rows: &RecordBatch) -> Result<RecordBatch> {
        let (stored, keys) = self.stamper.stamp(rows)?;
        self.index.add(&keys);
        Ok(stored)
    }

    fn footer(&mut self) -> Vec<(String, String)> {
        let entries = self.index.footer().into_iter().chain([("parquet.avro.schema", self.avro_schema.clone())]);
        entries.map(|(key, value)| (key.to_string(), value)).collect()
    }
}
