//! A scheduler and executors, as processes on loopback.

use fd_cluster::wire::{JobView, Overview, State};

use super::{Process, Sandbox, eventually};

/// It has one task, which never ends.
pub const ENDLESS: &str =
    "footprint sql -c 'SELECT max(value % 7) FROM generate_series(1, 1000000000000000)'";

pub struct Server {
    pub process: Process,
    pub address: String,
}

impl Server {
    pub fn start(sandbox: &Sandbox, line: &str) -> Self {
        let mut process = sandbox.start(&format!("{line} --log-format json"));
        let address = eventually("the server listens", || {
            assert!(!process.has_ended(), "{}", process.log());
            let log = process.log();
            let event: serde_json::Value =
                serde_json::from_str(log.lines().find(|line| line.contains("is listening"))?)
                    .ok()?;
            event["address"].as_str().map(String::from)
        });
        Self { process, address }
    }

    pub fn port(&self) -> u16 {
        self.address.rsplit(':').next().unwrap().parse().unwrap()
    }

    pub fn probe(&self, sandbox: &Sandbox, path: &str) -> String {
        sandbox.ok(&format!("curl -sS http://127.0.0.1:{}/{path}", self.port() + 1)).out
    }
}

pub struct Cluster {
    pub scheduler: Server,
    pub executors: Vec<Server>,
    executor_flags: String,
}

impl Cluster {
    /// Two executors of one slot, which may read the sandbox. Its jobs then run on them.
    pub fn start(sandbox: &mut Sandbox) -> Self {
        Self::with(sandbox, "", "--allow-path .")
    }

    pub fn with(sandbox: &mut Sandbox, scheduler_flags: &str, executor_flags: &str) -> Self {
        let scheduler =
            Server::start(sandbox, &format!("footprint-scheduler --port 0 {scheduler_flags}"));
        sandbox.set("FD_SCHEDULER", &scheduler.address);
        let mut cluster =
            Self { scheduler, executors: Vec::new(), executor_flags: executor_flags.into() };
        cluster.add_executor(sandbox);
        cluster.add_executor(sandbox);
        eventually("both executors join", || {
            (overview(sandbox).executors.len() == 2).then_some(())
        });
        cluster
    }

    pub fn add_executor(&mut self, sandbox: &Sandbox) {
        self.executors.push(Server::start(
            sandbox,
            &format!("footprint-executor --slots 1 --work-dir work {}", self.executor_flags),
        ));
    }
}

pub fn overview(sandbox: &Sandbox) -> Overview {
    serde_json::from_value(sandbox.run("footprint cluster status --json").json()).unwrap()
}

pub fn running_job(sandbox: &Sandbox) -> JobView {
    let is_busy = |job: &JobView| {
        job.state == State::Running && job.stages.iter().any(|stage| stage.running > 0)
    };
    eventually("a job runs", || overview(sandbox).jobs.into_iter().find(is_busy))
}

/// Runs a test in one process, and then on a cluster.
pub fn here_and_on_a_cluster(sandbox: &mut Sandbox, test: impl Fn(&Sandbox)) {
    test(sandbox);
    let _cluster = Cluster::start(sandbox);
    test(sandbox);
    assert!(!overview(sandbox).jobs.is_empty());
    sandbox.variables.remove("FD_SCHEDULER");
}
