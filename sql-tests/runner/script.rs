//! Runs one file: fills in its variables, and runs each query with pruning on and off.

use std::collections::HashMap;
use std::future::ready;
use std::path::Path;

use sqllogictest::harness::Failed;
use sqllogictest::{
    Control, DefaultColumnType, QueryExpect, Record, RecordOutput, Runner, StatementExpect, parse_file,
};

use crate::catalog;
use crate::database::Database;
use crate::mode::Mode;
use crate::scratch::{self, Scratch};

type Step = Record<DefaultColumnType>;

pub async fn run(file: &Path, mode: Option<&Mode>) -> Result<(), Failed> {
    let folder = Scratch::new()?;
    let scratch = &folder.location;
    let warehouse = format!("{scratch}/warehouse");
    let mut runner = Runner::new(|| ready(Database::open(&warehouse)));
    let mut variables = Variables::default();
    variables.set("warehouse", &warehouse);
    variables.set("scratch", scratch);
    if scratch::store().is_none() {
        runner.add_label(scratch::LOCAL_DISK);
    }
    if catalog::chosen().is_some() {
        runner.add_label(catalog::LABEL);
    }
    if let Some(mode) = mode {
        variables.set("format", mode.format);
        variables.set("mode", mode.name);
        variables.set("properties", mode.properties);
        [mode.format, mode.name, mode.family].iter().for_each(|label| runner.add_label(label));
    }
    for step in parse_file(file)? {
        let step = variables.fill_in(count_as_query(step));
        match (&step, runner.run_async(step.clone()).await?) {
            (Record::Halt { .. }, _) => return Err("`halt` would leave the rest of the file untested".into()),
            (Record::Let { variables: names, .. }, RecordOutput::Let { values, .. }) => {
                names.iter().zip(values).for_each(|(name, value)| variables.set(name, &value));
            }
            _ => {}
        }
        if let Some(steps) = without_pruning(&step) {
            runner.run_multi_async(steps).await.map_err(|error| format!("with pruning off: {error}"))?;
        }
    }
    Ok(())
}

/// `statement count N` is a query whose one value, `num_affected_rows`, is N.
fn count_as_query(step: Step) -> Step {
    let Record::Statement { loc, conditions, connection, sql, expected: StatementExpect::Count(count), retry } = step
    else {
        return step;
    };
    let results = vec![count.to_string()];
    let expected = QueryExpect::Results { types: Vec::new(), sort_mode: None, result_mode: None, label: None, results };
    Record::Query { loc, conditions, connection, sql, expected, retry }
}

/// The steps that run a plain query once more, with pruning off.
fn without_pruning(step: &Step) -> Option<[Step; 3]> {
    let Record::Query { loc, conditions, connection, sql, expected: QueryExpect::Results { .. }, .. } = step else {
        return None;
    };
    let set = |pruning: bool| Record::Statement {
        loc: loc.clone(),
        conditions: conditions.clone(),
        connection: connection.clone(),
        sql: format!("SET anylake.pruning = {pruning}"),
        expected: StatementExpect::Ok,
        retry: None,
    };
    let text = sql.trim_start().to_ascii_uppercase();
    let is_query = ["SELECT", "WITH", "FROM", "TABLE", "("].iter().any(|start| text.starts_with(start));
    is_query.then(|| [set(false), step.clone(), set(true)])
}

/// Only `${name}` is special, so that `$` and `\` mean in a test what they mean in SQL.
#[derive(Default)]
struct Variables(HashMap<String, String>);

impl Variables {
    fn set(&mut self, name: &str, value: &str) {
        self.0.insert(format!("${{{name}}}"), value.to_string());
    }

    fn fill_in(&self, mut step: Step) -> Step {
        let texts = match &mut step {
            Record::Query { sql, expected: QueryExpect::Results { results, .. }, .. } => {
                results.iter_mut().chain([sql]).collect()
            }
            Record::Query { sql, .. } | Record::Statement { sql, .. } | Record::Let { sql, .. } => vec![sql],
            Record::System { command, .. } => vec![command],
            Record::Control(Control::Substitution(_)) => return Record::Newline,
            _ => Vec::new(),
        };
        for text in texts {
            *text = self.0.iter().fold(text.clone(), |text, (name, value)| text.replace(name, value));
        }
        step
    }
}
