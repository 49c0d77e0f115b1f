//! Files that are broken, doubled or oddly named.

use std::collections::BTreeSet;

use crate::support::cluster::here_and_on_a_cluster;
use crate::support::{Sandbox, eventually, line};

fn lines(count: u64) -> String {
    (0..count).map(|second| line(second, second % 7, 5)).collect()
}

#[test]
fn a_few_malformed_lines_pass_and_many_fail() {
    let sandbox = Sandbox::new();
    let compute = |good: u64, bad: usize, flags: &str| {
        sandbox.write("log", lines(good) + &"mm1:1:1700000000:nothex:5:5:1\n".repeat(bad));
        sandbox.run(&format!("footprint compute --input log --output run --overwrite {flags}"))
    };
    compute(5, 10, "").ok().says(&["10 malformed", "log: line 6: md5 \"nothex\""]);
    compute(2000, 20, "").ok();
    compute(1000, 11, "").fails(1, &["11 of 1011 lines are malformed", "line 1001"]);
    compute(1000, 11, "--max-malformed 2").ok();
    compute(0, 1, "").fails(1, &["log: nothing in it reads as storelog"]);
}

#[test]
fn a_broken_archive_fails_the_job_or_is_left_out_whole() {
    let mut sandbox = Sandbox::new();
    sandbox.write("logs/good", lines(50));
    sandbox.write("long", lines(20_000));
    sandbox.ok("gzip -c long >whole; head -c -100 whole >logs/cut.gz; (head -c -8 whole; printf 12345678) >logs/corrupt.gz");
    let expected = sandbox.computed("--input logs/good");
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        sandbox
            .run("footprint compute --input logs/good logs/cut.gz --output run")
            .fails(1, &["cut.gz: ", "--skip-unreadable"]);
        assert_eq!(
            sandbox.computed("--input logs --skip-unreadable --scan-batch-rows 100"),
            expected
        );
        let manifest = sandbox.manifest("computed");
        assert_eq!(
            (manifest["unreadable"].as_object().unwrap().len(), &manifest["lines"]["read"]),
            (2, &50.into())
        );
    });
}

#[test]
fn a_file_that_changes_after_it_is_listed_fails_the_job() {
    let sandbox = Sandbox::new();
    sandbox.write("log", lines(5));
    sandbox.ok("mkfifo pause");
    // The first query waits for its standard input, so the view is listed before the change.
    sandbox.write("job.sql", "CREATE VIEW listed AS SELECT * FROM cdn_logs('log'); SELECT 'listed'; SELECT count(*) FROM cdn_logs('-'); SELECT count(*) FROM listed");
    let mut job = sandbox.start("footprint run job.sql <pause");
    let pause = std::fs::File::create(sandbox.path("pause")).unwrap();
    eventually("the log is listed", || job.log().contains("listed").then_some(()));
    // A larger file takes its name, as in a rotation.
    sandbox.write("older", lines(6));
    sandbox.ok("mv older log");
    drop(pause);
    job.wait().fails(1, &["log: it changed while the job ran"]);
}

#[test]
fn each_file_is_read_once() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/day/a.log", lines(9));
    sandbox.write("logs/.hidden/b.log", lines(9));
    sandbox.write("logs/_SUCCESS", "done");
    sandbox.ok("ln -s day logs/latest");
    assert_eq!(
        sandbox.computed("--input logs 'logs/*/*.log' logs/day/../day/a.log"),
        sandbox.computed("--input logs/day/a.log")
    );
    sandbox.write("logs/day/a.log.KEY2", lines(9));
    sandbox
        .run("footprint compute --input logs --output run")
        .fails(1, &["a.log and ", "a.log.KEY2", "twice"]);
}

#[test]
fn any_text_names_a_class_and_none_leaves_the_folder() {
    let sandbox = Sandbox::new();
    let long = "h".repeat(300);
    let names = ["a/../../x", "a.key1", "a^b 100%", &long, "image/png"];
    sandbox.write(
        "log",
        names
            .iter()
            .zip(1..)
            .map(|(name, id)| line(0, id, 5).replace("mm1", name))
            .collect::<String>(),
    );
    sandbox.ok("footprint compute --input log --output deep/run --split-by map");
    assert_eq!(sandbox.names("deep"), ["run"]);
    assert!(sandbox.results("deep/run").contains_key("stdtime.a^b 100%"));

    let answers = sandbox.run("footprint size deep/run --at 1MiB --json").json();
    let classes = answers.as_array().unwrap().iter().filter(|row| row["caches"] == 1);
    let classes = classes.map(|row| row["descriptor"].as_str().unwrap());
    assert_eq!(classes.collect::<BTreeSet<_>>(), names.into());
    sandbox.write("two", "image/png add 1\na.key1 add 1\n");
    sandbox.ok("footprint mix --input deep/run --config two --output mixed");
    assert!(sandbox.read("mixed/stdtime.two").starts_with("# 2 "));
}

#[test]
fn a_run_with_files_left_out_says_so_in_every_answer() {
    let sandbox = Sandbox::with_logs(500);
    sandbox.ok("cat logs/* >cut.gz; truncate -s 900 cut.gz");
    sandbox.write("both", "web add 1\nvideo add 1\n");
    sandbox
        .ok("footprint compute --input logs cut.gz --output run --split-by map --skip-unreadable");
    let answer = &sandbox.run("footprint size run --at 1MiB --json").json()[0];
    assert_eq!((&answer["exact"], &answer["files_left_out"]), (&false.into(), &1.into()));
    for command in [
        "size run",
        "size run/stdtime.web --at 1MiB",
        "mix --input run --config both --output mixed",
        "t2s --input run --output curves",
        "sql -c \"SELECT count(*) FROM read_histogram('run')\"",
    ] {
        sandbox.ok(&format!("footprint {command}")).says(&["left out"]);
    }
    assert!(sandbox.ok("footprint size run").out.contains("partial"));
    sandbox.ok("footprint report run --output page.html");
    assert!(sandbox.read("page.html").contains("left out"));
}

#[test]
fn side_files_are_read_as_people_save_them() {
    let sandbox = Sandbox::with_logs(1000);
    let expected = sandbox.computed("--input logs --cpcodes 1000,2000");
    sandbox.write("codes", "\u{feff}# Two customers\r\n 1000 \r\n\r\n2000");
    assert_eq!(sandbox.computed("--input logs --cpcodes-file codes"), expected);
    sandbox.write("codes", "1000\nacme\n");
    sandbox
        .run("footprint compute --input logs --output run --cpcodes-file codes")
        .fails(1, &["codes: line 2", "acme"]);
}

#[test]
fn without_credentials_nothing_is_dialled() {
    let (mut sandbox, listener) =
        (Sandbox::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    for name in ["S3_ENDPOINT", "AWS_METADATA_ENDPOINT", "ALL_PROXY"] {
        sandbox.set(name, &url);
    }
    sandbox
        .run("footprint compute --input s3://bucket/logs --output run")
        .fails(1, &["no credentials"]);
    sandbox.write("log", lines(3));
    sandbox.write("keys.json", format!(r#"{{"1": "{}"}}"#, crate::support::store::encoded(1)));
    let signed = "S3_ACCESS_KEY=id S3_SECRET_KEY=secret footprint compute --input log --output s3://bucket/run";
    sandbox
        .run(&format!("{signed} --keys-file keys.json"))
        .fails(1, &["key 1 would go over plain HTTP"]);
    sandbox.run(&format!("S3_ENDPOINT= {signed}")).fails(1, &["needs S3_ENDPOINT"]);
    let example = crate::support::project().join("conf/encryption_keys.example.json");
    sandbox
        .run(&format!(
            "S3_ENDPOINT=${{S3_ENDPOINT#*//}} {signed} --keys-file '{}'",
            example.display()
        ))
        .fails(1, &["key 1 is not base64"]);
    assert!(listener.accept().is_err());
}
