//! A deterministic simulation: sessions of the real engine race on an object store that misbehaves.
//!
//! One seed chooses the table, the statements, every delay and every fault. Everything runs on one thread, by a clock
//! that jumps ahead whenever all are waiting. What the sessions were told must fit some serial order of the statements.
//!
//! Start at [`Scenario`]; `network` is the store, and `history` the judge.

mod bucket;
mod fixture;
mod history;
mod network;
mod sabotage;
mod scenario;
mod statement;
mod weather;
pub mod world;

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};

use self::fixture::{Fixture, MODES, Shape};
use self::history::Violation;
use self::sabotage::Sabotage;
use self::scenario::Scenario;
use self::statement::Statement;
use self::weather::{Fate, Weather};
use crate::chosen_seeds;

#[test]
fn every_history_is_serial() {
    let seeds = chosen_seeds().unwrap_or(0..42);
    let (mut failed, mut tally) = (Vec::new(), BTreeMap::<String, usize>::new());
    for seed in seeds.clone() {
        let run = Scenario::of_seed(seed).run();
        let outcomes = run.history.iter().map(|event| format!("statements {}", event.outcome.name()));
        let fates = run.requests.iter().map(|request| format!("requests {:?}", request.fate));
        outcomes.chain(fates).for_each(|name| *tally.entry(name).or_default() += 1);
        if seeds.end - seeds.start == 1 {
            println!("{}\n{run}", run.requests.iter().join("\n"));
        } else if run.violation.is_some() {
            println!("seed {seed}: {run}");
        }
        failed.extend(run.violation.map(|_| seed));
    }
    println!("seeds {seeds:?}: {tally:#?}");
    assert!(failed.is_empty(), "replay one of these with ANYLAKE_SEEDS: {failed:?}");
}

#[test]
fn a_seed_replays_request_for_request() {
    for seed in chosen_seeds().unwrap_or(100..107) {
        let [first, second] = [(); 2].map(|()| Scenario::of_seed(seed).run());
        let difference = first.requests.iter().zip_longest(&second.requests).find(|pair| {
            let (first, second) = pair.clone().left_and_right();
            first != second
        });
        assert_eq!(difference, None, "seed {seed}");
        assert_eq!(first.history, second.history, "seed {seed}");
    }
}

/// Some ordinary seed of the format must show the sabotage, show it again, and be sound without it.
fn assert_caught(sabotage: Sabotage, format: &str) {
    let sabotaged = |seed| Scenario { sabotage: Some(sabotage), ..Scenario::of_seed(seed) }.run();
    let suits = |seed: &u64| {
        let scenario = Scenario::of_seed(*seed);
        scenario.fixture.mode.format == format && (scenario.weather == Weather::Calm) != sabotage.needs_faults()
    };
    let mut runs = (0..1000).filter(suits).map(|seed| (seed, sabotaged(seed)));
    let caught = runs.find(|(_, run)| run.violation == Some(Violation::NotSerial));
    let (seed, run) = caught.unwrap_or_else(|| panic!("{sabotage:?} went unnoticed on {format}"));
    assert_eq!(sabotaged(seed).history, run.history);
    assert_eq!(Scenario::of_seed(seed).run().violation, None);
}

#[test]
fn it_fails_without_the_conflict_check() {
    for format in ["iceberg", "delta", "hudi"] {
        assert_caught(Sabotage::NoConflictCheck, format);
    }
}

/// Not on Hudi: no other writer has a right to the name of its commit, so it would only report an unknown outcome.
#[test]
fn it_fails_without_the_read_back() {
    for format in ["iceberg", "delta"] {
        assert_caught(Sabotage::NoReadBack, format);
    }
}

/// Each kind of statement meets each fate at its Nth request, for every N. Unless `ANYLAKE_EVERY_STEP` is set, only a
/// sample of those cases runs.
#[test]
fn a_failure_at_any_step_leaves_the_old_or_the_new_version() {
    use Statement::*;
    let stride = if std::env::var_os("ANYLAKE_EVERY_STEP").is_some() { 1 } else { 97 };
    let statements = [
        Create,
        Insert(10),
        Increment(2),
        Delete(2),
        Merge(2),
        Overwrite(10),
        AddColumn(10),
        Optimize,
        Restore,
        Vacuum,
    ];
    let (mut cases, mut failed) = (0, 0);
    for (mode, statement) in iproduct!(0..MODES.len(), statements) {
        let fixture = Fixture::get(mode, if statement == Create { Shape::Absent } else { Shape::Plain });
        let scenario = |weather| Scenario { seed: 0, fixture, clients: vec![vec![statement]], weather, sabotage: None };
        let calm = scenario(Weather::Calm).run();
        assert_eq!(calm.violation, None, "{calm}");
        let steps = calm.requests.iter().filter(|request| request.client == 0).count();
        for (step, fate) in iproduct!(0..steps, [Fate::Fails, Fate::LosesReply, Fate::Crash]) {
            cases += 1;
            if cases % stride == 0 {
                let run = scenario(Weather::OneFault { step, fate }).run();
                if run.violation.is_some() {
                    println!("{}: {run}", run.requests.iter().filter(|request| request.fate == fate).take(1).join(""));
                    failed += 1;
                }
            }
        }
    }
    println!("{} of {cases} cases ran", cases / stride);
    assert_eq!(failed, 0);
}
