//! Merge-on-read: the log files of a slice, and how their records are merged into its base file.

pub(crate) mod block;
mod deletes;
mod merge;
mod records;
mod rules;

use anylake_storage::Storage;
use anylake_table::{Logs, Result};
use arrow::array::{Array, RecordBatch, StringArray};
use bytes::Bytes;
use rustc_hash::FxHashSet;

use self::block::Block;
pub(crate) use self::merge::KeyedMerge;
use self::rules::Rules;
pub(crate) use self::rules::describe;
use crate::timeline::Instant;

/// The keys that a slice's logs have deleted, whether or not they have come back since.
pub(crate) async fn deleted_keys(storage: &Storage, logs: &Logs) -> Result<FxHashSet<String>> {
    let blocks =
        Rules::of(logs)?.blocks(storage, logs).await?.into_iter().filter(|(_, block)| block.kind == block::DELETE);
    Ok(blocks.filter_map(|(_, block)| deletes::decode(&block.content)).flatten().map(|delete| delete.key).collect())
}

/// A log file that gives some keys new rows and deletes others.
pub(crate) fn encode(
    time: &Instant,
    partition_path: &str,
    schema: &str,
    updated: &[RecordBatch],
    deleted: &[StringArray],
) -> Result<Bytes> {
    let mut file = Vec::new();
    let header = [(block::INSTANT, time.to_string()), (block::SCHEMA, schema.to_string())];
    if updated.iter().any(|rows| rows.num_rows() > 0) {
        let content = records::encode(schema, updated)?;
        Block { kind: block::AVRO_DATA, header: header.clone().into(), content }.write(&mut file);
    }
    if deleted.iter().any(|keys| !keys.is_empty()) {
        let content = deletes::encode(partition_path, &deleted.iter().flatten().flatten().collect::<Vec<_>>());
        Block { kind: block::DELETE, header: header.into(), content }.write(&mut file);
    }
    Ok(file.into())
}
