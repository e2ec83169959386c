//! What the line editor asks of us while a statement is typed.

use std::borrow::Cow;
use std::time::Duration;

use anylake::Session;
use rustyline::completion::{Completer, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};
use tokio::runtime::Handle;

use super::{as_script, completion};
use crate::lexer;
use crate::script::{self, Step};
use crate::style::{Ink, Style};

/// How long Tab waits for a catalog.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Editing {
    pub session: Session,
    pub runtime: Handle,
}

/// Enter starts a new line until the statement has its semicolon.
impl Validator for Editing {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let input = as_script(context.input());
        // A string that a typographic quote was meant to close would never end. Running it names the cause.
        let is_pasted = input.contains(['‘', '’']) && input.trim_end().ends_with(';');
        Ok(match script::steps(input).last() {
            Some(Step::Sql(sql)) if !anylake::is_complete(sql) && !is_pasted => ValidationResult::Incomplete,
            _ => ValidationResult::Valid(None),
        })
    }
}

impl Completer for Editing {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let search = async { tokio::time::timeout(PATIENCE, completion::complete(&self.session, line, cursor)).await };
        Ok(self.runtime.block_on(search).unwrap_or((cursor, Vec::new())))
    }
}

impl Highlighter for Editing {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        lexer::highlight(line, Style::of(true)).into()
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        Style::of(true).paint(Ink::Bold, prompt).into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind == CmdKind::Other
    }
}

impl Hinter for Editing {
    type Hint = String;
}

impl Helper for Editing {}
