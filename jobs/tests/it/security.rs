//! Who may call a cluster, and what a job may touch.

use fd_cluster::wire::{self, Call, Fetch, Survey, VERSION, VERSION_HEADER};

use crate::support::cluster::{Cluster, Server, overview};
use crate::support::{Ran, Sandbox, certificates, line};

fn call<C: Call>(sandbox: &Sandbox, url: &str, call: &C, version: &str, flags: &str) -> Ran {
    sandbox.write("message", wire::encode(call, &[]).unwrap());
    sandbox.run(&format!("curl -sS --fail-with-body {flags} -H '{VERSION_HEADER}: {version}' --data-binary @message {url}{}", C::PATH))
}

fn fetch(job: &str) -> Fetch {
    Fetch { job: job.into(), stage: 1, partition: 0, file: None, is_sorted_by_partition: false }
}

#[test]
fn an_open_address_needs_tls_or_consent() {
    let sandbox = Sandbox::new();
    // Each is refused before any socket is made.
    for command in [
        "footprint-scheduler --bind 0.0.0.0",
        "footprint-executor --scheduler 127.0.0.1:1 --bind 0.0.0.0",
    ] {
        sandbox.run(command).fails(2, &["0.0.0.0 is not loopback", "--insecure"]);
    }
}

#[test]
fn with_tls_only_the_clusters_own_certificates_are_let_in() {
    let mut sandbox = Sandbox::with_logs(2000);
    let expected = sandbox.computed("--input logs --reducers 4");
    ["ours", "theirs"].iter().for_each(|folder| certificates::make(&sandbox, folder));
    for (name, value) in [
        ("FD_TLS_CA", "ours/ca.crt"),
        ("FD_TLS_CERT", "ours/tls.crt"),
        ("FD_TLS_KEY", "ours/tls.key"),
        ("FD_CLUSTER_WAIT", "2"),
    ] {
        sandbox.set(name, value);
    }
    let cluster = Cluster::start(&mut sandbox);
    assert_eq!(sandbox.computed("--input logs --reducers 4"), expected);

    let with = |folder: &str| {
        format!("--cacert ours/ca.crt --cert {folder}/tls.crt --key {folder}/tls.key")
    };
    let (scheduler, executor) = (&cluster.scheduler.address, &cluster.executors[0].address);
    let ask_all = |scheme: &str, flags: &str| {
        [
            call(&sandbox, &format!("{scheme}://{scheduler}"), &Survey, VERSION, flags),
            call(&sandbox, &format!("{scheme}://{executor}"), &fetch("none"), VERSION, flags),
            sandbox.run(&format!("curl -sS {flags} {scheme}://{scheduler}/api/jobs")),
        ]
    };
    for (answer, phrase) in ask_all("https", &with("ours")).into_iter().zip([
        "executors",
        "no such shuffle file",
        "compute",
    ]) {
        answer.says(&[phrase]);
    }
    for (scheme, flags) in [
        ("https", with("theirs")),
        ("https", "--cacert ours/ca.crt".into()),
        ("http", String::new()),
    ] {
        assert!(
            ask_all(scheme, &flags)
                .iter()
                .all(|answer| answer.code != Some(0) && answer.out.is_empty()),
            "{scheme} {flags}"
        );
    }
    let stranger = "FD_TLS_CERT=theirs/tls.crt FD_TLS_KEY=theirs/tls.key";
    sandbox.run(&format!("{stranger} footprint sql -c 'SELECT 1'")).fails(1, &[scheduler]);
    sandbox
        .run("FD_TLS_CA= FD_TLS_CERT= FD_TLS_KEY= footprint sql -c 'SELECT 1'")
        .fails(1, &[scheduler]);
    assert_eq!(overview(&sandbox).jobs.len(), 1);
    assert_eq!(cluster.scheduler.probe(&sandbox, "healthz"), "ok\n");
    assert_eq!(cluster.scheduler.probe(&sandbox, "api/jobs"), "");
}

#[test]
fn other_versions_are_refused_clearly() {
    let mut sandbox = Sandbox::new();
    let cluster = Cluster::start(&mut sandbox);
    let phrase = format!("it runs footprint {VERSION} and the caller runs 0.0.1");
    call(&sandbox, &cluster.scheduler.address, &Survey, "0.0.1", "").fails(22, &[&phrase]);
    call(&sandbox, &cluster.scheduler.address, &wire::Leave("id".into()), "0.0.1", "")
        .fails(22, &[&phrase]);
    call(&sandbox, &cluster.executors[0].address, &fetch("job"), "0.0.1", "").fails(22, &[&phrase]);
}

#[test]
fn a_job_reads_only_below_the_allowed_paths() {
    let mut sandbox = Sandbox::new();
    for folder in ["open", "private", "open-not"] {
        sandbox.write(&format!("{folder}/log"), line(0, 1, 5));
        sandbox.write(&format!("{folder}/stdtime.a"), "# 1 1 1\n");
        sandbox.query(&format!(
            "COPY (SELECT 1 AS a) TO '{folder}/t.csv'; COPY (SELECT 1 AS a) TO '{folder}/t.parquet'"
        ));
    }
    sandbox.ok("ln -s ../private open/link; cp open/t.csv open/keys.json");
    let _cluster = Cluster::with(&mut sandbox, "", "--allow-path open --keys-file open/keys.json");
    let queries = [
        "SELECT count(*) FROM cdn_logs('@/log', skip_unreadable => true)",
        "SELECT count(*) FROM read_stdtime('@')",
        "SELECT sum(a) FROM read_csv('@/t.csv')",
        "SELECT sum(a) FROM read_parquet('@/t.parquet')",
        "CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '@/t.csv'; SELECT sum(a) FROM t",
    ];
    let run = |sql: &str| sandbox.run(&format!("footprint sql -c \"{sql}\""));
    for query in queries {
        assert_eq!(sandbox.query(&query.replace('@', "open")), "1");
        for escape in ["private", "open-not", "open/../private", "open/link"] {
            run(&query.replace('@', escape)).fails(1, &["outside every --allow-path"]);
        }
    }
    run("SELECT * FROM read_csv('open/keys.json')").fails(1, &["outside every --allow-path"]);
    run("CREATE EXTERNAL TABLE t (a int) STORED AS CSV LOCATION 'open/'; INSERT INTO t VALUES (1)")
        .fails(2, &["cannot be changed"]);
}

#[test]
fn a_shuffle_request_cannot_leave_the_work_folder() {
    let mut sandbox = Sandbox::new();
    sandbox.write("private/1/0/data.arrow", "private");
    let cluster = Cluster::start(&mut sandbox);
    for job in ["../../../private", &sandbox.path("private").display().to_string(), ""] {
        call(&sandbox, &cluster.executors[0].address, &fetch(job), VERSION, "")
            .fails(22, &["not a job's id"]);
    }
}

#[test]
fn the_rest_api_answers_a_client_that_speaks_only_http_1() {
    let mut sandbox = Sandbox::new();
    certificates::make(&sandbox, "tls");
    for (name, file) in
        [("FD_TLS_CA", "ca.crt"), ("FD_TLS_CERT", "tls.crt"), ("FD_TLS_KEY", "tls.key")]
    {
        sandbox.set(name, format!("tls/{file}"));
    }
    let scheduler = Server::start(&sandbox, "footprint-scheduler --port 0");
    let curl = "curl -sS --fail --http1.1 --cacert tls/ca.crt --cert tls/tls.crt --key tls/tls.key";
    assert_eq!(sandbox.ok(&format!("{curl} https://{}/api/jobs", scheduler.address)).out, "[]");
}
