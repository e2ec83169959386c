//! A stored file as UTF-8, a piece at a time, whatever its compression and encoding.

use std::fmt;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::panic::resume_unwind;
use std::sync::Arc;

use anylake_storage::{FileInfo, Storage};
use anylake_table::{Error, invalid};
use bytes::{Buf, Bytes};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use tokio::sync::mpsc::{Receiver, channel};

use crate::Result;
use crate::write::Tasks;

const PIECE_BYTES: u64 = 4 << 20;
/// How much text that is not UTF-8 is enough to tell its encoding by.
const ENCODING_SAMPLE: usize = 256 << 10;

/// A file's text. Whoever reads it checks that it is UTF-8.
pub(super) type Text = BufReader<Box<dyn Read + Send>>;

/// A file of text. It displays as its location.
#[derive(Clone, Debug)]
pub(super) struct Input {
    storage: Storage,
    file: FileInfo,
    /// Without one, a byte-order mark decides, and otherwise the file is UTF-8.
    encoding: Option<&'static Encoding>,
}

impl Input {
    pub fn new(storage: Storage, file: FileInfo, encoding: Option<&'static Encoding>) -> Self {
        Self { storage, file, encoding }
    }

    pub fn name(&self) -> &str {
        self.file.location.name()
    }

    /// Runs `work` over the text, on a thread that may block. Dropping the future makes its next read fail.
    pub async fn read<T: Send + 'static>(&self, work: impl FnOnce(Text) -> Result<T> + Send + 'static) -> Result<T> {
        let (sender, receiver) = channel(1);
        let (pieces, encoding) = (Pieces { receiver, piece: Bytes::new(), left: self.file.size }, self.encoding);
        let worker = tokio::task::spawn_blocking(move || work(text_of(pieces, encoding)?));
        for start in (0..self.file.size).step_by(PIECE_BYTES as usize) {
            let range = start..self.file.size.min(start + PIECE_BYTES);
            if sender.send(self.storage.get_range(&self.file.location, range).await?).await.is_err() {
                break;
            }
        }
        drop(sender);
        match worker.await {
            Ok(Err(crate::Error::Table(Error::Invalid(reason)))) if !reason.contains(&self.to_string()) => {
                invalid!("cannot read {self}: {reason}")
            }
            Ok(outcome) => outcome,
            Err(failure) => failure.try_into_panic().map_or_else(|_| invalid!("cancelled"), |why| resume_unwind(why)),
        }
    }

    /// Runs `work` over each file, and again in the right encoding if it fails on one that is not UTF-8.
    pub async fn survey_all<T: Send + 'static>(
        inputs: Vec<Self>,
        threads: usize,
        work: impl Fn(&Self, Text) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Vec<(Self, T)>> {
        let work = Arc::new(work);
        let attempt = move |input: Self| {
            let (work, same) = (Arc::clone(&work), input.clone());
            async move { input.read(move |text| work(&same, text)).await.map(|found| (input.clone(), found)) }
        };
        let surveys = inputs.into_iter().map(|input| {
            let attempt = attempt.clone();
            async move {
                let outcome = attempt(input.clone()).await;
                if outcome.is_ok() || input.encoding.is_some() {
                    return outcome;
                }
                let Some(encoding) = input.read(other_encoding).await? else { return outcome };
                let name = encoding.name();
                tracing::warn!("{input} is not UTF-8, and is read as {name}; the option encoding names another");
                attempt(Self { encoding: Some(encoding), ..input }).await
            }
        });
        Tasks::run(surveys.collect(), threads).await
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.location.fmt(f)
    }
}

/// For `map_err` on a read of [`Text`].
pub(super) fn unreadable(error: io::Error) -> crate::Error {
    Error::Invalid(format!("it is cut short or damaged ({error})")).into()
}

fn text_of(pieces: Pieces, given: Option<&'static Encoding>) -> Result<Text> {
    let (start, stored) = peek(pieces)?;
    let compression = match start[..] {
        [0x1f, 0x8b, ..] => FileCompressionType::GZIP,
        [0x28, 0xb5, 0x2f, 0xfd, ..] => FileCompressionType::ZSTD,
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => FileCompressionType::XZ,
        [b'B', b'Z', b'h', _, b'1', b'A', ..] => FileCompressionType::BZIP2,
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            invalid!("it is a spreadsheet or a zip archive; save it as CSV, or unpack it")
        }
        [b'P', b'A', b'R', b'1', 0x15, ..] => invalid!("it is a Parquet file; read it as parquet.`path`"),
        _ => FileCompressionType::UNCOMPRESSED,
    };
    let (start, plain) = peek(compression.convert_read(stored)?)?;
    let unmarked = match start[..] {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => invalid!("it is UTF-32; save it as UTF-8"),
        [1..=255, 0, 1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(given.or(unmarked)).bom_override(true).utf8_passthru(true).strip_bom(true);
    Ok(BufReader::with_capacity(64 << 10, Box::new(decoder.build(plain))))
}

/// The first few bytes, and a reader of all the bytes.
fn peek<R: Read + Send + 'static>(mut reader: R) -> Result<(Vec<u8>, impl Read + Send + 'static)> {
    let mut start = Vec::new();
    reader.by_ref().take(8).read_to_end(&mut start).map_err(unreadable)?;
    Ok((start.clone(), Read::chain(Cursor::new(start), reader)))
}

/// The encoding of text that is not UTF-8.
fn other_encoding(mut text: Text) -> Result<Option<&'static Encoding>> {
    let (mut sample, mut piece, mut characters, mut misfits) = (Vec::new(), Vec::new(), 0, 0);
    while sample.len() < ENCODING_SAMPLE {
        piece.clear();
        if text.by_ref().take(PIECE_BYTES).read_until(b'\n', &mut piece).map_err(unreadable)? == 0 {
            break;
        }
        if !piece.ends_with(b"\n") {
            // A very long line is cut at a comma, which is never inside a character.
            text.read_until(b',', &mut piece).map_err(unreadable)?;
        }
        match str::from_utf8(&piece) {
            Ok(valid) => characters += usize::from(!valid.is_ascii()),
            Err(_) => {
                misfits += 1;
                sample.extend_from_slice(&piece);
            }
        }
    }
    if misfits == 0 {
        return Ok(None);
    }
    if characters >= misfits {
        invalid!("some of it is UTF-8 and some is not; repair it, or choose with the option encoding");
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, true);
    Ok(Some(detector.guess(None, Utf8Detection::Deny)))
}

/// The stored bytes, as they arrive from the task that fetches them.
struct Pieces {
    receiver: Receiver<Bytes>,
    piece: Bytes,
    /// How many are yet to arrive.
    left: u64,
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() && self.left > 0 {
            self.piece = self.receiver.blocking_recv().ok_or(io::ErrorKind::UnexpectedEof)?;
            self.left = self.left.saturating_sub(self.piece.len() as u64);
        }
        let length = buffer.len().min(self.piece.len());
        self.piece.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}
