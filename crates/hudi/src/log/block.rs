//! The framing of log files. All numbers are big-endian.
//!
//! A block is the magic, its size, a version, its kind, a header, the content, a footer, and its size again.

use std::collections::BTreeMap;

use bytes::{Buf, BufMut, Bytes};

use crate::timeline::Instant;

const MAGIC: &[u8] = b"#HUDI#";
const FORMAT_VERSION: u32 = 1;

pub(crate) const COMMAND: u32 = 0;
pub(crate) const DELETE: u32 = 1;
pub(crate) const AVRO_DATA: u32 = 3;
pub(crate) const PARQUET_DATA: u32 = 5;
pub(crate) const CHANGE_DATA: u32 = 6;

// The keys of a header.
pub(crate) const INSTANT: u32 = 0;
pub(crate) const TARGET_INSTANT: u32 = 1;
pub(crate) const SCHEMA: u32 = 2;
pub(crate) const COMPACTED_INSTANTS: u32 = 4;
pub(crate) const IS_PARTIAL: u32 = 7;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub kind: u32,
    pub header: BTreeMap<u32, String>,
    pub content: Bytes,
}

impl Block {
    /// The whole blocks of a file. A writer that died may have left a torn one, and another may have gone on after it.
    pub fn scan(file: &Bytes) -> Vec<Self> {
        Self::scan_sized(file).into_iter().map(|(block, _)| block).collect()
    }

    /// Like [`Block::scan`], with the bytes that each takes.
    pub fn scan_sized(file: &Bytes) -> Vec<(Self, usize)> {
        let (mut blocks, mut position) = (Vec::new(), 0);
        while let Some(skipped) = file[position..].windows(MAGIC.len()).position(|bytes| bytes == MAGIC) {
            position += skipped;
            // A frame is judged by its two sizes alone, so that no byte is parsed twice.
            let Some(body) = Self::unframe(file.slice(position..)) else {
                position += 1;
                continue;
            };
            let size = MAGIC.len() + 8 + body.len() + 8;
            blocks.extend(Self::read(body).map(|block| (block, size)));
            position += size;
        }
        blocks
    }

    /// What lies between a block's two sizes, if they agree.
    fn unframe(mut input: Bytes) -> Option<Bytes> {
        input.advance(MAGIC.len());
        let size = usize::try_from(input.try_get_u64().ok()?).ok()?;
        let body = take(&mut input, size.checked_sub(8)?)?;
        (input.try_get_u64().ok()? == (size + MAGIC.len()) as u64).then_some(body)
    }

    fn read(mut body: Bytes) -> Option<Self> {
        let mut block = Self::read_head(&mut body)?;
        let length = body.try_get_u64().ok()?;
        block.content = take(&mut body, usize::try_from(length).ok()?)?;
        read_map(&mut body)?;
        body.is_empty().then_some(block)
    }

    /// The kind and header of a file's first block, from the start of the file.
    pub fn peek(mut start: Bytes) -> Option<Self> {
        take(&mut start, MAGIC.len() + 8).filter(|frame| frame.starts_with(MAGIC))?;
        Self::read_head(&mut start)
    }

    fn read_head(body: &mut Bytes) -> Option<Self> {
        body.try_get_u32().ok()?;
        Some(Self { kind: body.try_get_u32().ok()?, header: read_map(body)?, content: Bytes::new() })
    }

    pub fn write(&self, file: &mut Vec<u8>) {
        let mut head = Vec::new();
        for number in [FORMAT_VERSION, self.kind, self.header.len() as u32] {
            head.put_u32(number);
        }
        for (key, value) in &self.header {
            head.put_u32(*key);
            head.put_u32(value.len() as u32);
            head.put_slice(value.as_bytes());
        }
        head.put_u64(self.content.len() as u64);
        // After the content come an empty footer and the closing size.
        let size = (head.len() + self.content.len() + 4 + 8) as u64;
        file.put_slice(MAGIC);
        file.put_u64(size);
        file.put_slice(&head);
        file.put_slice(&self.content);
        file.put_u32(0);
        file.put_u64(size + MAGIC.len() as u64);
    }

    pub fn header(&self, key: u32) -> Option<&str> {
        self.header.get(&key).map(String::as_str)
    }

    /// The write that made it.
    pub fn instant(&self) -> Option<Instant> {
        Instant::parse(self.header(INSTANT)?)
    }

    /// The records of an Avro block: a version, a count, and then each with its length.
    pub fn datums(&self) -> Option<Vec<&[u8]>> {
        let mut rest = self.content.get(4..)?;
        let count = rest.try_get_u32().ok()?;
        let datums = (0..count).map(|_| {
            let length = rest.try_get_u32().ok()?;
            rest.split_off(..length as usize)
        });
        datums.collect()
    }
}

fn take(input: &mut Bytes, length: usize) -> Option<Bytes> {
    (length <= input.len()).then(|| input.split_to(length))
}

fn read_map(input: &mut Bytes) -> Option<BTreeMap<u32, String>> {
    let entries = (0..input.try_get_u32().ok()?).map(|_| {
        let (key, length) = (input.try_get_u32().ok()?, input.try_get_u32().ok()?);
        Some((key, String::from_utf8(take(input, length as usize)?.into()).ok()?))
    });
    entries.collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn any_block() -> impl Strategy<Value = Block> {
        (0..7_u32, prop::collection::btree_map(0..9_u32, ".*", 0..3), any::<Vec<u8>>())
            .prop_map(|(kind, header, content)| Block { kind, header, content: content.into() })
    }

    fn bytes_of(block: &Block) -> Vec<u8> {
        let mut bytes = Vec::new();
        block.write(&mut bytes);
        bytes
    }

    #[test]
    fn the_sizes_leave_out_what_java_leaves_out() {
        let bytes = bytes_of(&Block { kind: DELETE, header: [(INSTANT, "1".into())].into(), content: "xy".into() });
        assert_eq!((&bytes[6..14]).get_u64() as usize, bytes.len() - 14);
        assert_eq!((&bytes[bytes.len() - 8..]).get_u64() as usize, bytes.len() - 8);
    }

    proptest! {
        #[test]
        fn a_torn_block_hides_no_other(blocks in [any_block(), any_block(), any_block()], cut: prop::sample::Index) {
            let [first, torn, last] = blocks.each_ref().map(bytes_of);
            let file = [&first[..], &torn[..cut.index(torn.len())], &last[..]].concat();
            prop_assert_eq!(Block::scan(&file.into()), [blocks[0].clone(), blocks[2].clone()]);
        }

        #[test]
        fn damage_yields_no_more_than_the_file_holds(block in any_block(), at: prop::sample::Index, byte: u8) {
            let mut file = bytes_of(&block);
            *at.get_mut(&mut file) = byte;
            let length = file.len();
            for block in Block::scan(&file.into()) {
                prop_assert!(block.datums().unwrap_or_default().concat().len() < length);
            }
        }
    }
}
