//! Runs that read or write very many files.

use std::fs;

use anyhow::{Result, ensure};

use crate::compute::compute;
use crate::measure::{Cluster, by_turns, keep, print, run};

const FOLDERS: u64 = 1000;

/// Logs of one line each.
pub fn run_all() -> Result<()> {
    let (_cluster, mut rows) = (Cluster::start()?, Vec::new());
    for files in [100_000, 1_000_000] {
        let input = format!("files-{files}");
        keep(&input, || {
            (0..FOLDERS).try_for_each(|folder| fs::create_dir(format!("{input}/{folder}")))?;
            for file in 0..files {
                let line =
                    format!("mm1:1:{}:{:016X}:100:100:1\n", 1_700_000_000 + file, file % 5000);
                fs::write(
                    format!(
                        "{input}/{}/fd_storelog_192.0.2.{}_{file}.log",
                        file % FOLDERS,
                        file % 250
                    ),
                    line,
                )?;
            }
            Ok(())
        })?;
        let places = [("here", ""), ("cluster", Cluster::FLAG)];
        let commands = places.map(|(place, flag)| {
            format!("footprint compute --input {input} --output out/{place} --overwrite {flag}")
        });
        for ((place, _), job) in places.into_iter().zip(by_turns(1, commands)?) {
            let header = run(&format!("head -n 1 out/{place}/stdtime.0"))?;
            ensure!(header.starts_with(&format!("# {files} ")), "{header}");
            rows.push(vec![
                files.to_string(),
                place.into(),
                format!("{:.1}", job.seconds),
                job.peak_mib.to_string(),
            ]);
        }
    }
    print(&["Files", "Where", "Seconds", "Submitter's peak MiB"], rows);
    Ok(())
}

/// A class for each host, which has twenty requests.
pub fn many_hosts() -> Result<()> {
    let counts = [10_000, 100_000];
    for hosts in counts {
        let row = |place: u64| {
            let host = place * 7919 % hosts;
            format!(
                "{},site{host}.example,/{},1000\n",
                1_700_000_000 + place * 86_400 / (20 * hosts),
                place / hosts % 7
            )
        };
        let rows: String = (0..20 * hosts).map(row).collect();
        fs::write(format!("hosts-{hosts}.csv"), format!("time,host,path,size\n{rows}"))?;
    }
    // Each round replaces the run of the one before.
    let jobs = counts.map(|hosts| {
        compute(&format!("hosts-{hosts}"), &format!("--input hosts-{hosts}.csv --columns time=time,host=host,path=path,size=size --split-by host"))
    });
    let jobs = by_turns(3, jobs)?;
    let rows = counts.iter().zip(jobs).map(|(hosts, job)| {
        let ratio = job.cpu_seconds / jobs[0].cpu_seconds;
        let figures = [job.seconds, job.cpu_seconds, ratio].map(|figure| format!("{figure:.1}"));
        [hosts.to_string()].into_iter().chain(figures).chain([job.peak_mib.to_string()]).collect()
    });
    print(&["Hosts", "Seconds", "CPU seconds", "× the first's CPU", "Peak MiB"], rows);
    Ok(())
}
