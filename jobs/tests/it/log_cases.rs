//! Logs and folders as people have them, read with no flags but those that a case names.

use std::io::Write;

use serde::Deserialize;

use crate::support::cluster::here_and_on_a_cluster;
use crate::support::{Ran, Sandbox, eventually, project};

/// `tests/log-cases/NAME/case.json`. Its ratios are from a simulated cache of each size.
#[derive(Deserialize)]
struct Case {
    flags: Vec<String>,
    at: Vec<String>,
    hit_ratio: Vec<f64>,
    #[serde(default)]
    byte_hit_ratio: Vec<f64>,
}

/// The cases that no guess can settle, what the error must say, and whether it has flags to follow.
const STOPS: [(&str, &str, bool); 4] = [
    ("compact-start-date", "no request is left", false),
    ("host-column-is-the-client", "the client", true),
    ("overlapping-dumps", "dump-2.log have the same requests", false),
    ("token-in-path-secure-link", "may be a token", true),
];

#[test]
fn every_case_gives_its_ratios_or_says_how_to() {
    let sandbox = Sandbox::new();
    let folders: Vec<_> =
        project().join("jobs/tests/log-cases").read_dir().unwrap().flatten().collect();
    assert_eq!(folders.len(), 74);
    for folder in folders {
        let name = folder.file_name().into_string().unwrap();
        let case: Case =
            serde_json::from_slice(&std::fs::read(folder.path().join("case.json")).unwrap())
                .unwrap();
        let compute = |more: &str| -> Ran {
            let mut command = sandbox
                .shell(&format!("footprint compute --input \"$0\" --output {name} {more} \"$@\""));
            command.arg(folder.path().join("input")).args(&case.flags).output().unwrap().into()
        };
        if let Some((_, phrase, has_advice)) = STOPS.iter().find(|(case, ..)| *case == name) {
            let stopped = compute("");
            let advice =
                stopped.err.lines().find(|line| line.starts_with("  --")).map(String::from);
            stopped.fails(1, &[phrase]);
            assert_eq!(advice.is_some(), *has_advice, "{name}");
            let Some(advice) = advice else { continue };
            compute(&advice).ok();
        } else {
            compute("").ok();
        }
        let rows =
            sandbox.run(&format!("footprint size {name} --json --at {}", case.at.join(","))).json();
        for (key, ratios) in
            [("hit_ratio", &case.hit_ratio), ("byte_hit_ratio", &case.byte_hit_ratio)]
        {
            for (place, ratio) in ratios.iter().enumerate() {
                let found = rows[place][key].as_f64().unwrap();
                assert!((found - ratio).abs() < 1e-6, "{name}: {key} is {found}, not {ratio}");
            }
        }
    }
}

fn web_log(requests: std::ops::Range<u32>, target: impl Fn(u32) -> String) -> String {
    let line = |n: u32| {
        let time = format!("31/Jan/2024:10:{:02}:{:02} +0000", n / 60 % 60, n % 60);
        format!("192.0.2.7 - - [{time}] \"GET {} HTTP/1.1\" 200 1000\n", target(n))
    };
    requests.map(line).collect()
}

fn ten_objects(requests: std::ops::Range<u32>) -> String {
    web_log(requests, |n| format!("/{}", n % 10))
}

#[test]
fn a_growing_log_is_read_to_the_last_whole_line_that_it_had() {
    let sandbox = Sandbox::new();
    let cut = ten_objects(0..6);
    sandbox.write("log", &cut[..cut.len() - 2]);
    sandbox.ok("mkfifo pause");
    sandbox.write("job.sql", "CREATE VIEW listed AS SELECT * FROM cdn_logs('log'); SELECT 'listed'; SELECT count(*) FROM cdn_logs('-'); COPY (SELECT size FROM listed) TO 'sizes.csv'");
    let mut job = sandbox.start("footprint run job.sql <pause");
    let pause = std::fs::File::create(sandbox.path("pause")).unwrap();
    eventually("the log is listed", || job.log().contains("listed").then_some(()));
    let mut log = std::fs::File::options().append(true).open(sandbox.path("log")).unwrap();
    write!(log, "0\n{}", ten_objects(6..9)).unwrap();
    drop(pause);
    job.wait().ok();
    assert_eq!(sandbox.read("sizes.csv"), format!("size\n{}", "1000\n".repeat(5)));
}

#[test]
fn a_folder_may_hold_a_run_an_error_log_and_an_older_archive_of_the_same_name() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/access.log", ten_objects(0..20));
    sandbox.ok("gzip logs/access.log");
    sandbox.write("logs/access.log", ten_objects(20..50));
    sandbox.write("logs/cache.log", ten_objects(50..55));
    sandbox.write("logs/error.log.1", "2024/01/31 10:00:00 [error] 7#7: oh\n");
    for _ in 0..2 {
        sandbox.ok("footprint compute --input logs --output logs/run --overwrite").says(&[
            "Format: combined",
            "55 read",
            "error.log.1",
        ]);
    }
}

#[test]
fn a_copy_under_another_name_is_refused() {
    let mut sandbox = Sandbox::new();
    sandbox.write("logs/a.log", ten_objects(0..20));
    sandbox.ok("gzip -c logs/a.log >'logs/a (1).gz'");
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        sandbox
            .run("footprint compute --input logs --output run")
            .fails(1, &["a (1).gz and ", "a.log start with the same"]);
    });
}

#[test]
fn a_long_first_line_hides_no_column() {
    let sandbox = Sandbox::new();
    let line = |agent: &str| {
        format!("{{\"time\":1700000000,\"id\":\"a\",\"size\":10,\"agent\":\"{agent}\"}}\n")
    };
    sandbox.write("log", line(&"x".repeat(900_000)) + &line(""));
    assert!(sandbox.computed("--input log")["stdtime.0"].starts_with("# 2 20 "));
}

#[test]
fn exported_requests_give_the_answer_that_their_logs_gave() {
    let sandbox = Sandbox::with_logs(3000);
    sandbox.write("web", ten_objects(0..5).replace(" 1000", " 2") + &ten_objects(0..40));
    // Sizes that change, in requests of one instant, make both the order and the growth matter.
    sandbox.write(
        "ties",
        [(2, 9), (1, 10), (2, 100), (1, 7)]
            .map(|(id, size)| crate::support::line(0, id, size))
            .concat(),
    );
    for logs in ["logs", "web", "ties"] {
        for file in ["rows.parquet", "rows.csv", "rows.json"] {
            sandbox.query(&format!(
                "COPY (SELECT * FROM cdn_logs('{logs}') ORDER BY size) TO '{file}'"
            ));
            let direct = sandbox.computed(&format!("--input {logs}"));
            assert_eq!(sandbox.computed(&format!("--input {file}")), direct, "{logs} as {file}");
        }
    }
    sandbox.query("COPY (SELECT * FROM cdn_logs('logs', sample => 4)) TO 'sample.parquet'");
    sandbox
        .run("footprint compute --input sample.parquet --output run")
        .fails(1, &["from a sample"]);
}

#[test]
fn seeks_in_one_film_share_its_slices_and_are_not_called_exact() {
    let sandbox = Sandbox::new();
    let seek = |n: u64| {
        let first = (n % 50) << 24;
        format!(
            "2024-01-31\t10:{:02}:{:02}\t4194304\t/film\t206\t{first}\t1073741823\n",
            n / 60,
            n % 60
        )
    };
    let header = "#Fields: date time sc-bytes cs-uri-stem sc-status sc-range-start sc-range-end\n";
    sandbox.write("log", header.to_owned() + &(0..100).map(seek).collect::<String>());
    for (flags, basis) in [("", "ranges"), ("--slice 2MiB", "exact")] {
        sandbox.computed(&format!("--input log {flags}"));
        let answer = &sandbox.run("footprint size computed --at 256MiB --json").json()[0];
        assert_eq!((&answer["byte_hit_ratio"], &answer["basis"]), (&0.5.into(), &basis.into()));
    }
}

#[test]
fn a_condition_sees_any_field() {
    let mut sandbox = Sandbox::new();
    let json = |n| {
        format!(
            "{{\"time\":{n},\"id\":{n},\"size\":1,\"Took\":{n},\"geo\":{{\"country\":\"c{}\"}}}}\n",
            n % 2
        )
    };
    sandbox.write("json", (1..=20).map(json).collect::<String>());
    let csv: String = (1..=20).map(|n| format!("{n},{n},1,{n},c{}\n", n % 2)).collect();
    sandbox.write("csv", format!("time,id,size,Took,geo.country\n{csv}"));
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        for log in ["json", "csv"] {
            let compute =
                format!("footprint compute --input {log} --output run --overwrite --where");
            sandbox
                .ok(&format!("{compute} \"took > 8 AND geo.country = 'c1'\""))
                .says(&[" 6 kept"]);
            sandbox.run(&format!("{compute} 'toko IS NULL'")).fails(1, &["toko"]);
            let sum = format!("SELECT sum(took::int) FROM cdn_logs('{log}', fields => ['took'])");
            assert_eq!(sandbox.query(&sum), "210");
        }
    });
}

#[test]
fn a_field_has_the_type_of_what_it_is_compared_with() {
    let sandbox = Sandbox::new();
    let rows = [
        r#""a":9,"b":300,"took":0.5,"bot":true,"agent":"x""#,
        r#""a":30,"b":4,"took":"-","agent":"-""#,
        r#""a":1,"b":2,"took":2"#,
    ];
    sandbox.write(
        "log",
        rows.map(|row| format!("{{\"time\":1,\"id\":1,\"size\":1,{row}}}\n")).concat(),
    );
    for (condition, kept) in [
        ("a < b", 2),
        ("took < 1", 1),
        ("took * 2 >= 1", 2),
        ("a IN (1, 9)", 2),
        ("bot", 1),
        ("NOT bot", 2),
        ("bot = false AND a BETWEEN 2 AND 100", 1),
        ("agent <> 'x'", 2),
        ("agent NOT LIKE 'x%'", 2),
        ("agent IS NULL", 2),
    ] {
        let compute = format!(
            "footprint compute --input log --output run --overwrite --where \"{condition}\""
        );
        sandbox.ok(&compute).says(&[&format!(" {kept} kept")]);
    }
}

#[test]
fn queries_that_never_repeat_are_pointed_out() {
    let sandbox = Sandbox::new();
    sandbox.write("log", web_log(0..100, |n| format!("/{}?visit={n}", n % 10)));
    sandbox.computed("--input log");
    sandbox.ok("footprint size computed").says(&["100 objects in 100 requests", "--ignore-query"]);
    assert!(
        sandbox.computed("--input log --ignore-query visit")["stdtime.0"].contains(" 10 10000 ")
    );
}

#[test]
fn an_id_column_that_merges_objects_gives_way_to_the_url() {
    let sandbox = Sandbox::new();
    let rows: String = (0..100).map(|n| format!("{n},user{},/{},5\n", n % 3, n % 40)).collect();
    sandbox.write("log", format!("time,key,url,size\n{rows}"));
    assert!(sandbox.computed("--input log")["stdtime.0"].contains(" 40 200 "));
}

#[test]
fn verdicts_that_disagree_with_the_ids_are_shown_everywhere() {
    let sandbox = Sandbox::new();
    let row = |n: u32| {
        format!(
            "{n},/{}?session={n},9,{},pop{}\n",
            n % 10,
            if n < 20 { "MISS" } else { "HIT" },
            n / 10 % 2
        )
    };
    let rows =
        |count| format!("time,url,size,cache,site\n{}", (0..count).map(row).collect::<String>());
    sandbox.write("long", rows(400));
    sandbox.write("start", rows(20));
    let said = |flags: &str| {
        let computed = sandbox.ok(&format!("footprint compute --output run --overwrite {flags}"));
        sandbox.ok("footprint report run --output page.html");
        [computed.err, sandbox.ok("footprint size run").out, sandbox.read("page.html")]
    };
    for text in said("--input long") {
        assert!(text.contains("ids never seen before") && text.contains("--ignore-query"));
    }
    for text in said("--input start --ignore-query session") {
        assert!(text.contains("just served") && text.contains("--split-by site models that"));
    }
    for text in said("--input long --ignore-query session --split-by site") {
        assert!(!text.contains("never seen") && !text.contains("just served"));
    }
}

#[test]
fn the_short_help_has_a_dozen_flags() {
    let flags = |help: &str| {
        let help = Sandbox::new().ok(&format!("footprint compute {help}")).out;
        help.lines().filter(|line| line.starts_with("      --")).count()
    };
    assert!((12..=13).contains(&flags("-h")) && flags("--help") > 80);
}

#[test]
fn a_quoted_table_with_no_url_is_told_its_own_columns() {
    let sandbox = Sandbox::new();
    let line = |second| {
        format!("\"2024-01-01\",\"00:00:{second}\",5000,\"p{}\",\"1.0\",\"de\"\n", second % 7)
    };
    let header = "\"date\",\"time\",\"size\",\"package\",\"version\",\"country\"\n";
    sandbox.write("log.csv", header.to_owned() + &(10..60).map(line).collect::<String>());
    let unnamed = sandbox.run("footprint inspect log.csv").fails(1, &["id=COLUMN+COLUMN"]);
    assert!(!unnamed.err.contains("labelled"), "{}", unnamed.err);
    let misspelt = sandbox.run("footprint inspect log.csv --columns id=pakage");
    misspelt.fails(1, &["no column is named \"pakage\"", "\"package\", \"version\""]);
    let inspected = sandbox.ok("footprint inspect log.csv --columns id=package+version");
    inspected.says(&["Other fields, for --split-by and --where: country"]);
}
