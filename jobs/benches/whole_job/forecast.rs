//! Forecasts from short logs, against the month that those are from. It fails on a figure that
//! `docs/forecast.md` promises.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::measure::{keep, print, run};
use crate::plan::{COLUMNS, EXAMPLE_PRICES, REGIONS, by_region, cran};

const DAY: u64 = 86_400;
/// The CRAN log's first second and its days. The generated logs have the same.
const START: u64 = 1_418_688_000;
const DAYS: u64 = 29;
/// The truth is what a cache does from this day on, once it has run for all the days before.
const TRUTH_FROM: u64 = 22;
/// The short logs have each of these lengths, from each of these days.
const LENGTHS: [u64; 3] = [2, 3, 7];
const FIRST_DAYS: [u64; 3] = [1, 8, 15];
const GENERATED_REQUESTS: u64 = 1_500_000;

pub fn run_all() -> Result<()> {
    let cran = cran()?;
    keep("months", || {
        let of_countries =
            |countries: &str| format!("site IN ('{}')", countries.replace(' ', "', '"));
        let parts = [
            ("cran", "true".to_owned()),
            ("us", of_countries("US")),
            ("europe", of_countries(REGIONS[1].1)),
            ("asia", of_countries(REGIONS[2].1)),
            ("oceania", of_countries("AU NZ")),
        ];
        for (name, condition) in parts {
            let query = format!(
                "COPY (SELECT time, md5 AS id, size FROM cdn_logs('{cran}', columns => '{COLUMNS}') WHERE {condition} \
                 ORDER BY time, log_order) TO 'months/{name}.parquet'"
            );
            std::fs::write("export.sql", query)?;
            run("footprint run export.sql")?;
        }
        generate_all()
    })?;
    [errors(), cost_of_a_short_plan(&cran)].into_iter().collect()
}

fn generate_all() -> Result<()> {
    generate("fixed", |random, _| (random.random::<f64>().powi(5) * 500_000.0) as u64)?;
    // Each hour has its new objects, and they are asked for less as they age.
    generate("born", |random, day| {
        let age = 2.0 * (random.random::<f64>().powf(-1.5) - 1.0).min(400.0);
        ((day - age + 1000.0) * 24.0) as u64 * 400 + (random.random::<f64>().powi(3) * 400.0) as u64
    })?;
    generate("saturated", |random, _| random.random_range(0..2000))?;
    generate("never", |random, _| random.random())
}

/// `object` gives a request's id from the days so far.
fn generate(name: &str, object: fn(&mut ChaCha8Rng, f64) -> u64) -> Result<()> {
    let mut random = ChaCha8Rng::seed_from_u64(7);
    let mut text = "time,id,size\n".to_owned();
    for place in 0..GENERATED_REQUESTS {
        let second = place * DAYS * DAY / GENERATED_REQUESTS;
        let id = object(&mut random, second as f64 / DAY as f64);
        let size = 10_000 << (id.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 61);
        writeln!(text, "{},{id},{size}", START + second)?;
    }
    Ok(std::fs::write(format!("months/{name}.csv"), text)?)
}

fn days(first: u64, count: u64) -> String {
    format!("--start-time {} --end-time {}", START + first * DAY, START + (first + count) * DAY - 1)
}

fn json(command: &str) -> Result<Value> {
    Ok(serde_json::from_str(&run(command)?)?)
}

/// One short log's answers at twice its footprint. The errors are in points of the hit ratio.
struct Trial {
    measured_error: f64,
    forecast_error: f64,
    gain: f64,
    width: f64,
    holds: bool,
}

fn trials(month: &str) -> Result<Vec<Trial>> {
    let compute = format!("footprint compute --overwrite --input months/{month}.*");
    let mut answers = Vec::new();
    for (count, first) in LENGTHS.into_iter().cartesian_product(FIRST_DAYS) {
        run(&format!("{compute} {} --output out/short", days(first, count)))?;
        let footprint =
            json("cat out/short/_manifest.json")?["descriptors"][0]["stack_bytes"].as_u64();
        let size = 2 * footprint.context("no footprint")?;
        answers
            .push((size, json(&format!("footprint size out/short --at {size} --json"))?[0].take()));
    }
    let sizes = answers.iter().map(|(size, _)| size).join(",");
    run(&format!("{compute} --sizes {sizes} --output out/month"))?;
    let truths =
        json(&format!("footprint size out/month --at {sizes} --after {TRUTH_FROM}d --json"))?;
    let trial = |(index, (_, answer)): (usize, &(u64, Value))| {
        let points = |ratio: &Value| 100.0 * ratio.as_f64().unwrap_or(f64::NAN);
        let [truth, measured, forecast] =
            [&truths[index]["warm"], &answer["warm"], &answer["steady"]]
                .map(|figures| points(&figures["hit_ratio"]));
        let [low, high] = [0, 1].map(|end| points(&answer["steady"]["hit_ratio_interval"][end]));
        Trial {
            measured_error: (measured - truth).abs(),
            forecast_error: (forecast - truth).abs(),
            gain: forecast - measured,
            width: high - low,
            holds: (low..=high).contains(&truth),
        }
    };
    Ok(answers.iter().enumerate().map(trial).collect())
}

fn median(trials: &[&Trial], figure: fn(&Trial) -> f64) -> f64 {
    let sorted = trials.iter().map(|trial| figure(trial)).sorted_by(f64::total_cmp).collect_vec();
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

fn errors() -> Result<()> {
    let months = ["cran", "us", "europe", "asia", "oceania", "fixed", "born", "saturated", "never"];
    let all: Vec<_> = months.into_iter().map(trials).try_collect()?;
    let mut groups =
        months.into_iter().zip(all.iter().map(|trials| trials.iter().collect_vec())).collect_vec();
    groups.insert(5, ("those five", all[..5].iter().flatten().collect()));
    let mut broken: Vec<&str> = Vec::new();
    let mut rows = Vec::new();
    for (name, trials) in &groups {
        let measured = median(trials, |trial| trial.measured_error);
        let forecast = median(trials, |trial| trial.forecast_error);
        let holding = trials.iter().filter(|trial| trial.holds).count();
        let is_kept = match *name {
            "cran" | "those five" | "fixed" | "born" => {
                forecast <= measured / 2.0 && 5 * holding >= 4 * trials.len()
            }
            "saturated" | "never" => trials.iter().all(|trial| trial.gain.abs() < 0.01),
            _ => true,
        };
        broken.extend((!is_kept).then_some(*name));
        let figures = [measured, forecast, median(trials, |trial| trial.width)]
            .map(|points| format!("{points:.1}"));
        rows.push(
            [&[name.to_string()][..], &figures, &[format!("{holding} of {}", trials.len())]]
                .concat(),
        );
    }
    print(&["Log", "Warm figure's error", "Forecast's", "Interval's width", "Hold"], rows);
    ensure!(broken.is_empty(), "the forecast falls short on {broken:?}");
    Ok(())
}

/// Replays each short log's plan on the whole month.
fn cost_of_a_short_plan(cran: &str) -> Result<()> {
    std::fs::write("prices.toml", EXAMPLE_PRICES)?;
    let plan =
        format!("footprint plan {} --prices prices.toml --overwrite --json", by_region(cran)?);
    let mut rows = Vec::new();
    let mut worst: f64 = 0.0;
    for first in [0, 6, 12, 18, 24] {
        let mut row = vec![first.to_string()];
        for flag in ["--no-forecast", ""] {
            run(&format!("{plan} {} {flag} --output out/short", days(first, 3)))?;
            let month =
                json(&format!("{plan} --no-forecast --today ./out/short --output out/month"))?;
            let [least, cost] = [&month, &month["today"]]
                .map(|design| design["monthly_cost"].as_f64().unwrap_or(f64::NAN));
            row.push(format!("{cost:.2} ({:.2} times)", cost / least));
            worst = if flag.is_empty() { worst.max(cost / least) } else { worst };
        }
        rows.push(row);
    }
    print(&["Three days from day", "With no forecast", "With it"], rows);
    ensure!(worst <= 1.5, "a plan from three days costs {worst:.2} times the month's own");
    Ok(())
}
