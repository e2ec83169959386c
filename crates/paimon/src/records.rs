//! The records of a metadata file. A table may keep them in Avro, ORC or Parquet, and change its mind.

use std::error::Error as StdError;

use anylake_storage::{Location, Storage};
use anylake_table::{Error, Result};
use apache_avro::types::Value as Avro;
use arrow::array::{Array, AsArray, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Int8Type, Int32Type, Int64Type};
use arrow::error::ArrowError;
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

const BATCH_ROWS: usize = 1024;

/// Reads each record of `file` with `parse`, which gives `None` for one that lacks something.
pub(crate) async fn read<T>(
    storage: &Storage,
    file: &Location,
    recorded_size: Option<u64>,
    parse: impl Fn(Cell<'_>) -> Option<T>,
) -> Result<Vec<T>> {
    let content = storage.get_immutable(file).await?;
    // An Avro file that is cut between two blocks would just have fewer records.
    if recorded_size.is_some_and(|size| size > content.len() as u64) {
        return Err(Error::corrupt(file, "it is cut short"));
    }
    decode(content, parse).map_err(|reason| Error::corrupt(file, reason))
}

type Decoded<T> = Result<T, Box<dyn StdError + Send + Sync>>;

fn decode<T>(content: Bytes, parse: impl Fn(Cell<'_>) -> Option<T>) -> Decoded<Vec<T>> {
    let parse = |record: Cell<'_>| Ok(parse(record).ok_or("a record lacks a field, or has one that makes no sense")?);
    let batches = match content.first_chunk() {
        Some(b"Obj") => {
            return apache_avro::Reader::new(&content[..])?.map(|record| parse(Cell::avro(&record?))).collect();
        }
        // The ORC decoder trusts the lengths that it reads.
        Some(b"ORC") => {
            std::panic::catch_unwind(|| orc_batches(content.to_vec().into())).map_err(|_| "it is not valid ORC")??
        }
        Some(b"PAR") => ParquetRecordBatchReader::try_new(content, BATCH_ROWS)?.collect::<Result<_, _>>()?,
        _ => return Err("it is not Avro, ORC or Parquet".into()),
    };
    let batches: Vec<_> = batches.into_iter().map(StructArray::from).collect();
    batches.iter().flat_map(|batch| (0..batch.len()).map(|row| parse(Cell::arrow(batch, row)))).collect()
}

fn orc_batches(content: Bytes) -> Decoded<Vec<RecordBatch>> {
    Ok(orc_rust::ArrowReaderBuilder::try_new(content)?.build().collect::<Result<_, ArrowError>>()?)
}

/// A record, or a value inside one. A field that an older writer did not know is null.
#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Null,
    Avro(&'a Avro),
    Arrow(&'a dyn Array, usize),
}

impl<'a> Cell<'a> {
    fn avro(value: &'a Avro) -> Self {
        match value {
            Avro::Null => Self::Null,
            Avro::Union(_, value) => Self::avro(value),
            value => Self::Avro(value),
        }
    }

    fn arrow(array: &'a dyn Array, row: usize) -> Self {
        if array.is_null(row) { Self::Null } else { Self::Arrow(array, row) }
    }

    pub fn get(self, name: &str) -> Self {
        let found = match self {
            Self::Avro(Avro::Record(fields)) => {
                fields.iter().find(|(field, _)| field == name).map(|(_, value)| Self::avro(value))
            }
            Self::Arrow(array, row) => array
                .as_struct_opt()
                .and_then(|fields| fields.column_by_name(name))
                .map(|field| Self::arrow(field, row)),
            _ => None,
        };
        found.unwrap_or(Self::Null)
    }

    pub fn int(self) -> Option<i64> {
        match self {
            Self::Avro(Avro::Int(number)) => Some((*number).into()),
            Self::Avro(Avro::Long(number)) => Some(*number),
            Self::Arrow(array, row) => match array.data_type() {
                DataType::Int8 => Some(array.as_primitive::<Int8Type>().value(row).into()),
                DataType::Int32 => Some(array.as_primitive::<Int32Type>().value(row).into()),
                _ => Some(array.as_primitive_opt::<Int64Type>()?.value(row)),
            },
            _ => None,
        }
    }

    pub fn count(self) -> Option<u64> {
        self.int()?.try_into().ok()
    }

    pub fn text(self) -> Option<&'a str> {
        match self {
            Self::Avro(Avro::String(text)) => Some(text),
            Self::Arrow(array, row) => Some(array.as_string_opt::<i32>()?.value(row)),
            _ => None,
        }
    }

    pub fn bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Avro(Avro::Bytes(bytes)) => Some(bytes),
            Self::Arrow(array, row) => Some(array.as_binary_opt::<i32>()?.value(row)),
            _ => None,
        }
    }

    pub fn list(self) -> Option<Vec<Self>> {
        match self {
            Self::Avro(Avro::Array(items)) => Some(items.iter().map(Self::avro).collect()),
            Self::Arrow(array, row) => {
                let lists = array.as_list_opt::<i32>()?;
                let items = lists.value_offsets()[row]..lists.value_offsets()[row + 1];
                Some(items.map(|item| Self::arrow(lists.values(), item as usize)).collect())
            }
            _ => None,
        }
    }
}
