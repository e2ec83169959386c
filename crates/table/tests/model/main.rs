//! The rules that every format relies on.
#![allow(clippy::unwrap_used)]

mod columns;
mod evolution;
mod pruning;
mod transforms;
mod vectors;

use anylake_table::Value;

fn text(text: &str) -> Value {
    Value::String(text.to_string())
}
