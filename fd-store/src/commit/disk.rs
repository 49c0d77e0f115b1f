//! A commit on a disk, where each step is a rename that can be undone.
//!
//! 1. Flush the new files, which wait in a staging folder inside the target folder.
//! 2. Write the journal.
//! 3. Move the old files into the staging folder.
//! 4. Move the new files out of it, the record last.
//! 5. Remove the journal, and then the old files.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::plan::{NewFile, Plan, not_owned, rollback_failed};
use crate::error::{At, StoreError};
use crate::folder::INCOMPLETE;
use crate::local::sync;
use crate::location::Location;
use crate::parallel::in_parallel;
use crate::staging::Staging;

/// Creates a file, renames it into the folder and deletes it, as a commit would.
pub(super) fn probe(staging: &Staging, probe: &Location) -> io::Result<()> {
    let staged = staging.spare_path("probe");
    fs::write(&staged, "probe\n")?;
    fs::rename(&staged, probe.path())?;
    fs::remove_file(probe.path())
}

pub(super) fn apply(folder: &Path, staging: &mut Staging, plan: &Plan) -> Result<(), StoreError> {
    let new_files: Vec<_> = plan.new_files().collect();
    in_parallel(&new_files, |file| sync(&file.staged).at(&file.target))?;

    let mut disk = Disk { folder, staging, undo_log: Vec::new() };
    let Err(error) = disk.replace(plan) else {
        disk.remove_journal()?;
        disk.discard_old(plan);
        return Ok(());
    };
    let Err(rollback) = disk.roll_back(plan) else { return Err(error) };
    // It may hold the only copy of an old file.
    staging.keep();
    Err(rollback_failed(error, rollback))
}

struct Disk<'a> {
    folder: &'a Path,
    staging: &'a Staging,
    undo_log: Vec<Rename>,
}

/// A rename that has been made.
struct Rename {
    from: PathBuf,
    to: PathBuf,
}

impl Disk<'_> {
    /// Linux makes one rename between folders at a time, so more threads would only wait.
    fn replace(&mut self, plan: &Plan) -> Result<(), StoreError> {
        self.write_journal(&plan.journal)?;
        for (old, aside) in self.asides(plan) {
            self.rename(Path::new(old.path()), &aside).at(old)?;
        }
        for file in plan.new_files() {
            self.install(file)?;
        }
        self.sync()
    }

    /// Each old file, and the path in the staging folder that it is moved to.
    fn asides<'a>(&self, plan: &'a Plan) -> Vec<(&'a Location, PathBuf)> {
        let aside = |index| self.staging.spare_path(&format!("old-{index}"));
        plan.old.iter().enumerate().map(|(index, old)| (&old.location, aside(index))).collect()
    }

    /// They would go with the staging folder anyway, but one at a time, which is slow.
    fn discard_old(&self, plan: &Plan) {
        _ = in_parallel(&self.asides(plan), |(_, aside)| fs::remove_file(aside));
    }

    fn install(&mut self, file: &NewFile) -> Result<(), StoreError> {
        let target = Path::new(file.target.path());
        // The old files have been moved, so this is something else: a folder, a pipe or a link.
        if target.symlink_metadata().is_ok() {
            return Err(not_owned(&file.target));
        }
        self.rename(&file.staged, target).at(&file.target)
    }

    fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)?;
        self.undo_log.push(Rename { from: from.into(), to: to.into() });
        Ok(())
    }

    fn roll_back(&self, plan: &Plan) -> Result<(), StoreError> {
        for Rename { from, to } in self.undo_log.iter().rev() {
            fs::rename(to, from).at(&to.display())?;
        }
        self.sync()?;
        match &plan.earlier_journal {
            Some(journal) => self.write_journal(journal),
            None if self.journal_path().is_file() => self.remove_journal(),
            // Writing the journal is what failed.
            None => Ok(()),
        }
    }

    /// The journal is staged like the other files, so that a crash leaves no stray part of it.
    fn write_journal(&self, journal: &[u8]) -> Result<(), StoreError> {
        let staged = self.staging.spare_path("journal");
        let write = || {
            let mut file = File::create(&staged)?;
            file.write_all(journal)?;
            file.sync_all()?;
            fs::rename(&staged, self.journal_path())
        };
        write().at(&self.journal_path().display())?;
        self.sync()
    }

    fn remove_journal(&self) -> Result<(), StoreError> {
        fs::remove_file(self.journal_path()).at(&self.journal_path().display())?;
        self.sync()
    }

    fn journal_path(&self) -> PathBuf {
        self.folder.join(INCOMPLETE)
    }

    fn sync(&self) -> Result<(), StoreError> {
        sync(self.folder).at(&self.folder.display())
    }
}
