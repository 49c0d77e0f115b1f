//! Which files of a folder a new run may replace.

use std::collections::BTreeSet;

use fd_core::tables::TABLES;
use fd_store::{Cause, Folder, Storage, StoreError};

use crate::fault::RunFault;
use crate::names::{FileKind, MANIFEST, PLAN, REPORT, table_file};
use crate::run::Run;

const MAX_FILES_LISTED: usize = 20;

/// Only a manifest proves that Footprint wrote a file, so nothing else is ever replaced.
pub(crate) fn files(
    storage: &Storage,
    folder: &Folder,
    overwrite: bool,
) -> Result<BTreeSet<String>, StoreError> {
    let like_a_run = files_like_a_runs(folder);
    if folder.file(MANIFEST)?.is_none() {
        if like_a_run.is_empty() {
            return Ok(BTreeSet::new());
        }
        return Err(RunFault::ForeignFiles(listed(&like_a_run)).at(&folder.location));
    }
    if !overwrite {
        return Err(RunFault::HoldsRun.at(&folder.location));
    }
    // A manifest that fails its checks could name any file.
    let run = Run::in_folder(storage, folder).map_err(|error| {
        let Cause::Invalid(cause) = &error.cause else { return error };
        RunFault::UnknownOldRun { cause: cause.to_string(), files: listed(&like_a_run) }
            .at(&folder.location)
    })?;
    let outputs = run.into_iter().flat_map(|run| run.manifest.outputs);
    let mut names: BTreeSet<_> =
        outputs.map(|output| output.name).chain([MANIFEST.into()]).collect();
    // A plan of version 2 wrote its report too, but did not list it.
    if names.contains(PLAN) {
        names.insert(REPORT.into());
    }
    Ok(names)
}

fn files_like_a_runs(folder: &Folder) -> Vec<&str> {
    let is_like_a_runs = |name: &str| {
        FileKind::Stdtime.suffix_of(name).is_some()
            || FileKind::SerialInfo.suffix_of(name).is_some()
            || TABLES.iter().any(|table| table_file(table) == name)
    };
    let files = folder.files().iter().filter(|file| is_like_a_runs(file.location.plain_name()));
    files.map(|file| file.location.name()).collect()
}

fn listed(names: &[&str]) -> String {
    let shown = names.iter().take(MAX_FILES_LISTED);
    let mut list: String = shown.map(|name| format!("\n  {}", name.escape_debug())).collect();
    if names.len() > MAX_FILES_LISTED {
        list += &format!("\n  and {} more", names.len() - MAX_FILES_LISTED);
    }
    list
}
