//! CSV and JSON files as a table. DataFusion decodes them; the files and the columns are found here.

use std::sync::Arc;

use anylake_storage::{FileInfo, Location, Storage};
use anylake_table::{ColumnStats, Field, FieldId, FileStats, Schema, Type, Value, invalid};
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
        let mut files: Vec<_> = found
            .files
            .iter()
            .map(|file| Ok::<_, crate::Error>((describe(file)?, FileStats::default())))
            .try_collect()?;
        let mut fields = Vec::new();
        for (file, (described, _)) in found.files.iter().zip(&files) {
            let schema = format.infer_schema(state, &store, std::slice::from_ref(&described.object_meta)).await;
            let schema = schema.map_err(|error| anylake_table::Error::corrupt(&file.location, error.find_root()))?;
            add_columns(&mut fields, &schema, kind, &file.location)?;
        }
        if fields.is_empty() {
            invalid!("{} holds no columns", found.files[0].location);
        }
        let stored = Schema::new(fields.clone()).to_arrow(&options.zone);
        for column in hive::columns(found) {
            if Field::position(&fields, &column.name).is_none() {
                let (field, values) = column.infer()?;
                // `Field::number` gives the columns of the top level their positions, from 1.
                let id = FieldId(fields.len() as i32 + 1);
                for ((file, stats), value) in files.iter_mut().zip(&values) {
                    let array = Value::to_array(&[value.as_ref()], &field.ty.to_arrow(&options.zone))?;
                    file.partition_values.push(ScalarValue::try_from_array(&array, 0)?);
                    stats.set(id, ColumnStats::constant(value.as_ref()));
                }
                fields.push(field);
            }
        }
        Field::number(&mut fields, &mut FieldId(0));
        let from_folders: datatypes::Fields =
            fields[stored.fields().len()..].iter().map(|field| field.to_arrow(&options.zone)).collect();
        let schema = TableSchema::builder(stored).with_table_partition_cols(from_folders).build();
        let store = (ObjectStoreUrl::parse(found.base.store())?, store);
        Ok(Self { format, store, columns: Schema::new(fields), schema, files, options })
    }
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
