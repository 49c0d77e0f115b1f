//! A cluster makes up for executors that it loses, but not without end.

use fd_cluster::wire::State;
use rustix::process::Signal;

use crate::support::cluster::{Cluster, ENDLESS, Server, overview};
use crate::support::{Process, Sandbox, eventually};

/// Returns the executor's address, once the submitter has told of its loss.
fn end_the_busy_executor(
    sandbox: &Sandbox,
    cluster: &mut Cluster,
    job: &Process,
    signal: Signal,
) -> String {
    let busy = eventually("an executor has the task", || {
        overview(sandbox).executors.into_iter().find(|executor| executor.running_tasks > 0)
    });
    let victim = cluster.executors.iter().find(|executor| executor.address == busy.address);
    victim.unwrap().process.signal(signal);
    cluster.add_executor(sandbox);
    let told = format!("lost an executor: {} ", busy.address);
    eventually("the submitter tells of it", || job.log().contains(&told).then_some(()));
    busy.address
}

#[test]
fn a_task_that_keeps_losing_its_executor_fails_its_job() {
    let mut sandbox = Sandbox::new();
    let mut cluster = Cluster::with(&mut sandbox, "--executor-timeout 2", "");
    let mut job = sandbox.start(ENDLESS);
    let mut ways = Vec::new();
    for (signal, how) in [(Signal::KILL, "went silent"), (Signal::TERM, "was stopped")].repeat(2) {
        assert!(!job.has_ended(), "{}", job.log());
        ways.push(format!("{} {how}", end_the_busy_executor(&sandbox, &mut cluster, &job, signal)));
    }
    let cause = "4 executors were lost while they ran partition 0 of stage 1";
    let ran = job.wait().fails(1, &[cause, &ways.join(", ")]);
    assert_eq!(ran.err.matches("lost an executor").count(), 4);
    sandbox.ok("footprint cluster jobs").says(&["failed: 4 executors"]);
    assert_eq!(sandbox.query("SELECT count(*) FROM generate_series(1, 9) WHERE value > 2"), "7");
}

#[test]
fn losses_still_count_when_the_job_is_submitted_again() {
    let mut sandbox = Sandbox::new();
    sandbox.set("FD_MAX_LOST_EXECUTORS", 2);
    let mut cluster = Cluster::start(&mut sandbox);
    let mut job = sandbox.start(ENDLESS);
    end_the_busy_executor(&sandbox, &mut cluster, &job, Signal::TERM);
    cluster.scheduler.process.kill();
    cluster.scheduler = Server::start(
        &sandbox,
        &format!("footprint-scheduler --port {}", cluster.scheduler.port()),
    );
    end_the_busy_executor(&sandbox, &mut cluster, &job, Signal::TERM);
    job.wait().fails(1, &["the scheduler restarted", "2 executors were lost"]);
}

#[test]
fn a_job_runs_again_for_results_that_are_lost_but_not_for_those_out_of_reach() {
    let mut sandbox = Sandbox::new();
    let scheduler = Server::start(&sandbox, "footprint-scheduler --port 0 --executor-timeout 2");
    sandbox.set("FD_SCHEDULER", &scheduler.address);
    let out_of_reach = Server::start(&sandbox, "footprint-executor --advertise 127.0.0.2");
    let query = "footprint sql -c 'SELECT max(value) * 111 FROM generate_series(1, 9)'";
    sandbox
        .run(&format!("{query} --cluster-wait 1"))
        .fails(1, &["cannot reach 127.0.0.2", "must be able to reach each executor"]);
    assert_eq!(overview(&sandbox).jobs.len(), 1);

    let mut job = sandbox.start(query);
    eventually("it has results", || {
        overview(&sandbox).jobs.get(1).filter(|job| job.state == State::Succeeded).map(drop)
    });
    drop(out_of_reach);
    let _executor = Server::start(&sandbox, "footprint-executor");
    job.wait().ok().says(&["an executor was lost with its results", "999"]);
}
