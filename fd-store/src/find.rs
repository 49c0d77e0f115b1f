//! From what a user names (a file, a folder or a glob) to files.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use itertools::Itertools;
use walkdir::WalkDir;

use crate::cloud::Depth;
use crate::error::{At, Cause, StoreError};
use crate::glob::Glob;
use crate::local;
use crate::location::{Location, StoredFile, without_key};
use crate::storage::Storage;

/// A file, and where it lies below the input that led to it.
#[derive(Clone, Debug)]
pub struct Found {
    pub file: StoredFile,
    /// The length of the path's part that names the input's folder.
    prefix_length: usize,
}

impl Found {
    pub fn relative_path(&self) -> &str {
        &self.file.location.path()[self.prefix_length..]
    }

    fn below(folder: &Location, file: StoredFile) -> Self {
        Self { prefix_length: folder.prefix().len(), file }
    }
}

impl Storage {
    /// The one file there. Its `.keyN` may be left out.
    pub fn file(&self, location: &Location) -> Result<StoredFile, StoreError> {
        if let Some(file) = self.file_if_any(location)? {
            return Ok(file);
        }
        if location.as_local().is_some_and(Path::is_dir) {
            return Err(Cause::other("it is a folder, not a file").at(location));
        }
        Err(Cause::NotFound.at(location))
    }

    /// Like [`Self::file`], but a folder, or nothing at all, gives `None`.
    pub fn file_if_any(&self, location: &Location) -> Result<Option<StoredFile>, StoreError> {
        let neighbours = match location {
            Location::Cloud { key, .. } if key.is_empty() => return Ok(None),
            // One listing finds the object under any key, and needs none of them.
            Location::Cloud { key, .. } => {
                match self.list_objects(location, key.clone(), Depth::Shallow) {
                    // A policy may allow listing `logs/*` and not `logs`.
                    Err(StoreError { cause: Cause::AccessDenied(_), .. })
                        if self.has_objects_below(location).unwrap_or(false) =>
                    {
                        return Ok(None);
                    }
                    listed => listed?,
                }
            }
            Location::Local(path) => match self.stat(location)? {
                Some(file) => return Ok(Some(file)),
                None if Path::new(path).is_dir() => return Ok(None),
                None => self.list(&location.parent())?,
            },
            Location::Standard => return self.stat(location),
        };
        if let Some(exact) = neighbours.iter().find(|file| file.location == *location) {
            // Some tools for Azure mark a folder with an empty object of the folder's own name.
            let is_marker = exact.size == 0
                && location.as_local().is_none()
                && self.has_objects_below(location)?;
            return Ok((!is_marker).then(|| exact.clone()));
        }
        let has_name = |file: &StoredFile| file.location.plain_name() == location.name();
        neighbours.into_iter().filter(has_name).at_most_one().map_err(|twins| {
            let twins = twins.map(|file| file.location).join(" or ");
            Cause::Other(format!("it could be {twins}")).at(location)
        })
    }

    /// A folder in a bucket is there only while it has an object.
    pub fn has_folder(&self, location: &Location) -> Result<bool, StoreError> {
        match location.as_local() {
            Some(path) => path.try_exists().at(location),
            None => self.has_objects_below(location),
        }
    }

    fn has_objects_below(&self, location: &Location) -> Result<bool, StoreError> {
        Ok(!self.list_objects(location, location.prefix(), Depth::First)?.is_empty())
    }

    /// Every file of the inputs that is `wanted`, once each, in order of path.
    pub fn find_all(
        &self,
        inputs: &[Location],
        wanted: impl Fn(&Found) -> bool,
    ) -> Result<Vec<StoredFile>, StoreError> {
        let mut files = Vec::new();
        for input in inputs {
            files.extend(self.find(input)?.into_iter().filter(&wanted).map(|found| found.file));
        }
        files.sort();
        files.dedup_by(|a, b| a.location == b.location);
        // Links give one local file several paths.
        let mut inodes = HashSet::new();
        files.retain(|file| local::inode(&file.location).is_none_or(|inode| inodes.insert(inode)));
        check_no_twins(&files)?;
        Ok(files)
    }

    /// The files of one input. Finding none is an error.
    ///
    /// Folders are read to any depth, less the names that start with `.` or `_`.
    pub fn find(&self, input: &Location) -> Result<Vec<Found>, StoreError> {
        if let Some(file) = self.file_if_any(input)? {
            return Ok(vec![Found::below(&input.parent(), file)]);
        }
        // A folder may have a wildcard in its real name, so it is tried as a folder first.
        let mut found = self.walk(input, None)?;
        if found.is_empty() {
            if let Some(glob) = Glob::parse(input).at(input)? {
                found = self.walk(&glob.base, Some(&glob))?;
                found.retain(|found| glob.matches(found.relative_path()));
            } else if input.as_local().is_some_and(|path| !path.exists()) {
                return Err(Cause::NotFound.at(input));
            }
        }
        if found.is_empty() {
            return Err(Cause::other(
                "no input files are there, other than any under a name that starts with . or _",
            )
            .at(input));
        }
        Ok(found)
    }

    /// The files below a folder. It may leave out some that the glob does not match.
    fn walk(&self, folder: &Location, glob: Option<&Glob>) -> Result<Vec<Found>, StoreError> {
        match folder {
            Location::Local(path) if Path::new(path).is_dir() => {
                // A confined server may not even list a folder outside its own.
                self.local_path(path).at(folder)?;
                walk_disk(folder, &|name| glob.is_none_or(|glob| glob.may_match_below(name)))
            }
            Location::Cloud { .. } => {
                self.walk_bucket(folder, glob.map_or("", |glob| &glob.fixed_start))
            }
            Location::Local(_) | Location::Standard => Ok(Vec::new()),
        }
    }

    fn walk_bucket(&self, folder: &Location, start: &str) -> Result<Vec<Found>, StoreError> {
        let mut files = self.list_objects(folder, folder.prefix() + start, Depth::Recursive)?;
        // Some tools mark each folder with an empty object.
        files.retain(|file| file.size > 0 || file.location.name().contains('.'));
        let found = files.into_iter().map(|file| Found::below(folder, file));
        Ok(found.filter(|found| !found.relative_path().split('/').any(is_hidden)).collect())
    }
}

fn walk_disk(folder: &Location, enter: &dyn Fn(&str) -> bool) -> Result<Vec<Found>, StoreError> {
    let is_wanted = |depth: usize, path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        depth == 0 || (!is_hidden(&name) && (depth > 1 || enter(&name)))
    };
    let walk = WalkDir::new(folder.path()).follow_links(true).min_depth(1).sort_by_file_name();
    let mut found = Vec::new();
    for entry in walk.into_iter().filter_entry(|entry| is_wanted(entry.depth(), entry.path())) {
        let entry = match entry {
            Ok(entry) => entry,
            // A link back to a folder above adds no file.
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) if error.path().is_some_and(|path| !is_wanted(error.depth(), path)) => {
                continue;
            }
            Err(error) => return Err(walk_failure(&error).at(folder)),
        };
        if entry.file_type().is_file() {
            let metadata = entry.metadata().map_err(|error| walk_failure(&error).at(folder))?;
            let file = local::stored_file(entry.path(), &metadata).at(&entry.path().display())?;
            found.push(Found::below(folder, file));
        }
    }
    Ok(found)
}

/// A failed walk is never a file fault, since what it missed is unknown.
fn walk_failure(error: &walkdir::Error) -> Cause {
    if error.io_error().is_some_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
        return Cause::AccessDenied(error.to_string());
    }
    Cause::other(error)
}

fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

/// Refuses files that differ only in their `.keyN`: they are most likely copies of one another.
fn check_no_twins(files: &[StoredFile]) -> Result<(), StoreError> {
    let plain = |location: &Location| location.with_path(without_key(location.path()));
    let locations = || files.iter().map(|file| &file.location);
    let Some(repeated) = locations().map(plain).duplicates().next() else { return Ok(()) };
    let twins = locations().filter(|location| plain(location) == repeated).join(" and ");
    let cause = "these differ only in their key, so requests would count twice; remove one";
    Err(Cause::other(cause).at(&twins))
}
