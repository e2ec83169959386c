//! Between records and the structs of `hive_metastore.thrift`, whose field ids are in these modules.

use std::time::{SystemTime, UNIX_EPOCH};

use anylake_catalog::TableName;
use anylake_table::Properties;

use super::wire::{Struct, Value};
use crate::records::{Column, Descriptor, NO_STATISTICS, PartitionRecord, Record};
use crate::service::{COMMENT, LOCATION};

mod database {
    pub const NAME: i16 = 1;
    pub const DESCRIPTION: i16 = 2;
    pub const LOCATION: i16 = 3;
    pub const PARAMETERS: i16 = 4;
}

pub(super) mod table {
    pub const NAME: i16 = 1;
    pub const DATABASE: i16 = 2;
    pub const OWNER: i16 = 3;
    pub const CREATED: i16 = 4;
    pub const DESCRIPTOR: i16 = 7;
    pub const PARTITION_KEYS: i16 = 8;
    pub const PARAMETERS: i16 = 9;
    pub const TYPE: i16 = 12;
}

mod descriptor {
    pub const COLUMNS: i16 = 1;
    pub const LOCATION: i16 = 2;
    pub const INPUT_FORMAT: i16 = 3;
    pub const OUTPUT_FORMAT: i16 = 4;
    pub const SERDE: i16 = 7;
    pub const PARAMETERS: i16 = 10;
}

mod serde_info {
    pub const LIBRARY: i16 = 2;
    pub const PARAMETERS: i16 = 3;
}

mod column {
    pub const NAME: i16 = 1;
    pub const TYPE: i16 = 2;
    pub const COMMENT: i16 = 3;
}

mod partition {
    pub const VALUES: i16 = 1;
    pub const DESCRIPTOR: i16 = 6;
}

pub(super) const EXTERNAL: &str = "EXTERNAL_TABLE";

pub(super) fn user() -> String {
    ["HADOOP_USER_NAME", "USER"].iter().find_map(|name| std::env::var(name).ok()).unwrap_or_else(|| "anylake".into())
}

pub(super) fn is_view(table_type: &str) -> bool {
    table_type.ends_with("_VIEW")
}

pub(super) fn read_database(stored: &Struct) -> Properties {
    let mut properties = stored.properties(database::PARAMETERS);
    let own = [(COMMENT, database::DESCRIPTION), (LOCATION, database::LOCATION)];
    properties.extend(
        own.map(|(key, id)| (key.to_string(), stored.text(id))).into_iter().filter(|(_, text)| !text.is_empty()),
    );
    properties
}

pub(super) fn write_database(name: &str, mut properties: Properties) -> Struct {
    Struct::default()
        .with(database::NAME, name)
        .with_some(database::DESCRIPTION, properties.remove(COMMENT).as_ref())
        .with_some(database::LOCATION, properties.remove(LOCATION).as_ref())
        .with(database::PARAMETERS, &properties)
}

pub(super) fn read_table(stored: &Struct) -> Record {
    Record {
        is_view: is_view(&stored.text(table::TYPE)),
        files: read_descriptor(&stored.child(table::DESCRIPTOR)),
        partition_keys: stored.children(table::PARTITION_KEYS).map(read_column).collect(),
        parameters: stored.properties(table::PARAMETERS),
    }
}

pub(super) fn write_table(name: &TableName, Record { files, partition_keys, mut parameters, .. }: Record) -> Struct {
    let serde =
        Struct::default().with(serde_info::LIBRARY, &files.serde).with(serde_info::PARAMETERS, &files.serde_parameters);
    let descriptor = Struct::default()
        .with(descriptor::COLUMNS, write_columns(&files.columns))
        .with(descriptor::LOCATION, &files.location)
        .with(descriptor::INPUT_FORMAT, &files.input_format)
        .with(descriptor::OUTPUT_FORMAT, &files.output_format)
        .with(descriptor::SERDE, serde)
        .with(descriptor::PARAMETERS, &Properties::new());
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    parameters.insert(NO_STATISTICS.into(), "true".into());
    Struct::default()
        .with(table::NAME, &name.name)
        .with(table::DATABASE, &name.namespace)
        .with(table::OWNER, &user())
        .with(table::CREATED, Value::I32(now.try_into().unwrap_or(i32::MAX)))
        .with(table::DESCRIPTOR, descriptor)
        .with(table::PARTITION_KEYS, write_columns(&partition_keys))
        .with(table::PARAMETERS, &parameters)
        .with(table::TYPE, EXTERNAL)
}

pub(super) fn with_columns(stored: Struct, columns: &[Column]) -> Struct {
    let descriptor = stored.child(table::DESCRIPTOR).with(descriptor::COLUMNS, write_columns(columns));
    stored.with(table::DESCRIPTOR, descriptor)
}

pub(super) fn read_partition(stored: &Struct) -> PartitionRecord {
    PartitionRecord {
        values: stored.texts(partition::VALUES),
        files: read_descriptor(&stored.child(partition::DESCRIPTOR)),
    }
}

fn read_descriptor(stored: &Struct) -> Descriptor {
    let serde = stored.child(descriptor::SERDE);
    Descriptor {
        location: stored.text(descriptor::LOCATION),
        columns: stored.children(descriptor::COLUMNS).map(read_column).collect(),
        input_format: stored.text(descriptor::INPUT_FORMAT),
        output_format: stored.text(descriptor::OUTPUT_FORMAT),
        serde: serde.text(serde_info::LIBRARY),
        serde_parameters: serde.properties(serde_info::PARAMETERS),
    }
}

fn read_column(stored: &Struct) -> Column {
    Column {
        name: stored.text(column::NAME),
        ty: stored.text(column::TYPE),
        comment: Some(stored.text(column::COMMENT)),
    }
}

fn write_columns(columns: &[Column]) -> Vec<Struct> {
    let write = |Column { name, ty, comment }: &Column| {
        Struct::default().with(column::NAME, name).with(column::TYPE, ty).with_some(column::COMMENT, comment.as_ref())
    };
    columns.iter().map(write).collect()
}
