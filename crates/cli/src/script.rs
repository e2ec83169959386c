//! Running `-c`, `-f` and standard input.

use std::{fs, io};

use anylake::{Session, Statement};

use crate::arguments::Source;
use crate::failure::Failure;
use crate::output::{self, Format};

/// Runs every statement in order, and stops at the first that fails.
pub async fn run(session: &Session, sources: Vec<Source>, format: Format) -> Result<(), Failure> {
    // All are read first, so that a mistyped file name does not leave the job half done.
    let scripts: Vec<String> = sources.iter().map(read).collect::<Result<_, _>>()?;
    let mut statements = sources
        .iter()
        .zip(&scripts)
        .flat_map(|(source, script)| anylake::statements(script).map(move |statement| (source, statement)))
        .peekable();
    while let Some((source, statement)) = statements.next() {
        match (execute(session, &statement, format).await, source) {
            // The reader has all that it wants, and nothing is left undone.
            (Err(failure), _) if failure.is_closed_pipe() && statements.peek().is_none() => {}
            (Err(Failure::Statement(cause)), Source::File(file)) => {
                return Err(Failure::InFile { file: file.clone(), cause });
            }
            (Err(failure), _) => return Err(failure),
            (Ok(_), _) => {}
        }
    }
    Ok(())
}

/// Runs one statement and prints its result. Gives the number of rows, if it has a result.
pub async fn execute(session: &Session, statement: &Statement<'_>, format: Format) -> Result<Option<usize>, Failure> {
    output::print(session.execute(statement).await?, format).await
}

fn read(source: &Source) -> Result<String, Failure> {
    let (text, name) = match source {
        Source::Command(sql) => return Ok(sql.clone()),
        Source::File(path) => (fs::read_to_string(path), path.display().to_string()),
        Source::StandardInput => (io::read_to_string(io::stdin()), "standard input".to_string()),
    };
    let text = text.map_err(|error| Failure::Usage(format!("cannot read {name}: {error}")))?;
    Ok(text.trim_start_matches('\u{feff}').to_string())
}
