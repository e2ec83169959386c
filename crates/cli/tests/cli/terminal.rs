//! The shell, on a pseudo-terminal.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::Desk;

/// Only so that a broken shell fails the test instead of hanging it.
const PATIENCE: Duration = Duration::from_secs(120);

struct Terminal {
    shell: Child,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    unread: String,
}

impl Terminal {
    fn open(desk: &Desk, format: &str) -> Self {
        let size = Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).expect("a pseudo-terminal");
        let end = || pty.slave.try_clone().expect("a descriptor");
        let mut command = desk.command(&["--format", format]);
        let shell = command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end()).spawn().expect("it starts");
        let keyboard = File::from(pty.master);
        let (mut output, (sender, screen)) = (keyboard.try_clone().expect("a descriptor"), channel());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        let mut terminal = Self { shell, keyboard, screen, unread: String::new() };
        terminal.expect("anylake:default> ");
        terminal
    }

    /// Waits for `text`, and forgets everything up to its end.
    fn expect(&mut self, text: &str) {
        while !self.unread.contains(text) {
            let bytes = self.screen.recv_timeout(PATIENCE);
            assert!(bytes.is_ok(), "waited for {text:?}, and saw {:?}", self.unread);
            self.unread.push_str(&String::from_utf8_lossy(&bytes.unwrap_or_default()));
        }
        self.unread = self.unread.split_once(text).unwrap_or_default().1.to_string();
    }

    /// Types `keys`, and waits for each of `replies` in turn.
    fn enter(&mut self, keys: &str, replies: &[&str]) {
        self.keyboard.write_all(keys.as_bytes()).expect("the shell listens");
        replies.iter().for_each(|reply| self.expect(reply));
    }

    fn leave(mut self, keys: &str) {
        self.enter(keys, &[]);
        assert_eq!(self.shell.wait().expect("the shell ends").code(), Some(0));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill();
    }
}

#[test]
fn the_shell_outlives_errors_and_shows_its_namespace() {
    let desk = Desk::new();
    let mut terminal = Terminal::open(&desk, "table");
    terminal.enter("SELEC 1;\r", &["error: ", "> "]);
    terminal.enter("\\nope\r", &["there is no command", "> "]);
    terminal.enter("half a thought\x03", &["\n", "> "]);
    terminal.enter("SELECT 6 *\r7 AS n;\r", &["│ 42 │", "1 row in", "> "]);
    terminal.enter("CREATE NAMESPACE Sales; USE sales;\r", &["anylake:Sales> "]);
    terminal.leave("\\q\r");
}

#[test]
fn history_is_there_in_the_next_shell() {
    let desk = Desk::new();
    let mut terminal = Terminal::open(&desk, "table");
    terminal.enter("SELECT 40 +\r2 AS n;\r", &["1 row in", "> "]);
    terminal.leave("\x04");
    assert!(fs::read_to_string(desk.path(".anylake_history")).unwrap().contains("SELECT 40"));

    let mut terminal = Terminal::open(&desk, "table");
    terminal.enter("\x1b[A\r", &["│ 42 │", "1 row in", "> "]);
    terminal.leave("exit\r");
}

#[test]
fn an_interrupt_cancels_the_statement_and_not_the_shell() {
    let desk = Desk::new();
    let mut terminal = Terminal::open(&desk, "csv");
    for endless in ["SELECT sum(n % 2) FROM range(1000000000000000) AS r(n)", "SELECT * FROM range(1000000000000000)"] {
        terminal.enter(&format!("SELECT 1; {endless};\r"), &["1 row in"]);
        kill(Pid::from_raw(terminal.shell.id() as i32), Signal::SIGINT).unwrap();
        terminal.enter("", &["cancelled", "> "]);
    }
    terminal.enter("SELECT 6 * 7 AS n;\r", &["n\r\n42\r\n", "> "]);
    terminal.leave("quit;\r");
}
