//! `footprint cluster local`: real scheduler and executor processes, on loopback.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use fd_cluster::{Address, ClusterSettings, MachineSettings, stop_signal};
use fd_report::units::counted;
use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

use crate::{note, print};

const CHECK_PERIOD: Duration = Duration::from_millis(100);

#[derive(Args)]
pub struct Local {
    /// How many executors; they share the cores and the memory limit
    #[arg(long, value_name = "N", default_value = "2")]
    executors: NonZeroUsize,
    /// The scheduler's port
    #[arg(long, value_name = "N", default_value = "50050", value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// A folder whose files jobs may read
    #[arg(long, value_name = "DIR", default_value = ".")]
    allow_path: Vec<PathBuf>,
    #[command(flatten)]
    machine: MachineSettings,
}

impl Local {
    pub async fn run(self) -> Result<()> {
        let (stop, mut children) = (stop_signal()?, Vec::new());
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

    async fn supervise(&self, children: &mut Vec<Child>) -> Result<()> {
        let (address, executors) =
            (Address { host: "127.0.0.1".into(), port: self.port }, self.executors.get());
        children.push(self.start("footprint-scheduler", &[format!("--port={}", self.port)])?);
        let slots = format!("--slots={}", (MachineSettings::cores() / executors).max(1));
        let memory = format!("--memory-limit={}", self.machine.memory() / executors);
        let mut arguments =
            vec![format!("--scheduler={address}"), "--port=0".into(), slots, memory];
        arguments.extend(
            self.machine.work_dir.iter().map(|folder| format!("--work-dir={}", folder.display())),
        );
        let cluster = super::cluster::connect(&ClusterSettings {
            scheduler: Some(address.clone()),
            ..Default::default()
        })?;
        let mut is_ready = false;
        loop {
            tokio::time::sleep(CHECK_PERIOD).await;
            if let Some(status) = children
                .iter_mut()
                .find_map(|child| child.try_wait().ok()?)
                .filter(|_| !is_ready)
                .or(children[0].try_wait()?)
            {
                bail!("a process of the cluster ended ({status})");
            }
            let Some(overview) = (if is_ready { None } else { cluster.survey().await.ok() }) else {
                continue;
            };
            while children.len() <= executors {
                children.push(self.start("footprint-executor", &arguments)?);
            }
            if overview.executors.len() >= executors {
                is_ready = true;
                let folders: Vec<_> =
                    self.allow_path.iter().map(std::fs::canonicalize).try_collect()?;
                let folders = folders.iter().map(|folder| folder.display()).join(", ");
                note(format!(
                    "{} are ready, and may read files below {folders}. Ctrl-C stops them. In another shell:",
                    counted(executors, "executor")
                ));
                print(format!("export FD_SCHEDULER={address}\n"))?;
            }
        }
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
