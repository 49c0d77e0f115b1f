//! Looking inside a job: the requests as `compute` sees them, and copies of a tool's files.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use fd_logs::Format;
use fd_store::{Location, Outputs, StoredFile, check_name};
use fd_udfs::columns::{named, texts};
use fd_udfs::{Host, Parameter, Parameters};
use itertools::Itertools;

use super::compute::describe;
use crate::job::Job;
use crate::{note, print};

const DUMP_LINES_SHOWN: usize = 20;
const SORT_LINES_SHOWN: usize = 5;

#[derive(Args)]
#[command(next_help_heading = "Inspection")]
pub struct DebugSettings {
    /// Stop after parsing, and write the requests to map_output in --debug-dir
    #[arg(long, env = "FD_DEBUG_DUMP")]
    debug_dump: bool,
    /// Stop after the sort, and write each descriptor's requests to sort_output in --debug-dir
    #[arg(long, env = "FD_DEBUG_SORT")]
    debug_sort: bool,
    /// Where those files go; only you can read them
    #[arg(long, env = "FD_DEBUG_DIR", value_name = "DIR", default_value = "/tmp/fd_debug")]
    debug_dir: PathBuf,
}

fn local(path: &Path) -> Result<Location> {
    Ok(Location::Local(std::path::absolute(path)?.display().to_string()))
}

impl DebugSettings {
    pub fn is_on(&self) -> bool {
        self.debug_dump || self.debug_sort
    }

    pub async fn run(&self, job: &Job, parameters: Parameters, format: Format) -> Result<()> {
        let (query, folder, most_shown) = match self.debug_dump {
            true => (include_str!("../../sql/debug_dump.sql"), "map_output", DUMP_LINES_SHOWN),
            false => (include_str!("../../sql/debug_sort.sql"), "sort_output", SORT_LINES_SHOWN),
        };
        let parameters =
            parameters.with("is_storelog", Parameter::Switch(format == Format::Storelog));
        let outcome =
            job.run(&[include_str!("../../sql/debug.sql"), query].concat(), &parameters).await?;
        let rows = outcome.rows.context("the job gave no rows")?;
        note(describe(&outcome.ledger.tally));
        ensure!(rows.rows() > 0, "no request is left after selection");

        let folder = self.debug_dir.join(folder);
        let mut outputs = Outputs::new(&job.host.storage, &job.host.scratch)?.private();
        let mut counts: BTreeMap<String, u64> = BTreeMap::new();
        let (mut file, mut parts, mut shown, mut shown_of_part) =
            (None::<BufWriter<_>>, 0, String::new(), 0);
        for batch in rows.iter() {
            let batch = batch?;
            let (keys, lines) = (texts(named(&batch, "key")?)?, texts(named(&batch, "line")?)?);
            for (key, line) in keys.iter().flatten().zip(lines.iter().flatten()) {
                let count = counts.entry(key.into()).or_default();
                if file.is_none() || (*count == 0 && !self.debug_dump) {
                    let part = format!("part-{parts:05}");
                    let next = BufWriter::new(outputs.create(&local(&folder.join(&part))?)?);
                    file.replace(next).as_mut().map_or(Ok(()), Write::flush)?;
                    shown += &format!("[DEBUG] The first lines of {part}:\n");
                    (parts, shown_of_part) = (parts + 1, 0);
                }
                file.as_mut().map_or(Ok(()), |file| writeln!(file, "{line}"))?;
                if shown_of_part < most_shown {
                    shown += &format!("[DEBUG]   {}\n", line.escape_debug());
                }
                (*count, shown_of_part) = (*count + 1, shown_of_part + 1);
            }
        }
        file.as_mut().map_or(Ok(()), Write::flush)?;
        remove_old_parts(&folder)?;
        job.publish(Some(outputs))?;
        let keys = counts
            .keys()
            .sorted_by_key(|key| fd_report::natural_order(key))
            .map(|key| key.escape_debug())
            .join(" ");
        let (lines, distinct, folder) = (rows.rows(), counts.len(), folder.display());
        print(format!(
            "[DEBUG] {lines} lines, in {folder}\n[DEBUG] {distinct} distinct keys: {keys}\n{shown}"
        ))
    }
}

fn remove_old_parts(folder: &Path) -> Result<()> {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let name = entry.file_name();
        if name
            .to_string_lossy()
            .strip_prefix("part-")
            .is_some_and(|number| number.parse::<u32>().is_ok())
        {
            std::fs::remove_file(entry.path())
                .with_context(|| entry.path().display().to_string())?;
        }
    }
    Ok(())
}

#[derive(Args)]
pub struct CopySettings {
    /// Also copy what is read and written to SUFFIX/input and SUFFIX/output in this folder, decrypted
    #[arg(long, env = "FD_LOCAL_DEBUG_DIR", value_name = "DIR", help_heading = "Inspection")]
    local_debug_dir: Option<PathBuf>,
}

impl CopySettings {
    /// `read_for` says whether an input went into the output with a given suffix.
    pub fn copy(
        &self,
        host: &Host,
        outputs: Option<&Outputs>,
        read_for: impl Fn(&str, &StoredFile) -> bool,
    ) -> Result<()> {
        let (Some(folder), Some(outputs)) = (&self.local_debug_dir, outputs) else { return Ok(()) };
        let folder = local(folder)?;
        let mut copies = Outputs::new(&host.storage, &host.scratch)?.private();
        let inputs = host.seen().inputs.iter().cloned().sorted().dedup().collect_vec();
        for (target, content) in outputs.staged() {
            let name = target.plain_name();
            let suffix = ["stdtime.", "stdspace.", "stdcount."]
                .iter()
                .find_map(|kind| name.strip_prefix(kind))
                .unwrap_or(name);
            check_name(&folder, suffix)?;
            copies.add(&folder.join(suffix).join("output").join(name), &std::fs::read(content)?)?;
            for input in inputs
                .iter()
                .filter(|input| input.location != Location::Standard && read_for(suffix, input))
            {
                copies.add(
                    &folder.join(suffix).join("input").join(input.location.plain_name()),
                    &host.storage.read(input)?,
                )?;
            }
        }
        Ok(copies.publish(&inputs).map(drop)?)
    }
}
