//! The sessions in which the tests run.

use std::io;

use anylake::Session;
use anylake_slt::Database;

use crate::catalog;

/// More than one, whatever the machine, so that plans run in parallel and look the same everywhere.
const THREADS: usize = 4;

/// The label of a run whose plans go through the codec.
pub const CLUSTER: &str = "cluster";

/// `ANYLAKE_CLUSTER`: a scheduler's address, or `rehearsal` to run decoded plans in this process.
pub fn cluster() -> Option<String> {
    std::env::var("ANYLAKE_CLUSTER").ok().filter(|cluster| !cluster.is_empty())
}

pub fn open(warehouse: &str) -> io::Result<Database> {
    let builder = catalog::declare(Session::builder().warehouse(warehouse).threads(THREADS), warehouse);
    let builder = match cluster().as_deref() {
        None => builder,
        Some("rehearsal") => builder.rehearse_cluster(THREADS),
        Some(scheduler) => builder.cluster(scheduler),
    };
    let database = Database::new(builder.build().map_err(io::Error::other)?);
    Ok(if catalog::chosen().is_some() { database.with_preamble(&catalog::ENTER) } else { database })
}
