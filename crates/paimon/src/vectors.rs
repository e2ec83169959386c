//! The index manifest, which says where each data file's deletion vector is.

use std::collections::HashMap;

use anylake_storage::{Location, Storage};
use anylake_table::deletion_vector::{self, FRAME_OVERHEAD};
use anylake_table::{DeletionVector, Error, Result, VectorSource};

use crate::branch::Branch;
use crate::commit::CommitFile;
use crate::manifest::{Bucket, is_addition};
use crate::paths::bucket_folder;
use crate::records::{self, Cell};
use crate::schema::TableSchema;

/// A file that holds one vector after another.
struct IndexFile {
    bucket: Bucket,
    name: String,
    external_path: Option<String>,
    size: u64,
    slots: Vec<Slot>,
}

struct Slot {
    data_file: String,
    offset: u64,
    length: u64,
    cardinality: Option<u64>,
}

impl IndexFile {
    /// Gives `Some(None)` for an index of another kind, which no reader needs.
    fn parse(record: Cell<'_>, schema: &TableSchema) -> Option<Option<Self>> {
        if !is_addition(record)? || record.get("_INDEX_TYPE").text()? != "DELETION_VECTORS" {
            return Some(None);
        }
        let slot = |slot: Cell<'_>| {
            Some(Slot {
                data_file: slot.get("f0").text()?.to_string(),
                offset: slot.get("f1").count()?,
                length: slot.get("f2").count()?,
                cardinality: slot.get("_CARDINALITY").count(),
            })
        };
        let slots = match record.get("_DELETIONS_VECTORS_RANGES").list() {
            None if record.get("_ROW_COUNT").count()? == 0 => Vec::new(),
            slots => slots?.into_iter().map(slot).collect::<Option<_>>()?,
        };
        Some(Some(Self {
            bucket: Bucket::parse(record, &schema.partition)?,
            name: record.get("_FILE_NAME").text()?.to_string(),
            external_path: record.get("_EXTERNAL_PATH").text().map(String::from),
            size: record.get("_FILE_SIZE").count()?,
            slots,
        }))
    }
}

/// The frame of one vector.
pub(crate) struct Frame {
    location: Location,
    offset: u64,
    length: u64,
    cardinality: Option<u64>,
}

impl Frame {
    /// Paimon before 1.0 did not record how many rows a vector has, so such a vector is read here.
    pub async fn describe(self, storage: &Storage) -> Result<DeletionVector> {
        let Self { location, offset, length, cardinality } = self;
        let cardinality = match cardinality {
            Some(cardinality) => cardinality,
            None => {
                let frame = storage.get_range(&location, offset..offset + length).await?;
                deletion_vector::decode(&frame).map_err(|reason| Error::corrupt(&location, reason))?.len()
            }
        };
        Ok(DeletionVector { source: VectorSource::File { location, offset, length }, cardinality })
    }
}

/// The vectors of a commit, by the name of their data file.
pub(crate) async fn load(branch: &Branch, commit: &CommitFile, schema: &TableSchema) -> Result<HashMap<String, Frame>> {
    let mut frames = HashMap::new();
    let Some(manifest) = commit.index_manifest.as_ref().map(|name| branch.manifest_file(name)) else {
        return Ok(frames);
    };
    let files = records::read(&branch.storage, &manifest, None, |record| IndexFile::parse(record, schema)).await?;
    for mut file in files.into_iter().flatten() {
        let location = match &file.external_path {
            Some(path) => Location::parse(path)?,
            None if schema.options.is_on("index-file-in-data-file-dir") => {
                bucket_folder(&branch.table, schema, &file.bucket)?.join(&file.name)
            }
            None => branch.table.join("index").join(&file.name),
        };
        // The recorded length is that of the whole frame for a 64-bit vector, and of its body for a 32-bit one.
        // Where the next frame starts tells which.
        file.slots.sort_by_key(|slot| slot.offset);
        let mut end = file.size;
        for Slot { data_file, offset, length, cardinality } in file.slots.into_iter().rev() {
            let length = (length + FRAME_OVERHEAD).min(end.saturating_sub(offset));
            end = offset;
            if frames.insert(data_file, Frame { location: location.clone(), offset, length, cardinality }).is_some() {
                return Err(Error::corrupt(&manifest, "it gives one data file two deletion vectors"));
            }
        }
    }
    Ok(frames)
}
