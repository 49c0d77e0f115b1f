//! Whole jobs on HTTP logs, against `gzip -dc` and against DuckDB reading the same fields.

use anyhow::{Result, ensure};

use crate::compute::{HEADINGS, compute, row};
use crate::measure::{by_turns, keep, print, run};

pub const LINES: u64 = 3_000_000;
const WIDE_LINES: u64 = 1_000_000;
/// What Logpush sends beside the ten generated fields when all the usual ones are chosen. Each `@` is
/// the digits of the line's time, so that lines differ.
const OTHER_FIELDS: &str = r#""BotScore":1,"BotScoreSrc":"Not Computed","BotTags":[],"CacheReserveUsed":false,"CacheResponseStatus":200,"CacheTieredFill":false,"ClientASN":64496,"ClientCountry":"de","ClientDeviceType":"desktop","ClientIP":"192.0.2.9","ClientIPClass":"noRecord","ClientMTLSAuthStatus":"unknown","ClientRegionCode":"BE","ClientRequestBytes":2748,"ClientRequestProtocol":"HTTP/2","ClientRequestReferer":"https://www.example.com/articles/@","ClientRequestScheme":"https","ClientRequestSource":"eyeball","ClientSSLCipher":"AEAD-AES128-GCM-SHA256","ClientSSLProtocol":"TLSv1.3","ClientSrcPort":51234,"ClientTCPRTTMs":14,"ClientXRequestedWith":"","Cookies":{},"EdgeCFConnectingO2O":false,"EdgeColoID":71,"EdgeEndTimestamp":@,"EdgePathingOp":"wl","EdgePathingSrc":"macro","EdgePathingStatus":"nr","EdgeRequestHost":"origin.example.com","EdgeResponseCompressionRatio":1.5,"EdgeResponseContentType":"application/octet-stream","EdgeServerIP":"","EdgeTimeToFirstByteMs":12,"OriginIP":"","OriginResponseDurationMs":0,"OriginResponseStatus":0,"OriginSSLProtocol":"unknown","RayID":"@","RequestHeaders":{},"SecurityActions":["log"],"SmartRouteColoID":0,"WAFAttackScore":88,"ZoneName":"example.com""#;
/// It takes a folder, and prints how many lines it has. The types are given, so nothing is sampled.
const READ_FIELDS: &str = "\
import sys, duckdb
texts = ['CacheCacheStatus', 'ClientRequestHost', 'ClientRequestMethod', 'ClientRequestURI', 'EdgeColoCode']
numbers = ['CacheResponseBytes', 'EdgeResponseBodyBytes', 'EdgeResponseStatus', 'EdgeStartTimestamp']
columns = {name: 'VARCHAR' for name in texts} | {name: 'BIGINT' for name in numbers}
read = ', '.join(f'count({name})' for name in columns)
duckdb.sql('SET enable_progress_bar = false')
print(min(duckdb.sql(f\"SELECT {read} FROM read_ndjson('{sys.argv[1]}/*', columns = {columns})\").fetchall()[0]))
";

/// The logs go into a folder that is named for their format.
pub fn generate(format: &str) -> Result<()> {
    let command =
        format!("footprint generate --output {format} --format {format} --requests {LINES}");
    keep(format, || run(&command).map(drop))
}

pub fn run_all() -> Result<()> {
    ["cloudflare", "cloudfront", "combined"].into_iter().try_for_each(generate)?;
    keep("wide", || {
        run(&format!(
            "footprint generate --output wide --format cloudflare --requests {WIDE_LINES}; gunzip wide/*"
        ))?;
        for file in std::fs::read_dir("wide")? {
            let path = file?.path();
            std::fs::write(
                &path,
                std::fs::read_to_string(&path)?.lines().map(widened).collect::<String>(),
            )?;
        }
        run("ls wide/* | xargs -n 1 -P $(nproc) gzip -n").map(drop)
    })?;
    keep("duckdb", || {
        run("python3 -m venv duckdb; duckdb/bin/pip install --no-input duckdb").map(drop)
    })?;
    std::fs::write("read_fields.py", READ_FIELDS)?;

    let mut rows = Vec::new();
    for (logs, name, lines) in [
        ("cloudflare", "Cloudflare, 10 fields", LINES),
        ("wide", "Cloudflare, 55 fields", WIDE_LINES),
    ] {
        let peer = format!("duckdb/bin/python -I read_fields.py {logs} >counted");
        let [theirs, ours] = by_turns(5, [peer, compute(logs, &format!("--input {logs}"))])?;
        ensure!(run("cat counted")?.trim().parse() == Ok(lines), "DuckDB did not read every line");
        check(logs, lines)?;
        rows.extend([row("DuckDB", theirs, None), row(name, ours, Some((theirs, "DuckDB")))]);
    }
    for logs in ["cloudfront", "combined"] {
        let [gzip, ours] = by_turns(
            5,
            [format!("gzip -dc {logs}/* >/dev/null"), compute(logs, &format!("--input {logs}"))],
        )?;
        check(logs, LINES)?;
        rows.extend([row("gzip -dc", gzip, None), row(logs, ours, Some((gzip, "gzip")))]);
    }
    print(&HEADINGS, rows);
    println!("{}", run("duckdb/bin/pip freeze")?);
    Ok(())
}

fn widened(line: &str) -> String {
    let members = line.trim_end_matches('}');
    let time = members.rsplit(':').next().unwrap_or_default();
    format!("{members},{}}}\n", OTHER_FIELDS.replace('@', time))
}

fn check(output: &str, lines: u64) -> Result<()> {
    let manifest: serde_json::Value =
        serde_json::from_str(&run(&format!("cat out/{output}/_manifest.json"))?)?;
    ensure!(manifest["lines"]["kept"] == lines, "{output}: {}", manifest["lines"]);
    Ok(())
}
