//! Arrow IPC streams.

use std::sync::Arc;

use anylake::datafusion::arrow::array::RecordBatch;
use anylake::datafusion::arrow::compute::cast;
use anylake::datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use anylake::datafusion::arrow::ipc::writer::StreamWriter;

use super::{Output, Printed, Printer};

pub(super) struct Ipc {
    writer: StreamWriter<Output>,
    schema: SchemaRef,
}

impl Ipc {
    pub fn new(output: Output, schema: &Schema) -> Printed<Self> {
        let schema = Arc::new(Schema::new(schema.fields().iter().map(|field| portable(field)).collect::<Vec<_>>()));
        Ok(Self { writer: StreamWriter::try_new(output, &schema)?, schema })
    }
}

/// Many readers lack the view types, and a view drags along all the text that it points into.
fn portable(field: &Field) -> Field {
    let data_type = match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::List(element) => DataType::List(portable(element).into()),
        DataType::Map(entries, sorted) => DataType::Map(portable(entries).into(), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| portable(field)).collect()),
        other => other.clone(),
    };
    field.clone().with_data_type(data_type)
}

impl Printer for Ipc {
    fn print(&mut self, batch: &RecordBatch) -> Printed {
        let columns =
            batch.columns().iter().zip(self.schema.fields()).map(|(column, field)| cast(column, field.data_type()));
        self.writer.write(&RecordBatch::try_new(Arc::clone(&self.schema), columns.collect::<Printed<_>>()?)?)?;
        self.writer.flush()
    }

    fn finish(&mut self) -> Printed {
        self.writer.finish()?;
        self.writer.flush()
    }
}
