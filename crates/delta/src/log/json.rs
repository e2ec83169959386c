//! The log's files that hold one action to a line: commits, compactions and some checkpoints.

use anylake_storage::Location;
use anylake_table::{Error, Result, Version};
use bytes::Bytes;
use memchr::memchr;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{CommitInfo, FileLine, TableLine};

/// How much of a file one task parses.
const CHUNK_BYTES: usize = 256 << 10;

/// The bytes of such a file, or of some of its lines. Cloning is cheap.
#[derive(Clone)]
pub struct JsonFile {
    pub location: Location,
    /// Its version, if it is a commit.
    pub version: Option<Version>,
    bytes: Bytes,
}

impl JsonFile {
    pub fn new(location: Location, version: Option<Version>, bytes: Bytes) -> Result<Self> {
        if bytes.is_empty() {
            return Err(Error::corrupt(&location, "it is empty"));
        }
        Ok(Self { location, version, bytes })
    }

    /// The actions about the whole table. Lines that plainly are about a file cost only the search for their end.
    pub fn table_lines(&self) -> impl Iterator<Item = Result<TableLine>> {
        const FILE_ACTIONS: [&[u8]; 3] = [br#"{"add":{"#, br#"{"remove":{"#, br#"{"cdc":{"#];
        let is_file_action = |line: &[u8]| FILE_ACTIONS.iter().any(|start| line.starts_with(start));
        self.lines().filter(move |line| !(is_file_action(line) && line.ends_with(b"}}"))).map(|line| self.parse(line))
    }

    pub fn file_lines(&self) -> impl Iterator<Item = Result<FileLine<'_>>> {
        self.lines().map(|line| self.parse(line))
    }

    /// The commit's `commitInfo`, which is empty if it has none.
    pub fn commit_info(&self) -> Result<CommitInfo> {
        for line in self.table_lines() {
            if let Some(Json::Object(info)) = line?.commit_info {
                return Ok(info);
            }
        }
        Ok(CommitInfo::new())
    }

    /// Cuts the file between lines.
    pub fn chunks(&self) -> impl Iterator<Item = Self> {
        let mut rest = self.bytes.clone();
        std::iter::from_fn(move || {
            let line_end = rest.get(CHUNK_BYTES..).and_then(|tail| memchr(b'\n', tail));
            let bytes = rest.split_to(line_end.map_or(rest.len(), |end| CHUNK_BYTES + end));
            (!bytes.is_empty()).then(|| Self { bytes, ..self.clone() })
        })
    }

    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        let ends = memchr::memchr_iter(b'\n', &self.bytes).chain([self.bytes.len()]);
        ends.map(move |end| self.bytes[std::mem::replace(&mut start, end + 1)..end].trim_ascii())
            .filter(|line| !line.is_empty())
    }

    fn parse<'a, T: Deserialize<'a>>(&self, line: &'a [u8]) -> Result<T> {
        // Checking a whole line is quicker than letting the parser check each string in it.
        let text = str::from_utf8(line).map_err(|_| Error::corrupt(&self.location, "it is not UTF-8"))?;
        serde_json::from_str(text)
            .map_err(|error| Error::corrupt(&self.location, format!("an action cannot be read: {error}")))
    }
}

impl std::fmt::Debug for JsonFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.location.fmt(f)
    }
}
