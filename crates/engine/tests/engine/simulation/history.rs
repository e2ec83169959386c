//! What the clients were told, and whether a table that runs one statement at a time could have told them that.

use std::collections::HashSet;
use std::fmt;

use super::statement::{Rows, Statement};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done(String),
    /// It must have changed nothing.
    Failed(String),
    /// It may take effect at any time after its start, or never.
    Unknown,
}

impl Outcome {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Done(_) => "done",
            Self::Failed(_) => "failed",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub client: usize,
    pub statement: Statement,
    pub start: u64,
    pub end: u64,
    pub outcome: Outcome,
    /// Whether one of its own requests met a fault.
    pub met_fault: bool,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { client, statement, start, end, outcome, met_fault } = self;
        let fault = if *met_fault { ", with faults" } else { "" };
        write!(f, "{start:>7} to {end:>7} ms  client {client}  {statement:?}{fault}: {outcome:?}")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Violation {
    /// No order of the statements explains their answers: a commit was lost or doubled, or a row is wrong.
    NotSerial,
    /// A statement failed although the store served all of its requests.
    NeedlessFailure,
    Hang,
    Panic,
}

pub fn judge(rows: &Rows, history: &[Event]) -> Option<Violation> {
    let effective: Vec<_> = history.iter().filter(|event| !matches!(event.outcome, Outcome::Failed(_))).collect();
    if !can_follow(rows, &effective, 0, &mut HashSet::new()) {
        return Some(Violation::NotSerial);
    }
    let was_vacuumed = history.iter().any(|event| event.statement == Statement::Vacuum);
    let is_excused = |event: &Event| event.met_fault || (event.statement == Statement::Restore && was_vacuumed);
    let fails_needlessly = |event: &Event| !matches!(event.outcome, Outcome::Done(_)) && !is_excused(event);
    history.iter().any(fails_needlessly).then_some(Violation::NeedlessFailure)
}

/// Whether the events that are not in the set `placed` can follow `rows` in some order. One that ended before another
/// started must come first.
fn can_follow(rows: &Rows, events: &[&Event], placed: u64, tried: &mut HashSet<(u64, Rows)>) -> bool {
    let open = || events.iter().enumerate().filter(|(index, _)| placed & 1 << index == 0);
    let ends = open().filter(|(_, event)| event.outcome != Outcome::Unknown).map(|(_, event)| event.end);
    let Some(first_end) = ends.min() else { return true };
    tried.insert((placed, rows.clone()))
        && open().filter(|(_, event)| event.start < first_end).any(|(index, event)| {
            let (after, expected) = event.statement.apply(rows);
            let fits = expected.is_none_or(|answer| [Outcome::Done(answer), Outcome::Unknown].contains(&event.outcome));
            fits && can_follow(&after, events, placed | 1 << index, tried)
        })
}

#[test]
fn the_judge_knows_a_wrong_history() {
    let verdict = |insert: Outcome, select_start, seen: &str| {
        let event = |statement, start, outcome| Event {
            client: 0,
            statement,
            start,
            end: start + 10,
            outcome,
            met_fault: true,
        };
        let select = event(Statement::Select, select_start, Outcome::Done(seen.into()));
        judge(&Vec::new(), &[event(Statement::Insert(7), 0, insert), select])
    };
    let (done, failed) = (|| Outcome::Done("1".into()), || Outcome::Failed(String::new()));
    for (insert, start, seen) in [(done(), 5, ""), (done(), 5, "7,0"), (Outcome::Unknown, 20, ""), (failed(), 20, "")] {
        assert_eq!(verdict(insert, start, seen), None);
    }
    for (insert, seen) in [(done(), ""), (Outcome::Unknown, "7,0;7,0"), (failed(), "7,0")] {
        assert_eq!(verdict(insert, 20, seen), Some(Violation::NotSerial));
    }
}
