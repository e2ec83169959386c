//! Runs the sqllogictest files of this folder. `README.md` says how to write one.

mod database;
mod mode;
mod script;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use sqllogictest::harness::{Arguments, Failed, Trial, glob, run};

use crate::mode::{MODES, Mode};

/// Planning recurses, and unoptimised frames are large.
const STACK_SIZE: usize = 32 << 20;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut trials = Vec::new();
    // Cargo runs a test in its package's folder.
    for file in glob("*/**/*.slt")? {
        let file = file?;
        let name = file.with_extension("").display().to_string();
        if file.starts_with("common") {
            trials.extend(MODES.iter().map(|mode| trial(format!("{name}::{}", mode.name), &file, Some(mode))));
        } else {
            trials.push(trial(name, &file, MODES.iter().find(|mode| file.starts_with(mode.format))));
        }
    }
    Ok(run(&Arguments::from_args(), trials).exit_code())
}

fn trial(name: String, file: &Path, mode: Option<&'static Mode>) -> Trial {
    let file = file.to_path_buf();
    Trial::test(name, move || {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(move || run_file(file, mode))?;
        thread.join().unwrap_or_else(|_| Err("the engine panicked".into()))
    })
}

fn run_file(file: PathBuf, mode: Option<&Mode>) -> Result<(), Failed> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .thread_stack_size(STACK_SIZE)
        .enable_all()
        .build()?;
    runtime.block_on(script::run(&file, mode))
}
