//! The interactive shell.

use std::env;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::time::Instant;

use anylake::Session;
use futures::FutureExt;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::DefaultHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Config, Editor, Helper};
use tokio::runtime::Runtime;

use crate::diagnostics::say;
use crate::failure::Failure;
use crate::output::Format;
use crate::script;

const HISTORY_LENGTH: usize = 10_000;

const HELP: &str = "\
End each statement with a semicolon. It may span lines.

  SHOW TABLES;   DESCRIBE t;   DESCRIBE HISTORY t;   SELECT * FROM t VERSION AS OF v;

  Ctrl-C   cancel the statement, or clear the input
  Ctrl-R   search the history
  \\?       show this help
  \\q       leave; so do exit, quit and Ctrl-D";

/// What the user entered.
enum Input<'a> {
    Quit,
    Help,
    UnknownCommand(&'a str),
    Sql(&'a str),
}

impl<'a> Input<'a> {
    fn of(text: &'a str) -> Self {
        let word = text.trim().trim_end_matches(';').trim_end();
        match word.to_ascii_lowercase().as_str() {
            "\\q" | "exit" | "quit" => Self::Quit,
            "\\?" | "help" => Self::Help,
            _ if word.starts_with('\\') => Self::UnknownCommand(word),
            _ => Self::Sql(text),
        }
    }
}

pub fn run(runtime: &Runtime, session: &Session, format: Format) -> Result<(), Failure> {
    let config = Config::builder().max_history_size(HISTORY_LENGTH)?.history_ignore_space(true).build();
    let mut editor = Editor::<SqlEditing, DefaultHistory>::with_config(config)?;
    editor.set_helper(Some(SqlEditing));
    // The shell works without a history, so failing to load or save one is not worth a message.
    let history = history_file();
    let _ = history.as_ref().map(|file| editor.load_history(file));
    say(format_args!("anylake {}. Enter \\? for help, \\q to leave.", env!("CARGO_PKG_VERSION")));
    loop {
        let text = match editor.readline(&format!("anylake:{}> ", session.namespace())) {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        editor.add_history_entry(&text)?;
        let _ = history.as_ref().map(|file| editor.append_history(file));
        match Input::of(&text) {
            Input::Quit => return Ok(()),
            Input::Help => say(HELP),
            Input::UnknownCommand(word) => say(format_args!("error: there is no command {word}; \\? lists them")),
            Input::Sql(sql) => match runtime.block_on(run_until_interrupted(session, sql, format)) {
                Err(failure) if failure.is_closed_pipe() => return Ok(()),
                Err(failure) => failure.report(),
                Ok(()) => {}
            },
        }
    }
}

async fn run_until_interrupted(session: &Session, sql: &str, format: Format) -> Result<(), Failure> {
    tokio::select! {
        // The signal comes first, so that its handler is in place before the statement begins.
        biased;
        _ = tokio::signal::ctrl_c() => {
            say("\ncancelled; a write either landed whole or not at all, as DESCRIBE HISTORY shows");
            Ok(())
        }
        outcome = AssertUnwindSafe(run_timed(session, sql, format)).catch_unwind() => {
            outcome.unwrap_or(Err(Failure::Panic))
        }
    }
}

async fn run_timed(session: &Session, sql: &str, format: Format) -> Result<(), Failure> {
    for statement in anylake::statements(sql) {
        let start = Instant::now();
        let summary = match script::execute(session, &statement, format).await? {
            None => "done".to_string(),
            Some(1) => "1 row".to_string(),
            Some(rows) => format!("{rows} rows"),
        };
        say(format_args!("{summary} in {:.3} s", start.elapsed().as_secs_f64()));
    }
    Ok(())
}

fn history_file() -> Option<PathBuf> {
    env::var_os("ANYLAKE_HISTORY").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".anylake_history")))
}

/// Makes Enter start a new line until the statement has its semicolon.
struct SqlEditing;

impl Validator for SqlEditing {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        Ok(match Input::of(context.input()) {
            Input::Sql(sql) if !sql.trim().is_empty() && !anylake::is_complete(sql) => ValidationResult::Incomplete,
            _ => ValidationResult::Valid(None),
        })
    }
}

impl Completer for SqlEditing {
    type Candidate = String;
}

impl Hinter for SqlEditing {
    type Hint = String;
}

impl Highlighter for SqlEditing {}

impl Helper for SqlEditing {}
