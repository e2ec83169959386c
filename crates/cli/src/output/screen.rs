//! Standard output, when it is a terminal.

use std::env;
use std::io::{self, IsTerminal, Write};
use std::process::{Command, Stdio};

use terminal_size::{Height, Width, terminal_size_of};

use super::escape_controls;

/// The statuses with which a shell says that it could not run a program.
const NOT_RUN: [i32; 2] = [126, 127];

#[derive(Clone, Copy, Debug)]
pub(super) struct Screen {
    pub width: usize,
    pub height: usize,
}

impl Screen {
    pub fn of_standard_output() -> Option<Self> {
        io::stdout().is_terminal().then(|| {
            let (Width(width), Height(height)) = terminal_size_of(io::stdout()).unwrap_or((Width(80), Height(24)));
            Self { width: width.into(), height: height.into() }
        })
    }

    /// Shows `text` in the user's pager, if it is taller than the window and there is one. Says whether it did.
    pub fn page(self, text: &str) -> bool {
        let pager = env::var("ANYLAKE_PAGER").or_else(|_| env::var("PAGER")).unwrap_or_else(|_| "less".to_string());
        if text.lines().count() + 2 <= self.height || pager.trim().is_empty() {
            return false;
        }
        let mut command = Command::new("sh");
        // These make `less` show colours, leave long lines whole, and leave the text on the screen.
        command.args(["-c", &pager]).env("LESS", env::var_os("LESS").unwrap_or("FRSX".into()));
        let Ok(mut child) = command.stdin(Stdio::piped()).spawn() else { return false };
        // The user may leave the pager before it has read everything.
        let _ = child.stdin.take().map(|mut input| input.write_all(text.as_bytes()));
        child.wait().is_ok_and(|status| status.code().is_none_or(|code| !NOT_RUN.contains(&code)))
    }
}

/// Standard output for the formats that do not escape what a terminal would obey. They flush after whole rows.
#[derive(Default)]
pub(super) struct Disarmed(Vec<u8>);

impl Write for Disarmed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let text = escape_controls(&String::from_utf8_lossy(&self.0), &['\n']);
        self.0.clear();
        io::stdout().write_all(text.as_bytes())?;
        io::stdout().flush()
    }
}
