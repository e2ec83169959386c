//! From the entries of manifests to the files that a scan reads.

use std::collections::HashMap;
use std::sync::Arc;

use anylake_storage::Location;
use anylake_table::{
    ColumnMapping, ColumnStats, DataFile, Delete, FieldId, FileFormat, FileRequest, FileStats, Result, Supplied, Value,
    unsupported,
};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use crate::binary_row::BinaryRow;
use crate::evolution;
use crate::manifest::{self, Entry};
use crate::merge::{self, SortedFile};
use crate::paths::bucket_folder;
use crate::schema::TableSchema;
use crate::snapshot::PaimonSnapshot;
use crate::stats::has_true_bounds;
use crate::table::CONCURRENT_REQUESTS;
use crate::vectors::{self, Frame};

pub(crate) async fn list(snapshot: &PaimonSnapshot, request: FileRequest) -> Result<Vec<DataFile>> {
    let PaimonSnapshot { branch, commit: Some(commit), schema, rules, .. } = snapshot else { return Ok(Vec::new()) };
    let predicate = &request.predicate;
    let (mut entries, mut frames) = futures::try_join!(
        manifest::live_entries(branch, commit, &schema.partition, predicate),
        vectors::load(branch, commit, schema)
    )?;
    let lowest_level = rules.as_ref().map_or(0, |rules| rules.lowest_level);
    entries.retain(|entry| entry.rows > 0 && entry.level >= lowest_level);

    let wanted = predicate.fields().into_iter().chain(request.stats.iter().copied()).unique().collect();
    let lister = Lister::new(snapshot, &entries, wanted).await?;
    let mut files = Vec::new();
    for entries in by_bucket(entries) {
        let folder = bucket_folder(&branch.table, schema, &entries[0].bucket)?;
        let mut bucket = Vec::new();
        for entry in &entries {
            let file = lister.data_file(&folder, entry)?;
            // What is known of the key holds for every record that could be merged with this file's.
            if predicate.may_match(&file.all_stats()) {
                bucket.push(lister.sorted_file(file, entry));
            }
        }
        files.push(bucket);
    }
    attach_vectors(snapshot, files.iter_mut().flatten().map(|sorted| &mut sorted.file).collect(), &mut frames).await?;

    let mut files = match rules {
        Some(rules) => files.into_iter().flat_map(|bucket| merge::arrange(bucket, rules, &schema.schema)).collect_vec(),
        None => files.into_iter().flatten().map(SortedFile::alone).collect(),
    };
    files.retain(|file| predicate.may_match(&file.all_stats()));
    Ok(files)
}

/// Groups entries, and keeps their order within a group and among the groups.
fn by_bucket(entries: Vec<Entry>) -> Vec<Vec<Entry>> {
    let (mut places, mut groups) = (HashMap::new(), Vec::<Vec<Entry>>::new());
    for entry in entries {
        let place = *places.entry(entry.bucket.clone()).or_insert(groups.len());
        groups.resize_with(places.len(), Vec::new);
        groups[place].push(entry);
    }
    groups
}

async fn attach_vectors(
    snapshot: &PaimonSnapshot,
    mut files: Vec<&mut DataFile>,
    frames: &mut HashMap<String, Frame>,
) -> Result<()> {
    files.retain(|file| frames.contains_key(file.location.name()));
    let wanted = files.iter().filter_map(|file| frames.remove(file.location.name())).collect_vec();
    if wanted.len() != files.len() {
        unsupported!("{} has two data files of one name, with one deletion vector", snapshot.branch.table);
    }
    let vectors = stream::iter(wanted).map(|frame| frame.describe(&snapshot.branch.storage));
    let vectors: Vec<_> = vectors.buffered(CONCURRENT_REQUESTS).try_collect().await?;
    for (file, vector) in files.into_iter().zip(vectors) {
        file.deletes.push(Delete::Vector(vector));
    }
    Ok(())
}

struct Lister<'a> {
    table: &'a TableSchema,
    /// The other schemas that files were written with.
    others: HashMap<i64, TableSchema>,
    mappings: HashMap<i64, Arc<ColumnMapping>>,
    /// The fields whose statistics are wanted.
    wanted: Vec<FieldId>,
}

impl<'a> Lister<'a> {
    async fn new(snapshot: &'a PaimonSnapshot, entries: &[Entry], wanted: Vec<FieldId>) -> Result<Self> {
        let ids = entries.iter().map(|entry| entry.schema_id).unique().collect_vec();
        let others = ids.iter().copied().filter(|id| *id != snapshot.schema_id).collect_vec();
        let others =
            stream::iter(others).map(|id| async move { snapshot.branch.schema(id).await.map(|schema| (id, schema)) });
        let others = others.buffered(CONCURRENT_REQUESTS).try_collect().await?;
        let mut lister = Self { table: &snapshot.schema, others, mappings: HashMap::new(), wanted };
        for id in ids {
            lister.mappings.insert(id, Arc::new(evolution::mapping(lister.schema(id), lister.table)?));
        }
        Ok(lister)
    }

    fn schema(&self, id: i64) -> &TableSchema {
        self.others.get(&id).unwrap_or(self.table)
    }

    /// The file, with the statistics of its key alone.
    fn data_file(&self, folder: &Location, entry: &Entry) -> Result<DataFile> {
        let location = entry.external_path.as_deref().map_or_else(|| Ok(folder.join(&entry.name)), Location::parse)?;
        let format = match entry.name.rsplit('.').next().unwrap_or_default() {
            "parquet" => FileFormat::Parquet,
            "orc" => FileFormat::Orc,
            "avro" => FileFormat::Avro,
            other => unsupported!("{location} is in the file format '{other}'; anylake reads Parquet, ORC and Avro"),
        };
        if self.table.key.is_empty() && BinaryRow::new(&entry.first_key).is_some_and(|key| key.fields > 0) {
            unsupported!(
                "{location} was written in the write-mode 'change-log' with no primary key, which is not supported"
            );
        }
        let (partition, key) = (&entry.bucket.partition, &self.schema(entry.schema_id).key);
        let constants = partition.iter().cloned().map(Supplied::Constant);
        let stats = key
            .iter()
            .enumerate()
            .filter(|(_, column)| self.wanted.contains(&column.id) && self.is_kept(column.id, &column.ty));
        let stats = stats.map(|(index, column)| {
            (
                column.id,
                ColumnStats { values: Some(entry.rows), ..entry.key_stats.get(index, key.len(), column, format) },
            )
        });
        Ok(DataFile {
            format,
            rows: Some(entry.rows),
            partition: partition.clone(),
            stats: stats.collect(),
            supplied: self.table.partition.iter().map(|column| column.id).zip(constants).collect(),
            ..DataFile::new(location, entry.size, Arc::clone(&self.mappings[&entry.schema_id]))
        })
    }

    fn sorted_file(&self, file: DataFile, entry: &Entry) -> SortedFile {
        let key = &self.schema(entry.schema_id).key;
        // Writers do not agree on where NaN and the two zeros sort.
        let is_ordered = key.iter().map(|column| column.id).eq(self.table.key.iter().map(|column| column.id))
            && key.iter().all(|column| {
                !column.ty.is_floating() && has_true_bounds(column, file.format) && self.is_kept(column.id, &column.ty)
            });
        let decode = |row| BinaryRow::decode(row, key)?.into_iter().collect::<Option<Vec<Value>>>();
        SortedFile {
            keys: decode(&entry.first_key).zip(decode(&entry.last_key)).filter(|_| is_ordered),
            level: entry.level,
            // pypaimon records no retractions even where a column gave rows that kind.
            may_retract: entry.retractions != Some(0)
                || entry.level == 0 && self.schema(entry.schema_id).options.get("rowkind.field").is_some(),
            value_stats: self.value_stats(entry, file.format),
            file,
        }
    }

    fn value_stats(&self, entry: &Entry, format: FileFormat) -> FileStats {
        let written = self.schema(entry.schema_id);
        let (fields, rows) = (&written.schema.fields, Some(entry.rows));
        let columns = self.wanted.iter().filter(|id| self.table.schema.fields.iter().any(|field| field.id == **id));
        let stats = columns.filter_map(|id| {
            let Some((index, field)) = fields.iter().find_position(|field| field.id == *id) else {
                return Some((*id, ColumnStats { values: rows, nulls: rows, ..ColumnStats::default() }));
            };
            let (index, count) = match &entry.stats_columns {
                Some(names) => (names.iter().position(|name| *name == field.name)?, names.len()),
                None => (index, fields.len()),
            };
            // The null count of a nested column may be that of a field inside it.
            let is_usable = !field.ty.is_nested() && self.is_kept(*id, &field.ty);
            let stats = is_usable.then(|| entry.value_stats.get(index, count, &written.column(field), format))?;
            Some((*id, ColumnStats { values: rows, ..stats }))
        });
        stats.collect()
    }

    /// Whether values that a file stores as `ty` are read unchanged.
    fn is_kept(&self, id: FieldId, ty: &anylake_table::Type) -> bool {
        self.table.schema.fields.iter().any(|field| field.id == id && evolution::keeps_values(ty, &field.ty))
    }
}
