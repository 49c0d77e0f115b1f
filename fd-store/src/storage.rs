//! Reads, writes, lists and deletes files, wherever they are.

use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use object_store::PutMode;

use crate::cloud::{Clients, Depth, Download, Object, Role};
use crate::confinement::Confinement;
use crate::error::{At, Cause, StoreError};
use crate::local::{self, Growth, WithCause};
use crate::location::{Location, Provider, StoredFile};
use crate::settings::StorageSettings;
use crate::standard_input::StandardInput;

const LOCAL_BUFFER_BYTES: usize = 1 << 16;
/// The limit for a file that is read into memory in one piece.
const MAX_WHOLE_FILE_BYTES: u64 = 1 << 30;

/// One process's access to files. Clones share their connections.
#[derive(Clone)]
pub struct Storage {
    clients: Arc<Clients>,
    role: Role,
    confinement: Option<Arc<Confinement>>,
    standard_input: StandardInput,
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Storage")
    }
}

impl Storage {
    /// Opens nothing: settings are checked when a location needs them.
    pub fn new(settings: StorageSettings) -> Self {
        Self {
            clients: Arc::new(Clients::new(settings)),
            role: Role::Input,
            confinement: None,
            standard_input: StandardInput::default(),
        }
    }

    /// Reads local files only below these folders, and never its own keys file.
    pub fn confined(self, folders: &[PathBuf]) -> Result<Self, StoreError> {
        let confinement = Confinement::new(folders, self.clients.settings.keys_file())?;
        Ok(Self { confinement: Some(Arc::new(confinement)), ..self })
    }

    /// Opens a whole file, as [`Self::open_range`] does a part.
    pub fn open(&self, file: &StoredFile) -> Result<Box<dyn BufRead + Send>, StoreError> {
        self.open_range(file, 0..file.size)
    }

    /// As [`Self::open`], but a server may still be adding to it. It ends where it did when it was listed.
    pub fn open_log(&self, file: &StoredFile) -> Result<Box<dyn BufRead + Send>, StoreError> {
        self.open_part(file, 0..file.size, Growth::Allowed)
    }

    /// Opens a log to read its start. Standard input can be read again afterwards.
    pub fn look_at_log(&self, file: &StoredFile) -> Result<Box<dyn BufRead + Send>, StoreError> {
        match file.location {
            Location::Standard => Ok(buffered(self.standard_input.look())),
            Location::Local(_) | Location::Cloud { .. } => self.open_log(file),
        }
    }

    /// Whether more has been written to a local file since it was listed.
    pub fn has_grown(&self, file: &StoredFile) -> bool {
        let now = file.location.as_local().and_then(|path| path.metadata().ok());
        now.is_some_and(|now| local::has_grown(file, &now))
    }

    /// Opens a part of a file. A download starts at once, so it can be opened ahead of its turn.
    ///
    /// Every error of the reader wraps a [`Cause`].
    pub fn open_range(
        &self,
        file: &StoredFile,
        range: Range<u64>,
    ) -> Result<Box<dyn BufRead + Send>, StoreError> {
        self.open_part(file, range, Growth::Refused)
    }

    fn open_part(
        &self,
        file: &StoredFile,
        range: Range<u64>,
        growth: Growth,
    ) -> Result<Box<dyn BufRead + Send>, StoreError> {
        let location = &file.location;
        match location {
            Location::Local(path) => {
                let path = self.local_path(path).at(location)?;
                Ok(buffered(local::Reader::open(&path, file, range, growth).at(location)?))
            }
            Location::Cloud { .. } => {
                let object = self.object(location).at(location)?;
                Ok(Box::new(Download::start(object, file.version.clone(), range)))
            }
            Location::Standard if self.confinement.is_some() => {
                Err(Cause::Setup("a cluster cannot read it".into()).at(location))
            }
            Location::Standard => Ok(buffered(self.standard_input.read())),
        }
    }

    /// Reads a whole file into memory.
    pub fn read(&self, file: &StoredFile) -> Result<Vec<u8>, StoreError> {
        if file.size > MAX_WHOLE_FILE_BYTES {
            let cause = "it is over 1 GiB, the limit for a file that is not a log";
            return Err(Cause::other(cause).at(&file.location));
        }
        self.read_any_size(file)
    }

    /// Reads a whole file that Footprint itself wrote. The limit is there for a log that is named by
    /// mistake, and must not lock anyone out of a large run.
    pub fn read_any_size(&self, file: &StoredFile) -> Result<Vec<u8>, StoreError> {
        let mut bytes = Vec::with_capacity(file.size as usize);
        self.open(file)?.read_to_end(&mut bytes).at(&file.location)?;
        Ok(bytes)
    }

    /// Fails, before any long work, if a key that these files need is missing, short or wrong.
    ///
    /// It reads one byte under each key. A refusal for another reason fails under its own cause.
    pub fn check_keys<'a>(
        &self,
        files: impl Iterator<Item = &'a StoredFile>,
    ) -> Result<(), StoreError> {
        let with_keys = files.filter_map(|file| Some((file.location.key_index()?, file)));
        for (_, files) in with_keys.into_group_map().into_iter().sorted() {
            self.check_key(&files)?;
        }
        Ok(())
    }

    /// Tries files that share a key, until one of them proves it right or wrong.
    fn check_key(&self, files: &[&StoredFile]) -> Result<(), StoreError> {
        for file in files {
            // Opening looks the key up, even for an empty file, which then proves nothing more.
            let mut reader = self.open_part(file, 0..file.size.min(1), Growth::Allowed)?;
            match reader.read(&mut [0]).at(&file.location) {
                Ok(0) => {}
                Ok(_) => return Ok(()),
                // It says nothing about the key. Whoever reads this file will report or skip it.
                Err(error) if error.cause.is_file_fault() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// The same storage, with the credentials for outputs.
    pub(crate) fn for_output(&self) -> Self {
        Self { role: Role::Output, ..self.clone() }
    }

    /// The path to open, if this storage may read it.
    pub(crate) fn local_path(&self, path: &str) -> Result<PathBuf, Cause> {
        match &self.confinement {
            Some(confinement) => confinement.resolve(Path::new(path)),
            None => Ok(path.into()),
        }
    }

    pub(crate) fn object(&self, location: &Location) -> Result<Object, Cause> {
        Object::new(&self.clients, location, location.key_index(), self.role)
    }

    /// The file that is exactly there, or `None` if there is nothing or a folder.
    pub(crate) fn stat(&self, location: &Location) -> Result<Option<StoredFile>, StoreError> {
        let found = match location {
            Location::Local(path) => self.stat_local(path),
            Location::Cloud { key, .. } if key.is_empty() => Err(Cause::NotFound),
            Location::Cloud { .. } => self.object(location).and_then(Object::stat),
            Location::Standard => Ok(StoredFile {
                location: Location::Standard,
                size: 0,
                version: String::new(),
                inode: None,
            }),
        };
        match found {
            Ok(file) => Ok(Some(file)),
            Err(Cause::NotFound) => Ok(None),
            Err(cause) => Err(cause.at(location)),
        }
    }

    fn stat_local(&self, path: &str) -> Result<StoredFile, Cause> {
        let metadata = self.local_path(path)?.metadata()?;
        if metadata.is_dir() {
            return Err(Cause::NotFound);
        }
        if !metadata.is_file() {
            return Err(Cause::other("it is not a regular file; pipe a log to --input - instead"));
        }
        local::stored_file(Path::new(path), &metadata)
    }

    /// The files right in a folder, by name. A folder that does not exist has none.
    pub(crate) fn list(&self, folder: &Location) -> Result<Vec<StoredFile>, StoreError> {
        match folder {
            Location::Local(path) => match self.list_local(path) {
                Err(Cause::NotFound) => Ok(Vec::new()),
                listed => listed.at(folder),
            },
            Location::Cloud { .. } => self.list_objects(folder, folder.prefix(), Depth::Shallow),
            Location::Standard => Ok(Vec::new()),
        }
    }

    fn list_local(&self, folder: &str) -> Result<Vec<StoredFile>, Cause> {
        let mut files = Vec::new();
        for entry in self.local_path(folder)?.read_dir()? {
            let path = Path::new(folder).join(entry?.file_name());
            let metadata = match path.metadata() {
                Ok(metadata) => metadata,
                // A broken link is no file, and neither is one that was just removed.
                Err(error) if path.is_symlink() || error.kind() == io::ErrorKind::NotFound => {
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            // No location can name a file whose name is not UTF-8.
            if metadata.is_file() && path.to_str().is_some() {
                files.push(local::stored_file(&path, &metadata)?);
            }
        }
        files.sort();
        Ok(files)
    }

    /// The objects in the bucket of `place` whose keys start with `prefix`.
    pub(crate) fn list_objects(
        &self,
        place: &Location,
        prefix: String,
        depth: Depth,
    ) -> Result<Vec<StoredFile>, StoreError> {
        crate::cloud::list(&self.clients, place, prefix, depth, self.role).at(place)
    }

    /// Where an output really goes: in S3, its name gets the output key's suffix.
    ///
    /// This also checks the settings for writing there, without a request.
    pub(crate) fn output_location(&self, named: &Location) -> Result<Location, StoreError> {
        let Location::Cloud { provider, key, .. } = named else { return Ok(named.clone()) };
        let output_key = self.clients.output_key().at(named)?;
        if output_key.is_some() && *provider != Provider::S3 {
            let cause = "only S3 can encrypt it with your key; set S3_OUTPUT_KEY_INDEX=none to \
                         leave that to the store's own";
            return Err(Cause::Setup(cause.into()).at(named));
        }
        let location = match (named.key_index(), output_key) {
            (None, Some(index)) => named.with_path(&format!("{key}.key{index}")),
            (Some(index), _) if Some(index) != output_key => {
                let cause = format!(
                    "it names key {index}, which is not the output key; set S3_OUTPUT_KEY_INDEX"
                );
                return Err(Cause::Setup(cause).at(named));
            }
            (Some(_), _) | (None, None) => named.clone(),
        };
        self.object(&location).at(&location)?;
        Ok(location)
    }

    /// Writes a file that appears whole or not at all. `mode` is for a local one.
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
            Location::Cloud { .. } => {
                let mut bytes = Vec::new();
                content.read_to_end(&mut bytes).at(location)?;
                self.put_object(location, bytes)
            }
            Location::Standard => match io::copy(content, &mut io::stdout()) {
                // A reader such as `head` has all that it wants.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
                copied => copied.map(drop).at(&"standard output"),
            },
        }
    }

    pub(crate) fn put_object(&self, location: &Location, bytes: Vec<u8>) -> Result<(), StoreError> {
        let object = self.object(location).at(location)?;
        object.put(bytes.into(), PutMode::Overwrite).map(drop).at(location)
    }

    /// Deletes a file, if it is there.
    pub(crate) fn delete(&self, location: &Location) -> Result<(), StoreError> {
        let deleted = match location {
            Location::Local(path) => std::fs::remove_file(path).map_err(Cause::from),
            // Deleting needs no key, and the object's own may have been retired.
            Location::Cloud { .. } => {
                Object::new(&self.clients, location, None, self.role).and_then(Object::delete)
            }
            Location::Standard => Ok(()),
        };
        match deleted {
            Ok(()) | Err(Cause::NotFound) => Ok(()),
            Err(cause) => Err(cause.at(location)),
        }
    }
}

fn buffered(reader: impl Read + Send + 'static) -> Box<dyn BufRead + Send> {
    Box::new(BufReader::with_capacity(LOCAL_BUFFER_BYTES, WithCause(reader)))
}
