//! Planning and running statements on DataFusion. Internal to anylake: use the `anylake` crate.
//!
//! Every operation is written here once, against the model in `anylake-table`. This crate never names a format.
//! A statement flows one way: parse, bind, plan, execute, commit.

mod error;
mod external;
mod inspect;
pub mod scan;

pub use error::{Error, Result};
