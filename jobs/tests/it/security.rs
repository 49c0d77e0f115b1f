//! Who may call a cluster, and what a job may touch.

use fd_cluster::wire::{self, Call, Fetch, Survey, VERSION, VERSION_HEADER};

use crate::support::cluster::{Cluster, Server, overview};
use crate::support::{Ran, Sandbox, certificates, eventually, line};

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
    certificates::use_those_in(&mut sandbox, "ours");
    sandbox.set("FD_CLUSTER_WAIT", "2");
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
    certificates::use_those_in(&mut sandbox, "tls");
    let scheduler = Server::start(&sandbox, "footprint-scheduler --port 0");
    let curl = "curl -sS --fail --http1.1 --cacert tls/ca.crt --cert tls/tls.crt --key tls/tls.key";
    assert_eq!(sandbox.ok(&format!("{curl} https://{}/api/jobs", scheduler.address)).out, "[]");
}

#[test]
fn no_web_page_may_call_the_scheduler() {
    let sandbox = Sandbox::new();
    let scheduler = Server::start(&sandbox, "footprint-scheduler --port 0");
    let ask = |flags: &str, path: &str| {
        sandbox.ok(&format!("curl -sS -i {flags} {}{path}", scheduler.address)).out
    };
    assert!(ask("", "/api/jobs").starts_with("HTTP/1.1 200"));
    // These are the two that Ballista would let in.
    for origin in ["http://localhost:8080", "https://nightlies.apache.org"] {
        for (method, path) in [
            ("OPTIONS", "/api/job/a"),
            ("PATCH", "/api/job/a"),
            ("GET", "/api/jobs"),
            ("OPTIONS", "/footprint/cancel"),
        ] {
            let answer = ask(
                &format!(
                    "-X {method} -H 'Origin: {origin}' -H 'Access-Control-Request-Method: PATCH'"
                ),
                path,
            );
            assert!(
                answer.starts_with("HTTP/1.1 403") && !answer.contains("access-control"),
                "{answer}"
            );
        }
    }
    let grpc =
        ask("--http2-prior-knowledge -X POST", "/ballista.protobuf.SchedulerGrpc/ExecuteQuery");
    assert!(grpc.starts_with("HTTP/2 404"), "{grpc}");
}

#[test]
fn an_executor_that_has_left_cannot_join_again() {
    let mut sandbox = Sandbox::new();
    let mut cluster = Cluster::start(&mut sandbox);
    let leaver = &mut cluster.executors[0];
    let listed =
        overview(&sandbox).executors.into_iter().find(|listed| listed.address == leaver.address);
    // It goes on polling, as if each poll had been sent before its farewell.
    call(&sandbox, &cluster.scheduler.address, &wire::Leave(listed.unwrap().id), VERSION, "").ok();
    leaver.process.wait().fails(1, &["this executor has left"]);
    assert_eq!(overview(&sandbox).executors.len(), 1);
}

#[test]
fn a_renewed_certificate_is_used_with_no_restart() {
    let mut sandbox = Sandbox::with_logs(2000);
    let job = "--input logs --reducers 4";
    let expected = sandbox.computed(job);
    certificates::make(&sandbox, "tls");
    certificates::use_those_in(&mut sandbox, "tls");
    let mut cluster = Cluster::start(&mut sandbox);
    let readiness = |cluster: &Cluster| {
        [&cluster.scheduler, &cluster.executors[0]].map(|server| server.probe(&sandbox, "readyz"))
    };

    certificates::expire(&sandbox, "tls");
    eventually("the probes notice", || {
        (readiness(&cluster) == ["not ready: its certificate has expired\n"; 2]).then_some(())
    });
    sandbox.run("footprint cluster status").fails(1, &["expired"]);

    // The authority is new too, so nothing of the old files can pass.
    certificates::make(&sandbox, "tls");
    assert_eq!(readiness(&cluster), ["ready\n"; 2]);
    assert_eq!(sandbox.computed(job), expected);
    let port = cluster.scheduler.port();
    cluster.scheduler.process.kill();
    cluster.scheduler = Server::start(&sandbox, &format!("footprint-scheduler --port {port}"));
    assert_eq!(sandbox.computed(&format!("{job} --wait-for-executors 2")), expected);

    // A renewal may write the certificate a moment before its key.
    sandbox.ok("cp -r tls whole; cp tls/ca.crt tls/tls.crt");
    certificates::use_those_in(&mut sandbox, "whole");
    assert_eq!(sandbox.computed(job), expected);
    assert!(cluster.scheduler.process.log().contains("keeping the earlier certificate"));
}
