//! SQL text to typed statements. Internal to anylake: use the `anylake` crate.
//!
//! This crate does no I/O and knows no table: it says what was written, never whether that exists. Queries and
//! expressions stay in [`sqlparser`]'s tree; everything around them has a type of its own here.
//!
//! Start at [`Statement`].

mod error;
mod name;
mod statement;

pub use error::{Error, Position, Result};
pub use name::{AsOf, ColumnPath, Name};
pub use sqlparser::ast;
pub use statement::*;
