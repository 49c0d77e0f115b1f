//! The same requests in each format, from an unpacked file to columns, in one partition.

use anyhow::Result;

use crate::measure::{by_turns, keep, print, run};

const LINES: u64 = 3_000_000;
const FORMATS: [&str; 11] = [
    "storelog",
    "csv",
    "jsonl",
    "cloudfront",
    "w3c",
    "datastream",
    "cloudflare",
    "combined",
    "squid",
    "oracle-general",
    "parquet",
];

pub fn run_all() -> Result<()> {
    keep("formats", || {
        for format in FORMATS.into_iter().filter(|format| *format != "parquet") {
            run(&format!(
                "footprint generate --output packed --format {format} --requests {LINES}"
            ))?;
            run(&format!("zcat packed/* >formats/{format}; rm -r packed"))?;
        }
        let rows = "SELECT time, id, size, bytes FROM cdn_logs('formats/storelog')";
        run(&format!("footprint sql -c \"COPY ({rows}) TO 'formats/parquet' STORED AS PARQUET\""))
            .map(drop)
    })?;
    let scan = |format| {
        let logs = format!("cdn_logs('formats/{format}', format => '{format}')");
        format!(
            "footprint sql --partitions 1 -c \"SELECT max(time), max(id), sum(size), sum(bytes) FROM {logs}\""
        )
    };
    let mut rows = Vec::new();
    let mut storelog_rate = None;
    for (format, scan) in FORMATS.into_iter().zip(by_turns(5, FORMATS.map(scan))?) {
        let rate = std::fs::metadata(format!("formats/{format}"))?.len() as f64 / scan.seconds;
        let share = rate / *storelog_rate.get_or_insert(rate);
        rows.push(vec![
            format.into(),
            format!("{:.1}", LINES as f64 / scan.seconds / 1e6),
            format!("{:.0}", rate / 1e6),
            format!("{share:.2}"),
        ]);
    }
    print(&["Format", "Million lines/s", "MB/s", "× storelog's MB/s"], rows);
    Ok(())
}
