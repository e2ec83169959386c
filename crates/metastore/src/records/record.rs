//! A table as a metastore records it, in the terms that Hive and Glue have in common.

use anylake_storage::Location;
use anylake_table::{Metadata, Properties, Schema, Type};
use itertools::Itertools;

pub(crate) const TABLE_TYPE: &str = "table_type";
pub(crate) const METADATA_LOCATION: &str = "metadata_location";
pub(crate) const PREVIOUS_METADATA_LOCATION: &str = "previous_metadata_location";
/// Spark's name for the format of a table.
pub(super) const PROVIDER: &str = "spark.sql.sources.provider";
/// Keeps Hive from listing a table's files in order to count them.
pub(crate) const NO_STATISTICS: &str = "DO_NOT_UPDATE_STATS";

const HUDI: &str = "hudi";
const SIMPLE_SERDE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";
/// Glue's limit. Hive's is one more.
const LONGEST_COMMENT: usize = 255;

/// What other engines copy from Iceberg's metadata into a record, and a commit makes untrue.
const DERIVED: [&str; 11] = [
    "COLUMN_STATS_ACCURATE",
    "current-schema",
    "current-snapshot-id",
    "current-snapshot-summary",
    "current-snapshot-timestamp-ms",
    "default-partition-spec",
    "default-sort-order",
    "numFiles",
    "numRows",
    "snapshot-count",
    "totalSize",
];

#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub is_view: bool,
    pub files: Descriptor,
    pub partition_keys: Vec<Column>,
    pub parameters: Properties,
}

/// Where the files of a table or a partition are, and how Hive reads them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Descriptor {
    pub location: String,
    pub columns: Vec<Column>,
    pub input_format: String,
    pub output_format: String,
    pub serde: String,
    pub serde_parameters: Properties,
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub name: String,
    /// As Hive spells it.
    pub ty: String,
    pub comment: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct PartitionRecord {
    pub values: Vec<String>,
    pub files: Descriptor,
}

impl Record {
    /// As Iceberg's own catalogs write it.
    pub(super) fn of_iceberg(folder: String, schema: &Schema, metadata_file: &str) -> Self {
        let files = Descriptor {
            input_format: "org.apache.hadoop.mapred.FileInputFormat".into(),
            output_format: "org.apache.hadoop.mapred.FileOutputFormat".into(),
            ..Descriptor::new(folder, schema)
        };
        Self::external(files, [(TABLE_TYPE, "ICEBERG"), (METADATA_LOCATION, metadata_file)])
    }

    /// As Spark writes a table whose format describes itself. The input format is one that fails on its files, so that
    /// an engine without the format reads no wrong rows.
    pub(super) fn of_folder(folder: String, metadata: &Metadata, format: &str) -> Self {
        let files = Descriptor {
            input_format: "org.apache.hadoop.mapred.SequenceFileInputFormat".into(),
            output_format: "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat".into(),
            serde_parameters: Properties::from([("path".to_string(), folder.clone())]),
            ..Descriptor::new(folder, &metadata.schema)
        };
        let mut record = Self::external(files, [(TABLE_TYPE, format), (PROVIDER, format)]);
        if format == HUDI {
            record.lay_out_for_sync(metadata);
        }
        record
    }

    /// After each commit, Hudi's Spark writer brings the record's columns and partitions up to date, and fails unless
    /// the meta columns come first and the partition keys stand apart.
    fn lay_out_for_sync(&mut self, metadata: &Metadata) {
        let meta_columns = Schema::new(metadata.system_columns.iter().map(|column| column.field.clone()).collect());
        let mut columns = Column::all_of(&meta_columns);
        columns.append(&mut self.files.columns);
        for source in metadata.spec.fields.iter().filter_map(|field| metadata.schema.field(field.source)) {
            if let Some(index) = columns.iter().position(|column| column.name == source.name) {
                self.partition_keys.push(columns.remove(index));
            }
        }
        self.files.columns = columns;
    }

    fn external(files: Descriptor, parameters: [(&str, &str); 2]) -> Self {
        let parameters = parameters.into_iter().chain([("EXTERNAL", "TRUE")]);
        Self {
            files,
            parameters: parameters.map(|(key, value)| (key.into(), value.into())).collect(),
            ..Self::default()
        }
    }

    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.parameters.get(key).map(String::as_str)
    }

    /// The name of the table's format in lower case, if the record gives one.
    pub(super) fn format(&self) -> Option<String> {
        let named = |key| self.parameter(key).map(str::to_lowercase).filter(|name| name != "hive");
        let is_hudi =
            ["org.apache.hudi.", "com.uber.hoodie."].iter().any(|package| self.files.input_format.starts_with(package));
        let format = named(TABLE_TYPE).or(named(PROVIDER)).or(is_hudi.then(|| HUDI.to_string()))?;
        // A provider may be a class, as in `org.apache.hudi`.
        format.rsplit('.').next().map(String::from)
    }

    /// The table's folder. Spark keeps it in `path`, and may put a placeholder where Hive looks.
    pub(super) fn folder(&self) -> &str {
        let path = self.files.serde_parameters.get("path").filter(|_| self.parameters.contains_key(PROVIDER));
        path.unwrap_or(&self.files.location)
    }
}

impl Descriptor {
    fn new(location: String, schema: &Schema) -> Self {
        Self { location, columns: Column::all_of(schema), serde: SIMPLE_SERDE.into(), ..Self::default() }
    }
}

impl Column {
    pub(super) fn all_of(schema: &Schema) -> Vec<Self> {
        let shorten = |text: &String| text.chars().filter(|c| !c.is_control()).take(LONGEST_COMMENT).collect();
        let column = |field: &anylake_table::Field| Self {
            name: field.name.clone(),
            ty: hive_type(&field.ty),
            comment: field.comment.as_ref().map(shorten),
        };
        schema.fields.iter().map(column).collect()
    }
}

/// The nearest type that Hive 2 has. Readers take the true one from the table's own metadata.
fn hive_type(ty: &Type) -> String {
    match ty {
        Type::Void | Type::Time | Type::Uuid => "string".into(),
        Type::Timestamp { .. } => "timestamp".into(),
        Type::Fixed(_) | Type::Variant => "binary".into(),
        Type::Struct(fields) => {
            format!(
                "struct<{}>",
                fields.iter().map(|field| format!("{}:{}", field.name, hive_type(&field.ty))).join(",")
            )
        }
        Type::List(element) => format!("array<{}>", hive_type(&element.ty)),
        Type::Map(entry) => format!("map<{},{}>", hive_type(&entry[0].ty), hive_type(&entry[1].ty)),
        same => same.to_string(),
    }
}

/// A commit to an Iceberg table's record.
#[derive(Clone, Debug)]
pub(crate) struct Repoint {
    pub from: Location,
    pub to: String,
    /// If the commit changes them.
    pub columns: Option<Vec<Column>>,
    /// False if the table's writers have agreed to do without Hive's locks.
    pub locks: bool,
}

impl Repoint {
    /// The parameters that follow `current`, unless those have moved on to another file.
    pub fn apply(&self, current: &Properties) -> Option<Properties> {
        let old =
            current.get(METADATA_LOCATION).filter(|old| Location::parse(old).is_ok_and(|old| old == self.from))?;
        let mut next = current.clone();
        next.retain(|key, _| !DERIVED.contains(&key.as_str()));
        next.insert(PREVIOUS_METADATA_LOCATION.into(), old.clone());
        next.insert(METADATA_LOCATION.into(), self.to.clone());
        Some(next)
    }
}
