//! Against a real S3 server, with SSE-C.

use std::sync::atomic::Ordering::Relaxed;

use crate::support::cluster::{Cluster, here_and_on_a_cluster, overview};
use crate::support::proxy::{Fault, Proxy};
use crate::support::store::{Bucket, KEYS, encoded, setting};
use crate::support::{Files, Sandbox, eventually};

/// Puts the sandbox's logs in a new bucket, under both keys by turns.
fn with_logs_in_a_bucket(mut sandbox: Sandbox) -> (Sandbox, Bucket) {
    let bucket = Bucket::create(&mut sandbox);
    for key in [1, 2] {
        let files = sandbox.names("logs").into_iter().skip(key - 1).step_by(2);
        bucket.put(
            &sandbox,
            Some(key),
            files.map(|name| (format!("logs/{name}"), format!("logs/{name}.key{key}"))),
        );
    }
    (sandbox, bucket)
}

fn downloaded(sandbox: &Sandbox, bucket: &Bucket, folder: &str, key: usize) -> Files {
    let copy = Sandbox::new();
    for name in bucket.list(sandbox, folder).into_iter().filter(|name| name != "_lock") {
        let content = bucket.get_bytes(sandbox, Some(key), &format!("{folder}/{name}"));
        copy.write(&format!("copy/{}", name.replace(&format!(".key{key}"), "")), content);
    }
    copy.results("copy")
}

const PIPELINE: &str = "
export FD_OVERWRITE=1 FD_MAPREDUCE_SPLIT_BY_VCD_MAP_NETWORK=1 FD_MAPREDUCE_VCD_MAP_NETWORK_FILE=side/customers$KEY
S3_PREFIX=logs S3_OUTPUT_PREFIX=run footprint compute
MIX_MAPRULE_IDIR=run MIX_MAPRULE_CONFIG=side/all$KEY MIX_MAPRULE_ODIR=out footprint mix
UNSHARD_IDIR=out/stdtime.all UNSHARD_ODIR='out/stdtime.one^half 50%' UNSHARD_FACTOR=2 footprint unshard
T2S_IDIR='out/stdtime.one^half 50%' T2S_ODIR=out/stdspace.half footprint t2s
T2C_IDIR=out/stdtime.all T2C_ODIR=out/stdcount.all footprint t2c
";

#[test]
#[ignore = "needs an S3 server; see scripts/server-tests"]
fn the_old_variables_run_the_whole_pipeline_encrypted() {
    let sandbox = Sandbox::with_logs(11_000);
    sandbox.ok("zcat logs/* >all; rm logs/*; split -l 10 -a 3 --filter 'gzip >$FILE.gz' all 'logs/part^'; mkdir side");
    sandbox.write("side/customers", "1000 web f web^f^a\n2000 video f video^f^b\n");
    sandbox.write("side/all", "web^f^a add 1\nvideo^f^b add 2\n");
    sandbox.ok(PIPELINE);
    let expected = [sandbox.results("run"), sandbox.results("out")];
    let (mut sandbox, bucket) = with_logs_in_a_bucket(sandbox);
    assert!(sandbox.names("logs").len() > 1000);
    bucket.put(
        &sandbox,
        Some(2),
        ["customers", "all"].map(|name| (format!("side/{name}"), format!("side/{name}.key2"))),
    );
    bucket.put(
        &sandbox,
        None,
        ["logs/README", "logs2/other.gz", "logs/_tmp/x.gz"].map(|key| ("all".into(), key.into())),
    );
    sandbox.ok("rm -r logs side run out");
    sandbox.set("KEY", ".key2");
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        // The second time, under another key: nothing is left under the first.
        let (key, index) =
            if sandbox.variables.contains_key("FD_SCHEDULER") { (2, "2") } else { (1, "") };
        sandbox.ok(&format!("export S3_OUTPUT_KEY_INDEX={index}\n{PIPELINE}"));
        assert_eq!(
            ["run", "out"].map(|folder| downloaded(sandbox, &bucket, folder, key)),
            expected
        );
        for name in bucket.list(sandbox, "run") {
            assert!(name.ends_with(&format!(".key{key}")), "{name}");
            assert!(
                [None, Some(3 - key)]
                    .iter()
                    .all(|wrong| bucket.get(sandbox, *wrong, &format!("run/{name}")).code
                        == Some(22))
            );
        }
        assert_eq!(
            sandbox.run("footprint size s3://$S3_BUCKET/run --at 1GiB --json").json()[0]["exact"],
            true
        );
        assert_eq!(
            sandbox.query(&format!(
                "SELECT count(DISTINCT class) FROM read_histogram('s3a://{}/run')",
                bucket.name
            )),
            "2"
        );
    });
}

#[test]
#[ignore = "needs an S3 server; see scripts/server-tests"]
fn outputs_can_be_plain_and_have_their_own_credentials() {
    let (mut sandbox, _) = with_logs_in_a_bucket(Sandbox::with_logs(100));
    let (expected, other) = (sandbox.computed("--input logs"), Bucket::create(&mut sandbox));
    let own = "S3_OUTPUT_ACCESS_KEY=$S3_ACCESS_KEY S3_OUTPUT_SECRET_KEY=$S3_SECRET_KEY S3_SECRET_KEY=wrong";
    sandbox.ok(&format!("{own} S3_OUTPUT_KEY_INDEX=none footprint compute --input logs"));
    assert_eq!(other.get(&sandbox, None, "fd_output/stdtime.0").ok().out, expected["stdtime.0"]);
}

#[test]
#[ignore = "needs an S3 server; see scripts/server-tests"]
fn cuts_stalls_and_503s_change_no_byte() {
    use Fault::{Answer, Cut, Stall};
    let (mut sandbox, bucket) = with_logs_in_a_bucket(Sandbox::with_logs(60_000));
    let expected = sandbox.computed("--input logs --reducers 5");
    let proxy = Proxy::start(&[
        Answer("503 Slow Down"),
        Cut(150_000),
        Cut(2500),
        Stall(200_000),
        Answer("429 Too Many Requests"),
        Cut(90_000),
        Stall(100),
    ]);
    sandbox.ok(&format!(
        "S3_PREFIX=logs S3_ENDPOINT={} footprint compute --reducers 5 --s3-stall-seconds 1",
        proxy.address
    ));
    assert_eq!(downloaded(&sandbox, &bucket, "fd_output", 1), expected);
    assert!(proxy.struck.iter().all(|count| count.load(Relaxed) > 0), "{:?}", proxy.struck);

    sandbox.set("S3_ENDPOINT", Proxy::start(&[Answer("503 Slow Down")]).address);
    sandbox
        .run("footprint inspect s3://$S3_BUCKET/logs --s3-stall-seconds 1")
        .fails(1, &["503", "gave up"]);
}

#[test]
#[ignore = "needs an S3 server; see scripts/server-tests"]
fn a_bad_key_or_a_changed_object_is_named() {
    let (sandbox, bucket) = with_logs_in_a_bucket(Sandbox::with_logs(100));
    let compute = |second: &str| {
        sandbox.write("keys.json", format!("\u{feff}{{\r\n\"1\": \"{}\"{second}}}", encoded(1)));
        sandbox.run(
            "S3_PREFIX=logs footprint compute --keys-file keys.json --output run --skip-unreadable",
        )
    };
    compute("").fails(1, &[".gz.key2: key 2 is not in the keys file"]);
    compute(r#", "2": "c2hvcnQ=""#).fails(1, &[".gz.key2: key 2 has 5 bytes"]);
    compute(&format!(r#", "2": "{}""#, encoded(1)))
        .fails(1, &[".gz.key2: ", "key 2 is not its key"]);
    compute(&format!(r#", "2": "{}""#, encoded(2))).ok();

    sandbox.ok("mkfifo pause");
    sandbox.write("job.sql", "CREATE VIEW v AS SELECT * FROM cdn_logs($logs); SELECT 'listed'; SELECT count(*) FROM cdn_logs('-'); SELECT count(*) FROM v");
    let mut job = sandbox.start("footprint run job.sql --set logs=s3://$S3_BUCKET/logs <pause");
    let pause = std::fs::File::create(sandbox.path("pause")).unwrap();
    eventually("the logs are listed", || job.log().contains("listed").then_some(()));
    let names = sandbox.names("logs");
    bucket.put(
        &sandbox,
        Some(1),
        [(format!("logs/{}", names[1]), format!("logs/{}.key1", names[0]))],
    );
    drop(pause);
    job.wait().fails(1, &[&names[0], "changed"]);
}

#[test]
#[ignore = "needs an S3 server; see scripts/server-tests"]
fn a_killed_run_is_refused_and_then_replaced() {
    let (sandbox, bucket) = with_logs_in_a_bucket(Sandbox::with_logs(3000));
    let expected = sandbox.computed("--input logs --reducers 3");
    sandbox.ok("S3_PREFIX=logs footprint compute --reducers 2; mkfifo pause");
    let old = downloaded(&sandbox, &bucket, "fd_output", 1);

    let waiting = sandbox.start("footprint compute --input - --overwrite <pause");
    let _pause = std::fs::File::create(sandbox.path("pause")).unwrap();
    eventually("the run has its lock", || {
        bucket.get(&sandbox, None, "fd_output/_lock").code.filter(|code| *code == 0)
    });
    sandbox
        .run("S3_PREFIX=logs footprint compute --overwrite")
        .fails(1, &["another run is writing"]);
    drop(waiting);
    assert_eq!(downloaded(&sandbox, &bucket, "fd_output", 1), old);

    let mut writing = sandbox.start("footprint compute --input logs --overwrite --reducers 900");
    eventually("the commit is under way", || {
        assert!(!writing.has_ended(), "{}", writing.log());
        (bucket.list(&sandbox, "fd_output").len() > 20).then_some(())
    });
    drop(writing);
    sandbox
        .run("T2S_IDIR=fd_output T2S_ODIR=curve footprint t2s")
        .fails(1, &["fd_output: it holds _incomplete"]);
    sandbox.ok("S3_PREFIX=logs footprint compute --reducers 3");
    assert_eq!(
        (downloaded(&sandbox, &bucket, "fd_output", 1), bucket.list(&sandbox, "fd_output").len()),
        (expected, 11)
    );
}

#[test]
#[ignore = "needs an S3 server; see scripts/server-tests"]
fn secrets_appear_nowhere() {
    let (mut sandbox, bucket) = with_logs_in_a_bucket(Sandbox::with_logs(100));
    sandbox.set("FD_LOG", "trace");
    sandbox.write(
        "settings.toml",
        format!(
            "s3-output-access-key = '{}'\ns3-output-secret-key = '{}'",
            setting("ACCESS_KEY"),
            setting("SECRET_KEY")
        ),
    );
    sandbox.write("broken.toml", format!("s3-secret-key = {}", setting("SECRET_KEY")));
    sandbox.write("broken.json", format!(r#"{{"1": "{}" "2": 5}}"#, encoded(1)));
    sandbox.write("swapped.json", format!(r#"{{"1": "{}", "2": "{}"}}"#, encoded(2), encoded(1)));
    let script = r#"exec 2>&1
        export S3_PREFIX=logs
        footprint compute --settings settings.toml --help; footprint-executor --help
        footprint compute --settings settings.toml --overwrite
        footprint sql -c "EXPLAIN VERBOSE SELECT * FROM cdn_logs('s3://$S3_BUCKET/logs'); SHOW ALL"
        for flags in --settings=broken.toml --keys-file=broken.json --keys-file=swapped.json --s3-secret-key=${S3_SECRET_KEY}x; do
          if footprint compute --overwrite $flags; then exit 1; fi
        done"#;
    let mut said = sandbox.ok(script).out;
    let cluster = Cluster::start(&mut sandbox);
    said += &sandbox.ok(script).out;
    let job = overview(&sandbox).jobs.remove(0).id;
    for path in [
        "jobs".into(),
        "executors".into(),
        "state".into(),
        format!("job/{job}"),
        format!("job/{job}/stages"),
        format!("job/{job}/config"),
    ] {
        said += &sandbox.ok(&format!("curl -sS --fail $FD_SCHEDULER/api/{path}")).out;
    }
    said += &bucket.get(&sandbox, Some(1), "fd_output/_manifest.json.key1").ok().out;
    said.extend(
        cluster.executors.iter().chain([&cluster.scheduler]).map(|server| server.process.log()),
    );
    assert!(
        said.contains("TRACE") && said.contains("ParseLogsExec") && said.contains("S3_SECRET_KEY")
    );
    for secret in [
        encoded(1),
        encoded(2),
        KEYS[0].into(),
        hex::encode(KEYS[0]),
        setting("SECRET_KEY"),
        setting("ACCESS_KEY"),
    ] {
        assert!(!said.contains(&secret), "{secret} leaked");
    }
}

#[test]
#[ignore = "needs an S3 server; see scripts/server-tests"]
fn executors_use_only_their_own_keys() {
    let (mut sandbox, _) = with_logs_in_a_bucket(Sandbox::with_logs(100));
    sandbox.write("first.json", format!(r#"{{"1": "{}"}}"#, encoded(1)));
    let _cluster = Cluster::with(&mut sandbox, "", "--keys-file first.json");
    sandbox
        .run("S3_PREFIX=logs footprint compute")
        .fails(1, &["key 2 is not in the keys file first.json"]);
}
