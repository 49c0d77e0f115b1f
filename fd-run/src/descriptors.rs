//! The descriptors at a location: one file, a run, or a folder of files from anywhere.

use std::collections::{BTreeMap, HashSet};

use fd_core::Descriptor;
use fd_core::text::{decode, quoted};
use fd_store::{Folder, Location, Storage, StoreError, StoredFile, without_key};
use serde::{Deserialize, Serialize};

use crate::class::{Class, Stream};
use crate::fault::RunFault;
use crate::mix_record::MixRecord;
use crate::names::{FileKind, class_of_suffix, record_file};
use crate::run::{Run, read_checked};

#[derive(Debug)]
pub struct Descriptors {
    /// The folder that they are in, or the first of several.
    pub folder: Location,
    /// The run in that folder, or in each of several. It need not have written them all: mixes may be
    /// kept beside it.
    pub runs: Vec<Run>,
    pub by_class: BTreeMap<String, DescriptorFile>,
    pub is_one_file: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DescriptorFile {
    pub class: String,
    /// It means what [`Class::key`] does.
    pub key: String,
    pub stream: Stream,
    pub file: StoredFile,
    /// What its run's manifest says; `None` if it is no run's file.
    pub sha256: Option<String>,
    /// Whether its run has a table of its reuses.
    has_profile: bool,
    /// What a mix wrote beside it.
    record: Option<StoredFile>,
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
            has_profile: class.summary.reuse_period_seconds.is_some(),
            record: None,
        })
    }

    /// A file with no manifest has only its name to say what it holds.
    fn by_name(file: StoredFile, folder: &Folder) -> Result<Self, StoreError> {
        let name = file.location.plain_name();
        let class = class_of_suffix(FileKind::Stdtime.suffix_of(name).unwrap_or(name));
        let (key, stream) = Stream::spelled_in(&class);
        let record = folder.file(&record_file(name))?;
        Ok(Self { key: key.into(), stream, class, file, sha256: None, has_profile: false, record })
    }

    pub fn is_of_run(&self) -> bool {
        self.sha256.is_some()
    }

    pub fn is_of(&self, run: &Run) -> bool {
        self.is_of_run() && self.file.location.parent().join("") == run.location().join("")
    }

    /// Whether it can be mixed by time.
    pub fn has_profile(&self) -> bool {
        self.has_profile
    }

    /// `None` if no mix wrote it.
    pub fn record(&self, storage: &Storage) -> Result<Option<MixRecord>, StoreError> {
        let Some(record) = &self.record else { return Ok(None) };
        MixRecord::read(storage, record, &storage.read(&self.file)?)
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

    /// The location itself if it has descriptors. Otherwise the folders that have them below it, or that
    /// it matches as a glob, such as a run for each night. Where a glob matches only some of a folder's
    /// mixes, those files stand in its place.
    pub fn locations_at(
        storage: &Storage,
        location: &Location,
    ) -> Result<Vec<Location>, StoreError> {
        let is_descriptor =
            |file: &StoredFile| FileKind::Stdtime.suffix_of(file.location.plain_name()).is_some();
        if storage.file_if_any(location)?.is_some()
            || Folder::open(storage, location)?.files().iter().any(is_descriptor)
        {
            return Ok(vec![location.clone()]);
        }
        let files = storage.find(location)?.into_iter().map(|found| found.file);
        let mut by_folder: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for file in files.filter(is_descriptor) {
            by_folder.entry(file.location.parent()).or_default().push(file.location);
        }
        if by_folder.is_empty() {
            return Err(RunFault::NoDescriptors.at(location));
        }
        let mut locations = Vec::new();
        for (folder, matched) in by_folder {
            let listing = Folder::open(storage, &folder)?;
            if listing.files().iter().filter(|file| is_descriptor(file)).count() == matched.len() {
                locations.push(folder);
                continue;
            }
            // Alone, a run's files would have no warm part and make no fleet.
            let run = Run::in_folder(storage, &listing)?;
            let of_run: HashSet<_> = run
                .iter()
                .flat_map(|run| &run.manifest.classes)
                .map(|class| &*class.file)
                .collect();
            if matched.iter().any(|file| of_run.contains(file.plain_name())) {
                return Err(RunFault::PartOfARun.at(&folder));
            }
            locations.extend(matched);
        }
        Ok(locations)
    }

    /// Of several locations, each class is named `FOLDER/CLASS`, by the last part of its location.
    pub fn open_all(
        storage: &Storage,
        first: &Location,
        others: &[Location],
    ) -> Result<Self, StoreError> {
        let mut all = Self::open(storage, first)?;
        if others.is_empty() {
            return Ok(all);
        }
        all.by_class = all.take_with_folder_names().collect();
        let mut names = HashSet::from([all.folder_name().to_owned()]);
        for location in others {
            let mut more = Self::open(storage, location)?;
            if !names.insert(more.folder_name().into()) {
                return Err(RunFault::InputTwice(quoted(more.folder_name())).at(location));
            }
            all.by_class.extend(more.take_with_folder_names());
            all.runs.extend(more.runs);
        }
        Ok(all)
    }

    fn folder_name(&self) -> &str {
        self.folder.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default()
    }

    fn take_with_folder_names(&mut self) -> impl Iterator<Item = (String, DescriptorFile)> + use<> {
        let folder = self.folder_name().to_owned();
        std::mem::take(&mut self.by_class).into_iter().map(move |(class, descriptor)| {
            let class = format!("{folder}/{class}");
            (class.clone(), DescriptorFile { class, ..descriptor })
        })
    }

    fn one_file(storage: &Storage, file: StoredFile) -> Result<Self, StoreError> {
        let folder = Folder::open(storage, &file.location.parent())?;
        let run = Run::in_folder(storage, &folder)?;
        let mut classes = run.iter().flat_map(|run| &run.manifest.classes);
        let class = classes.find(|class| class.file == file.location.plain_name());
        let descriptor = match run.as_ref().zip(class) {
            Some((run, class)) => DescriptorFile::of_run(run, class)?,
            None => DescriptorFile::by_name(file, &folder)?,
        };
        let by_class = [(descriptor.class.clone(), descriptor)].into();
        Ok(Self { folder: folder.location, runs: Vec::from_iter(run), by_class, is_one_file: true })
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
                descriptors.extend(
                    folder
                        .file(name)?
                        .map(|file| DescriptorFile::by_name(file, &folder))
                        .transpose()?,
                );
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
        Ok(Self {
            folder: folder.location,
            runs: Vec::from_iter(run),
            by_class,
            is_one_file: false,
        })
    }

    /// The descriptor that a config means: by its class, or else by its file's name after
    /// `stdtime.`, with or without `.keyN`, if only one has that.
    pub fn find(&self, name: &str) -> Option<&DescriptorFile> {
        let suffix = without_key(name);
        let has_suffix = |descriptor: &&DescriptorFile| {
            FileKind::Stdtime.suffix_of(descriptor.file.location.plain_name()) == Some(suffix)
        };
        let by_class = self.by_class.get(name).or_else(|| self.by_class.get(suffix));
        by_class.or_else(|| {
            let mut alike = self.by_class.values().filter(has_suffix);
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// The run, if it wrote any of these descriptors.
    pub fn source(&self) -> Option<&Run> {
        self.runs.first().filter(|_| self.by_class.values().any(DescriptorFile::is_of_run))
    }
}
