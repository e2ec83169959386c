//! The ways in which a run ends badly, and the exit status of each.

use std::io::{self, ErrorKind};
use std::process::ExitCode;

use anylake::datafusion::arrow::error::ArrowError;

use crate::diagnostics;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Usage(String),

    #[error(transparent)]
    Statement(#[from] anylake::Error),

    #[error("{}: {cause}", .file.display())]
    InFile { file: std::path::PathBuf, cause: anylake::Error },

    #[error("cannot print the result: {0}")]
    Unprintable(ArrowError),

    #[error(transparent)]
    Io(#[from] io::Error),

    #[error(transparent)]
    Terminal(#[from] rustyline::error::ReadlineError),

    #[error("anylake has a bug, described above; please report it")]
    Panic,
}

impl Failure {
    /// Whether whoever was reading the output has gone.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Io(error) if error.kind() == ErrorKind::BrokenPipe)
    }

    pub fn report(&self) {
        if !self.is_closed_pipe() {
            diagnostics::say(format_args!("error: {self}"));
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(if let Self::Usage(_) = self { 2 } else { 1 })
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, cause) => Self::Io(cause),
            other => Self::Unprintable(other),
        }
    }
}
