//! Tables that are written by hand, as the specification and old releases of Paimon have them.

#![allow(clippy::unwrap_used)]

mod listing;
mod merging;
mod table;
