//! The encoding of deletion vectors, which Delta Lake, Iceberg and Paimon share.
//!
//! A frame is a big-endian length, a magic number, a portable 64-bit Roaring bitmap, and the big-endian CRC-32 of
//! the magic number and the bitmap. Paimon also has frames with a 32-bit bitmap, under another magic number.

use anylake_storage::{Location, Storage};
use roaring::{RoaringBitmap, RoaringTreemap};

use crate::{DeletionVector, Error, Result, VectorSource};

const MAGIC: [u8; 4] = 1_681_511_377_u32.to_le_bytes();
const MAGIC_32_BIT: [u8; 4] = 1_581_511_376_u32.to_be_bytes();

/// The bytes of a frame that its length field does not count: that field and the checksum.
pub const FRAME_OVERHEAD: u64 = 8;

/// Encodes a whole frame.
pub fn encode(positions: &RoaringTreemap) -> Vec<u8> {
    let body = encode_body(positions);
    [&(body.len() as u32).to_be_bytes()[..], &body, &crc32fast::hash(&body).to_be_bytes()].concat()
}

fn encode_body(positions: &RoaringTreemap) -> Vec<u8> {
    let mut body = MAGIC.to_vec();
    positions.serialize_into(&mut body).expect("writing to memory cannot fail");
    body
}

impl DeletionVector {
    /// A vector that is held in its descriptor.
    pub fn inline(positions: &RoaringTreemap) -> Self {
        Self { source: VectorSource::Inline(encode_body(positions)), cardinality: positions.len() }
    }
}

/// Decodes a whole frame, or says what is wrong with it.
pub fn decode(frame: &[u8]) -> Result<RoaringTreemap, String> {
    let parts = frame.split_first_chunk().and_then(|(length, rest)| Some((length, rest.split_last_chunk()?)));
    let Some((length, (body, checksum))) = parts else { return Err("it is cut short".into()) };
    if u32::from_be_bytes(*length) as usize != body.len() {
        return Err("its length is not the recorded one".into());
    }
    if u32::from_be_bytes(*checksum) != crc32fast::hash(body) {
        return Err("its checksum does not match".into());
    }
    decode_body(body)
}

fn decode_body(body: &[u8]) -> Result<RoaringTreemap, String> {
    if let Some(bitmap) = body.strip_prefix(&MAGIC_32_BIT) {
        let bitmap = RoaringBitmap::deserialize_from(bitmap).map_err(|error| error.to_string())?;
        return Ok(RoaringTreemap::from_bitmaps([(0, bitmap)]));
    }
    let bitmap = body.strip_prefix(&MAGIC).ok_or("its magic number is not that of the portable encoding")?;
    RoaringTreemap::deserialize_from(bitmap).map_err(|error| error.to_string())
}

/// Loads the positions that `vector` deletes from `data_file`.
pub async fn load(storage: &Storage, vector: &DeletionVector, data_file: &Location) -> Result<RoaringTreemap> {
    let (holder, decoded) = match &vector.source {
        VectorSource::Inline(body) => (data_file, decode_body(body)),
        VectorSource::File { location, offset, length } => {
            let frame = storage.get_range(location, *offset..offset.saturating_add(*length)).await;
            let unreadable =
                |error| Error::NotFound(format!("cannot read the deletion vector of {data_file}: {error}"));
            (location, decode(&frame.map_err(unreadable)?))
        }
    };
    let checked = decoded.and_then(|positions| match positions.len() {
        count if count == vector.cardinality => Ok(positions),
        count => Err(format!("it has {count} rows where the table records {}", vector.cardinality)),
    });
    checked.map_err(|reason| Error::corrupt(holder, format!("its deletion vector cannot be used: {reason}")))
}

/// A frame in Base64, for positions that travel between processes.
pub(crate) mod as_text {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use roaring::RoaringTreemap;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(positions: &RoaringTreemap, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(super::encode(positions)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<RoaringTreemap, D::Error> {
        let frame = BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        super::decode(&frame).map_err(D::Error::custom)
    }
}
