//! Runs over very many logs of one line each, in 1,000 folders.

use std::fs;

use anyhow::{Result, ensure};

use crate::measure::{Cluster, by_turns, keep, print, run};

const FOLDERS: u64 = 1000;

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
