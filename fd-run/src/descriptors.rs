//! The descriptors at a location: one file, a run, or a folder of files from anywhere.

use std::collections::{BTreeMap, HashSet};

use fd_core::Descriptor;
use fd_core::text::{decode, quoted};
use fd_store::{Folder, Location, Storage, StoreError, StoredFile, without_key};
use serde::{Deserialize, Serialize};

use crate::class::{Class, Stream};
use crate::fault::RunFault;
use crate::names::{FileKind, class_of_suffix};
use crate::run::{Run, read_checked};

#[derive(Debug)]
pub struct Descriptors {
    /// The folder that they are in.
    pub folder: Location,
    /// The run in that folder. It need not have written them all: mixes may be kept beside it.
    pub run: Option<Run>,
    pub by_class: BTreeMap<String, DescriptorFile>,
    pub is_one_file: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DescriptorFile {
    pub class: String,
    /// As in [`Class::key`].
    pub key: String,
    pub stream: Stream,
    pub file: StoredFile,
    /// What its run's manifest says; `None` if it is no run's file.
    pub sha256: Option<String>,
}

impl DescriptorFile {
    fn of_run(run: &Run, class: &Class) -> Result<Self, StoreError> {
        let (file, sha256) = run.output(&class.file)?;
        Ok(Self {
            class: class.name.clone(),
            key: class.key.clone(),
            stream: class.stream,
            file,
            sha256: Some(sha256.into()),
        })
    }

    /// A file with no manifest has only its name to say what it holds.
    fn by_name(file: StoredFile) -> Self {
        let name = file.location.plain_name();
        let class = class_of_suffix(FileKind::Stdtime.suffix_of(name).unwrap_or(name));
        let (key, stream) = Stream::spelled_in(&class);
        Self { key: key.into(), stream, class, file, sha256: None }
    }

    pub fn is_of_run(&self) -> bool {
        self.sha256.is_some()
    }

    /// Refuses a run's file that has changed since the run wrote it.
    pub fn read(&self, storage: &Storage) -> Result<Descriptor, StoreError> {
        let bytes = read_checked(storage, &self.file, self.sha256.as_deref())?;
        decode(&bytes).parse().map_err(|error| RunFault::Descriptor(error).at(&self.file.location))
    }
}

impl Descriptors {
    /// Finding none is an error, and so is a run that lacks one of its own.
    pub fn open(storage: &Storage, location: &Location) -> Result<Self, StoreError> {
        match storage.file_if_any(location)? {
            Some(file) => Self::one_file(storage, file),
            None => Self::whole_folder(storage, location),
        }
    }

    fn one_file(storage: &Storage, file: StoredFile) -> Result<Self, StoreError> {
        let folder = Folder::open(storage, &file.location.parent())?;
        let run = Run::in_folder(storage, &folder)?;
        let mut classes = run.iter().flat_map(|run| &run.manifest.classes);
        let class = classes.find(|class| class.file == file.location.plain_name());
        let descriptor = match run.as_ref().zip(class) {
            Some((run, class)) => DescriptorFile::of_run(run, class)?,
            None => DescriptorFile::by_name(file),
        };
        let by_class = [(descriptor.class.clone(), descriptor)].into();
        Ok(Self { folder: folder.location, run, by_class, is_one_file: true })
    }

    fn whole_folder(storage: &Storage, location: &Location) -> Result<Self, StoreError> {
        let folder = Folder::open(storage, location)?;
        let run = Run::in_folder(storage, &folder)?;
        let mut descriptors = Vec::new();
        let mut files_of_run = HashSet::new();
        if let Some(run) = &run {
            for class in &run.manifest.classes {
                descriptors.push(DescriptorFile::of_run(run, class)?);
                files_of_run.insert(class.file.as_str());
            }
        }
        for name in folder.files().iter().map(|file| file.location.plain_name()) {
            if FileKind::Stdtime.suffix_of(name).is_some() && !files_of_run.contains(name) {
                descriptors.extend(folder.file(name)?.map(DescriptorFile::by_name));
            }
        }

        let mut by_class = BTreeMap::new();
        for descriptor in descriptors {
            if let Some(twin) = by_class.insert(descriptor.class.clone(), descriptor) {
                return Err(RunFault::ClassTwice(quoted(&twin.class)).at(location));
            }
        }
        if by_class.is_empty() {
            return Err(RunFault::NoDescriptors.at(location));
        }
        Ok(Self { folder: folder.location, run, by_class, is_one_file: false })
    }

    /// The descriptor that a config means: by its class, or else by its file's name after
    /// `stdtime.`, with or without `.keyN`.
    pub fn find(&self, name: &str) -> Option<&DescriptorFile> {
        let suffix = without_key(name);
        let has_suffix = |descriptor: &&DescriptorFile| {
            FileKind::Stdtime.suffix_of(descriptor.file.location.plain_name()) == Some(suffix)
        };
        let by_class = self.by_class.get(name).or_else(|| self.by_class.get(suffix));
        by_class.or_else(|| self.by_class.values().find(has_suffix))
    }

    /// The run, if it wrote any of these descriptors.
    pub fn source(&self) -> Option<&Run> {
        self.run.as_ref().filter(|_| self.by_class.values().any(DescriptorFile::is_of_run))
    }
}
