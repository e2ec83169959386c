//! Avro's object container file: a header, then compressed blocks of records.

use std::io::Write;

use apache_avro::Codec;
use flate2::write::DeflateEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};

use super::{Decoded, Decoder, Encode, RecordEncoder, Shape};

const MAGIC: [u8; 4] = *b"Obj\x01";
const BLOCK_SIZE: usize = 64 << 10;
/// Some writers put a whole manifest in one block.
const MAX_BLOCK_SIZE: usize = 512 << 20;

pub(crate) struct Reader<'a> {
    header: Vec<(&'a [u8], &'a [u8])>,
    sync: [u8; 16],
    body: Decoder<'a>,
}

impl<'a> Reader<'a> {
    pub fn open(file: &'a [u8]) -> Decoded<Self> {
        let mut body = Decoder::new(file);
        if body.take_array() != Ok(MAGIC) {
            return Err("it is not an Avro file");
        }
        let mut header = Vec::new();
        body.blocks(|decoder| {
            header.push((decoder.sized()?, decoder.sized()?));
            Ok(())
        })?;
        Ok(Self { header, sync: body.take_array()?, body })
    }

    pub fn header(&self, key: &str) -> Option<&'a [u8]> {
        self.header.iter().find_map(|(name, value)| (*name == key.as_bytes()).then_some(*value))
    }

    /// Calls `read` at the start of each record.
    pub fn each(mut self, mut read: impl FnMut(&mut Decoder<'_>, &Shape) -> Decoded<()>) -> Decoded<()> {
        let shape = Shape::parse(self.header("avro.schema").ok_or("it has no Avro schema")?)?;
        let codec = self.header("avro.codec").unwrap_or(b"null");
        // PyIceberg gives each record a block of its own, so a decompressor for each would cost more than its work.
        let (mut block, mut inflater) = (Vec::new(), Decompress::new(false));
        while self.body.remaining() > 0 {
            let (count, compressed) = (self.body.varint()?, self.body.sized()?);
            if self.body.take_array()? != self.sync {
                return Err("a block does not end where it should");
            }
            decompress(codec, &mut inflater, compressed, &mut block)?;
            let mut records = Decoder::new(&block);
            records.repeat(count.unsigned_abs(), |decoder| read(decoder, &shape))?;
            if records.remaining() > 0 {
                return Err("a block holds more than its records");
            }
        }
        Ok(())
    }
}

fn decompress(codec: &[u8], inflater: &mut Decompress, compressed: &[u8], block: &mut Vec<u8>) -> Decoded<()> {
    const UNREADABLE: &str = "a block cannot be decompressed, or holds over 512 MiB";
    block.clear();
    let codec = match codec {
        b"deflate" => return inflate(inflater, compressed, block).ok_or(UNREADABLE),
        b"null" => Codec::Null,
        b"snappy" => Codec::Snappy,
        b"zstandard" => Codec::Zstandard(Default::default()),
        _ => return Err("its Avro codec is none of null, deflate, snappy and zstandard"),
    };
    block.extend_from_slice(compressed);
    codec.decompress(block).map_err(|_| UNREADABLE)
}

fn inflate(inflater: &mut Decompress, compressed: &[u8], block: &mut Vec<u8>) -> Option<()> {
    inflater.reset(false);
    while block.len() < MAX_BLOCK_SIZE {
        block.reserve_exact(block.len().max(1024));
        let rest = compressed.get(inflater.total_in() as usize..)?;
        let status = inflater.decompress_vec(rest, block, FlushDecompress::None).ok()?;
        if status == Status::StreamEnd || block.len() < block.capacity() {
            return Some(());
        }
    }
    None
}

/// Builds a deflated file in memory.
pub(crate) struct Writer<'a, T> {
    encoder: &'a RecordEncoder<T>,
    sync: [u8; 16],
    file: Vec<u8>,
    block: Vec<u8>,
    records_in_block: u64,
}

impl<'a, T> Writer<'a, T> {
    pub fn new(encoder: &'a RecordEncoder<T>, header: &[(&str, String)], sync: [u8; 16]) -> Self {
        let own = [("avro.schema", encoder.schema().to_string()), ("avro.codec", "deflate".to_string())];
        let mut file = MAGIC.to_vec();
        ((own.len() + header.len()) as u64).encode(&mut file);
        for (key, value) in own.iter().chain(header) {
            key.encode(&mut file);
            value.encode(&mut file);
        }
        file.push(0);
        file.extend(sync);
        Self { encoder, sync, file, block: Vec::new(), records_in_block: 0 }
    }

    pub fn append(&mut self, record: &T) {
        self.encoder.encode(record, &mut self.block);
        self.records_in_block += 1;
        if self.block.len() >= BLOCK_SIZE {
            self.end_block();
        }
    }

    /// The size of the file so far, without the block that is still open.
    pub fn size(&self) -> u64 {
        self.file.len() as u64
    }

    pub fn finish(mut self) -> Vec<u8> {
        if self.records_in_block > 0 {
            self.end_block();
        }
        self.file
    }

    fn end_block(&mut self) {
        let mut deflate = DeflateEncoder::new(Vec::new(), Compression::default());
        let compressed = deflate.write_all(&self.block).and_then(|()| deflate.finish());
        std::mem::take(&mut self.records_in_block).encode(&mut self.file);
        compressed.expect("writing to memory cannot fail").encode(&mut self.file);
        self.file.extend(self.sync);
        self.block.clear();
    }
}
