//! "Deletion Vectors": where the log says that a vector is, and the files that hold new ones.

use anylake_storage::Location;
use anylake_table::deletion_vector::{self, FRAME_OVERHEAD};
use anylake_table::{DeletionVector, Error, Result, VectorSource, unsupported};
use bytes::Bytes;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// The first byte of a file of vectors.
const FILE_VERSION: u8 = 1;
const ENCODED_UUID_LENGTH: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    storage_type: String,
    path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<u32>,
    size_in_bytes: u32,
    pub cardinality: u64,
}

impl Descriptor {
    pub fn unique_id(&self) -> String {
        let offset = self.offset.map(|offset| format!("@{offset}")).unwrap_or_default();
        format!("{}{}{offset}", self.storage_type, self.path_or_inline_dv)
    }

    /// The file that holds the vector, unless it is inline.
    pub fn location(&self, root: &Location) -> Result<Option<Location>> {
        let text = &self.path_or_inline_dv;
        match self.storage_type.as_str() {
            "i" => Ok(None),
            "p" => Ok(Some(root.join_uri(text)?)),
            "u" => {
                let parts = text.split_at_checked(text.len().saturating_sub(ENCODED_UUID_LENGTH));
                let file = parts.and_then(|(folder, id)| {
                    Some(file_location(&root.join(folder), Uuid::from_slice(&decode_z85(id)?).ok()?))
                });
                file.map(Some).ok_or_else(|| self.damaged(root))
            }
            other => unsupported!("deletion vectors of the storage type '{other}' are not supported"),
        }
    }

    pub fn to_model(&self, root: &Location) -> Result<DeletionVector> {
        let size = self.size_in_bytes;
        let source = match self.location(root)? {
            // No vector can start at 0, where the file's version is.
            Some(location) => VectorSource::File {
                location,
                offset: self.offset.unwrap_or(1).into(),
                length: u64::from(size) + FRAME_OVERHEAD,
            },
            None => {
                let padded = decode_z85(&self.path_or_inline_dv).unwrap_or_default();
                VectorSource::Inline(padded.get(..size as usize).ok_or_else(|| self.damaged(root))?.to_vec())
            }
        };
        Ok(DeletionVector { source, cardinality: self.cardinality })
    }

    fn damaged(&self, root: &Location) -> Error {
        Error::corrupt(root, format!("its log has the unreadable deletion vector '{}'", self.path_or_inline_dv))
    }
}

/// The crate reads a last group that starts with `#` as a padding of its own, which Z85 does not have.
fn decode_z85(text: &str) -> Option<Vec<u8>> {
    z85::decode(text).ok().filter(|bytes| bytes.len() * 5 == text.len() * 4)
}

fn file_location(folder: &Location, id: Uuid) -> Location {
    folder.join(&format!("deletion_vector_{id}.bin"))
}

/// A new file of vectors, in the table's own folder.
pub struct VectorFile {
    id: Uuid,
    bytes: Vec<u8>,
}

impl VectorFile {
    pub fn new(id: Uuid) -> Self {
        Self { id, bytes: vec![FILE_VERSION] }
    }

    /// Whether to start another. Offsets have 31 bits.
    pub fn is_full(&self) -> bool {
        self.bytes.len() >= 64 << 20
    }

    pub fn push(&mut self, positions: &RoaringTreemap) -> Descriptor {
        let (offset, frame) = (self.bytes.len(), deletion_vector::encode(positions));
        self.bytes.extend(&frame);
        Descriptor {
            storage_type: "u".into(),
            path_or_inline_dv: z85::encode(self.id),
            offset: Some(offset as u32),
            size_in_bytes: (frame.len() as u64 - FRAME_OVERHEAD) as u32,
            cardinality: positions.len(),
        }
    }

    pub fn finish(self, root: &Location) -> (Location, Bytes) {
        (file_location(root, self.id), self.bytes.into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn descriptor(storage_type: &str, text: &str, size_in_bytes: u32) -> Descriptor {
        let (storage_type, path_or_inline_dv) = (storage_type.into(), text.into());
        Descriptor { storage_type, path_or_inline_dv, offset: Some(4), size_in_bytes, cardinality: 6 }
    }

    #[test]
    fn what_precedes_the_encoded_uuid_is_a_folder() {
        let root = Location::parse("s3://bucket/t").unwrap();
        let vector = descriptor("u", "ab^-aqEH.-t@S}K{vb[*k^", 40).to_model(&root).unwrap();
        let location = root.join("ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin");
        assert_eq!(vector.source, VectorSource::File { location, offset: 4, length: 48 });
    }

    proptest! {
        #[test]
        fn a_descriptor_gives_the_recorded_size_or_an_error(kind in "[iu]", text in "[#%0-9a-zé]{0,30}", size in 0..30_u32) {
            match descriptor(&kind, &text, size).to_model(&Location::parse("/t").unwrap()).map(|vector| vector.source) {
                Ok(VectorSource::Inline(bytes)) => prop_assert_eq!(bytes.len(), size as usize),
                Ok(VectorSource::File { length, .. }) => prop_assert_eq!(length, u64::from(size) + 8),
                Err(error) => prop_assert!(error.to_string().contains("deletion vector")),
            }
        }
    }
}
