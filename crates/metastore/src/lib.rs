//! The catalogs that anylake shares with other engines: Iceberg REST, SQL, Hive Metastore and AWS Glue. Internal to
//! anylake: use the `anylake` crate.
//!
//! This crate never reads a row, and never shows a secret. It sends a commit once, and where the reply is lost it reads
//! the catalog back or says that it does not know.
//!
//! Start at [`SharedCatalog`], which does what is the same for all of them. Behind it is `rest`, whose server applies
//! commits, or `records`, for the three that only store a record for each table.

// What the catalogs have in common is not all used by every one of them.
#![cfg_attr(
    not(all(feature = "glue", feature = "hive", feature = "postgres", feature = "rest", feature = "sqlite")),
    allow(unused)
)]

#[cfg(any(feature = "glue", feature = "rest"))]
mod aws;
#[cfg(feature = "glue")]
mod glue;
#[cfg(feature = "hive")]
mod hive;
#[cfg(any(feature = "glue", feature = "rest"))]
mod http;
mod kind;
mod records;
#[cfg(feature = "rest")]
mod rest;
mod service;
mod settings;
mod shared;
mod sql;

pub use settings::{Declaration, Setting};
pub use shared::SharedCatalog;
