//! `--memory-limit` as the system measures it, and the limits of SQL.

use crate::support::cluster::here_and_on_a_cluster;
use crate::support::{Ran, Sandbox};

/// What a process may use beyond its limit.
const ALLOWANCE_MIB: u64 = 256;

/// Fails if the command's peak is too far above the limit, whether or not it succeeds.
#[track_caller]
fn within(sandbox: &Sandbox, mebibytes: u64, command: &str) -> Ran {
    let mut process = sandbox.start(&format!("footprint {command} --memory-limit {mebibytes}MiB"));
    let peak = process.peak_mib();
    assert!(peak <= mebibytes + ALLOWANCE_MIB, "{peak} MiB: {command}");
    process.wait()
}

/// The limit that a refusal names, in MiB.
fn named_limit(refusal: Ran) -> u64 {
    let text = refusal.fails(1, &["--memory-limit"]).err;
    let (before, _) = text.rsplit_once("MiB").unwrap();
    before.rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_millisecond_of_many_requests_needs_little_memory_and_keeps_its_order() {
    let sandbox = Sandbox::new();
    let times = "n < 10 ? 1699999999 : n < 400000 ? 1700000000 : 1700000001";
    let id = "(n * n) % 997";
    sandbox.ok(&format!(
        r#"awk 'BEGIN {{ print "time,id,size"; for (n = 0; n < 400010; n++) print ({times}) "," {id} "," 1000 + n % 7 }}' >csv
           awk 'BEGIN {{ for (n = 0; n < 400010; n++) printf "a:1:%d:%016X:%d:5:1\n", ({times}), {id}, 998 + n % 7 }}' >storelog"#
    ));
    for flags in ["--input csv", "--input storelog", "--input storelog --sample 3"] {
        sandbox.computed(flags);
        within(&sandbox, 32, &format!("compute {flags} --output tight --overwrite")).ok();
        sandbox.ok("diff -r -x _manifest.json computed tight");
    }
}

#[test]
fn too_many_objects_are_refused_with_a_limit_that_does() {
    let sandbox = Sandbox::new();
    sandbox.ok(r#"awk 'BEGIN { for (n = 0; n < 800000; n++) printf "a:1:%d:%016X:5:5:1\n", 1700000000 + n / 9, n }' | split -l 100000 - log-"#);
    sandbox.write("prices.toml", "edge_storage = 1\norigin_transfer = 1");
    for command in ["compute", "compute --cache s3fifo", "plan --prices prices.toml"] {
        let command = format!("{command} --input 'log-*' --output run --overwrite");
        let limit = named_limit(within(&sandbox, 32, &command));
        within(&sandbox, limit, &command).ok();
    }
}

#[test]
fn the_files_of_kept_requests_count_toward_the_limit() {
    let sandbox = Sandbox::new();
    sandbox.ok(r#"awk 'BEGIN { for (n = 0; n < 2400000; n++) printf "a:1:%d:%016X:5:5:1\n", 1700000000 + n / 900, n % 9000 }' | split -l 600000 - log-"#);
    let command =
        "compute --input 'log-*' --output run --keep-requests --shards 16 --partitions 16";
    let limit = named_limit(within(&sandbox, 128, command));
    within(&sandbox, limit, command).ok();
}

#[test]
fn an_explanation_of_many_paths_spills() {
    let sandbox = Sandbox::new();
    let line = r#"1700000000 + n / 100 ",/" n % 900000 "/a-long-enough-name-to-fill-memory.png,1000," (n < 900000 ? "MISS" : "HIT")"#;
    sandbox.ok(&format!(r#"awk 'BEGIN {{ OFMT = CONVFMT = "%.2f"; print "time,url,bytes,cache_status"; for (n = 0; n < 1200000; n++) print {line} }}' >log.csv"#));
    within(&sandbox, 96, "explain --input log.csv").ok().says(&["kept 25.0% of 1,200,000"]);
}

#[test]
fn tables_share_the_limit_until_they_are_dropped() {
    let sandbox = Sandbox::with_logs(50_000);
    let create = |name: &str| {
        format!("CREATE TABLE {name} AS SELECT value + 1 FROM generate_series(1, 5000000);")
    };
    let both = format!("sql -c '{} {}'", create("a"), create("b"));
    let limit = named_limit(within(&sandbox, 64, &both));
    within(&sandbox, limit, &both).ok();
    within(&sandbox, 64, &format!("sql -c '{} DROP TABLE a; {}'", create("a"), create("b"))).ok();
    within(&sandbox, 64, "sql -c \"CREATE TABLE t AS SELECT * FROM cdn_logs('logs')\"").ok();
}

#[test]
fn many_configs_are_mixed_a_few_at_a_time() {
    let sandbox = Sandbox::new();
    let rows: String = (0..20_000).map(|gap| format!("{gap} {gap} {gap} 1 1000 0 0\n")).collect();
    for class in ["a", "b"] {
        sandbox
            .write(&format!("classes/stdtime.{class}"), format!("# 40000 40000000 20000\n{rows}"));
    }
    for config in 1..=40 {
        sandbox.write(&format!("configs/{config}"), format!("a add 1\nb add 1 {config}/1\n"));
    }
    sandbox.ok("footprint mix --input classes --config configs --output roomy");
    within(&sandbox, 32, "mix --input classes --config configs --output tight").ok();
    assert_eq!(sandbox.results("tight"), sandbox.results("roomy"));
    assert_eq!(sandbox.names("tight").len(), 80);
}

#[test]
fn a_large_descriptor_is_refused_with_a_limit_that_does() {
    let sandbox = Sandbox::new();
    sandbox.ok(r##"mkdir classes; echo 'a add 1' >config
        awk 'BEGIN { print "# 900000 900000000 900000"; for (n = 0; n < 600000; n++) print n, n, n, 1, 1000, 0, 0 }' >classes/stdtime.a"##);
    for command in ["t2s", "mix --config config"] {
        let command = format!("{command} --input classes --output out");
        let limit = named_limit(within(&sandbox, 32, &command));
        within(&sandbox, limit, &command).ok();
    }
}

fn grouped(times: usize) -> String {
    let level = |inner, _| format!("SELECT n >> 1 AS n, sum(c) AS c FROM ({inner}) GROUP BY 1");
    (0..times).fold("SELECT size AS n, 1 AS c FROM cdn_logs('logs')".into(), level)
}

#[test]
fn sql_just_within_its_limits_runs_here_and_on_a_cluster() {
    let mut sandbox = Sandbox::with_logs(100);
    let long = (0..990).map(|map| format!("map LIKE 'x{map}%' OR ")).collect::<String>();
    let listed = (0..5000).map(|size| format!("-{size}, ")).collect::<String>();
    let queries = [
        format!("SELECT sum(c) FROM ({})", grouped(20)),
        format!("SELECT count(*) FROM cdn_logs('logs') WHERE {long} size > 0"),
        format!("SELECT count(*) FROM cdn_logs('logs') WHERE size NOT IN ({listed} 0)"),
        format!(
            "SELECT sum(CASE WHEN size{} > 0 THEN 1 END) FROM cdn_logs('logs')",
            " + size".repeat(500)
        ),
    ];
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        for query in &queries {
            assert_eq!(sandbox.query(query), "100");
        }
    });
}

#[test]
fn sql_past_its_limits_is_refused() {
    let sandbox = Sandbox::with_logs(10);
    let chain = |levels: usize, of: &str| {
        let level =
            |level| format!(", t{} AS ({})", level + 1, of.replace('@', &format!("t{level}")));
        format!(
            "WITH t0 AS (SELECT 1 AS n){} SELECT * FROM t{levels}",
            (0..levels).map(level).collect::<String>()
        )
    };
    for (sql, phrase) in [
        (format!("SELECT 1{}", " + 1".repeat(100_000)), "at most 4000 words"),
        (
            format!("SELECT 1{}", " + CASE WHEN true THEN 1 END".repeat(10_000)),
            "at most 4000 words",
        ),
        (format!("SELECT 1, 2{}", " UNION ALL SELECT 1, 2".repeat(50_000)), "at most 1000 SELECTs"),
        (format!("SELECT {}1{}", "(".repeat(1000), ")".repeat(1000)), "nested"),
        (format!("SELECT {}1{}", "coalesce(".repeat(22), ", 1)".repeat(22)), "at most 12"),
        (format!("{}SELECT 1{}", "SELECT 1 WHERE 1 IN (".repeat(22), ")".repeat(22)), "at most 12"),
        (chain(150, "SELECT n + 1 AS n FROM @"), "on top of each other"),
        (chain(16, "SELECT * FROM @ UNION ALL SELECT * FROM @"), "at most 20000 steps"),
        ("SELECT 1;".repeat(500_000), "at most 4 MiB"),
    ] {
        sandbox.write("job.sql", sql);
        sandbox.run("footprint run job.sql").fails(2, &[phrase]);
    }
    let condition = "size = 1 OR ".repeat(1500);
    sandbox
        .run(&format!("footprint compute --input logs --output run --where '{condition} hit'"))
        .fails(2, &["use IN"]);
}

#[test]
fn size_and_report_refuse_more_classes_than_fit() {
    let sandbox = Sandbox::new();
    let rows: String = (100_000..120_000)
        .map(|gap| format!("{gap} {gap} {gap} 1 100000000 100000000 1\n"))
        .collect();
    for class in 0..160 {
        sandbox.write(
            &format!("many/stdtime.{class}"),
            format!("# 30000 3000000000000 200000\n{rows}"),
        );
    }
    within(&sandbox, 32, "report many/stdtime.* --output page.html").fails(1, &["--memory-limit"]);
    within(&sandbox, 32, "size many --at 1GiB").fails(1, &["--memory-limit"]);
    within(&sandbox, 400, "size many --at 1GiB").ok();
}
