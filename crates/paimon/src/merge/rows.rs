//! Merging the records of overlapping files, which are held in memory, into those of a file that streams by.

use anylake_storage::Location;
use anylake_table::{Error, Field, FieldId, LogMerge, Logs, Result, Schema, Value, invalid};
use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array};
use arrow::compute::{SortOptions, filter_record_batch, interleave};
use arrow::datatypes::SchemaRef;
use arrow::row::{OwnedRow, RowConverter, Rows, SortField};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::engines::{Chunk, Folder, Place, Row};
use super::{Rules, SEQUENCE_NUMBER, VALUE_KIND};

const BATCH_ROWS: usize = 8192;
/// About what the index spends on a record, beyond the bytes of its key.
const BYTES_PER_RECORD: usize = 96;

pub(crate) struct KeyedMerge {
    file: Location,
    schema: SchemaRef,
    folder: Folder,
    key: Encoder,
    sequence: Option<Encoder>,
    orderings: Vec<Encoder>,
    number_column: usize,
    kind_column: usize,
    /// The keys that are merged here.
    after: Option<OwnedRow>,
    through: Option<OwnedRow>,
    /// How many of the overlapping files are older than the streamed one.
    older: usize,
    chunks: Vec<Chunk>,
    /// The records of each key that the streamed file has not yet shown, and where each key is among them.
    waiting: Vec<Vec<Place>>,
    index: FxHashMap<Box<[u8]>, usize>,
    memory: usize,
}

/// Turns some columns into bytes that compare as their values do, with nulls first.
struct Encoder {
    columns: Vec<usize>,
    converter: RowConverter,
}

impl Encoder {
    fn new(schema: &SchemaRef, columns: Vec<usize>, descending: bool) -> Result<Self> {
        let options = SortOptions { descending, nulls_first: true };
        let fields = columns
            .iter()
            .map(|column| SortField::new_with_options(schema.field(*column).data_type().clone(), options));
        Ok(Self { converter: RowConverter::new(fields.collect())?, columns })
    }

    fn encode(&self, batch: &RecordBatch) -> Result<Rows> {
        Ok(self
            .converter
            .convert_columns(&self.columns.iter().map(|column| batch.column(*column).clone()).collect_vec())?)
    }

    fn encode_values(&self, schema: &SchemaRef, values: &[Value]) -> Result<OwnedRow> {
        let array = |(column, value): (&usize, _)| Value::to_array(&[Some(value)], schema.field(*column).data_type());
        let arrays: Vec<_> = self.columns.iter().zip(values).map(array).try_collect()?;
        Ok(self.converter.convert_columns(&arrays)?.row(0).owned())
    }
}

impl KeyedMerge {
    pub fn new(file: &Location, logs: &Logs, fields: &[Field], zone: &str) -> Result<Self> {
        let (Ok(rules), Some(overlap)) = (Rules::deserialize(&*logs.rules), &logs.overlap) else {
            invalid!("the plan for merging {file} was made by another version of anylake")
        };
        let (schema, ids) =
            (Schema::new(fields.to_vec()).to_arrow(zone), fields.iter().map(|field| field.id).collect_vec());
        let column = |id: &FieldId| {
            let found = ids.iter().position(|found| found == id);
            found.ok_or_else(|| Error::Invalid(format!("merging {file} needs field {id}, which is not being read")))
        };
        let encoder =
            |ids: &[FieldId], descending| Encoder::new(&schema, ids.iter().map(column).try_collect()?, descending);
        let key = encoder(&rules.key, false)?;
        let bound =
            |values: &Option<Vec<Value>>| values.as_ref().map(|values| key.encode_values(&schema, values)).transpose();
        let mut merge = Self {
            file: file.clone(),
            sequence: (!rules.sequence.is_empty())
                .then(|| encoder(&rules.sequence, rules.is_descending))
                .transpose()?,
            orderings: rules.groups.iter().map(|group| encoder(&group.ordering, false)).try_collect()?,
            number_column: column(&SEQUENCE_NUMBER)?,
            kind_column: column(&VALUE_KIND)?,
            after: bound(&overlap.after)?,
            through: bound(&overlap.through)?,
            older: overlap.older,
            key,
            folder: Folder::new(rules, &ids),
            schema,
            chunks: Vec::new(),
            waiting: Vec::new(),
            index: FxHashMap::default(),
            memory: 0,
        };
        let nulls = merge.schema.fields().iter().map(|field| new_null_array(field.data_type(), 1)).collect();
        merge.push(RecordBatch::try_new(merge.schema.clone(), nulls)?, 0)?;
        Ok(merge)
    }

    /// Adds a chunk, and gives its number.
    fn push(&mut self, batch: RecordBatch, age: usize) -> Result<usize> {
        self.chunks.push(Chunk {
            age,
            numbers: batch.column(self.number_column).as_primitive().clone(),
            kinds: batch.column(self.kind_column).as_primitive().clone(),
            nulls: batch.columns().iter().map(|column| column.logical_nulls()).collect(),
            sequence: self.sequence.as_ref().map(|sequence| sequence.encode(&batch)).transpose()?,
            orderings: self.orderings.iter().map(|ordering| ordering.encode(&batch)).try_collect()?,
            batch,
        });
        Ok(self.chunks.len() - 1)
    }

    fn check(&self, batch: &RecordBatch) -> Result<()> {
        match [self.number_column, self.kind_column].iter().any(|column| batch.column(*column).null_count() > 0) {
            true => invalid!("{}, or a file that is merged with it, lacks _SEQUENCE_NUMBER or _VALUE_KIND", self.file),
            false => Ok(()),
        }
    }

    fn owns(&self, key: arrow::row::Row<'_>) -> bool {
        self.after.as_ref().is_none_or(|after| key > after.row())
            && self.through.as_ref().is_none_or(|last| key <= last.row())
    }

    fn assemble(&self, rows: &[Row]) -> Result<RecordBatch> {
        let column = |column: usize| -> Result<ArrayRef> {
            let sources = self.chunks.iter().map(|chunk| chunk.batch.column(column).as_ref()).collect_vec();
            let places = rows.iter().map(|row| match row {
                Row::Record(place) => *place,
                Row::Columns(places) => places[column],
            });
            Ok(interleave(&sources, &places.collect_vec())?)
        };
        Ok(RecordBatch::try_new(self.schema.clone(), (0..self.schema.fields().len()).map(column).try_collect()?)?)
    }
}

impl LogMerge for KeyedMerge {
    fn hold(&mut self, file: usize, batch: RecordBatch) -> Result<()> {
        self.check(&batch)?;
        let keys = self.key.encode(&batch)?;
        let owned: BooleanArray = keys.iter().map(|key| Some(self.owns(key))).collect();
        if owned.true_count() == 0 {
            return Ok(());
        }
        let chunk = self.push(filter_record_batch(&batch, &owned)?, file + usize::from(file >= self.older))?;
        self.memory += self.chunks[chunk].memory_size();
        for (row, key) in owned.values().set_indices().map(|index| keys.row(index)).enumerate() {
            let place = *self.index.entry(key.data().into()).or_insert(self.waiting.len());
            self.waiting.resize_with(self.index.len(), Vec::new);
            self.waiting[place].push((chunk, row));
            self.memory += key.data().len() + BYTES_PER_RECORD;
        }
        Ok(())
    }

    fn merge(&mut self, base: RecordBatch) -> Result<RecordBatch> {
        self.check(&base)?;
        let keys = self.key.encode(&base)?;
        let chunk = self.push(base, self.older)?;
        let mut rows = Vec::with_capacity(keys.num_rows());
        for (row, key) in keys.iter().enumerate() {
            if !self.owns(key) {
                return Err(Error::corrupt(&self.file, "it has a key outside the range that its manifest records"));
            }
            rows.extend(match self.index.get(key.data()) {
                Some(place) => {
                    let mut records = std::mem::take(&mut self.waiting[*place]);
                    records.push((chunk, row));
                    self.folder.fold(&self.chunks, &mut records)?
                }
                None => self.folder.fold(&self.chunks, &mut [(chunk, row)])?,
            });
        }
        let merged = self.assemble(&rows);
        self.chunks.pop();
        merged
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<RecordBatch>> {
        let waiting = std::mem::take(&mut self.waiting).into_iter().filter(|records| !records.is_empty());
        let rows: Vec<_> =
            waiting.filter_map(|mut records| self.folder.fold(&self.chunks, &mut records).transpose()).try_collect()?;
        rows.chunks(BATCH_ROWS).map(|rows| self.assemble(rows)).collect()
    }

    fn memory_size(&self) -> usize {
        self.memory
    }
}
