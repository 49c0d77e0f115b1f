//! How well one cache, and one file, use a second core.

use anyhow::Result;

use crate::compute::{HEADINGS, LINES, compute, row};
use crate::measure::{by_turns, keep, print, run};
use crate::workload;

pub fn run_all() -> Result<()> {
    workload::storelog("logs", LINES)?;
    keep("unpacked", || {
        run("cp -r logs unpacked/many; gunzip unpacked/many/*; cat unpacked/many/* >unpacked/one; gzip -1 -k unpacked/one").map(drop)
    })?;
    let on_cores = |cores: &str, input: &str| {
        format!(
            "taskset -c {cores} {}",
            compute(&input.replace('/', "-"), &format!("--input {input}"))
        )
    };
    let [one_core, two_cores, many_files, one_file, archive_alone, archive] = by_turns(
        5,
        [
            on_cores("0", "logs"),
            on_cores("0,1", "logs"),
            on_cores("0,1", "unpacked/many"),
            on_cores("0,1", "unpacked/one"),
            on_cores("0", "unpacked/one.gz"),
            on_cores("0,1", "unpacked/one.gz"),
        ],
    )?;
    for output in ["logs", "unpacked-many", "unpacked-one", "unpacked-one.gz"] {
        run(&format!("sha256sum --check <<<'{} out/{output}/stdtime.0' >&2", workload::SHA256))?;
    }
    let rows = [
        row("16 archives, two cores", two_cores, None),
        row("16 archives, one core", one_core, Some((two_cores, "two cores"))),
        row("16 unpacked files", many_files, None),
        row("One unpacked file", one_file, Some((many_files, "16 files"))),
        row("One archive, two cores", archive, None),
        row("One archive, one core", archive_alone, Some((archive, "two cores"))),
    ];
    print(&HEADINGS, rows);
    Ok(())
}
