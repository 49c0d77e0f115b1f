//! `plan` against `compute`, on the CRAN log in five regions.

use anyhow::{Context, Result};

use crate::measure::{by_turns, print};

pub const COLUMNS: &str = "time=date+time,id=package+version+r_os,bytes=size,site=country";
/// Every other country is in a fifth class.
pub const REGIONS: [(&str, &str); 4] = [
    ("north-america", "US CA MX"),
    ("europe", "DE GB FR ES IT NL CH SE BE AT DK NO FI PL PT IE CZ RU GR HU"),
    ("asia", "CN JP KR IN TW HK SG TH ID MY VN PH IL TR IR"),
    ("south-america", "BR AR CL CO PE EC UY VE"),
];
/// CRAN is a small CDN, so only storage at the price of memory has a best size below "everything".
const PRICES: &str = "
edge_storage = 1000
parent_storage = 250
parent_transfer = 0.02
origin_transfer = 0.08
origin_requests = 0.40
origin_p95 = 0.50
";

pub const EXAMPLE_PRICES: &str = include_str!("../../../conf/prices.example.toml");
/// These are as small as CRAN is, so that the counts, the links and the endurance all matter.
const MACHINES: &str = r#"
[[machine]]
name = "small"
monthly = 3
disk = "2GB"
ram = "128MiB"
link = "50Mbit/s"
writes_per_day = 1

[[machine]]
name = "large"
monthly = 8
disk = "8GB"
ram = "512MiB"
link = "100Mbit/s"
writes_per_day = 0.3
"#;

/// The folder of the CRAN log.
pub fn cran() -> Result<String> {
    std::env::var("FOOTPRINT_BENCH_CRAN").context("FOOTPRINT_BENCH_CRAN must be an absolute path")
}

/// The flags that read it with each region as a class.
pub fn by_region(cran: &str) -> Result<String> {
    let lines = REGIONS.iter().flat_map(|(region, countries)| {
        countries.split(' ').map(move |country| format!("{country},{region}\n"))
    });
    std::fs::write("regions.csv", lines.collect::<String>())?;
    Ok(format!("--input '{cran}' --columns {COLUMNS} --split-by site --groups regions.csv"))
}

pub fn run_all() -> Result<()> {
    std::fs::write("prices.toml", PRICES)?;
    std::fs::write("machines.toml", MACHINES)?;
    let logs = format!("{} --overwrite --output out/plan", by_region(&cran()?)?);
    let goals = [
        "--prices prices.toml",
        "--prices prices.toml --machines machines.toml",
        "--prices prices.toml --hit-ratio 97% --edge s3fifo",
        "--hit-ratio 80%",
    ];
    let [least_cost, of_machines, with_target, least_storage] =
        goals.map(|goal| format!("footprint plan {logs} {goal}"));
    let compute = format!("footprint compute {logs}");
    let [compute, plans @ ..] =
        by_turns(3, [compute, least_cost, of_machines, with_target, least_storage])?;
    let names = ["compute"].into_iter().chain(goals);
    let rows = names.zip([compute].into_iter().chain(plans)).map(|(name, job)| {
        vec![
            name.into(),
            format!("{:.1}", job.seconds),
            job.peak_mib.to_string(),
            format!("{:.1}", job.seconds / compute.seconds),
        ]
    });
    print(&["", "Seconds", "Peak MiB", "× compute"], rows);
    Ok(())
}
