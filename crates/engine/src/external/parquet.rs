//! Plain Parquet files as a snapshot that cannot be written, so that they are scanned and pruned as tables are.

use std::sync::Arc;

use anylake_storage::{FileInfo, Location};
use anylake_table::{
    ColumnMapping, DataFile, Environment, Error, Field, FieldId, FileRequest, FileStream, Footer, Intent, Metadata,
    PartitionField, Result, Schema, Snapshot, Supplied, TimeUnit, Transaction, Transform, Type, UTC, Value,
    unsupported,
};
use arrow::datatypes::{self, DataType};
use async_trait::async_trait;
use datafusion::datasource::physical_plan::parquet::Int96Coercer;
use futures::{StreamExt, TryStreamExt, stream};

use super::listing::Files;
use super::{hive, merge};

const CONCURRENT_FOOTERS: usize = 32;
const FILES_IN_A_BATCH: usize = 1024;

#[derive(Debug)]
pub(super) struct ParquetFiles {
    environment: Environment,
    metadata: Metadata,
    files: Vec<DataFile>,
}

impl ParquetFiles {
    /// Reads every footer, to find all the columns. One of folders has the type of its namesake in `declared`, if any.
    pub async fn open(environment: &Environment, found: Files, declared: &[Field]) -> Result<Self> {
        let (mut fields, rows) = read_footers(environment, &found.files).await?;
        let folders = add_folder_columns(&mut fields, &found, declared)?;
        let mut last_field_id = FieldId(0);
        Field::number(&mut fields, &mut last_field_id);

        let columns = Arc::new(ColumnMapping::by_name(&fields));
        let files = found.files.into_iter().zip(rows).enumerate().map(|(index, (file, rows))| DataFile {
            rows: Some(rows),
            partition: folders.iter().map(|(_, values)| values[index].clone()).collect(),
            supplied: folders
                .iter()
                .map(|(at, values)| (fields[*at].id, Supplied::Constant(values[index].clone())))
                .collect(),
            ..DataFile::new(file.location, file.size, Arc::clone(&columns))
        });
        let files = files.collect();
        let mut metadata = Metadata { last_field_id, ..Metadata::default() };
        metadata.spec.fields = folders.iter().map(|(at, _)| partition_field(&fields[*at])).collect();
        metadata.schema = Schema::new(fields);
        Ok(Self { environment: environment.clone(), metadata, files })
    }

    /// The file with the statistics of `wanted`, unless it cannot hold a row that the request asks for.
    async fn select(&self, file: &DataFile, request: &FileRequest) -> Result<Option<DataFile>> {
        let mut file = file.clone();
        if !request.predicate.may_match(&file.all_stats()) {
            return Ok(None);
        }
        let wanted = [request.predicate.fields(), request.stats.clone()].concat();
        if !wanted.is_empty() {
            let footer = self.environment.footers.get(&file.location).await?;
            file.stats = footer.stats(&self.metadata.schema, &file.columns, &wanted);
            file.stats = file.all_stats();
        }
        Ok(request.predicate.may_match(&file.stats).then_some(file))
    }
}

#[async_trait]
impl Snapshot for ParquetFiles {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn files(&self, request: FileRequest) -> FileStream<'_> {
        let request = Arc::new(request);
        let selected = stream::iter(0..self.files.len()).map(move |index| {
            let request = Arc::clone(&request);
            async move { self.select(&self.files[index], &request).await }
        });
        let batches = selected.buffered(CONCURRENT_FOOTERS).chunks(FILES_IN_A_BATCH);
        batches.map(|batch| batch.into_iter().filter_map(Result::transpose).collect()).boxed()
    }

    async fn begin(&self, _: Intent) -> Result<Box<dyn Transaction>> {
        unsupported!("plain Parquet files cannot be changed; load them into a table with CREATE TABLE .. AS SELECT")
    }
}

/// The columns of all the files, and the number of rows in each.
async fn read_footers(environment: &Environment, files: &[FileInfo]) -> Result<(Vec<Field>, Vec<u64>)> {
    let reads = stream::iter(0..files.len()).map(|index| environment.footers.get(&files[index].location));
    let mut footers = reads.buffered(CONCURRENT_FOOTERS);
    let (mut fields, mut rows) = (Vec::new(), Vec::new());
    while let Some(footer) = footers.try_next().await? {
        let location = &files[rows.len()].location;
        merge::merge_file(&mut fields, columns_of(&footer, location)?, location)?;
        rows.push(footer.rows());
    }
    Ok((fields, rows))
}

fn columns_of(footer: &Footer, file: &Location) -> Result<Vec<Field>> {
    // INT96 is how Spark and Hive store an instant.
    let stored = footer.metadata.file_metadata().schema_descr();
    let instants = Int96Coercer::new(stored, &footer.schema, &datatypes::TimeUnit::Microsecond);
    let instants = instants.with_timezone(Some(UTC.into())).coerce();
    let columns = instants.as_ref().unwrap_or(&footer.schema).fields().iter().map(|column| {
        let unreadable =
            |error| Error::Unsupported(format!("cannot read column '{}' of {file}: {error}", column.name()));
        let mut ty = Type::from_arrow(column.data_type()).map_err(unreadable)?;
        keep_nanoseconds(&mut ty, column.data_type());
        Ok(Field::new(column.name(), ty))
    });
    columns.collect()
}

/// A new table rounds timestamps to microseconds. Reading a file must not.
fn keep_nanoseconds(ty: &mut Type, stored: &DataType) {
    let inner = match (&mut *ty, stored) {
        (Type::Timestamp { unit, .. }, DataType::Timestamp(datatypes::TimeUnit::Nanosecond, _)) => {
            return *unit = TimeUnit::Nanos;
        }
        (_, DataType::Map(entries, _)) => return keep_nanoseconds(ty, entries.data_type()),
        (_, DataType::Struct(fields)) => &fields[..],
        (_, DataType::List(element)) => std::slice::from_ref(element),
        _ => &[],
    };
    for (field, stored) in ty.children_mut().iter_mut().zip(inner) {
        keep_nanoseconds(&mut field.ty, stored.data_type());
    }
}

/// Gives the position of each partition column, with its value for each file. One that the files hold too keeps the
/// place and the type that it has there.
fn add_folder_columns(
    fields: &mut Vec<Field>,
    found: &Files,
    declared: &[Field],
) -> Result<Vec<(usize, Vec<Option<Value>>)>> {
    let add = |column: hive::FolderColumn| match Field::position(fields, &column.name) {
        Some(position) => Ok((position, column.values(&fields[position].ty)?)),
        None => {
            let (field, values) = match Field::position(declared, &column.name).map(|index| &declared[index]) {
                Some(Field { name, ty, .. }) => (Field::new(name, ty.clone()), column.values(ty)?),
                None => column.infer()?,
            };
            fields.push(field);
            Ok((fields.len() - 1, values))
        }
    };
    hive::columns(found).into_iter().map(add).collect()
}

fn partition_field(source: &Field) -> PartitionField {
    let (name, ty) = (source.name.clone(), source.ty.clone());
    PartitionField { id: source.id, name, source: source.id, transform: Transform::Identity, ty }
}
