//! The commit of a run. At every moment its folder holds the old run whole, the new run whole, or
//! `_incomplete`, which lists the files of both so that the next run can tidy up.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use crate::error::At;
use crate::folder::{INCOMPLETE, checksum};
use crate::lock::Lock;
use crate::manifest::{self, Manifest, Output};
use crate::outputs::PUBLIC;
use crate::staging::{STAGING_PREFIX, Staging, in_parallel};
use crate::{
    Cause, DESCRIPTOR_PREFIX, Folder, Location, Scratch, Storage, StoreError, check_name, local,
};

pub struct RunWriter {
    storage: Storage,
    folder: Location,
    /// The names, without `.keyN`, of the files that this run replaces.
    old: BTreeSet<String>,
    outputs: Vec<Output>,
    // Before the lock, which removes a folder that it made only if that is empty.
    staging: Staging,
    lock: Lock,
}

impl RunWriter {
    /// Fails now for whatever would stop the commit later. It leaves an old run as it is.
    pub fn begin(
        storage: &Storage,
        scratch: &Scratch,
        folder: &Location,
        overwrite: bool,
    ) -> Result<Self, StoreError> {
        if *folder == Location::Standard {
            return Err(Cause::other("a run is a folder of files").at(&"standard output"));
        }
        let storage = storage.for_output();
        storage.sealed(&folder.join(manifest::NAME))?;
        let lock = Lock::take(&storage, folder)?;
        let old = old_names(&storage, &Folder::as_it_is(&storage, folder)?, overwrite)?;
        // On a disk, results wait in the folder itself, so that a full disk stops them before the old run is touched.
        let staging = match folder {
            Location::Local(path) => {
                remove_old_staging(Path::new(path)).at(folder)?;
                Staging::new(Path::new(path))?
            }
            _ => Staging::new(scratch.path())?,
        };
        Ok(Self { storage, folder: folder.clone(), old, outputs: Vec::new(), staging, lock })
    }

    pub fn add(&mut self, name: &str, content: &[u8]) -> Result<(), StoreError> {
        check_name(&self.folder, name)?;
        let target = self.storage.sealed(&self.folder.join(name))?;
        self.staging.create(target.clone())?.write_all(content).at(&target)?;
        self.outputs.push(Output {
            name: name.into(),
            size: content.len() as u64,
            sha256: checksum(content),
        });
        Ok(())
    }

    /// Fills in the manifest's outputs.
    pub fn commit(mut self, manifest: &mut Manifest) -> Result<(), StoreError> {
        self.outputs.sort_by(|a, b| a.name.cmp(&b.name));
        manifest.outputs.clone_from(&self.outputs);
        let json =
            serde_json::to_string_pretty(manifest).map_err(Cause::other).at(&self.folder)? + "\n";
        self.add(manifest::NAME, json.as_bytes())?;
        let before = Folder::as_it_is(&self.storage, &self.folder)?;
        let foreign = self.outputs.iter().filter(|output| !self.old.contains(&output.name));
        if let Some(file) = foreign.flat_map(|output| before.named(&output.name)).next() {
            return Err(Cause::other(
                "it is not part of the old run, and would be replaced; move it",
            )
            .at(&file.location));
        }
        let files: Vec<_> = self.staging.files.iter().collect();
        if matches!(self.folder, Location::Local(_)) {
            in_parallel(&files, |(target, staged)| local::sync(staged).at(target))?;
        }

        let names: BTreeSet<_> =
            self.outputs.iter().map(|output| &output.name).chain(&self.old).collect();
        let journal: String = names.into_iter().flat_map(|name| [name, "\n"]).collect();
        self.lock.confirm().at(&self.folder)?;
        self.storage.put(&self.folder.join(INCOMPLETE), &mut journal.as_bytes(), PUBLIC)?;

        let old_files =
            self.old.iter().flat_map(|name| before.named(name)).map(|file| &file.location);
        let is_manifest = |location: &Location| location.plain_name() == manifest::NAME;
        let stale: Vec<_> = old_files
            .filter(|old| is_manifest(old) || !self.staging.files.contains_key(old))
            .collect();
        in_parallel(&stale, |location| self.delete(location))?;
        let turn = |target: &Location| {
            u8::from(target.name().starts_with('_')) + u8::from(is_manifest(target))
        };
        for now in 0..3 {
            let due: Vec<_> = files.iter().filter(|(target, _)| turn(target) == now).collect();
            in_parallel(&due, |(target, staged)| self.install(target, staged))?;
        }
        self.sync()?;
        self.delete(&self.folder.join(INCOMPLETE))?;
        self.sync()
    }

    fn install(&self, target: &Location, staged: &Path) -> Result<(), StoreError> {
        self.lock.confirm().at(&self.folder)?;
        match target {
            Location::Local(path) => fs::rename(staged, path).at(target),
            _ => self.storage.put(target, &mut File::open(staged).at(target)?, PUBLIC),
        }
    }

    fn delete(&self, location: &Location) -> Result<(), StoreError> {
        self.lock.confirm().at(&self.folder)?;
        self.storage.delete(location)
    }

    fn sync(&self) -> Result<(), StoreError> {
        let Location::Local(path) = &self.folder else { return Ok(()) };
        local::sync(Path::new(path)).at(&self.folder)
    }
}

fn old_names(
    storage: &Storage,
    folder: &Folder,
    overwrite: bool,
) -> Result<BTreeSet<String>, StoreError> {
    let journal = folder.file(INCOMPLETE)?.map(|file| storage.read(&file)).transpose()?;
    if let Some(journal) = journal.as_ref().filter(|journal| !journal.is_empty()) {
        return Ok(String::from_utf8_lossy(journal).lines().map(String::from).collect());
    }
    let is_of_a_run = |name: &&str| {
        name.starts_with(DESCRIPTOR_PREFIX)
            || name.starts_with("serialInfo.")
            || [manifest::NAME, manifest::HISTOGRAM, manifest::TRAFFIC].contains(name)
    };
    let by_looks: BTreeSet<_> = folder
        .files
        .iter()
        .map(|file| file.location.plain_name())
        .filter(is_of_a_run)
        .map(String::from)
        .collect();
    if !by_looks.is_empty() && !overwrite && journal.is_none() {
        return Err(Cause::other("it holds another run; pass --overwrite to replace it")
            .at(&folder.location));
    }
    Ok(match folder.manifest(storage)? {
        Some(run) => run
            .outputs
            .into_iter()
            .map(|output| output.name)
            .chain([manifest::NAME.into()])
            .collect(),
        None => by_looks,
    })
}

fn remove_old_staging(folder: &Path) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(STAGING_PREFIX)
            && entry.file_type()?.is_dir()
        {
            fs::remove_dir_all(entry.path())?;
        }
    }
    Ok(())
}
