//! The sessions in which the tests run.

use std::io;

use anylake::Session;
use anylake_slt::Database;

use crate::catalog;

/// More than one, whatever the machine, so that plans run in parallel and look the same everywhere.
const THREADS: usize = 4;

pub fn open(warehouse: &str) -> io::Result<Database> {
    let builder = catalog::declare(Session::builder().warehouse(warehouse).threads(THREADS), warehouse);
    let database = Database::new(builder.build().map_err(io::Error::other)?);
    Ok(if catalog::chosen().is_some() { database.with_preamble(&catalog::ENTER) } else { database })
}
