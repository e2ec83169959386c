//! A base file that is being written.

use anylake_storage::Location;
use anylake_table::{FileShape, Result};
use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::bloom::KeyIndex;
use super::rows::Stamper;

pub(crate) struct BaseFile {
    pub location: Location,
    pub stamper: Stamper,
    pub index: KeyIndex,
    pub avro_schema: String,
}

impl FileShape for BaseFile {
    fn location(&self) -> &Location {
        &self.location
    }

    fn schema(&self) -> SchemaRef {
        self.stamper.schema.clone()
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
