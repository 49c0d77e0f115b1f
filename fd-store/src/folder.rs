//! The files of one folder, found by their plain names: their names less any `.keyN`.

use crate::error::{Cause, StoreError};
use crate::location::{Location, StoredFile};
use crate::storage::Storage;

/// The journal that is in a folder for as long as a commit is changing it.
pub(crate) const INCOMPLETE: &str = "_incomplete";

/// The files right in a folder, as they were when it was listed.
#[derive(Clone, Debug)]
pub struct Folder {
    pub location: Location,
    files: Vec<StoredFile>,
}

impl Folder {
    /// Lists the folder, and refuses it if a commit to it is unfinished.
    ///
    /// A folder that does not exist has no files.
    pub fn open(storage: &Storage, location: &Location) -> Result<Self, StoreError> {
        let folder = Self::list(storage, location)?;
        if folder.journal().is_some() {
            let cause = "it holds _incomplete, so a run is writing to it or did not finish; \
                         run compute again";
            return Err(Cause::other(cause).at(location));
        }
        Ok(folder)
    }

    /// Lists the folder in whatever state it is.
    pub(crate) fn list(storage: &Storage, location: &Location) -> Result<Self, StoreError> {
        Ok(Self::new(location.clone(), storage.list(location)?))
    }

    pub(crate) fn new(location: Location, mut files: Vec<StoredFile>) -> Self {
        files.sort_by(|a, b| a.location.plain_name().cmp(b.location.plain_name()));
        Self { location, files }
    }

    /// Every file, in order of plain name.
    pub fn files(&self) -> &[StoredFile] {
        &self.files
    }

    /// The file of this plain name. It is an error if there is one under each of two keys.
    pub fn file(&self, plain_name: &str) -> Result<Option<StoredFile>, StoreError> {
        match self.named(plain_name) {
            [] => Ok(None),
            [file] => Ok(Some(file.clone())),
            [file, twin, ..] => {
                let twin = &twin.location;
                let cause = format!("{twin} is the same file under another key; remove one");
                Err(Cause::Other(cause).at(&file.location))
            }
        }
    }

    /// The files of this plain name, under any key.
    pub(crate) fn named(&self, plain_name: &str) -> &[StoredFile] {
        let start = self.files.partition_point(|file| file.location.plain_name() < plain_name);
        let end = self.files.partition_point(|file| file.location.plain_name() <= plain_name);
        &self.files[start..end]
    }

    /// The file that is exactly there, key suffix included.
    pub(crate) fn file_at(&self, location: &Location) -> Option<&StoredFile> {
        self.named(location.plain_name()).iter().find(|file| file.location == *location)
    }

    pub(crate) fn journal(&self) -> Option<&StoredFile> {
        self.named(INCOMPLETE).iter().find(|file| file.location.name() == INCOMPLETE)
    }
}
