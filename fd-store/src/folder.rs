//! A folder of results, as the tools read it.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use crate::error::At;
use crate::manifest::{self, Manifest};
use crate::{Cause, Location, Storage, StoreError, StoredFile};

pub const DESCRIPTOR_PREFIX: &str = "stdtime.";
pub(crate) const INCOMPLETE: &str = "_incomplete";

#[derive(Debug)]
pub struct Folder {
    pub location: Location,
    pub(crate) files: Vec<StoredFile>,
}

/// What a location holds: one descriptor, or a folder of them.
#[derive(Debug)]
pub struct Descriptors {
    pub folder: Folder,
    pub by_class: BTreeMap<String, StoredFile>,
    pub is_one_file: bool,
}

impl Folder {
    /// Refuses a folder that a run has not finished.
    pub fn open(storage: &Storage, location: &Location) -> Result<Self, StoreError> {
        let folder = Self::as_it_is(storage, location)?;
        if folder.named(INCOMPLETE).next().is_some() {
            let cause = "it holds _incomplete, so a run is writing to it or did not finish; run compute again";
            return Err(Cause::other(cause).at(location));
        }
        Ok(folder)
    }

    pub(crate) fn as_it_is(storage: &Storage, location: &Location) -> Result<Self, StoreError> {
        let mut files =
            if *location == Location::Standard { Vec::new() } else { storage.list(location)? };
        files.sort_by(|a, b| a.location.plain_name().cmp(b.location.plain_name()));
        Ok(Self { location: location.clone(), files })
    }

    /// The files of this name, under any key.
    pub(crate) fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a StoredFile> {
        let first = self.files.partition_point(|file| file.location.plain_name() < name);
        self.files[first..].iter().take_while(move |file| file.location.plain_name() == name)
    }

    pub fn file(&self, name: &str) -> Result<Option<StoredFile>, StoreError> {
        let mut named = self.named(name);
        match (named.next(), named.next()) {
            (Some(one), Some(other)) => Err(Cause::Other(format!(
                "{} is the same file under another key; remove one",
                other.location
            ))
            .at(&one.location)),
            (one, _) => Ok(one.cloned()),
        }
    }

    pub fn manifest(&self, storage: &Storage) -> Result<Option<Manifest>, StoreError> {
        let read = |file: StoredFile| {
            Manifest::parse(&storage.read(&file)?).map_err(Cause::Other).at(&file.location)
        };
        self.file(manifest::NAME)?.map(read).transpose()
    }

    /// A file of the run, which must be as the run wrote it.
    pub fn read_output(
        &self,
        storage: &Storage,
        manifest: &Manifest,
        name: &str,
    ) -> Result<Vec<u8>, StoreError> {
        let file = self.file(name)?.ok_or_else(|| Cause::NotFound.at(&self.location.join(name)))?;
        let bytes = storage.read(&file)?;
        let sha256 = checksum(&bytes);
        match manifest.outputs.iter().any(|output| output.name == name && output.sha256 == sha256) {
            true => Ok(bytes),
            false => {
                Err(Cause::other("its checksum is not the one in the manifest").at(&file.location))
            }
        }
    }
}

pub(crate) fn checksum(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Descriptors {
    /// Finding none is an error.
    pub fn open(storage: &Storage, location: &Location) -> Result<Self, StoreError> {
        if let Some(file) = storage.file_if_any(location)? {
            let name = file.location.plain_name();
            let class = name.strip_prefix(DESCRIPTOR_PREFIX).unwrap_or(name).to_owned();
            let folder = Folder::open(storage, &location.parent())?;
            return Ok(Self { folder, by_class: [(class, file)].into(), is_one_file: true });
        }
        let folder = Folder::open(storage, location)?;
        let mut by_class = BTreeMap::new();
        for name in folder.files.iter().map(|file| file.location.plain_name()) {
            if let Some(class) = name.strip_prefix(DESCRIPTOR_PREFIX) {
                by_class.extend(folder.file(name)?.map(|file| (class.to_owned(), file)));
            }
        }
        if by_class.is_empty() {
            return Err(Cause::other(
                "it is neither a descriptor nor a folder with stdtime.* files",
            )
            .at(location));
        }
        Ok(Self { folder, by_class, is_one_file: false })
    }
}
