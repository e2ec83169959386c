//! Reads a manifest's entries, by field id.

use std::collections::BTreeMap;
use std::sync::Arc;

use anylake_table::{Error, FieldId, PartitionSpec, Result, Version, unsupported};

use super::{ColumnMetrics, Content, ContentFile, Entry, ManifestFile, Status, partition};
use crate::avro::{Decoded, Decoder, Member, Reader, Shape};
use crate::state::State;

/// The columns whose metrics a reader wants. The rest are stepped over.
#[derive(Clone, Debug)]
pub(crate) enum Columns {
    All,
    /// In order.
    Only(Arc<[FieldId]>),
}

impl Columns {
    pub fn none() -> Self {
        Self::only([])
    }

    pub fn only(ids: impl IntoIterator<Item = FieldId>) -> Self {
        let mut ids = Vec::from_iter(ids);
        ids.sort_unstable();
        Self::Only(ids.into())
    }

    fn contains(&self, id: FieldId) -> bool {
        match self {
            Self::All => true,
            Self::Only(ids) => ids.binary_search(&id).is_ok(),
        }
    }
}

impl State {
    /// Every entry of a manifest, in full.
    pub async fn read_manifest(&self, manifest: &ManifestFile) -> Result<Vec<Entry>> {
        let spec = self.metadata.spec(manifest.spec_id)?;
        self.scan_manifest(manifest, spec, Columns::All, |entry| Ok(Some(entry))).await
    }

    /// What `keep` makes of a manifest's entries. Decoding and `keep` run on a thread of their own.
    pub async fn scan_manifest<T: Send + 'static>(
        &self,
        manifest: &ManifestFile,
        spec: PartitionSpec,
        columns: Columns,
        mut keep: impl FnMut(Entry) -> Result<Option<T>> + Send + 'static,
    ) -> Result<Vec<T>> {
        let location = self.paths.resolve(&manifest.path)?;
        if manifest.key_metadata.as_ref().is_some_and(|key| !key.is_empty()) {
            unsupported!("{location} is encrypted, and encryption is not supported");
        }
        let content = self.storage().get_immutable(&location).await?;
        let manifest = manifest.clone();
        let decoding = tokio::task::spawn_blocking(move || {
            let mut kept = Ok(Vec::new());
            let visit = |entry| match (&mut kept, keep(entry)) {
                (Ok(kept), Ok(item)) => kept.extend(item),
                (Ok(_), Err(error)) => kept = Err(error),
                (Err(_), _) => {}
            };
            decode(&content, &manifest, &spec, &columns, visit).map_err(|reason| Error::corrupt(&location, reason))?;
            kept
        });
        decoding.await.unwrap_or_else(|error| match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(error) => Err(Error::Invalid(format!("reading a manifest was interrupted: {error}"))),
        })
    }
}

/// Gives `visit` each entry, with what it inherits from `manifest` filled in.
pub(super) fn decode(
    content: &[u8],
    manifest: &ManifestFile,
    spec: &PartitionSpec,
    columns: &Columns,
    mut visit: impl FnMut(Entry),
) -> Decoded<()> {
    let mut reader = EntryReader { manifest, spec, columns, next_row_id: manifest.first_row_id };
    let mut entries = 0;
    Reader::open(content)?.each(|decoder, shape| {
        entries += 1;
        reader.entry(decoder, shape).map(&mut visit)
    })?;
    // A file that is cut between two blocks is valid Avro. Either of these signs alone may be a writer's slip.
    if (content.len() as u64) < manifest.length && manifest.entry_count().is_some_and(|listed| entries < listed) {
        return Err("it is cut short");
    }
    Ok(())
}

struct EntryReader<'a> {
    manifest: &'a ManifestFile,
    spec: &'a PartitionSpec,
    columns: &'a Columns,
    next_row_id: Option<i64>,
}

impl EntryReader<'_> {
    fn entry(&mut self, decoder: &mut Decoder<'_>, shape: &Shape) -> Decoded<Entry> {
        let (mut status, mut snapshot_id, mut sequence_number, mut file_sequence_number) = (None, None, None, None);
        let mut file = None;
        for Member { id, shape } in decoder.record(shape)? {
            match id {
                Some(0) => status = decoder.integer(shape)?,
                Some(1) => snapshot_id = decoder.integer(shape)?.map(Version),
                Some(2) => file = Some(self.file(decoder, shape)?),
                Some(3) => sequence_number = decoder.integer(shape)?,
                Some(4) => file_sequence_number = decoder.integer(shape)?,
                _ => decoder.skip(shape)?,
            }
        }
        let status = match status {
            Some(0) => Status::Existing,
            Some(1) => Status::Added,
            Some(2) => Status::Deleted,
            _ => return Err("an entry has no valid status"),
        };
        let inherited = self.manifest.sequence_number;
        let mut entry = Entry {
            status,
            snapshot_id: snapshot_id.unwrap_or(self.manifest.added_snapshot_id),
            sequence_number: sequence_number.or(Some(inherited)),
            file_sequence_number: file_sequence_number
                .or((status == Status::Added || inherited == 0).then_some(inherited)),
            file: file.ok_or("an entry has no file")?,
        };
        if entry.is_live() && entry.file.first_row_id.is_none() {
            entry.file.first_row_id = self.next_row_id;
            self.next_row_id = self.next_row_id.map(|id| id.saturating_add(entry.file.rows));
        }
        Ok(entry)
    }

    fn file(&self, decoder: &mut Decoder<'_>, shape: &Shape) -> Decoded<ContentFile> {
        let mut file = ContentFile { spec_id: self.spec.id, ..ContentFile::default() };
        let (mut content, mut rows) = (None, None);
        for Member { id, shape } in decoder.record(shape)? {
            match id {
                Some(134) => content = decoder.integer(shape)?,
                Some(100) => file.path = decoder.text(shape)?.unwrap_or_default(),
                Some(101) => file.format = decoder.text(shape)?.unwrap_or_default(),
                Some(102) => file.partition = partition::decode(decoder, shape, self.spec)?,
                Some(103) => rows = decoder.integer(shape)?,
                Some(104) => file.size = decoder.count(shape)?.unwrap_or_default(),
                Some(map @ (108..=110 | 137 | 125 | 128)) => self.metrics(decoder, shape, *map, &mut file.metrics)?,
                Some(131) => file.key_metadata = decoder.bytes(shape)?,
                Some(132) => file.split_offsets = decoder.list(shape, required_integer)?,
                Some(135) => {
                    file.equality_ids =
                        decoder.list(shape, |decoder, id| required_integer(decoder, id).map(FieldId))?;
                }
                Some(140) => file.sort_order_id = decoder.integer(shape)?,
                Some(142) => file.first_row_id = decoder.integer(shape)?,
                Some(143) => file.referenced_data_file = decoder.text(shape)?,
                Some(144) => file.content_offset = decoder.integer(shape)?,
                Some(145) => file.content_size = decoder.integer(shape)?,
                _ => decoder.skip(shape)?,
            }
        }
        file.content = match (content.unwrap_or(0), self.manifest.holds_deletes) {
            (0, false) => Content::Data,
            (1, true) => Content::PositionDeletes,
            (2, true) => Content::EqualityDeletes,
            _ => return Err("an entry does not have the content that the manifest list says"),
        };
        file.rows = rows.ok_or("an entry has no record count")?;
        if file.path.is_empty() || file.partition.len() != self.spec.fields.len() {
            return Err("an entry has no file path or no partition");
        }
        Ok(file)
    }

    /// Reads one of the maps of metrics, which has the field id `map`.
    fn metrics(
        &self,
        decoder: &mut Decoder<'_>,
        shape: &Shape,
        map: i64,
        metrics: &mut BTreeMap<FieldId, ColumnMetrics>,
    ) -> Decoded<()> {
        decoder.each(shape, |decoder, pair| {
            let [key, Member { shape: value, .. }] = decoder.record(pair)? else {
                return Err("a map of metrics does not hold pairs");
            };
            let id = FieldId(required_integer(decoder, &key.shape)?);
            if !self.columns.contains(id) {
                return decoder.skip(value);
            }
            let column = metrics.entry(id).or_default();
            match map {
                108 => column.size = decoder.count(value)?,
                109 => column.values = decoder.count(value)?,
                110 => column.nulls = decoder.count(value)?,
                137 => column.nans = decoder.count(value)?,
                125 => column.lower = decoder.bytes(value)?,
                _ => column.upper = decoder.bytes(value)?,
            }
            Ok(())
        })
    }
}

fn required_integer<T: TryFrom<i64>>(decoder: &mut Decoder<'_>, shape: &Shape) -> Decoded<T> {
    decoder.integer(shape)?.ok_or("a required number is null")
}
