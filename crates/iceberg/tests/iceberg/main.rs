//! What SQL cannot reach: hand-made metadata, interleavings and injected faults.
#![allow(clippy::unwrap_used, clippy::panic)]

mod commits;
mod fixture;
mod layouts;
mod maintenance;
