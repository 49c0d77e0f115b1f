//! `explain` against `compute`, on logs that it explains and on logs that it does not.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support/expiring.rs"]
mod expiring;

use anyhow::{Result, ensure};

use self::expiring::Cdn;
use crate::compute::{HEADINGS, LINES, compute, row};
use crate::measure::{by_turns, keep, print, run};
use crate::{http, workload};

pub fn run_all() -> Result<()> {
    keep("expiring", || {
        let (log, _) = Cdn { requests: http::LINES, objects: 100_000, ..Cdn::TODAY }.serve();
        std::fs::write("expiring/log.csv", log)?;
        run("gzip -n expiring/log.csv").map(drop)
    })?;
    http::generate("cloudfront")?;
    workload::storelog("logs", LINES)?;

    let mut rows = Vec::new();
    for logs in ["logs", "cloudfront", "expiring"] {
        let explain = format!("footprint explain --input {logs} --json >out/explained");
        let [theirs, ours, tight] = by_turns(
            3,
            [
                compute(logs, &format!("--input {logs}")),
                explain.clone(),
                format!("{explain} --memory-limit 256MiB"),
            ],
        )?;
        let of_compute = Some((theirs, "compute"));
        rows.extend([
            row(logs, theirs, None),
            row("explain", ours, of_compute),
            row("Under 256 MiB", tight, of_compute),
        ]);
    }
    ensure!(run("cat out/explained")?.contains("ignore=ref,shield"), "it tried no cures");
    print(&HEADINGS, rows);
    Ok(())
}
