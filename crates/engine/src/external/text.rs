//! CSV and JSON files as a table. DataFusion decodes them; the files and the columns are found here.

use std::sync::Arc;

use anylake_storage::{FileInfo, Location, Storage};
use anylake_table::{ColumnStats, Error, Field, FieldId, FileStats, Schema, Type, Value, invalid};
use arrow::datatypes::{self, DataType, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::csv::CsvFormat;
use datafusion::datasource::file_format::json::JsonFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::object_store::ObjectStoreUrl;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use itertools::Itertools;
use object_store::ObjectStore;

use super::kind::{Extensions, FileKind};
use super::listing::Files;
use super::{hive, merge};
use crate::Result;
use crate::scan::{ScanOptions, to_predicate};

#[derive(Debug)]
pub(super) struct TextFiles {
    format: Arc<dyn FileFormat>,
    store: (ObjectStoreUrl, Arc<dyn ObjectStore>),
    columns: Schema,
    schema: TableSchema,
    /// Each file, with its partition values as statistics.
    files: Vec<(PartitionedFile, FileStats)>,
    options: ScanOptions,
}

impl TextFiles {
    /// Reads every file once to find the types, so that no later row can fail to fit or bring a new column.
    pub async fn open(
        state: &dyn Session,
        storage: &Storage,
        kind: FileKind,
        found: &Files,
        options: ScanOptions,
    ) -> Result<Self> {
        let format = decoder(storage, kind, &found.files).await?;
        let (store, _) = storage.resolve(&found.base)?;
        let files = found.files.iter().map(|file| Ok((describe(file)?, FileStats::default())));
        let mut files = files.collect::<Result<Vec<_>>>()?;
        let mut fields = Vec::new();
        for (file, (described, _)) in found.files.iter().zip(&files) {
            let schema = format.infer_schema(state, &store, std::slice::from_ref(&described.object_meta)).await;
            let schema = schema.map_err(|error| Error::corrupt(&file.location, error.find_root()))?;
            add_columns(&mut fields, &schema, kind, &file.location)?;
        }
        if fields.is_empty() {
            invalid!("{} holds no columns", found.files[0].location);
        }
        fields.iter_mut().filter(|field| field.ty == Type::Void).for_each(|field| field.ty = Type::String);
        let mut last_id = FieldId(0);
        Field::number(&mut fields, &mut last_id);

        let stored = Schema::new(fields.clone()).to_arrow(&options.zone);
        let mut from_folders = Vec::new();
        for column in hive::columns(found).iter().filter(|column| Field::position(&fields, &column.name).is_none()) {
            let (field, values) = column.infer()?;
            let field = field.with_id(last_id.advance());
            assign_partition(&mut files, &field, &values, &options.zone)?;
            from_folders.push(field);
        }
        let partition_columns = Schema::new(from_folders.clone()).to_arrow(&options.zone).fields().clone();
        let schema = TableSchema::builder(stored).with_table_partition_cols(partition_columns).build();
        let store = (ObjectStoreUrl::parse(found.base.store())?, store);
        Ok(Self { format, store, columns: Schema::new([fields, from_folders].concat()), schema, files, options })
    }
}

/// Gives each file its value of one more partition column.
fn assign_partition(
    files: &mut [(PartitionedFile, FileStats)],
    field: &Field,
    values: &[Option<Value>],
    zone: &str,
) -> Result<()> {
    let array = Value::to_array(&values.iter().map(Option::as_ref).collect_vec(), &field.ty.to_arrow(zone))?;
    for (index, (file, stats)) in files.iter_mut().enumerate() {
        file.partition_values.push(ScalarValue::try_from_array(&array, index)?);
        stats.set(field.id, ColumnStats::constant(values[index].as_ref()));
    }
    Ok(())
}

fn describe(file: &FileInfo) -> Result<PartitionedFile> {
    let mut described = PartitionedFile::new("", file.size);
    described.object_meta.location = file.location.object_path()?;
    Ok(described)
}

async fn decoder(storage: &Storage, kind: FileKind, files: &[FileInfo]) -> Result<Arc<dyn FileFormat>> {
    let first = &files[0].location;
    let encoding = |file: &Location| {
        let Extensions { compression, delimiter, .. } = Extensions::of(file.name());
        (compression, delimiter)
    };
    let (compression, delimiter) = encoding(first);
    if let Some(other) = files.iter().find(|file| encoding(&file.location) != (compression, delimiter)) {
        invalid!("{first} and {} are not encoded alike; read them apart, with a glob for each", other.location);
    }
    if kind == FileKind::Csv {
        let csv = CsvFormat::default().with_has_header(true).with_delimiter(delimiter).with_newlines_in_values(true);
        return Ok(Arc::new(csv.with_file_compression_type(compression).with_schema_infer_max_rec(usize::MAX)));
    }
    let is_array = files[0].size > 0 && storage.get_range(first, 0..1024).await?.trim_ascii_start().starts_with(b"[");
    let json = JsonFormat::default().with_newline_delimited(!is_array).with_file_compression_type(compression);
    Ok(Arc::new(json.with_schema_infer_max_rec(usize::MAX)))
}

/// Takes in the columns of one more file. Text that fits no common type stays text.
fn add_columns(merged: &mut Vec<Field>, schema: &datatypes::Schema, kind: FileKind, file: &Location) -> Result<()> {
    let fields = schema.fields().iter().map(|column| {
        Ok(Field::new(
            column.name(),
            match column.data_type() {
                // Such as `2025-01-31 12:00:00+02:00`, whose offset a wall clock would lose.
                DataType::Timestamp(..) => Type::TIMESTAMP,
                other => Type::from_arrow(other)?,
            },
        ))
    });
    let fields: Vec<Field> = fields.collect::<Result<_>>()?;
    if kind == FileKind::Json || merged.is_empty() {
        return Ok(merge::merge_exactly_named(merged, fields, file)?);
    }
    // CSV is decoded by position, so a different header would put values under the wrong name.
    let header = |fields: &[Field]| fields.iter().map(|field| field.name.to_lowercase()).join(",");
    if header(merged) != header(&fields) {
        invalid!(
            "{file} has the header '{}', and the files before it '{}'; read them apart",
            header(&fields),
            header(merged)
        );
    }
    for (merged, field) in merged.iter_mut().zip(fields) {
        merged.ty = merge::common_type(&merged.ty, &field.ty).unwrap_or(Type::String);
    }
    Ok(())
}

#[async_trait]
impl TableProvider for TextFiles {
    fn schema(&self) -> SchemaRef {
        Arc::clone(self.schema.table_schema())
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let filters = filters.iter().filter(|_| self.options.pruning);
        let predicates = filters.map(|filter| to_predicate(filter, &self.columns, &self.options.zone)).collect_vec();
        let wanted =
            self.files.iter().filter(|(_, stats)| predicates.iter().all(|predicate| predicate.may_match(stats)));
        let files: FileGroup = wanted.map(|(file, _)| file.clone()).collect();
        if files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(datafusion::common::project_schema(&self.schema(), projection)?)));
        }
        let (url, store) = &self.store;
        state.runtime_env().register_object_store(url.as_ref(), Arc::clone(store));
        let config = FileScanConfigBuilder::new(url.clone(), self.format.file_source(self.schema.clone()))
            .with_file_groups(files.split_files(state.config().target_partitions()))
            .with_projection_indices(projection.cloned())?
            .with_limit(limit);
        self.format.create_physical_plan(state, config.build()).await
    }
}
