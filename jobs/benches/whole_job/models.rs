//! Sixteen sizes of each policy, against libCacheSim's time and results for the same sixteen.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::measure::{by_turns, print, run};
use crate::workload;

const RECORDS: u64 = 10_000_000;
const OBJECTS: u64 = 2_834_363;
/// Each with libCacheSim's name for it.
const POLICIES: [(&str, &str); 4] =
    [("lru", "LRU"), ("fifo", "FIFO"), ("sieve", "Sieve"), ("s3fifo", "S3FIFO")];
/// Takes a policy and sizes. It prints each size, its miss ratio and its byte miss ratio.
const SIMULATE: &str = "\
import sys, libcachesim as l
for size in map(int, sys.argv[2:]):
    trace = l.TraceReader('trace/trace', l.TraceType.ORACLE_GENERAL_TRACE)
    print('result', size, *getattr(l, sys.argv[1])(size).process_trace(trace), flush=True)
";

pub fn run_all() -> Result<()> {
    workload::oracle_general("trace", RECORDS)?;
    workload::libcachesim()?;
    std::fs::write("simulate.py", SIMULATE)?;
    // From 8 GiB to 1.5 TiB, which is nearly half of the footprint.
    let sizes = (32..40).flat_map(|power| [2_u64 << power, 3 << power]).collect_vec();
    let compute =
        "footprint compute --overwrite --input trace --format oracle-general --output out/models";
    let [stack] = by_turns(3, [compute])?;

    let mut rows = Vec::new();
    for (policy, their_name) in POLICIES {
        let listed = sizes.iter().join(",");
        // Two sizes to a process, so that the cores end together and Python starts only eight times.
        let in_parallel =
            format!("xargs -n 2 -P $(nproc) python/bin/python simulate.py {their_name}");
        let [ours, theirs] = by_turns(
            3,
            [
                format!("{compute} --cache {policy} --sizes {listed}"),
                format!("{in_parallel} <<<'{}' >simulated", sizes.iter().rev().join(" ")),
            ],
        )?;
        check(policy, sizes.len())?;
        let more_bytes = ours.peak_mib.saturating_sub(stack.peak_mib) << 20;
        rows.push(vec![
            policy.to_owned(),
            format!("{:.1}", ours.seconds),
            format!("{:.1}", theirs.seconds),
            format!("{:.2}", ours.seconds / theirs.seconds),
            ours.peak_mib.to_string(),
            format!("{:.1}", more_bytes as f64 / OBJECTS as f64 / sizes.len() as f64),
        ]);
    }
    print(
        &[
            "Policy",
            "Seconds",
            "libCacheSim's",
            "Ratio",
            "Peak MiB",
            "Bytes for an object and size",
        ],
        rows,
    );
    println!("With no model, the job takes {:.1} s and {} MiB.", stack.seconds, stack.peak_mib);
    println!("Every hit ratio and byte hit ratio is libCacheSim's, to six places.\n");
    Ok(())
}

fn check(policy: &str, sizes: usize) -> Result<()> {
    let results = run("grep '^result' simulated")?;
    ensure!(results.lines().count() == sizes, "libCacheSim gave only:\n{results}");
    for line in results.lines() {
        let (_, size, misses, byte_misses) =
            line.split(' ').collect_tuple().context("a short result")?;
        let json = run(&format!("footprint size out/models --cache {policy} --at {size} --json"))?;
        let answer: serde_json::Value = serde_json::from_str(&json)?;
        for (key, theirs) in [("hit_ratio", misses), ("byte_hit_ratio", byte_misses)] {
            let ours = answer[0][key].as_f64().context(key)?;
            let theirs = 1.0 - theirs.parse::<f64>()?;
            ensure!(
                (ours - theirs).abs() < 5e-7,
                "{policy} at {size}: the {key} is {ours}, and libCacheSim's {theirs}"
            );
        }
    }
    Ok(())
}
