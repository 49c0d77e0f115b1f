//! The release programs, timed as users run them: `cargo bench --bench whole_job [-- PART…]`.
//!
//! It needs `gzip`, GNU `time`, and Python 3 with `venv` for libCacheSim and DuckDB. `docs/performance.md`
//! has the method and the figures.

mod compute;
mod cores;
mod estimates;
mod explain;
mod files;
mod forecast;
mod formats;
mod http;
mod measure;
mod mix;
mod models;
mod nights;
mod plan;
mod scale;
mod workload;

use anyhow::{Result, bail};

fn main() -> Result<()> {
    let mut parts: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if parts.is_empty() {
        parts.push("compute".into());
    }
    std::fs::create_dir_all(measure::FOLDER)?;
    std::env::set_current_dir(measure::FOLDER)?;
    for part in parts {
        match &*part {
            "compute" => compute::ten_million_lines()?,
            "cores" => cores::run_all()?,
            "http" => http::run_all()?,
            "hosts" => files::many_hosts()?,
            "large" => compute::a_hundred_million_lines()?,
            "formats" => formats::run_all()?,
            "models" => models::run_all()?,
            "estimates" => estimates::run_all()?,
            "plan" => plan::run_all()?,
            "forecast" => forecast::run_all()?,
            "explain" => explain::run_all()?,
            "nights" => nights::run_all()?,
            "stream" => scale::a_plan_against_compute()?,
            "shards" => scale::ten_times_the_lines()?,
            "tasks" => scale::longest_tasks()?,
            "mix" => mix::run_all()?,
            "files" => files::run_all()?,
            _ => bail!(
                "the parts are compute, cores, http, hosts, large, formats, models, estimates, plan, forecast, explain, nights, stream, shards, tasks, mix and files, not {part}"
            ),
        }
    }
    Ok(())
}
