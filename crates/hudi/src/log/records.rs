//! Data blocks, to and from Arrow.

use std::collections::HashMap;
use std::sync::Arc;

use anylake_table::{Error, Result, reshape, unsupported};
use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use arrow_avro::reader::ReaderBuilder;
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SCHEMA_METADATA_KEY, SchemaStore};
use arrow_avro::writer::WriterBuilder;
use arrow_avro::writer::format::AvroBinaryFormat;
use bytes::{BufMut, Bytes};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

use super::block::{self, Block};

const AVRO_BLOCK_VERSION: u32 = 3;

/// The decoder takes framed records. This frame says that a record has the schema with the id 0.
const FRAME: [u8; 5] = [0; 5];

/// The content of an Avro block with these rows.
pub(super) fn encode(avro_schema: &str, batches: &[RecordBatch]) -> Result<Bytes> {
    let mut content = Vec::new();
    content.put_u32(AVRO_BLOCK_VERSION);
    content.put_u32(batches.iter().map(|rows| rows.num_rows() as u32).sum());
    for rows in batches {
        let fields = rows.schema_ref().fields().iter().map(|field| match field.data_type() {
            DataType::Utf8View => Field::clone(field).with_data_type(DataType::Utf8),
            _ => Field::clone(field),
        });
        let metadata = HashMap::from([(SCHEMA_METADATA_KEY.to_string(), avro_schema.to_string())]);
        let schema = Schema::new_with_metadata(fields.collect::<Fields>(), metadata);
        let columns = rows.columns().iter().zip(schema.fields()).map(|(column, to)| reshape(column, to.data_type()));
        let rows = RecordBatch::try_new(Arc::new(schema.clone()), columns.collect::<Result<_>>()?)?;
        let mut encoder = WriterBuilder::new(schema).build_encoder::<AvroBinaryFormat>().map_err(failure)?;
        encoder.encode(&rows).map_err(failure)?;
        for datum in encoder.flush().iter() {
            content.put_u32(datum.len() as u32);
            content.put_slice(&datum);
        }
    }
    Ok(content.into())
}

/// The rows of a block, in the columns that `choose` picks among those that the block has.
pub(super) fn decode(block: &Block, choose: impl Fn(&Fields) -> Vec<usize>) -> Result<RecordBatch> {
    match block.kind {
        block::AVRO_DATA => decode_avro(block, choose),
        block::PARQUET_DATA => {
            let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
            let reader = ParquetRecordBatchReaderBuilder::try_new_with_options(block.content.clone(), options)?;
            let mask = ProjectionMask::roots(reader.parquet_schema(), choose(reader.schema().fields()));
            let reader = reader.with_projection(mask).build()?;
            let schema = arrow::array::RecordBatchReader::schema(&reader);
            Ok(concat_batches(&schema, &reader.collect::<Result<Vec<_>, _>>()?)?)
        }
        4 => unsupported!("HFile log blocks are not supported"),
        other => unsupported!("log blocks of type {other} are not supported"),
    }
}

fn decode_avro(block: &Block, choose: impl Fn(&Fields) -> Vec<usize>) -> Result<RecordBatch> {
    let datums = block.datums().ok_or_else(|| failure("a block has fewer records than it says"))?;
    let mut schemas = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
    schemas.set(Fingerprint::Id(0), AvroSchema::new(block.header(block::SCHEMA).unwrap_or_default().into()))?;
    let builder = || ReaderBuilder::new().with_writer_schema_store(schemas.clone()).with_batch_size(datums.len() + 1);
    let columns = choose(builder().build_decoder()?.schema().fields());
    let mut decoder = builder().with_projection(columns).build_decoder()?;
    let mut framed = Vec::new();
    for datum in &datums {
        framed.clear();
        framed.extend_from_slice(&FRAME);
        framed.extend_from_slice(datum);
        if decoder.decode(&framed).map_err(failure)? != framed.len() {
            return Err(failure("a record does not fit its schema"));
        }
    }
    Ok(decoder.flush().map_err(failure)?.unwrap_or_else(|| RecordBatch::new_empty(decoder.schema())))
}

fn failure(cause: impl ToString) -> Error {
    Error::Invalid(cause.to_string())
}
