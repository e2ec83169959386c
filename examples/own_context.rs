//! Queries a warehouse from the application's own `SessionContext`, and writes the resulting `DataFrame` back.
//!
//! Run it with `cargo run --example own_context`.

use std::error::Error;

use anylake::Session;
use anylake::datafusion::assert_batches_eq;
use anylake::datafusion::prelude::SessionContext;

const TABLES: &str = "
    CREATE TABLE shop.customers USING iceberg AS SELECT * FROM VALUES (1, 'Ann'), (2, 'Bo') AS t(id, name);
    CREATE TABLE shop.orders USING hudi AS SELECT * FROM VALUES (1, 10), (1, 5), (2, 7), (2, -1) AS t(customer, amount);
    DELETE FROM shop.orders WHERE amount < 0;
    CREATE TABLE shop.totals (name STRING, total BIGINT) USING delta";

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let session = Session::builder().warehouse(folder.path().to_string_lossy()).build()?;
    for statement in anylake::statements(TABLES) {
        session.execute(&statement).await?;
    }

    let context = SessionContext::new();
    context.register_catalog("lake", session.catalog("lake").await?);
    let totals = "SELECT name, sum(amount) AS total
                  FROM lake.shop.orders JOIN lake.shop.customers ON customer = id GROUP BY name";
    session.write("shop.totals").overwrite(context.sql(totals).await?).await?;

    // The catalog gives each query the versions that are current then.
    let written = context.sql("SELECT * FROM lake.shop.totals ORDER BY name").await?;
    written.clone().show().await?;
    #[rustfmt::skip]
    let expected = [
        "+------+-------+",
        "| name | total |",
        "+------+-------+",
        "| Ann  | 15    |",
        "| Bo   | 7     |",
        "+------+-------+",
    ];
    assert_batches_eq!(expected, &written.collect().await?);
    Ok(())
}
