//! The bar that a long statement shows on a terminal.

use std::sync::LazyLock;
use std::time::Duration;

use anylake::Progress;
use indicatif::{HumanCount, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use tokio::time::{Instant, sleep};

const QUIET_START: Duration = Duration::from_millis(700);
const TICK: Duration = Duration::from_millis(100);

/// It draws on standard error, and only if that is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Shows the statement's progress for as long as `work` runs.
pub async fn shown_during<T>(progress: &Progress, start: Instant, work: impl Future<Output = T>) -> T {
    tokio::select! {
        outcome = work => outcome,
        never = draw(progress, start) => match never {},
    }
}

/// Takes the bar off the screen while `print` runs.
pub fn hidden_during<T>(print: impl FnOnce() -> T) -> T {
    BARS.suspend(print)
}

async fn draw(progress: &Progress, start: Instant) -> std::convert::Infallible {
    tokio::time::sleep_until(start + QUIET_START).await;
    let bar = BARS.add(ProgressBar::no_length().with_elapsed(start.elapsed()).with_finish(ProgressFinish::AndClear));
    loop {
        let (read, expected) = (progress.rows_read(), progress.rows_expected());
        let template = match expected {
            Some(_) => "{spinner} {elapsed} {bar:24} {percent}% {wide_msg}",
            None => "{spinner} {elapsed} {wide_msg}",
        };
        bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner()));
        bar.update(|state| {
            state.set_len(expected.unwrap_or(read));
            state.set_pos(read);
        });
        bar.set_message(if read == 0 { "working".to_string() } else { format!("{} rows read", HumanCount(read)) });
        sleep(TICK).await;
    }
}
