//! Reading parts of a local file.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{Error, Result};

use super::on_disk;

/// A buffer of up to this size is allocated by the thread that asks for it, and not by the one that fills it.
///
/// An allocator keeps a thread's small blocks until that thread allocates again. Tokio's blocking threads are many and
/// mostly idle, so each of them would keep as much memory as it last read.
const SMALL_BUFFER: u64 = 4 << 20;

pub(super) async fn read(location: &Path, path: PathBuf, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
    let with_buffer = |range: &Range<u64>| {
        let small = range.end.checked_sub(range.start).filter(|length| *length <= SMALL_BUFFER);
        (range.clone(), Vec::with_capacity(small.unwrap_or(0) as usize))
    };
    let parts: Vec<_> = ranges.iter().map(with_buffer).collect();
    let filled = on_disk(location, move || match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Err(error)),
        file => fill(&file?, parts).map(Ok),
    });
    filled.await?.map_err(|missing| Error::NotFound { path: location.to_string(), source: missing.into() })
}

fn fill(mut file: &File, parts: Vec<(Range<u64>, Vec<u8>)>) -> io::Result<Vec<Bytes>> {
    let size = file.metadata()?.len();
    let filled = parts.into_iter().map(|(Range { start, end }, mut buffer)| {
        let too_short = || io::Error::other(format!("it has {size} bytes, and bytes {start} to {end} were asked for"));
        let length = end.checked_sub(start).filter(|_| end <= size).ok_or_else(too_short)?;
        buffer.try_reserve_exact(length as usize)?;
        file.seek(SeekFrom::Start(start))?;
        let count = file.take(length).read_to_end(&mut buffer)?;
        if count as u64 == length { Ok(buffer.into()) } else { Err(too_short()) }
    });
    filled.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_what_the_file_has_is_read() -> Result<(), Box<dyn std::error::Error>> {
        let folder = tempfile::tempdir()?;
        let (location, path) = (Path::from("digits"), folder.path().join("digits"));
        assert!(matches!(read(&location, path.clone(), &[0..1, 1..2]).await, Err(Error::NotFound { .. })));

        std::fs::write(&path, "0123456789")?;
        assert_eq!(read(&location, path.clone(), &[7..10, 2..2, 0..3]).await?, ["789", "", "012"]);
        for beyond in [7..11, 0..u64::MAX, Range { start: 5, end: 4 }] {
            let refusal = read(&location, path.clone(), &[0..1, beyond]).await.err().map(|error| error.to_string());
            assert!(refusal.is_some_and(|refusal| refusal.contains("it has 10 bytes")));
        }
        Ok(())
    }
}
