//! Single files, wherever they are.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use object_store::PutMode;

use crate::error::At;
use crate::local::{self, Confinement};
use crate::s3::{Clients, Object, Role};
use crate::{Cause, Location, StorageSettings, StoreError, StoredFile};

const LOCAL_BUFFER: usize = 1 << 16;
/// The most that a config, side file, descriptor or manifest may hold.
const LARGEST_WHOLE_FILE: u64 = 1 << 30;

#[derive(Clone)]
pub struct Storage {
    pub(crate) clients: Arc<Clients>,
    pub(crate) role: Role,
    confinement: Option<Arc<Confinement>>,
}

impl std::fmt::Debug for Storage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Storage")
    }
}

impl Storage {
    /// Opens nothing: settings are checked when a location needs them.
    pub fn new(settings: StorageSettings) -> Self {
        Self { clients: Arc::new(Clients::new(settings)), role: Role::Input, confinement: None }
    }

    /// Reads local files only below these folders, and never its own keys file.
    pub fn confined(self, folders: &[PathBuf]) -> Result<Self, StoreError> {
        let allowed = folders
            .iter()
            .map(|folder| folder.canonicalize().at(&folder.display()))
            .try_collect()?;
        let confinement = Confinement { allowed, keys_file: self.clients.settings.keys_file() };
        Ok(Self { confinement: Some(Arc::new(confinement)), ..self })
    }

    pub(crate) fn for_output(&self) -> Self {
        Self { role: Role::Output, ..self.clone() }
    }

    pub(crate) fn local_path(&self, path: &str) -> Result<PathBuf, Cause> {
        self.confinement
            .as_ref()
            .map_or_else(|| Ok(path.into()), |only| only.resolve(Path::new(path)))
    }

    pub(crate) fn object(&self, location: &Location) -> Result<Object, Cause> {
        self.clients.object(location, self.role)
    }

    /// `None` if there is nothing there, or a folder.
    pub(crate) fn stat(&self, location: &Location) -> Result<Option<StoredFile>, StoreError> {
        let found = || match location {
            Location::Local(path) => match self.local_path(path)?.metadata()? {
                metadata if metadata.is_file() => local::stored(Path::new(path), &metadata),
                metadata if metadata.is_dir() => Err(Cause::NotFound),
                _ => Err(Cause::other("it is not a regular file; pipe a log to --input - instead")),
            },
            Location::S3 { key, .. } if key.is_empty() => Err(Cause::NotFound),
            Location::S3 { .. } => self.object(location)?.stat(),
            Location::Standard => {
                Ok(StoredFile { location: Location::Standard, size: 0, version: String::new() })
            }
        };
        match found() {
            Err(Cause::NotFound) => Ok(None),
            found => found.map(Some).at(location),
        }
    }

    /// An S3 download starts at once, so a file can be opened ahead of its turn.
    pub fn open(&self, file: &StoredFile) -> Result<Box<dyn BufRead + Send>, StoreError> {
        self.open_range(file, 0..file.size)
    }

    pub fn open_range(
        &self,
        file: &StoredFile,
        range: Range<u64>,
    ) -> Result<Box<dyn BufRead + Send>, StoreError> {
        let location = &file.location;
        Ok(match location {
            Location::Local(path) => {
                let reader =
                    self.local_path(path).and_then(|path| local::Reader::open(&path, file, range));
                Box::new(BufReader::with_capacity(LOCAL_BUFFER, reader.at(location)?))
            }
            Location::S3 { .. } => {
                Box::new(self.object(location).at(location)?.download(file.version.clone(), range))
            }
            Location::Standard if self.confinement.is_some() => {
                return Err(Cause::Setup("a cluster cannot read it".into()).at(location));
            }
            Location::Standard => Box::new(BufReader::with_capacity(LOCAL_BUFFER, io::stdin())),
        })
    }

    pub fn read(&self, file: &StoredFile) -> Result<Vec<u8>, StoreError> {
        if file.size > LARGEST_WHOLE_FILE {
            return Err(Cause::other("it is over 1 GiB, the limit for a file that is not a log")
                .at(&file.location));
        }
        let mut bytes = Vec::with_capacity(file.size as usize);
        self.open(file)?.read_to_end(&mut bytes).at(&file.location)?;
        Ok(bytes)
    }

    /// Fails now if a key that these files need is missing, short or wrong.
    pub fn check_keys<'a>(
        &self,
        files: impl Iterator<Item = &'a StoredFile>,
    ) -> Result<(), StoreError> {
        let by_key = files
            .filter(|file| file.size > 0)
            .filter_map(|file| Some((file.location.key_index()?, file)));
        for (_, files) in by_key.into_group_map().into_iter().sorted_by_key(|(index, _)| *index) {
            let probe = |file: &StoredFile| {
                self.open_range(file, 0..1)?.read_exact(&mut [0]).at(&file.location)
            };
            // One bad object is the scan's to report or skip; several point to the key.
            if let Err(error) = probe(files[0])
                && !files.iter().skip(1).take(2).any(|file| probe(file).is_ok())
            {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Where an output really goes: in S3, with the output key's suffix.
    pub(crate) fn sealed(&self, location: &Location) -> Result<Location, StoreError> {
        if !matches!(location, Location::S3 { .. }) {
            return Ok(location.clone());
        }
        let sealed = match (self.clients.output_key().at(location)?, location.key_index()) {
            (None, None) => location.clone(),
            (Some(index), None) => location.with_path(&format!("{}.key{index}", location.path())),
            (Some(index), Some(named)) if index == named => location.clone(),
            (_, Some(named)) => {
                let cause = format!(
                    "it names key {named}, which is not the output key; set S3_OUTPUT_KEY_INDEX"
                );
                return Err(Cause::Setup(cause).at(location));
            }
        };
        self.object(&sealed).at(&sealed)?;
        Ok(sealed)
    }

    /// The file appears whole or not at all.
    pub(crate) fn put(
        &self,
        location: &Location,
        content: &mut dyn Read,
        mode: u32,
    ) -> Result<(), StoreError> {
        match location {
            Location::Local(path) => {
                local::write_whole(Path::new(path), content, mode).at(location)
            }
            Location::S3 { .. } => {
                let mut bytes = Vec::new();
                content.read_to_end(&mut bytes).at(location)?;
                self.object(location)
                    .and_then(|object| object.put(bytes.into(), PutMode::Overwrite))
                    .map(drop)
                    .at(location)
            }
            Location::Standard => match io::copy(content, &mut io::stdout()) {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                    Err(error).at(&"standard output")
                }
                _ => Ok(()),
            },
        }
    }

    pub(crate) fn delete(&self, location: &Location) -> Result<(), StoreError> {
        let deleted = match location {
            Location::Local(path) => std::fs::remove_file(path).map_err(Cause::from),
            // Deleting needs no key, and an old one may be gone.
            _ => self.clients.object_without_key(location, self.role).and_then(Object::delete),
        };
        match deleted {
            Err(Cause::NotFound) => Ok(()),
            deleted => deleted.at(location),
        }
    }
}
