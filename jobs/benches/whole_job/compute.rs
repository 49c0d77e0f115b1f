//! `compute` against the time that `gzip -dc` takes over its input, and against libCacheSim.

use anyhow::{Context, Result, ensure};

use crate::measure::{Cluster, Measured, by_turns, print, run};
use crate::workload;

pub const LINES: u64 = 10_000_000;
const FLEET: &str = "--reducers 2048 --thin 5";
/// One LRU size.
const LIBCACHESIM: &str = "python/bin/python -c 'import libcachesim as l; \
    print(l.LRU(64 << 30).process_trace(l.TraceReader(\"trace/trace\", l.TraceType.ORACLE_GENERAL_TRACE))[0])' >simulated";

pub fn compute(output: &str, flags: &str) -> String {
    format!("footprint compute --overwrite --output out/{output} {flags}")
}

pub fn ten_million_lines() -> Result<()> {
    workload::storelog("logs", LINES)?;
    workload::oracle_general("trace", LINES)?;
    workload::libcachesim()?;
    let (_cluster, remote) = (Cluster::start()?, Cluster::FLAG);
    let [gzip, one, fleet, one_remote, fleet_remote, simulator, trace, roomy, tight] = by_turns(
        5,
        [
            "gzip -dc logs/* >/dev/null".into(),
            compute("one", "--input logs"),
            compute("fleet", &format!("--input logs {FLEET}")),
            compute("one-remote", &format!("--input logs {remote}")),
            compute("fleet-remote", &format!("--input logs {FLEET} {remote}")),
            LIBCACHESIM.into(),
            compute("trace", "--input trace --format oracle-general"),
            compute("roomy", "--input logs --reducers 64"),
            compute("tight", "--input logs --reducers 64 --memory-limit 256MiB"),
        ],
    )?;

    run(&format!("sha256sum --check <<<'{} out/one/stdtime.0' >&2", workload::SHA256))?;
    for (a, b) in [("one", "one-remote"), ("fleet", "fleet-remote"), ("roomy", "tight")] {
        run(&format!("diff -rq -x _manifest.json out/{a} out/{b} >&2"))?;
    }
    let simulated: f64 = run("tail -n 1 simulated")?.trim().parse()?;
    let answer: serde_json::Value =
        serde_json::from_str(&run("footprint size out/trace --at 64GiB --json")?)?;
    let ours = 1.0 - answer[0]["hit_ratio"].as_f64().context("no hit ratio")?;
    ensure!(
        (ours - simulated).abs() < 5e-7,
        "the miss ratio is {ours}, and libCacheSim's {simulated}"
    );

    let rows = [
        row("gzip -dc", gzip, None),
        row("One cache", one, Some((gzip, "gzip"))),
        row("2,048 caches, 5% thinning", fleet, Some((gzip, "gzip"))),
        row("One cache, on a cluster", one_remote, Some((one, "one process"))),
        row("2,048 caches, on a cluster", fleet_remote, Some((fleet, "one process"))),
        row("libCacheSim, one size", simulator, Some((gzip, "gzip"))),
        row("oracle-general, every size", trace, Some((simulator, "libCacheSim"))),
        row("64 caches", roomy, Some((gzip, "gzip"))),
        row("64 caches in 256 MiB", tight, Some((gzip, "gzip"))),
    ];
    print(&HEADINGS, rows);
    println!(
        "On a cluster, CPU and memory are the submitter's. The checksum is the C++ tools', the cluster and the"
    );
    println!(
        "memory limit change no byte, and the miss ratio at 64 GiB is libCacheSim's: {ours:.6}.\n"
    );
    Ok(())
}

pub fn a_hundred_million_lines() -> Result<()> {
    workload::storelog("logs", LINES)?;
    workload::storelog("large", 10 * LINES)?;
    let commands = ["logs", "large"]
        .map(|logs| compute(logs, &format!("--input {logs} {FLEET} --memory-limit 2GiB")));
    let [small, large] = by_turns(3, commands)?;
    let requests = run(
        "footprint sql --csv -c \"SELECT sum(requests) FROM read_stdtime('out/large')\" | tail -n 1",
    )?;
    ensure!(requests.trim().parse() == Ok(10 * LINES), "the descriptors have {requests} requests");
    print(
        &HEADINGS,
        [
            row("Ten million lines", small, None),
            row("A hundred million", large, Some((small, "ten million"))),
        ],
    );
    Ok(())
}

pub const HEADINGS: [&str; 5] = ["", "Seconds", "CPU seconds", "Peak MiB", "Ratio"];

pub fn row(name: &str, run: Measured, against: Option<(Measured, &str)>) -> Vec<String> {
    let ratio = against.map(|(other, name)| format!("{:.2} × {name}", run.seconds / other.seconds));
    vec![
        name.into(),
        format!("{:.2}", run.seconds),
        format!("{:.2}", run.cpu_seconds),
        run.peak_mib.to_string(),
        ratio.unwrap_or_default(),
    ]
}
