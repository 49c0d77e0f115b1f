//! Operating a cluster.

use std::os::unix::fs::PermissionsExt;

use fd_cluster::wire::State;
use rustix::process::Signal;

use crate::support::cluster::{Cluster, ENDLESS, Server, overview, running_job};
use crate::support::{Sandbox, eventually};

fn wait_until_idle(sandbox: &Sandbox) {
    let is_idle = || {
        overview(sandbox).executors.iter().all(|executor| executor.running_tasks == 0)
            && sandbox.ok("ls work/*/shuffle | grep -c '^[0-9]' || true").out == "0\n"
    };
    eventually("the executors are idle and hold no files", || is_idle().then_some(()));
}

#[test]
fn two_jobs_at_once_each_give_their_own_result() {
    let mut sandbox = Sandbox::with_logs(60_000);
    let settings = [
        "--reducers 7 --thin 5 --batch-rows 1000",
        "--split-by map --prewarm 10m --entry-probability 50",
    ];
    let expected = settings.map(|flags| sandbox.computed(&format!("--input logs {flags}")));
    let cluster = Cluster::start(&mut sandbox);
    let mut jobs = [0, 1].map(|job| {
        sandbox.start(&format!("footprint compute --input logs --output {job} {}", settings[job]))
    });
    jobs.iter_mut().for_each(|job| _ = job.wait().ok().says(&["stage 2: "]));
    assert_eq!([sandbox.results("0"), sandbox.results("1")], expected);

    wait_until_idle(&sandbox);
    assert!(
        cluster
            .scheduler
            .probe(&sandbox, "metrics")
            .contains("footprint_lines_total{outcome=\"kept\"} 120000\n")
    );
    assert!(cluster.executors[0].probe(&sandbox, "metrics").contains("footprint_spills_total 0\n"));
    assert_eq!(
        [&cluster.scheduler, &cluster.executors[0]].map(|server| server.probe(&sandbox, "readyz")),
        ["ready\n"; 2]
    );
    sandbox.ok("footprint cluster jobs").says(&[
        "compute",
        "stage 1: 2/2, stage 2: 2/2",
        "succeeded",
    ]);
}

#[test]
fn a_job_is_cancelled_by_a_signal_an_operator_or_its_submitters_death() {
    let mut sandbox = Sandbox::new();
    let _cluster = Cluster::with(&mut sandbox, "--submitter-timeout 3", "");
    for signal in [Some(Signal::INT), Some(Signal::TERM), None, Some(Signal::KILL)] {
        let mut submitter = sandbox.start(ENDLESS);
        let id = running_job(&sandbox).id;
        match signal {
            Some(signal) => submitter.signal(signal),
            None => _ = sandbox.ok(&format!("footprint cluster cancel {id}")),
        }
        let ended = submitter.wait();
        wait_until_idle(&sandbox);
        let state = overview(&sandbox).jobs.pop().unwrap().state;
        match signal {
            Some(Signal::KILL) => {
                assert_eq!(state, State::Lost("its submitter went silent".into()))
            }
            _ => assert!(
                matches!(state, State::Cancelled(_)) && ended.code == Some(1),
                "{state:?} {}",
                ended.err
            ),
        }
    }
}

#[test]
fn a_restarted_scheduler_gets_the_job_again() {
    let mut sandbox = Sandbox::with_logs(200_000);
    let expected = sandbox.computed("--input logs");
    let cluster = Cluster::start(&mut sandbox);
    let mut job = sandbox.start("footprint compute --input logs --output run");
    running_job(&sandbox);
    let port = cluster.scheduler.port();
    drop(cluster.scheduler);
    let _scheduler = Server::start(&sandbox, &format!("footprint-scheduler --port {port}"));
    job.wait().ok().says(&["the scheduler restarted"]);
    assert_eq!(sandbox.results("run"), expected);
}

#[test]
fn no_executors_or_no_scheduler_ends_in_an_error() {
    let mut sandbox = Sandbox::new();
    sandbox.set("FD_CLUSTER_WAIT", "1s");
    let mut cluster = Cluster::with(&mut sandbox, "--executor-timeout 3", "");
    let mut job = sandbox.start(ENDLESS);
    running_job(&sandbox);
    cluster.executors.clear();
    job.wait().fails(1, &["no executors for 1 s"]);
    sandbox.run(ENDLESS).fails(1, &["no executors for 1 s"]);

    // The killed executors left their folders, and the next one to start removes them.
    assert_eq!(sandbox.names("work").len(), 2);
    cluster.add_executor(&sandbox);
    let [folder] = &sandbox.names("work")[..] else { panic!("{:?}", sandbox.names("work")) };
    assert_eq!(
        sandbox.path("work").join(folder).metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );

    drop(cluster.scheduler);
    sandbox.run(ENDLESS).fails(1, &["no answer for 1 s"]);
    assert_eq!(cluster.executors[0].probe(&sandbox, "readyz"), "not ready\n");
    cluster.executors[0].process.signal(Signal::TERM);
    cluster.executors[0].process.wait().ok();
    assert_eq!(sandbox.names("work"), [""; 0]);
}

#[test]
fn one_command_starts_a_local_cluster() {
    let mut sandbox = Sandbox::with_logs(100);
    let port = Server::start(&sandbox, "footprint-scheduler --port 0").port();
    let mut cluster = sandbox.start(&format!("footprint cluster local --port {port}"));
    eventually("it is ready", || {
        (cluster.has_ended() || cluster.log().contains("export FD_SCHEDULER")).then_some(())
    });
    sandbox.set("FD_SCHEDULER", format!("127.0.0.1:{port}"));
    sandbox.ok("footprint cluster status").says(&["2 executors"]);
    assert_eq!(sandbox.query("SELECT count(*) FROM cdn_logs('logs')"), "100");
    cluster.signal(Signal::INT);
    cluster.wait().ok();
    sandbox.run("footprint cluster status").fails(1, &["cannot reach"]);
}

#[test]
fn a_job_waits_for_the_executors_that_it_expects() {
    let mut sandbox = Sandbox::with_logs(2000);
    let mut cluster = Cluster::start(&mut sandbox);
    let compute = "footprint compute --input logs --reducers 8 --output run --overwrite --wait-for-executors 3";
    sandbox
        .ok(&format!("{compute} --cluster-wait 1"))
        .says(&["going on with 2 of 3 executors", "stage 2: 2/2"]);
    let mut job = sandbox.start(compute);
    eventually("the submitter has started", || {
        sandbox.names("tmp").iter().filter(|name| name.contains("scratch")).nth(1).map(drop)
    });
    cluster.add_executor(&sandbox);
    job.wait().ok().says(&["stage 2: 3/3"]);
}

#[test]
fn an_executor_fails_a_task_at_its_scratch_limit_and_goes_on() {
    let mut sandbox = Sandbox::with_logs(100_000);
    let flags = "--allow-path . --scratch-limit 500KiB --memory-limit 64MiB";
    let _cluster = Cluster::with(&mut sandbox, "", flags);
    let endless_sort = "footprint sql -c 'SELECT value FROM generate_series(1, 1000000000000000) ORDER BY value % 1001'";
    for job in ["footprint compute --input logs --reducers 4 --output run", endless_sort] {
        sandbox.run(job).fails(1, &["scratch space is full", "--scratch-limit of 500.0 KiB"]);
        wait_until_idle(&sandbox);
    }
    assert_eq!(sandbox.query("SELECT count(*) FROM cdn_logs('logs')"), "100000");
}

#[test]
fn an_executor_refuses_more_memory_than_its_container_has() {
    Sandbox::new()
        .run("footprint-executor --scheduler 127.0.0.1:1 --memory-limit 2GiB --container-memory 1GiB")
        .fails(2, &["--memory-limit is 2.0 GiB", "only 1.0 GiB"]);
}

#[test]
fn a_scheduler_listens_on_each_of_its_addresses() {
    let sandbox = Sandbox::new();
    let port = Server::start(&sandbox, "footprint-scheduler --port 0").port();
    let _scheduler = Server::start(
        &sandbox,
        &format!("footprint-scheduler --port {port} --bind 127.0.0.2,127.0.0.1"),
    );
    for host in ["127.0.0.1", "127.0.0.2"] {
        sandbox
            .ok(&format!("footprint cluster status --scheduler {host}:{port}"))
            .says(&["0 executors"]);
    }
}
