//! The three commands: `footprint`, `footprint-scheduler` and `footprint-executor`.

mod allocator;
mod commands;
mod job;
mod output;
mod progress;
mod settings;
mod summary;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use fd_cluster::executor::ExecutorSettings;
use fd_cluster::scheduler::SchedulerSettings;
use fd_cluster::{Address, LoggingSettings, MachineSettings};
use fd_udfs::{STACK_BYTES, UsageError};
use tracing::level_filters::LevelFilter;

use self::job::stop_signal;
use self::output::note;
use self::settings::{Flags, Origins};
use crate::session::SessionError;

const USAGE_EXIT_CODE: u8 = 2;

/// Hands the tasks of footprint jobs to executors
#[derive(Parser)]
#[command(name = "footprint-scheduler", version)]
struct Scheduler {
    #[command(flatten)]
    settings: Flags<SchedulerSettings>,
    #[command(flatten)]
    log: Flags<LoggingSettings>,
}

/// Runs tasks for a footprint scheduler
#[derive(Parser)]
#[command(name = "footprint-executor", version)]
struct Executor {
    /// The scheduler to work for
    #[arg(long, env = "FD_SCHEDULER", value_name = "HOST:PORT")]
    scheduler: Address,
    #[command(flatten)]
    settings: Flags<ExecutorSettings>,
    #[command(flatten)]
    log: Flags<LoggingSettings>,
}

/// Under a server's name it is that server, so that the three commands need only one copy of the engine.
pub fn command() -> ExitCode {
    match std::env::args_os().next().map(PathBuf::from) {
        Some(path) if path.ends_with("footprint-scheduler") => scheduler(),
        Some(path) if path.ends_with("footprint-executor") => executor(),
        _ => main(async |cli: commands::Cli, origins: &Origins| cli.run(origins).await),
    }
}

fn scheduler() -> ExitCode {
    main(async |flags: Scheduler, _: &Origins| {
        flags.log.start(LevelFilter::INFO);
        fd_cluster::scheduler::run((*flags.settings).clone(), stop_signal()?).await
    })
}

fn executor() -> ExitCode {
    main(async |flags: Executor, _: &Origins| {
        flags.log.start(LevelFilter::INFO);
        allocator::return_freed_memory_for(flags.settings.machine.memory());
        fd_cluster::executor::run(&flags.scheduler, (*flags.settings).clone(), stop_signal()?).await
    })
}

/// The system decides how large the first thread's stack is, so the work is done on another.
fn main<P: Parser>(
    program: impl AsyncFnOnce(P, &Origins) -> Result<()> + Send + 'static,
) -> ExitCode {
    match std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| run(program)) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => report(&error.into()),
    }
}

fn run<P: Parser>(program: impl AsyncFnOnce(P, &Origins) -> Result<()>) -> ExitCode {
    let (flags, origins) = match settings::parse::<P>() {
        Ok(parsed) => parsed,
        Err(error) => return report(&error),
    };
    let Err(error) = block_on(program(flags, &origins)) else { return ExitCode::SUCCESS };
    let code = report(&error);
    // Some values are checked only when they are used, by code that cannot know where they came from.
    if let Some(file) = origins.file_in_use().filter(|_| is_usage(&error)) {
        note(format!("Some of the settings are from {}.", file.display()));
    }
    code
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder
        .worker_threads(MachineSettings::cores())
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

fn report(error: &anyhow::Error) -> ExitCode {
    // This is also how `--help` ends.
    if let Some(error) = error.downcast_ref::<clap::Error>() {
        error.exit();
    }
    note(format!("error: {error:#}"));
    if is_usage(error) { ExitCode::from(USAGE_EXIT_CODE) } else { ExitCode::FAILURE }
}

fn is_usage(error: &anyhow::Error) -> bool {
    error.is::<UsageError>() || error.downcast_ref().is_some_and(SessionError::is_usage)
}
