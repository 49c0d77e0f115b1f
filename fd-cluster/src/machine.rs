//! What a process may use of its machine.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use bytesize::ByteSize;
use clap::Args;
use fd_store::Scratch;
use sysinfo::System;
use tokio::signal::unix::{SignalKind, signal};

const LEAST_MEMORY: ByteSize = ByteSize::mib(16);

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Resources")]
pub struct MachineSettings {
    /// Sorts spill to disk to stay within it [default: 70% of the container's or machine's memory]
    #[arg(long, env = "FD_MEMORY_LIMIT", value_name = "SIZE", value_parser = memory_limit)]
    pub memory_limit: Option<ByteSize>,
    /// The container's memory, if it is less than this process can see
    #[arg(long, env = "FD_CONTAINER_MEMORY", value_name = "SIZE")]
    pub container_memory: Option<ByteSize>,
    /// Where a private folder for spills and shuffle files is made [default: TMPDIR, or /tmp]
    #[arg(long, env = "FD_WORK_DIR", value_name = "DIR")]
    pub work_dir: Option<PathBuf>,
}

fn memory_limit(text: &str) -> Result<ByteSize, String> {
    text.parse()
        .ok()
        .filter(|size| *size >= LEAST_MEMORY)
        .ok_or_else(|| format!("expected a size such as 4GiB, and at least {LEAST_MEMORY}"))
}

impl MachineSettings {
    pub fn memory(&self) -> usize {
        let usual = || {
            let mut system = System::new();
            system.refresh_memory();
            let limits = [
                system.cgroup_limits().map(|limits| limits.total_memory),
                self.container_memory.map(|size| size.0),
            ];
            limits.into_iter().flatten().fold(system.total_memory(), u64::min) / 10 * 7
        };
        self.memory_limit.map_or_else(usual, |limit| limit.0) as usize
    }

    pub fn cores() -> usize {
        std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
    }

    pub fn scratch(&self) -> Result<Arc<Scratch>> {
        Ok(Arc::new(Scratch::new(&self.work_dir.clone().unwrap_or_else(std::env::temp_dir))?))
    }
}

/// Ends at Ctrl-C or SIGTERM, which it catches from the moment that it is made.
pub fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
