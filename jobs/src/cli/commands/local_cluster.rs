//! `footprint cluster local`: real scheduler and executor processes, on loopback.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use fd_cluster::{Address, Cluster, ClusterSettings, MachineSettings};
use fd_report::units::counted;
use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

use crate::cli::job::stop_signal;
use crate::cli::output::{note, print};
use crate::cli::settings::Flags;

pub const DEFAULT_PORT: u16 = 50050;
const CHECK_PERIOD: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Local {
    /// How many executors; they share the cores and the memory limit
    #[arg(long, value_name = "N", default_value = "2")]
    executors: NonZeroUsize,
    /// The scheduler's port
    #[arg(long, value_name = "N", default_value_t = DEFAULT_PORT, value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// A folder whose files jobs may read
    #[arg(long, value_name = "DIR", default_value = ".")]
    allow_path: Vec<PathBuf>,
    #[command(flatten)]
    machine: Flags<MachineSettings>,
}

pub fn loopback(port: u16) -> Address {
    Address { host: "127.0.0.1".into(), port }
}

impl Local {
    pub async fn run(self) -> Result<()> {
        let stop = stop_signal()?;
        let mut children = Vec::new();
        let ended = tokio::select! {
            failed = self.supervise(&mut children) => failed,
            () = stop => Ok(()),
        };
        for mut child in children.into_iter().rev() {
            if let Some(process) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                kill_process(process, Signal::TERM)?;
            }
            child.wait().await?;
        }
        ended
    }

    /// Returns only if a process fails. The scheduler is the first of the children.
    async fn supervise(&self, children: &mut Vec<Child>) -> Result<()> {
        let address = loopback(self.port);
        let cluster = Cluster::new(&address, &ClusterSettings::default(), "", Box::new(|_| {}))?;
        children.push(self.start("footprint-scheduler", &[format!("--port={}", self.port)])?);
        wait_for_executors(0, &cluster, children).await?;
        for _ in 0..self.executors.get() {
            children.push(self.start("footprint-executor", &self.executor_flags(&address))?);
        }
        wait_for_executors(self.executors.get(), &cluster, children).await?;

        let folders: Vec<_> = self.allow_path.iter().map(std::fs::canonicalize).try_collect()?;
        note(format!(
            "{} are ready, and may read files below {}. Ctrl-C stops them. In another shell:",
            counted(self.executors.get(), "executor"),
            folders.iter().map(|folder| folder.display()).join(", ")
        ));
        print(format!("export FD_SCHEDULER={address}\n"))?;
        // From here on, the scheduler makes up for an executor that ends. A terminal sends Ctrl-C to
        // the scheduler too, so the pause lets our own stop come first.
        let status = children[0].wait().await?;
        tokio::time::sleep(CHECK_PERIOD).await;
        bail!("a process of the cluster ended ({status})");
    }

    fn executor_flags(&self, scheduler: &Address) -> Vec<String> {
        let executors = self.executors.get();
        let mut flags = vec![
            format!("--scheduler={scheduler}"),
            "--port=0".into(),
            format!("--slots={}", (MachineSettings::cores() / executors).max(1)),
            format!("--memory-limit={}", self.machine.memory() / executors),
        ];
        if let Some(folder) = &self.machine.work_dir {
            flags.push(format!("--work-dir={}", folder.display()));
        }
        flags
    }

    fn start(&self, program: &str, arguments: &[String]) -> Result<Child> {
        let path = std::env::current_exe()?.with_file_name(program);
        let mut command = Command::new(&path);
        command
            .args(arguments)
            .arg("--bind=127.0.0.1")
            .env_remove("FD_SETTINGS")
            .kill_on_drop(true);
        command.args(
            self.allow_path.iter().map(|folder| format!("--allow-path={}", folder.display())),
        );
        command.env("FD_LOG", std::env::var("FD_LOG").unwrap_or_else(|_| "warn".into()));
        command.spawn().with_context(|| format!("cannot start {}", path.display()))
    }
}

/// Waits until the scheduler answers and lists this many.
async fn wait_for_executors(count: usize, cluster: &Cluster, children: &mut [Child]) -> Result<()> {
    loop {
        tokio::time::sleep(CHECK_PERIOD).await;
        for child in children.iter_mut() {
            if let Some(status) = child.try_wait()? {
                bail!("a process of the cluster ended ({status})");
            }
        }
        if cluster.survey().await.is_ok_and(|overview| overview.executors.len() >= count) {
            return Ok(());
        }
    }
}
