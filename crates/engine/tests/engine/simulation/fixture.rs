//! The tables on which runs begin. Each is made once, and is old enough for `VACUUM` to find work in it.

use std::sync::{Arc, OnceLock};

use anylake_engine::Session;

use super::bucket::Bucket;
use super::network::Network;
use super::scenario::session_on;
use super::statement::{Rows, Statement};
use super::weather::Weather;
use super::world::{Clock, simulate};
use crate::run;

/// The start of 2030, when the tables are made.
const MADE_AT: i64 = 1_893_456_000_000;
/// Forty days later, when the runs begin.
pub const USED_AT: i64 = MADE_AT + 40 * 86_400_000;

#[derive(Debug)]
pub struct Mode {
    pub name: &'static str,
    pub format: &'static str,
    properties: &'static str,
}

pub static MODES: [Mode; 7] = [
    Mode { name: "iceberg-cow", format: "iceberg", properties: "'format-version' = '2'" },
    Mode {
        name: "iceberg-positions",
        format: "iceberg",
        properties: "'format-version' = '2', 'write.delete.mode' = 'merge-on-read', \
                     'write.update.mode' = 'merge-on-read', 'write.merge.mode' = 'merge-on-read'",
    },
    Mode {
        name: "iceberg-vectors",
        format: "iceberg",
        properties: "'format-version' = '3', 'write.delete.mode' = 'merge-on-read', \
                     'write.update.mode' = 'merge-on-read', 'write.merge.mode' = 'merge-on-read'",
    },
    Mode { name: "delta-cow", format: "delta", properties: "'delta.enableDeletionVectors' = 'false'" },
    Mode { name: "delta-vectors", format: "delta", properties: "'delta.enableDeletionVectors' = 'true'" },
    Mode { name: "hudi-cow", format: "hudi", properties: "'type' = 'cow'" },
    Mode { name: "hudi-mor", format: "hudi", properties: "'type' = 'mor'" },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// There is no table yet.
    Absent,
    /// Unpartitioned, and compacted once.
    Plain,
    /// On Hudi it also has a key.
    Partitioned,
}

#[derive(Debug)]
pub struct Fixture {
    pub mode: &'static Mode,
    pub shape: Shape,
    pub bucket: Bucket,
    pub rows: Rows,
    pub first_version: String,
}

impl Fixture {
    /// `mode` is a place in [`MODES`].
    pub fn get(mode: usize, shape: Shape) -> &'static Self {
        static MADE: [[OnceLock<Fixture>; 3]; MODES.len()] = [const { [const { OnceLock::new() }; 3] }; MODES.len()];
        MADE[mode][shape as usize].get_or_init(|| simulate(|| Self::make(&MODES[mode], shape)).unwrap())
    }

    async fn make(mode: &'static Mode, shape: Shape) -> Self {
        let mut made = Self { mode, shape, bucket: Bucket::default(), rows: Rows::new(), first_version: String::new() };
        if shape == Shape::Absent {
            return made;
        }
        let network = Network::new(Bucket::default(), Clock::starting_at(MADE_AT), u64::MAX);
        let connection = network.connect(0, Weather::Calm);
        let session = session_on(&connection, Arc::new(connection.clone()), crate::formats());
        made.apply(&session, Statement::Create).await;
        made.first_version = run(&session, "SELECT version FROM (DESCRIBE HISTORY t)").await;
        made.apply(&session, Statement::Increment(1)).await;
        if shape == Shape::Plain {
            made.apply(&session, Statement::Optimize).await;
        }
        made.apply(&session, Statement::Insert(4)).await;
        network.bucket.put(&"default/t/orphan.parquet".into(), "x".into(), Default::default(), MADE_AT).unwrap();
        Self { bucket: network.bucket.fork(), ..made }
    }

    async fn apply(&mut self, session: &Session, statement: Statement) {
        run(session, &statement.sql(self)).await;
        self.rows = statement.apply(&self.rows).0;
    }

    /// The clauses of `CREATE TABLE`. What a format does every so many commits, it does here every few.
    pub fn clauses(&self) -> String {
        let Mode { format, properties, .. } = self.mode;
        let upkeep = match *format {
            "iceberg" => "'commit.manifest.min-count-to-merge' = '3'",
            "delta" => "'delta.checkpointInterval' = '2'",
            _ => "'hoodie.keep.min.commits' = '4', 'hoodie.keep.max.commits' = '5'",
        };
        let (partitioning, key) = match (self.shape, *format) {
            (Shape::Partitioned, "hudi") => ("PARTITIONED BY (p)", ", 'primaryKey' = 'id'"),
            (Shape::Partitioned, _) => ("PARTITIONED BY (p)", ""),
            _ => ("", ""),
        };
        format!("USING {format} {partitioning} TBLPROPERTIES ({properties}, {upkeep}{key})")
    }
}
