//! Every format, from end to end. Their finer points are tested in `fd-logs`.

use std::io::Write;

use fd_logs::Format;
use fd_logs::generate::{Generated, Workload};

use crate::support::cluster::here_and_on_a_cluster;
use crate::support::{Files, Sandbox, text_files};

/// Whole objects at distinct seconds, which every format can tell.
fn with_a_log_in_each_format() -> Sandbox {
    let sandbox = Sandbox::new();
    let requests =
        (Workload { requests: 2000, seed: 5, seconds: 60, steady: true }).generate().zip(0..);
    let requests: Vec<_> = requests
        .map(|(one, second)| Generated {
            time_ms: 1_704_067_200_000 + second * 1000,
            bytes: one.size,
            ..one
        })
        .collect();
    for format in Format::ALL.iter().filter(|format| **format != Format::Parquet) {
        let mut log = Vec::new();
        format.write_header(&mut log).unwrap();
        requests.iter().for_each(|request| format.write(request, &mut log).unwrap());
        sandbox.write(&format.to_string(), log);
    }
    sandbox.query("COPY (SELECT time, md5 AS id, size FROM cdn_logs('storelog')) TO 'parquet' STORED AS PARQUET");
    sandbox
}

/// Each format spells the objects' ids in its own way, and only some have the verdicts that a manifest sums.
fn without_ids(mut results: Files) -> Files {
    results.remove("_objects.parquet").unwrap();
    results.remove("_manifest.json").unwrap();
    results
}

#[test]
fn one_stream_gives_the_same_descriptor_in_every_format() {
    let mut sandbox = with_a_log_in_each_format();
    let expected = without_ids(sandbox.computed("--input storelog"));
    assert!(
        expected["stdtime.0"].starts_with("# 2000 ") && expected["stdtime.0"].lines().count() > 100
    );
    here_and_on_a_cluster(&mut sandbox, |sandbox| {
        for format in Format::ALL {
            assert_eq!(
                without_ids(sandbox.computed(&format!("--input {format}"))),
                expected,
                "{format}"
            );
        }
    });
}

#[test]
fn archives_and_standard_input_read_as_plain_files() {
    let sandbox = with_a_log_in_each_format();
    let (expected, log) = (
        sandbox.computed("--input oracle-general"),
        std::fs::read(sandbox.path("oracle-general")).unwrap(),
    );
    sandbox.write("trace.zst.key3", zstd::encode_all(&log[..], 1).unwrap());
    bzip2::write::BzEncoder::new(
        std::fs::File::create(sandbox.path("trace.bz2")).unwrap(),
        Default::default(),
    )
    .write_all(&log)
    .unwrap();
    for input in ["trace.zst.key3", "trace.bz2", "- <trace.bz2", "- < <(gzip -c oracle-general)"] {
        assert_eq!(sandbox.computed(&format!("--input {input}")), expected, "{input}");
    }
    assert_eq!(sandbox.computed("--input - <parquet"), sandbox.computed("--input parquet"));
    assert_eq!(
        sandbox.computed("--input - < <(tac combined)"),
        sandbox.computed("--input combined")
    );
}

#[test]
fn an_object_in_a_table_grows_whatever_its_column_is_called() {
    let sandbox = Sandbox::new();
    let header = |column: &str| {
        sandbox.write("log", format!("time,id,{column}\n1,a,100\n2,a,300\n3,a,200\n"));
        sandbox.computed("--input log --format csv")["stdtime.0"].lines().next().unwrap().to_owned()
    };
    assert_eq!([header("size"), header("bytes")], ["# 3 600 2 100 1 300 0 0"; 2]);
    assert_eq!(
        sandbox.run("footprint size computed --at 1KiB --json").json()[0]["origin_bytes"],
        300
    );
}

#[test]
fn hosts_and_sites_can_be_filtered_and_split_by() {
    let sandbox = with_a_log_in_each_format();
    let by_map = sandbox.computed("--input storelog --split-by map");
    assert_eq!(
        sandbox.computed("--input cloudfront --format cloudfront --split-by host")["stdtime.web.example.com"],
        by_map["stdtime.web"]
    );
    assert_eq!(
        sandbox.computed(
            "--input squid --format squid --where \"host LIKE 'video.%' AND status = 200\""
        )["stdtime.0"],
        by_map["stdtime.video"]
    );
    assert_eq!(
        text_files(sandbox.computed("--input cloudflare --format cloudflare --split-by site"))
            .into_keys()
            .collect::<Vec<_>>(),
        ["stdtime.SITE1", "stdtime.SITE2"]
    );
    assert_eq!(text_files(sandbox.computed("--input jsonl --format jsonl --reducers 5")).len(), 5);
}

#[test]
fn inspect_finds_the_format_and_counts_what_is_skipped() {
    let sandbox = with_a_log_in_each_format();
    for format in Format::ALL {
        let phrases = [
            &format!("--format {format}\n"),
            "2024-01-01T00:00:00",
            "1800 skipped (window: 1800)",
            "200 requests",
            "Memory: ",
            "Disk: ",
        ];
        sandbox
            .ok(&format!(
                "footprint inspect {format} --start-time 2024-01-01 --end-time 1704067399"
            ))
            .says(&phrases);
    }
}

#[test]
fn parquet_ids_are_kept_whole_or_refused() {
    let sandbox = Sandbox::new();
    let write = |id: &str| {
        sandbox.query(&format!(
            "COPY (SELECT value AS time, {id} AS id, 1 AS size FROM range(256)) TO 'log.parquet'"
        ))
    };
    write("decode('41' || lpad(to_hex(value), 2, '0'), 'hex')");
    assert_eq!(
        sandbox.computed("--input log.parquet --format parquet")["stdtime.0"],
        "# 256 256 255 0 256 256 0 0\n"
    );
    write("(value + 4611686018427387904)::double");
    sandbox
        .run("footprint compute --input log.parquet --format parquet --output run")
        .fails(1, &["rounded"]);
}
