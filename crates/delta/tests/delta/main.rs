//! What SQL cannot reach: logs of other writers, the bytes of ours, races and lost replies.

// Clippy takes only functions marked `#[test]` for tests, and not their helpers.
#![allow(clippy::unwrap_used)]

mod checkpoints;
mod cleanup;
mod commits;
mod features;
mod fixture;
mod reading;
mod statistics;
