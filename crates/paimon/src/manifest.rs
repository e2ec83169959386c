//! Manifest lists and manifests, and the files that they leave alive.

use std::collections::HashMap;

use anylake_storage::Location;
use anylake_table::{FileFormat, FileStats, Partition, Predicate, Result};
use futures::{StreamExt, TryStreamExt, stream};

use crate::binary_row::BinaryRow;
use crate::branch::Branch;
use crate::commit::CommitFile;
use crate::records::{self, Cell};
use crate::schema::Column;
use crate::stats::Stats;
use crate::table::CONCURRENT_REQUESTS;

/// An entry of a manifest list.
pub(crate) struct Manifest {
    pub location: Location,
    size: u64,
    partitions: Stats,
}

/// Where a file belongs. Keys are unique within one of these.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bucket {
    pub partition: Partition,
    pub number: i64,
}

impl Bucket {
    /// Holds rows that wait for a compaction to give them a bucket. No reader sees them until then.
    const POSTPONED: i64 = -2;

    pub fn parse(record: Cell<'_>, columns: &[Column]) -> Option<Self> {
        let partition = BinaryRow::decode(record.get("_PARTITION").bytes()?, columns)?;
        Some(Self { partition, number: record.get("_BUCKET").int()? })
    }

    pub fn stats(&self, columns: &[Column]) -> FileStats {
        let constants = self.partition.iter().map(|value| anylake_table::ColumnStats::constant(value.as_ref()));
        columns.iter().map(|column| column.id).zip(constants).collect()
    }
}

/// A data file, as a manifest has it.
#[derive(Debug)]
pub(crate) struct Entry {
    pub bucket: Bucket,
    pub name: String,
    pub external_path: Option<String>,
    pub size: u64,
    pub rows: u64,
    pub schema_id: i64,
    pub level: i64,
    pub first_key: Vec<u8>,
    pub last_key: Vec<u8>,
    pub key_stats: Stats,
    pub value_stats: Stats,
    /// The columns that `value_stats` are of, unless they are of all.
    pub stats_columns: Option<Vec<String>>,
    /// How many of its rows retract their key. Paimon before 0.8 did not count them.
    pub retractions: Option<u64>,
}

impl Entry {
    fn parse(record: Cell<'_>, partition: &[Column]) -> Option<Self> {
        let file = record.get("_FILE");
        let names = |field| -> Option<Vec<_>> {
            file.get(field).list()?.iter().map(|name| name.text().map(String::from)).collect()
        };
        Some(Self {
            bucket: Bucket::parse(record, partition)?,
            name: file.get("_FILE_NAME").text()?.to_string(),
            external_path: file.get("_EXTERNAL_PATH").text().map(String::from),
            size: file.get("_FILE_SIZE").count()?,
            rows: file.get("_ROW_COUNT").count()?,
            schema_id: file.get("_SCHEMA_ID").int()?,
            level: file.get("_LEVEL").int()?,
            first_key: file.get("_MIN_KEY").bytes()?.to_vec(),
            last_key: file.get("_MAX_KEY").bytes()?.to_vec(),
            key_stats: Stats::parse(file.get("_KEY_STATS")),
            value_stats: Stats::parse(file.get("_VALUE_STATS")),
            stats_columns: names("_VALUE_STATS_COLS").or_else(|| names("_WRITE_COLS")),
            retractions: file.get("_DELETE_ROW_COUNT").count(),
        })
    }
}

/// Whether an entry of a manifest or of an index manifest adds its file, rather than removing it.
pub(crate) fn is_addition(record: Cell<'_>) -> Option<bool> {
    match record.get("_KIND").int()? {
        0 => Some(true),
        1 => Some(false),
        _ => None,
    }
}

/// All the manifests of a commit, oldest first.
pub(crate) async fn list(branch: &Branch, commit: &CommitFile) -> Result<Vec<Manifest>> {
    let parse = |record: Cell<'_>| {
        Some(Manifest {
            location: branch.manifest_file(record.get("_FILE_NAME").text()?),
            size: record.get("_FILE_SIZE").count()?,
            partitions: Stats::parse(record.get("_PARTITION_STATS")),
        })
    };
    let [(base, base_size), (delta, delta_size)] =
        commit.manifest_lists().map(|(name, size)| (branch.manifest_file(name), size));
    let (mut manifests, newer) = futures::try_join!(
        records::read(&branch.storage, &base, base_size, parse),
        records::read(&branch.storage, &delta, delta_size, parse)
    )?;
    manifests.extend(newer);
    Ok(manifests)
}

/// The live files of the partitions that may match, in the order in which they were added.
///
/// They are collected, since any later manifest may remove a file, or add one that must be merged with it.
pub(crate) async fn live_entries(
    branch: &Branch,
    commit: &CommitFile,
    partition: &[Column],
    predicate: &Predicate,
) -> Result<Vec<Entry>> {
    let mut manifests = list(branch, commit).await?;
    manifests.retain(|manifest| {
        let stats = |(index, column): (_, &Column)| {
            (column.id, manifest.partitions.get(index, partition.len(), column, FileFormat::Avro))
        };
        predicate.may_match(&partition.iter().enumerate().map(stats).collect())
    });
    let read = |manifest: Manifest| async move {
        let parse = |record: Cell<'_>| Some((is_addition(record)?, Entry::parse(record, partition)?));
        records::read(&branch.storage, &manifest.location, Some(manifest.size), parse).await
    };
    let mut manifests = stream::iter(manifests).map(read).buffered(CONCURRENT_REQUESTS);

    // A compaction may move a file to another level under the same name. Additions and removals are counted, so that
    // their order does not matter.
    let mut places = HashMap::new();
    let mut files: Vec<(i64, Option<Entry>)> = Vec::new();
    while let Some(entries) = manifests.try_next().await? {
        for (is_added, entry) in entries {
            if entry.bucket.number == Bucket::POSTPONED || !predicate.may_match(&entry.bucket.stats(partition)) {
                continue;
            }
            let place = *places.entry((entry.bucket.clone(), entry.level, entry.name.clone())).or_insert(files.len());
            files.resize_with(places.len(), Default::default);
            match is_added {
                true => files[place] = (files[place].0 + 1, Some(entry)),
                false => files[place].0 -= 1,
            }
        }
    }
    Ok(files.into_iter().filter(|(balance, _)| *balance > 0).filter_map(|(_, entry)| entry).collect())
}
