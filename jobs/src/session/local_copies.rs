//! Decrypted copies of what a tool read and wrote, for looking into a result.

use std::path::Path;

use fd_run::names::FileKind;
use fd_store::{Cause, Location, Outputs, StoredFile, check_name};
use itertools::Itertools;

use super::error::SessionError;
use super::runner::Session;

impl Session {
    /// Fills `folder/SUFFIX/input` and `folder/SUFFIX/output` for each staged output. `inputs_of` gives
    /// the files that went into the output of a name.
    pub(super) fn copy_locally(
        &self,
        folder: &Path,
        outputs: &Outputs,
        inputs_of: impl Fn(&str) -> Vec<StoredFile>,
    ) -> Result<(), SessionError> {
        let folder = local(folder)?;
        let mut copies = Outputs::new(&self.host.storage, &self.host.scratch)?.private();
        for (target, staged) in outputs.staged() {
            let name = target.plain_name();
            let suffix = FileKind::ALL.iter().find_map(|kind| kind.suffix_of(name)).unwrap_or(name);
            check_name(&folder, suffix)?;
            let own = folder.join(suffix);
            let content = std::fs::read(staged).map_err(|error| Cause::from(error).at(target))?;
            copies.add(&own.join("output").join(name), &content)?;
            let inputs = inputs_of(name).into_iter().sorted().dedup();
            for input in inputs.filter(|input| input.location != Location::Standard) {
                let copy = own.join("input").join(input.location.plain_name());
                copies.add(&copy, &self.host.storage.read(&input)?)?;
            }
        }
        self.publish(Some(copies)).map(drop)
    }
}

pub(super) fn local(path: &Path) -> Result<Location, SessionError> {
    let absolute =
        std::path::absolute(path).map_err(|error| Cause::from(error).at(&path.display()))?;
    Ok(Location::Local(absolute.display().to_string()))
}
