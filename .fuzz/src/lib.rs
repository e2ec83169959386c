//! Fuzzing a format through its public traits. An input takes the place of one metadata file of a sound table: its
//! first byte says which, and the rest is the content.

#[path = "../../crates/engine/tests/engine/damage/reading.rs"]
mod reading;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anylake_storage::object_store::memory::InMemory;
use anylake_storage::{Location, Storage};
use anylake_table::{Environment, Format};
use futures::TryStreamExt;
use tokio::runtime::{Builder, Runtime};

struct Target {
    runtime: Runtime,
    format: &'static dyn Format,
    environment: Environment,
    table: Location,
    /// The metadata files, in order of name, as they were written.
    files: Vec<(Location, Vec<u8>)>,
}

static TARGET: OnceLock<Target> = OnceLock::new();

/// Copies the format's table from `.fuzz/warehouse` into memory, and its metadata files into the corpus.
pub fn prepare(format: &'static dyn Format) {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let on_disk = Location::parse(here.join("warehouse/default").join(format.name()).to_str().unwrap()).unwrap();
    let table = Location::parse("memory://lake/table").unwrap();
    let storage = Storage::default().with_store(&table, Arc::new(InMemory::new()));
    let runtime = Builder::new_current_thread().enable_time().build().unwrap();
    let (environment, mut files) = (Environment::new(storage.clone()), Vec::new());
    runtime.block_on(async {
        for file in storage.list_all(&on_disk).try_collect::<Vec<_>>().await.unwrap() {
            let copy = table.join(file.location.relative_to(&on_disk).unwrap());
            let content = storage.get(&file.location).await.unwrap();
            storage.put(&copy, content.clone()).await.unwrap();
            if !content.is_empty() && !copy.name().ends_with(".parquet") {
                files.push((copy, content.to_vec()));
            }
        }
        let read = reading::read_metadata(&environment, format, &table).await.unwrap();
        assert_eq!(read, 1, "make the tables first, as .fuzz/README.md says");
    });
    files.sort();

    let corpus = here.join("corpus").join(format.name());
    std::fs::create_dir_all(&corpus).unwrap();
    for (index, (file, content)) in (0..).zip(&files) {
        let seed = if file.name().ends_with(".avro") { uncompressed(content) } else { content.clone() };
        std::fs::write(corpus.join(format!("sound-{index}")), [vec![index], seed].concat()).unwrap();
    }
    TARGET.get_or_init(|| Target { runtime, format, environment, table, files });
}

/// The same Avro file, with records that a mutation can reach.
fn uncompressed(file: &[u8]) -> Vec<u8> {
    let records = apache_avro::Reader::new(file).unwrap();
    let schema = records.writer_schema().clone();
    let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
    for record in records {
        writer.append_value(record.unwrap()).unwrap();
    }
    writer.into_inner().unwrap()
}

/// Any error is a fair answer. A panic, a hang or a vast allocation is not.
pub fn read(input: &[u8]) {
    let (Some(target), Some((choice, content))) = (TARGET.get(), input.split_first()) else { return };
    let Target { runtime, format, environment, table, files } = target;
    let (file, sound) = &files[usize::from(*choice) % files.len()];
    runtime.block_on(async {
        environment.storage.put(file, content.to_vec().into()).await.unwrap();
        drop(reading::read_metadata(environment, *format, table).await);
        environment.storage.put(file, sound.clone().into()).await.unwrap();
    });
}
