//! What SQL cannot reach: hand-made metadata, interleavings and injected faults.

mod commits;
mod fixture;
mod layouts;
mod maintenance;
