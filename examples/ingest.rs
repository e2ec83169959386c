//! Loads an application's record batches into a table of each format, and streams the answer to a query.
//!
//! Run it with `cargo run --example ingest`.

#![allow(clippy::print_stdout)]

use std::error::Error;
use std::sync::Arc;

use anylake::datafusion::arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch, StringArray};
use anylake::datafusion::arrow::datatypes::Float64Type;
use anylake::datafusion::common::ScalarValue;
use anylake::{ErrorKind, Session};
use futures::TryStreamExt;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let session = Session::builder().warehouse(folder.path().to_string_lossy()).build()?;
    for format in ["iceberg", "delta", "hudi"] {
        let total = ingest(&session, format).await?;
        println!("{format}: the fares from trip 2 on come to {total}");
        assert_eq!(total, 8.0 + 30.0 + 4.5);
    }
    Ok(())
}

async fn ingest(session: &Session, format: &str) -> Result<f64, Box<dyn Error>> {
    let table = format!("trips_{format}");
    let create = format!("CREATE TABLE {table} USING {format} AS SELECT * FROM monday");
    session.with_data("monday", trips(&[1, 2], &[12.5, 7.0], None)?)?.sql(&create).await?;

    // A column that the table lacks is an error, unless the schemas are to be merged.
    let tuesday = trips(&[3], &[30.0], Some("Oslo"))?;
    let refused = session.write(&table).append(tuesday.clone()).await;
    assert_eq!(refused.err().map(|error| error.kind()), Some(ErrorKind::NotFound));
    session.write(&table).merge_schema(true).append(tuesday).await?;

    let merge = format!(
        "MERGE INTO {table} t USING corrections c ON t.id = c.id
         WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
    );
    session.with_data("corrections", trips(&[2, 4], &[8.0, 4.5], Some("Lima"))?)?.sql(&merge).await?;

    let query = format!("SELECT fare FROM {table} WHERE id >= ?");
    let mut rows = session.with_parameters(vec![ScalarValue::from(2)]).sql(&query).await?;
    let mut total = 0.0;
    while let Some(batch) = rows.try_next().await? {
        total += batch.column(0).as_primitive::<Float64Type>().iter().flatten().sum::<f64>();
    }
    Ok(total)
}

fn trips(ids: &[i64], fares: &[f64], city: Option<&str>) -> Result<RecordBatch, Box<dyn Error>> {
    let mut columns: Vec<(&str, ArrayRef)> =
        vec![("id", Arc::new(Int64Array::from(ids.to_vec()))), ("fare", Arc::new(Float64Array::from(fares.to_vec())))];
    if let Some(city) = city {
        columns.push(("city", Arc::new(StringArray::from(vec![city; ids.len()]))));
    }
    Ok(RecordBatch::try_from_iter(columns)?)
}
