//! `COPY .. TO`, which writes a query's rows as plain files.

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;

use anylake_catalog::Formats;
use anylake_sql::CopyTo;
use anylake_storage::Location;
use anylake_table::{Environment, Error, Field, Type, invalid, unsupported};
use arrow::compute::concat_batches;
use arrow::datatypes::DataType;
use datafusion::datasource::file_format::csv::CsvFormatFactory;
use datafusion::datasource::file_format::json::JsonFormatFactory;
use datafusion::datasource::file_format::parquet::ParquetFormatFactory;
use datafusion::datasource::file_format::{FileFormatFactory, format_as_file_type};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::functions::core::expr_fn::{coalesce, nullif};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast, col, lit};
use futures::TryStreamExt;

use super::hive;
use super::kind::{Extensions, FileKind};
use crate::bind::Binder;
use crate::scan::ScanContext;
use crate::{Result, Rows, Session, rows};

/// A path with an extension is one file, which replaces any other once it is complete. Any other is a new folder.
pub(crate) async fn copy(session: &Session, copy: &CopyTo) -> Result<Rows> {
    let query = Binder::new(session)?.plan_query(&copy.query).await?;
    let plan = plan(&session.scan_context(), session.state()?.runtime_env(), copy, query).await?;
    // The files are written as the result is read, and a write has to be over when its statement returns.
    let counts: Vec<_> = session.execute(&plan).await?.try_collect().await?;
    Ok(rows::of_batch(concat_batches(plan.schema().inner(), &counts)?))
}

async fn plan(context: &ScanContext, runtime: &RuntimeEnv, copy: &CopyTo, query: LogicalPlan) -> Result<LogicalPlan> {
    let target = Location::parse(&copy.path)?;
    let (store, _) = context.environment.storage.resolve_for_writing(&target)?;
    // DataFusion's own store for the local disk stages a file and renames it, which a file that replaces another needs.
    if target.local_path().is_none() {
        runtime.register_object_store(ObjectStoreUrl::parse(target.store())?.as_ref(), store);
    }
    let is_file = copy.partitioned_by.is_empty() && !copy.path.ends_with('/') && target.name().contains('.');
    check_outside_tables(context, &target).await?;
    check_vacant(&context.environment, &target, is_file).await?;

    let extensions = Extensions::of(target.name());
    let kind = match (&copy.format, extensions.kind) {
        (Some(format), _) => FileKind::require(format)?,
        (None, Some(kind)) => kind,
        (None, None) if !is_file => FileKind::Parquet,
        (None, None) => invalid!("cannot tell a format from the name {target}; add STORED AS PARQUET, CSV or JSON"),
    };
    let factory: Arc<dyn FileFormatFactory> = match kind {
        FileKind::Parquet => Arc::new(ParquetFormatFactory::new()),
        FileKind::Csv => Arc::new(CsvFormatFactory::new()),
        FileKind::Json => Arc::new(JsonFormatFactory::new()),
    };
    let mut options = writer_options(copy, kind, extensions)?;
    options.insert("single_file_output".to_string(), is_file.to_string());
    let (query, partitioned_by) = with_folder_names(query, &copy.partitioned_by)?;
    let url = format!("{}{}", target.to_uri(), if is_file { "" } else { "/" });
    let written = LogicalPlanBuilder::copy_to(query, url, format_as_file_type(factory), options, partitioned_by)?;
    Ok(written.project([cast(col("count"), DataType::Int64).alias("num_affected_rows")])?.build()?)
}

async fn check_outside_tables(context: &ScanContext, target: &Location) -> Result<()> {
    let formats = Formats::new(context.formats.clone());
    let above = std::iter::successors(Some(target.clone()), |folder| Some(folder.parent()).filter(|up| up != folder));
    for folder in above {
        // A folder that cannot be looked into, as is common near the root, is no table of the user's.
        if let Ok(Some(_)) = formats.detect(&context.environment, &folder).await {
            invalid!("cannot copy to {target}, which is inside the table at {folder}; use INSERT, or another path");
        }
    }
    Ok(())
}

/// New files among old ones would be read back as one set of rows.
async fn check_vacant(environment: &Environment, target: &Location, is_file: bool) -> Result<()> {
    let storage = &environment.storage;
    let mut inside = storage.list_all(target).try_filter(|file| ready(!file.location.name().starts_with('.')));
    if inside.try_next().await?.is_some() || (!is_file && storage.head(target).await?.is_some()) {
        return Err(Error::AlreadyExists(format!("{target} is in use; copy to a new or empty folder")).into());
    }
    Ok(())
}

/// DataFusion's names for the options, after those that the file's name implies.
fn writer_options(copy: &CopyTo, kind: FileKind, extensions: Extensions) -> Result<HashMap<String, String>> {
    let mut options = HashMap::new();
    let mut set = |key: &str, value: String| options.insert(format!("format.{key}"), value);
    if kind == FileKind::Csv {
        set("has_header", true.to_string());
        set("delimiter", char::from(extensions.delimiter).to_string());
    }
    if kind != FileKind::Parquet && extensions.compression.is_compressed() {
        set("compression", extensions.compression.get_variant().to_string());
    }
    for (key, value) in &copy.options {
        match (kind, key.trim_start_matches("format."), value.to_ascii_lowercase().as_str()) {
            (FileKind::Parquet, "compression", "zstd") => set("compression", "zstd(3)".into()),
            (FileKind::Parquet, "compression", "gzip") => set("compression", "gzip(6)".into()),
            (_, "compression", "none") => set("compression", "uncompressed".into()),
            (_, "compression", _) => set("compression", value.clone()),
            (FileKind::Parquet, "row_group_size", rows) if rows.parse().is_ok_and(|rows: usize| rows > 0) => {
                set("max_row_group_size", value.clone())
            }
            (FileKind::Csv, "header" | "has_header", _) => set("has_header", value.clone()),
            (FileKind::Csv, "delimiter" | "sep", _) if value.len() == 1 => {
                set("delimiter", value.as_bytes()[0].to_string())
            }
            _ => unsupported!(
                "COPY does not take {key} = '{value}' here; it takes compression, for CSV header and a delimiter of \
                 one character, and for Parquet a row_group_size above zero"
            ),
        };
    }
    Ok(options)
}

/// Turns the partition columns into the text of their folders, and gives their names as the query spells them.
fn with_folder_names(query: LogicalPlan, partitioned_by: &[String]) -> Result<(LogicalPlan, Vec<String>)> {
    let columns = query.schema().columns();
    let fields: Vec<_> = columns.iter().map(|column| Field::new(column.name(), Type::Void)).collect();
    let positions = partitioned_by.iter().map(|name| Field::require(&fields, name)).collect::<Result<Vec<_>, _>>()?;
    if (0..columns.len()).all(|index| positions.contains(&index)) {
        invalid!("cannot partition by every column: none would be left for the files");
    }
    let outputs = columns.iter().enumerate().map(|(index, column)| match Expr::Column(column.clone()) {
        value if positions.contains(&index) => {
            coalesce(vec![nullif(cast(value, DataType::Utf8), lit("")), lit(hive::NULL)]).alias(column.name())
        }
        value => value,
    });
    let names = positions.iter().map(|index| fields[*index].name.clone()).collect();
    Ok((LogicalPlanBuilder::from(query).project(outputs)?.build()?, names))
}
