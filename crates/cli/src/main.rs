//! The `anylake` binary: a shell on a terminal, and a script runner everywhere else.
//!
//! It does nothing that an application could not do through the `anylake` crate. Start at [`run`].

mod arguments;
mod diagnostics;
mod failure;
mod output;
mod repl;
mod script;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anylake::Session;
use tokio::runtime::{Builder, Runtime};

use crate::arguments::{Arguments, Source};
use crate::failure::Failure;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Planning recurses over the depth of a query. Stack that is not touched costs no memory.
const STACK_SIZE: usize = 64 << 20;

fn main() -> ExitCode {
    let (arguments, sources) = Arguments::from_command_line();
    diagnostics::show_warnings();
    let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(move || run(&arguments, sources));
    match thread.map_err(Failure::Io).and_then(|thread| thread.join().unwrap_or(Err(Failure::Panic))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            failure.report();
            failure.exit_code()
        }
    }
}

fn run(arguments: &Arguments, mut sources: Vec<Source>) -> Result<(), Failure> {
    let runtime = runtime(arguments)?;
    let session = {
        let _context = runtime.enter();
        session(arguments).map_err(|error| Failure::Usage(error.to_string()))?
    };
    let outcome = if sources.is_empty() && io::stdin().is_terminal() {
        repl::run(&runtime, &session, arguments.format)
    } else {
        if sources.is_empty() {
            sources.push(Source::StandardInput);
        }
        runtime.block_on(script::run(&session, sources, arguments.format))
    };
    // What is still running belongs to a result that nobody reads any more.
    runtime.shutdown_background();
    outcome
}

fn runtime(arguments: &Arguments) -> io::Result<Runtime> {
    let mut builder = Builder::new_multi_thread();
    if let Some(threads) = arguments.threads {
        builder.worker_threads(threads.into());
    }
    builder.thread_stack_size(STACK_SIZE).enable_all().build()
}

fn session(arguments: &Arguments) -> anylake::Result<Session> {
    let mut builder = Session::builder().warehouse(arguments.warehouse.as_str()).read_only(arguments.read_only);
    builder = match &arguments.config {
        Some(file) => builder.config_file(file),
        None => builder.default_config_file(),
    };
    if let Some(threads) = arguments.threads {
        builder = builder.threads(threads.into());
    }
    if let Some(bytes) = arguments.memory_limit {
        builder = builder.memory_limit(bytes);
    }
    builder.build()
}
