//! How far mixes and samples are from the runs that measure the same traffic. It fails on a figure that
//! `docs/estimates.md` promises.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::Value;

use crate::measure::{keep, print, run};
use crate::workload;

const CRAN_COLUMNS: &str = "time=date+time,id=package+version+r_os,bytes=size,map=r_os";
const SYSTEMS: &str = "CASE WHEN map LIKE 'mingw%' THEN 'windows' WHEN map LIKE 'darwin%' THEN 'macos' \
                       WHEN map IS NULL OR map = 'NA' THEN 'unknown' ELSE 'other' END";
const METRICS: [&str; 2] = ["hit_ratio", "byte_hit_ratio"];
const SEEDS: u64 = 10;

pub fn run_all() -> Result<()> {
    let path = |name: &str| {
        std::env::var(name).with_context(|| format!("{name} must be an absolute path"))
    };
    let cran =
        format!("cdn_logs('{}', columns => '{CRAN_COLUMNS}')", path("FOOTPRINT_BENCH_CRAN")?);
    let blocks = format!("cdn_logs('{}')", path("FOOTPRINT_BENCH_CLOUDPHYSICS")?);
    keep("cran", || {
        export(
            "cran/all",
            &format!("SELECT time, log_order, md5 AS id, size, {SYSTEMS} AS map FROM {cran}"),
        )
    })?;
    let by_size =
        "CASE WHEN size <= 4096 THEN 'small' WHEN size < 65536 THEN 'middle' ELSE 'large' END";
    export(
        "blocks-by-size",
        &format!("SELECT time, log_order, md5 AS id, size, {by_size} AS map FROM {blocks}"),
    )?;
    export(
        "blocks-by-id",
        &format!(
            "SELECT time, log_order, md5 AS id, size, ((id % 24)::bigint / 8)::text AS map FROM {blocks}"
        ),
    )?;
    workload::storelog("logs", 10_000_000)?;
    [mixes(), samples(), table_sizes()].into_iter().collect()
}

/// Writes a log. Simultaneous requests keep their order.
fn export(name: &str, query: &str) -> Result<()> {
    let copy = format!(
        "COPY (SELECT time, id, size, map FROM ({query}) ORDER BY time, log_order) TO '{name}.parquet'"
    );
    std::fs::write("export.sql", copy)?;
    run(&format!("rm -f {name}.parquet; footprint run export.sql")).map(drop)
}

fn compute(output: &str, flags: &str) -> Result<()> {
    run(&format!("footprint compute --overwrite --output out/{output} {flags}")).map(drop)
}

/// Makes the run `truth`, which is exact at the sizes that this returns. They are seven to a doubling,
/// from 1% of the footprint to all of it.
fn measure(flags: &str) -> Result<String> {
    compute("truth", flags)?;
    let manifest: Value = serde_json::from_str(&run("cat out/truth/_manifest.json")?)?;
    let footprint = manifest["descriptors"][0]["stack_bytes"].as_f64().context("no footprint")?;
    let sizes = (0..=46)
        .map(|step| (footprint / 100.0 * 100_f64.powf(f64::from(step) / 46.0)).ceil() as u64)
        .join(",");
    compute("truth", &format!("{flags} --sizes {sizes}"))?;
    Ok(sizes)
}

fn rows(location: &str, sizes: &str, flags: &str) -> Result<Vec<Value>> {
    Ok(serde_json::from_str(&run(&format!(
        "footprint size out/{location} --at {sizes} --json {flags}"
    ))?)?)
}

/// One estimate against the truth, by one metric. All are in points.
#[derive(Clone, Copy, Default)]
struct Errors {
    worst: f64,
    widest: f64,
    intervals: usize,
    holding: usize,
}

fn errors(estimate: &[Value], truth: &[Value], metric: &str) -> Errors {
    let mut errors = Errors::default();
    for (estimate, truth) in estimate.iter().zip(truth) {
        let points = |ratio: &Value| 100.0 * ratio.as_f64().unwrap_or(f64::NAN);
        let truth = points(&truth[metric]);
        errors.worst = errors.worst.max((points(&estimate[metric]) - truth).abs());
        if let Some(ends) = estimate[format!("{metric}_interval")].as_array() {
            errors.widest = errors.widest.max(points(&ends[1]) - points(&ends[0]));
            errors.intervals += 1;
            errors.holding += usize::from((points(&ends[0])..=points(&ends[1])).contains(&truth));
        }
    }
    errors
}

fn warm(rows: &[Value]) -> Vec<Value> {
    rows.iter().map(|row| row["warm"].clone()).collect()
}

fn both(numbers: [f64; 2]) -> String {
    format!("{:.2} / {:.2}", numbers[0], numbers[1])
}

fn mixes() -> Result<()> {
    let all = "SELECT *, 0 AS log_order FROM read_parquet('cran/all.parquet')";
    let copy = "SELECT time, id || 'b', size, map, 1 FROM read_parquet('cran/all.parquet') WHERE map = 'windows'";
    export("more-objects", &format!("{all} UNION ALL {copy}"))?;
    // The class is played at twice its speed, and then again with other objects, to last as long.
    let faster = "SELECT to_timestamp_millis(first + (time::bigint - first + half * (last - first)) / 2), \
                         id || half, size, map, 1 \
                  FROM read_parquet('cran/all.parquet') CROSS JOIN (VALUES (0), (1)) AS halves (half) \
                  CROSS JOIN (SELECT min(time)::bigint AS first, max(time)::bigint AS last FROM read_parquet('cran/all.parquet')) \
                  WHERE map = 'windows'";
    export("faster", &format!("{all} WHERE map <> 'windows' UNION ALL {faster}"))?;

    let others = "macos add 1\nother add 1\nunknown add 1";
    let week = "cran/all.parquet --end-time 2014-12-23";
    // Each has a name, a log with classes, a config, the log that it stands for, and the error allowed.
    let cases = [
        (
            "CRAN, all four classes",
            "cran/all.parquet",
            format!("windows add 1\n{others}"),
            "cran/all.parquet",
            Some(0.5),
        ),
        ("Its first week", week, format!("windows add 1\n{others}"), week, Some(0.5)),
        (
            "Without Windows",
            "cran/all.parquet",
            others.into(),
            "cran/all.parquet --where \"map <> 'windows'\"",
            Some(0.5),
        ),
        (
            "Windows with twice the objects",
            "cran/all.parquet",
            format!("windows add 1 2/1\n{others}"),
            "more-objects.parquet",
            Some(1.0),
        ),
        (
            "Windows twice as fast",
            "cran/all.parquet",
            format!("windows add 2\n{others}"),
            "faster.parquet",
            Some(1.0),
        ),
        (
            "CloudPhysics, by size",
            "blocks-by-size.parquet",
            "small add 1\nmiddle add 1\nlarge add 1".into(),
            "blocks-by-size.parquet",
            None,
        ),
        (
            "CloudPhysics, by id",
            "blocks-by-id.parquet",
            "0 add 1\n1 add 1\n2 add 1".into(),
            "blocks-by-id.parquet",
            None,
        ),
    ];
    let mut table = Vec::new();
    let mut faults = Vec::new();
    for (name, log, config, true_log, allowed) in cases {
        compute("classes", &format!("--input {log} --split-by map"))?;
        let sizes = measure(&format!("--input {true_log}"))?;
        std::fs::write("config", config)?;
        run(
            "rm -rf out/mix out/bare; footprint mix --input out/classes --config config --output out/mix --durations as-is",
        )?;
        run("mkdir out/bare; cp out/mix/stdtime.config out/bare")?;
        let [truth, mix, bare] =
            [rows("truth", &sizes, "")?, rows("mix", &sizes, "")?, rows("bare", &sizes, "")?];
        let of_mix = METRICS.map(|metric| errors(&mix, &truth, metric));
        let is_within = |errors: &Errors| {
            allowed.map_or(errors.holding == errors.intervals && errors.intervals > 40, |points| {
                errors.worst <= points
            })
        };
        faults.extend((!of_mix.iter().all(is_within)).then_some(name));
        table.push(vec![
            name.to_owned(),
            both(METRICS.map(|metric| errors(&bare, &truth, metric).worst)),
            both(of_mix.map(|errors| errors.worst)),
            both(METRICS.map(|metric| errors(&warm(&mix), &warm(&truth), metric).worst)),
            both(of_mix.map(|errors| errors.widest / 2.0)),
        ]);
    }
    print(
        &["Worst error, requests / bytes", "Descriptors alone", "By time", "When warm", "Stated"],
        table,
    );
    ensure!(faults.is_empty(), "these mixes are too far off: {faults:?}");
    Ok(())
}

fn samples() -> Result<()> {
    let mut table = Vec::new();
    let mut faults = Vec::new();
    for (name, log, rates) in
        [("The workload", "logs", &[100][..]), ("CRAN", "cran/all.parquet", &[10, 100])]
    {
        let sizes = measure(&format!("--input {log} --cache fifo"))?;
        for rate in rates {
            for seed in 0..SEEDS {
                compute(
                    &format!("sample-{seed}"),
                    &format!(
                        "--input {log} --cache fifo --sizes {sizes} --sample {rate} --sample-seed {seed}"
                    ),
                )?;
            }
            for cache in ["lru", "fifo"] {
                let flags = format!("--cache {cache}");
                let truth = rows("truth", &sizes, &flags)?;
                let samples: Vec<_> = (0..SEEDS)
                    .map(|seed| rows(&format!("sample-{seed}"), &sizes, &flags))
                    .try_collect()?;
                let of_each = |pick: fn(&[Value]) -> Vec<Value>| {
                    METRICS.map(|metric| {
                        samples
                            .iter()
                            .map(|rows| errors(&pick(rows), &pick(&truth), metric))
                            .collect_vec()
                    })
                };
                let all = of_each(<[Value]>::to_vec);
                let medians =
                    all.each_ref().map(|seeds| median(seeds.iter().map(|errors| errors.worst)));
                let widths = all
                    .each_ref()
                    .map(|seeds| seeds.iter().map(|errors| errors.widest).fold(0.0, f64::max));
                let holding = all.each_ref().map(|seeds| percent_holding(seeds));
                let is_promised = log == "logs" && cache == "lru";
                let is_wide = medians.iter().any(|points| *points > 1.0)
                    || widths.iter().any(|points| *points > 6.0);
                let label = format!("{name}, 1 in {rate}, {cache}");
                faults.extend(
                    (holding.iter().any(|percent| *percent < 90.0) || (is_promised && is_wide))
                        .then(|| label.clone()),
                );
                let when_warm = of_each(warm).map(|seeds| percent_holding(&seeds));
                table.push(vec![
                    label,
                    both(medians),
                    both(holding),
                    both(when_warm),
                    both(widths),
                ]);
            }
        }
    }
    print(
        &[
            "Requests / bytes",
            "Median worst error",
            "% of intervals that hold",
            "When warm",
            "Widest",
        ],
        table,
    );
    ensure!(faults.is_empty(), "these samples are too far off: {faults:?}");
    Ok(())
}

fn median(numbers: impl Iterator<Item = f64>) -> f64 {
    let sorted = numbers.sorted_by(f64::total_cmp).collect_vec();
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

fn percent_holding(seeds: &[Errors]) -> f64 {
    let sum = |field: fn(&Errors) -> usize| seeds.iter().map(field).sum::<usize>() as f64;
    100.0 * sum(|errors| errors.holding) / sum(|errors| errors.intervals).max(1.0)
}

fn table_sizes() -> Result<()> {
    let bytes =
        |files: &str| -> Result<f64> { Ok(run(&format!("cat {files} | wc -c"))?.trim().parse()?) };
    for reducers in [1, 2048] {
        compute("tables", &format!("--input logs --thin 5 --reducers {reducers}"))?;
        let share = bytes("out/tables/_{reuses,origin,periods}.parquet")? / bytes("logs/*")?;
        println!(
            "With --reducers {reducers}, the tables by time are {:.2}% of the packed log.",
            100.0 * share
        );
        ensure!(share <= 0.1, "that is over a tenth");
    }
    Ok(())
}
