//! The three programs. A command checks its settings, fills in the parameters of its file in `sql/`,
//! and commits what comes back.

mod commands;
mod job;
mod progress;
mod settings;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use fd_cluster::executor::ExecutorSettings;
use fd_cluster::scheduler::SchedulerSettings;
use fd_udfs::WrongCall;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Planning recurses deeply, above all in unoptimised code.
const STACK_BYTES: usize = 16 << 20;

/// Hands the tasks of footprint jobs to executors
#[derive(Parser)]
#[command(name = "footprint-scheduler", version)]
struct Scheduler {
    #[command(flatten)]
    settings: SchedulerSettings,
}

/// Runs tasks for a footprint scheduler
#[derive(Parser)]
#[command(name = "footprint-executor", version)]
struct Executor {
    #[command(flatten)]
    settings: ExecutorSettings,
}

/// Under a server's name it is that server, so that an image needs only one copy of the engine.
pub fn command() -> ExitCode {
    match std::env::args_os().next().map(PathBuf::from) {
        Some(path) if path.ends_with("footprint-scheduler") => scheduler(),
        Some(path) if path.ends_with("footprint-executor") => executor(),
        _ => exit_code(async {
            let (cli, given) = settings::parse::<commands::Cli>()?;
            cli.command.run(&given).await
        }),
    }
}

pub fn scheduler() -> ExitCode {
    exit_code(async {
        fd_cluster::scheduler::run(settings::parse::<Scheduler>()?.0.settings).await
    })
}

pub fn executor() -> ExitCode {
    exit_code(async { fd_cluster::executor::run(settings::parse::<Executor>()?.0.settings).await })
}

fn exit_code(work: impl Future<Output = Result<()>>) -> ExitCode {
    let run = || {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()?;
        let result = runtime.block_on(work);
        runtime.shutdown_background();
        result
    };
    let Err(error) = run() else { return ExitCode::SUCCESS };
    match error.downcast_ref::<clap::Error>() {
        Some(error) => error.exit(),
        None => note(format!("error: {error:#}")),
    }
    ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
}

fn wrong_call<T>(cause: impl ToString) -> Result<T> {
    Err(WrongCall(cause.to_string()).into())
}

/// A result. A reader that has seen enough, such as `head`, is no failure.
fn print(text: impl AsRef<[u8]>) -> Result<()> {
    let mut out = std::io::stdout().lock();
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// A line about the work. Not being able to show it changes no result.
fn note(line: impl std::fmt::Display) {
    _ = writeln!(std::io::stderr(), "{line}");
}
