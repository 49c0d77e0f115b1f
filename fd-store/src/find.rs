//! From what a user names (a file, a folder or a glob) to files.

use std::collections::HashSet;
use std::path::Path;

use globset::GlobBuilder;
use itertools::Itertools;
use walkdir::WalkDir;

use crate::error::At;
use crate::{Cause, Location, Storage, StoreError, StoredFile, local, without_key};

const GLOB_MARKS: [char; 4] = ['*', '?', '[', '{'];

#[derive(Clone, Debug)]
pub struct Found {
    pub file: StoredFile,
    /// Where the path below the input starts.
    relative_start: usize,
}

impl Found {
    pub fn relative_path(&self) -> &str {
        &self.file.location.path()[self.relative_start..]
    }

    fn below(folder: &Location, file: StoredFile) -> Self {
        Self { relative_start: folder.prefix().len(), file }
    }
}

impl Storage {
    /// The one file there. Its `.keyN` may be left out.
    pub fn file(&self, location: &Location) -> Result<StoredFile, StoreError> {
        self.file_if_any(location)?.ok_or_else(|| match location {
            Location::Local(path) if Path::new(path).is_dir() => {
                Cause::other("it is a folder, not a file").at(location)
            }
            _ => Cause::NotFound.at(location),
        })
    }

    pub fn file_if_any(&self, location: &Location) -> Result<Option<StoredFile>, StoreError> {
        let candidates = match location {
            // A listing explains a refusal, which the answer to a HEAD cannot.
            Location::S3 { key, .. } if key.is_empty() => return Ok(None),
            Location::S3 { key, .. } => {
                self.clients.list(location, key.clone(), false, self.role).at(location)?
            }
            _ => match self.stat(location)? {
                Some(file) => return Ok(Some(file)),
                None if Path::new(location.path()).is_dir() => return Ok(None),
                None => self.list(&location.parent()).unwrap_or_default(),
            },
        };
        if let Some(file) = candidates.iter().find(|file| file.location == *location) {
            return Ok(Some(file.clone()));
        }
        let keyed =
            candidates.into_iter().filter(|file| file.location.plain_name() == location.name());
        keyed.at_most_one().map_err(|mut twins| {
            Cause::Other(format!(
                "it could be {}",
                twins.by_ref().map(|file| file.location).join(" or ")
            ))
            .at(location)
        })
    }

    /// The files right in a folder, by name; none if it does not exist.
    pub(crate) fn list(&self, folder: &Location) -> Result<Vec<StoredFile>, StoreError> {
        let Location::Local(path) = folder else {
            return self.clients.list(folder, folder.prefix(), false, self.role).at(folder);
        };
        let entries = match self.local_path(path).and_then(|real| Ok(real.read_dir()?)) {
            Err(Cause::NotFound) => return Ok(Vec::new()),
            entries => entries.at(folder)?,
        };
        let mut files = Vec::new();
        for entry in entries {
            let file = Path::new(path).join(entry.at(folder)?.file_name());
            let metadata = file.metadata().ok().filter(|metadata| metadata.is_file());
            files.extend(metadata.and_then(|metadata| local::stored(&file, &metadata).ok()));
        }
        files.sort();
        Ok(files)
    }

    /// Every file of the inputs that is `wanted`, once each, by path.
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
        let mut seen = HashSet::new();
        files.retain(|file| match &file.location {
            Location::Local(path) => {
                local::identity(path).is_none_or(|identity| seen.insert(identity))
            }
            _ => true,
        });
        let plain = |file: &StoredFile| file.location.with_path(without_key(file.location.path()));
        if let Some(twin) = files.iter().duplicates_by(|file| plain(file)).next() {
            let twins = files
                .iter()
                .filter(|file| plain(file) == plain(twin))
                .map(|file| &file.location)
                .join(" and ");
            return Err(Cause::other(
                "these differ only in their key, so requests would count twice; remove one",
            )
            .at(&twins));
        }
        Ok(files)
    }

    /// Folders are read to any depth, less names that start with `.` or `_`. Finding nothing is an error.
    pub fn find(&self, input: &Location) -> Result<Vec<Found>, StoreError> {
        if let Some(file) = self.file_if_any(input)? {
            return Ok(vec![Found::below(&input.parent(), file)]);
        }
        let mut found = self.walk(input, &|_| true)?;
        if let Some(mark) = input.path().find(GLOB_MARKS).filter(|_| found.is_empty()) {
            found = self.glob(input, mark)?;
        }
        match input {
            _ if !found.is_empty() => Ok(found),
            Location::Local(path) if !path.contains(GLOB_MARKS) && !Path::new(path).exists() => {
                Err(Cause::NotFound.at(input))
            }
            _ => Err(Cause::other("no input files are there").at(input)),
        }
    }

    /// A folder that matches gives all its files.
    fn glob(&self, pattern: &Location, first_mark: usize) -> Result<Vec<Found>, StoreError> {
        let base = pattern.with_path(&pattern.path()[..=first_mark]).parent();
        let glob = &pattern.path()[base.prefix().len()..];
        let compile = |glob: &str| {
            GlobBuilder::new(glob)
                .literal_separator(true)
                .build()
                .map(|glob| glob.compile_matcher())
        };
        let whole = compile(glob).map_err(Cause::other).at(pattern)?;
        // Only to keep the walk out of folders that cannot match.
        let first_part = glob
            .split('/')
            .next()
            .filter(|part| !part.contains("**"))
            .and_then(|part| compile(part).ok());
        let may_match = |name: &str| {
            first_part
                .as_ref()
                .is_none_or(|part| part.is_match(name) || part.is_match(without_key(name)))
        };
        let mut found = self.walk(&base, &may_match)?;
        found.retain(|found| {
            let path = found.relative_path();
            whole.is_match(without_key(path))
                || Path::new(path).ancestors().any(|part| whole.is_match(part))
        });
        Ok(found)
    }

    /// `enter` is asked about the names right in the folder.
    fn walk(
        &self,
        folder: &Location,
        enter: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Found>, StoreError> {
        let is_hidden = |name: &str| name.starts_with(['.', '_']);
        let Location::Local(path) = folder else {
            let files = self.clients.list(folder, folder.prefix(), true, self.role).at(folder)?;
            let is_marker =
                |file: &StoredFile| file.size == 0 && !file.location.name().contains('.');
            let found = files
                .into_iter()
                .filter(|file| !is_marker(file))
                .map(|file| Found::below(folder, file));
            return Ok(found
                .filter(|found| !found.relative_path().split('/').any(is_hidden))
                .collect());
        };
        if !Path::new(path).is_dir() {
            return Ok(Vec::new());
        }
        self.local_path(path).at(folder)?;
        let walk = WalkDir::new(path).follow_links(true).min_depth(1).sort_by_file_name();
        let is_wanted = |depth: usize, path: &Path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            !is_hidden(&name) && (depth > 1 || enter(&name))
        };
        let mut found = Vec::new();
        for entry in walk.into_iter().filter_entry(|entry| is_wanted(entry.depth(), entry.path())) {
            let entry = match entry {
                // A link back to a folder above adds no file.
                Err(error) if error.loop_ancestor().is_some() => continue,
                Err(error) if error.path().is_some_and(|path| !is_wanted(error.depth(), path)) => {
                    continue;
                }
                entry => entry.map_err(Cause::other).at(folder)?,
            };
            if entry.file_type().is_file() {
                let metadata = entry.metadata().map_err(Cause::other).at(folder)?;
                found.push(Found::below(
                    folder,
                    local::stored(entry.path(), &metadata).at(&entry.path().display())?,
                ));
            }
        }
        Ok(found)
    }
}
