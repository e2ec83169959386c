//! `COPY .. TO`, which writes a query's rows as plain files.

use std::collections::HashMap;
use std::future::ready;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use anylake_sql::CopyTo;
use anylake_storage::{Location, Storage};
use anylake_table::{Error, Field, Type, invalid, unsupported};
use arrow::compute::concat_batches;
use arrow::datatypes::DataType;
use datafusion::datasource::file_format::csv::CsvFormatFactory;
use datafusion::datasource::file_format::json::JsonFormatFactory;
use datafusion::datasource::file_format::parquet::ParquetFormatFactory;
use datafusion::datasource::file_format::{FileFormatFactory, format_as_file_type};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, cast, col};
use futures::TryStreamExt;

use super::csv_cells::CsvCells;
use super::kind::{Extensions, FileKind};
use crate::bind::Binder;
use crate::{Result, Rows, Session, rows};

/// A path with an extension is one file, which replaces any other once it is complete. Any other is a new folder.
pub(crate) async fn copy(session: &Session, copy: &CopyTo) -> Result<Rows> {
    let (target, storage) = (Location::parse(&copy.path)?, &session.environment().storage);
    let (store, _) = storage.resolve_for_writing(&target)?;
    // DataFusion's own store for the local disk stages a file and renames it, which a file that replaces another needs.
    if target.local_path().is_none() {
        let url = ObjectStoreUrl::parse(alias(&target)?.store())?;
        session.state()?.runtime_env().register_object_store(url.as_ref(), store);
    }
    let is_file = copy.partitioned_by.is_empty() && !copy.path.ends_with('/') && target.name().contains('.');
    check_outside_tables(session, &target).await?;
    // New files among old ones would be read back as one set of rows.
    if !visible_files(storage, &target).await?.is_empty() || (!is_file && storage.head(&target).await?.is_some()) {
        return Err(Error::AlreadyExists(format!("{target} is in use; copy to a new or empty folder")).into());
    }
    let plan = plan(copy, Binder::new(session)?.plan_query(&copy.query).await?, &target, is_file)?;
    match session.execute(&plan).await?.try_collect::<Vec<_>>().await {
        Ok(counts) => Ok(rows::of_batch(concat_batches(plan.schema().inner(), &counts)?)),
        Err(error) => {
            storage.abort_uploads(&target).await?;
            // Some of the files would pass for all of them.
            storage.delete_all(visible_files(storage, &target).await?).await?;
            // When the end of a text file cannot be written, DataFusion drops the cause and blames itself.
            if error.to_string().contains("while finalizing writes") {
                let cause = "the store did not take it; check the credentials, and the room that is left".to_string();
                return Err(anylake_storage::Error::Failed { action: "write", location: target, cause }.into());
            }
            Err(error.into())
        }
    }
}

fn plan(copy: &CopyTo, query: LogicalPlan, target: &Location, is_file: bool) -> Result<LogicalPlan> {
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
    let (mut options, cells) = writer_options(copy, kind, extensions)?;
    options.insert("single_file_output".to_string(), is_file.to_string());
    let (query, partitioned_by) = as_written(query, &copy.partitioned_by, cells)?;
    let url = format!("{}{}", alias(target)?.to_uri(), if is_file { "" } else { "/" });
    let written = LogicalPlanBuilder::copy_to(query, url, format_as_file_type(factory), options, partitioned_by)?;
    Ok(written.project([cast(col("count"), DataType::Int64).alias("num_affected_rows")])?.build()?)
}

/// The target as DataFusion is to know it. That tells stores apart by their host, which two Azure containers share, and
/// two folders of one bucket may have different credentials.
fn alias(target: &Location) -> Result<Location> {
    if target.local_path().is_some() {
        return Ok(target.clone());
    }
    let host = BuildHasherDefault::<DefaultHasher>::new().hash_one(target);
    Ok(Location::parse(&format!("copy://h{host:x}"))?.join(target.path()))
}

async fn check_outside_tables(session: &Session, target: &Location) -> Result<()> {
    let above = std::iter::successors(Some(target.clone()), |folder| Some(folder.parent()).filter(|up| up != folder));
    for folder in above {
        // A folder that cannot be looked into, as is common near the root, is no table of the user's.
        if let Ok(Some(_)) = session.formats().detect(session.environment(), &folder).await {
            invalid!("cannot copy to {target}, which is inside the table at {folder}; use INSERT, or another path");
        }
    }
    Ok(())
}

async fn visible_files(storage: &Storage, folder: &Location) -> Result<Vec<Location>> {
    let files = storage.list_all(folder).map_ok(|file| file.location);
    Ok(files.try_filter(|file| ready(!file.name().starts_with('.'))).try_collect().await?)
}

/// DataFusion's names for the options, after those that the file's name implies. For CSV, also how to write a field.
fn writer_options(
    copy: &CopyTo,
    kind: FileKind,
    extensions: Extensions,
) -> Result<(HashMap<String, String>, Option<CsvCells>)> {
    let (mut options, mut delimiter, mut escapes_formulas) = (HashMap::new(), extensions.delimiter, false);
    let mut set = |key: &str, value: String| drop(options.insert(format!("format.{key}"), value));
    if kind == FileKind::Csv {
        set("has_header", true.to_string());
        set("quote_style", "never".to_string());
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
            (FileKind::Csv, "delimiter" | "sep", _) if value.len() == 1 && !value.contains(['"', '\n', '\r']) => {
                delimiter = value.as_bytes()[0]
            }
            (FileKind::Csv, "escape_formulas", flag @ ("true" | "false")) => escapes_formulas = flag == "true",
            _ => unsupported!(
                "COPY does not take {key} = '{value}' here; it takes compression, for CSV header, escape_formulas \
                 and a delimiter of one character, and for Parquet a row_group_size above zero"
            ),
        }
    }
    if kind == FileKind::Csv {
        set("delimiter", delimiter.to_string());
    }
    Ok((options, (kind == FileKind::Csv).then(|| CsvCells::new(delimiter.into(), escapes_formulas))))
}

/// Turns the partition columns into the text of their folders, and the others into `cells` if there are any. Also gives
/// the names of the partition columns as the query spells them.
fn as_written(
    query: LogicalPlan,
    partitioned_by: &[String],
    cells: Option<CsvCells>,
) -> Result<(LogicalPlan, Vec<String>)> {
    let columns = query.schema().columns();
    let fields: Vec<_> = columns.iter().map(|column| Field::new(column.name(), Type::Void)).collect();
    let positions = partitioned_by.iter().map(|name| Field::require(&fields, name)).collect::<Result<Vec<_>, _>>()?;
    if (0..columns.len()).all(|index| positions.contains(&index)) {
        invalid!("cannot partition by every column: none would be left for the files");
    }
    let outputs = columns.iter().enumerate().map(|(index, column)| match (Expr::Column(column.clone()), &cells) {
        (value, _) if positions.contains(&index) => cast(value, DataType::Utf8).alias(column.name()),
        (value, Some(cells)) => cells.clone().column(value, column.name()),
        (value, None) => value,
    });
    let names = positions.iter().map(|index| fields[*index].name.clone()).collect();
    Ok((LogicalPlanBuilder::from(query).project(outputs)?.build()?, names))
}
