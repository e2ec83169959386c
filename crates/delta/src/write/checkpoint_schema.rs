//! "Checkpoint Schema". Every field is nullable, because each row fills only one action.

use arrow::datatypes::DataType::{Boolean, Int32, Int64, Utf8};
use arrow::datatypes::{DataType, Field, Fields};

/// The columns of a checkpoint, but for the parsed forms in `add`.
pub fn columns(stats_as_json: bool, is_v2: bool) -> Fields {
    let mut add = vec![("modificationTime", Int64), ("tags", string_map()), ("clusteringProvider", Utf8)];
    add.extend(stats_as_json.then_some(("stats", Utf8)));
    let remove = vec![("deletionTimestamp", Int64), ("extendedFileMetadata", Boolean)];
    let mut columns = vec![
        ("add", file_action(add)),
        ("remove", file_action(remove)),
        ("metaData", metadata()),
        ("protocol", protocol()),
        ("txn", structure([("appId", Utf8), ("version", Int64), ("lastUpdated", Int64)])),
        ("domainMetadata", structure([("domain", Utf8), ("configuration", Utf8), ("removed", Boolean)])),
    ];
    if is_v2 {
        let sidecar = [("path", Utf8), ("sizeInBytes", Int64), ("modificationTime", Int64), ("tags", string_map())];
        columns.push(("checkpointMetadata", structure([("version", Int64), ("tags", string_map())])));
        columns.push(("sidecar", structure(sidecar)));
    }
    fields(columns)
}

fn file_action(particular: Vec<(&str, DataType)>) -> DataType {
    let vector = [
        ("storageType", Utf8),
        ("pathOrInlineDv", Utf8),
        ("offset", Int32),
        ("sizeInBytes", Int32),
        ("cardinality", Int64),
    ];
    let common = [
        ("path", Utf8),
        ("partitionValues", string_map()),
        ("size", Int64),
        ("dataChange", Boolean),
        ("deletionVector", structure(vector)),
        ("baseRowId", Int64),
        ("defaultRowCommitVersion", Int64),
    ];
    structure(common.into_iter().chain(particular))
}

fn metadata() -> DataType {
    structure([
        ("id", Utf8),
        ("name", Utf8),
        ("description", Utf8),
        ("format", structure([("provider", Utf8), ("options", string_map())])),
        ("schemaString", Utf8),
        ("partitionColumns", string_list()),
        ("configuration", string_map()),
        ("createdTime", Int64),
    ])
}

fn protocol() -> DataType {
    structure([
        ("minReaderVersion", Int32),
        ("minWriterVersion", Int32),
        ("readerFeatures", string_list()),
        ("writerFeatures", string_list()),
    ])
}

pub fn fields<'a>(members: impl IntoIterator<Item = (&'a str, DataType)>) -> Fields {
    members.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect()
}

pub fn structure<'a>(members: impl IntoIterator<Item = (&'a str, DataType)>) -> DataType {
    DataType::Struct(fields(members))
}

fn string_list() -> DataType {
    DataType::List(Field::new("element", Utf8, true).into())
}

fn string_map() -> DataType {
    let entry = vec![Field::new("key", Utf8, false), Field::new("value", Utf8, true)];
    DataType::Map(Field::new_struct("key_value", entry, false).into(), false)
}
