//! Files on this machine.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::{Cause, Location, StoredFile};

/// The folders that a server may read for a job.
pub(crate) struct Confinement {
    pub(crate) allowed: Vec<PathBuf>,
    pub(crate) keys_file: Option<PathBuf>,
}

impl Confinement {
    /// The path with no links or `..` in it. Of paths outside, it does not even say whether they exist.
    pub(crate) fn resolve(&self, path: &Path) -> Result<PathBuf, Cause> {
        let is_allowed = |real: &PathBuf| {
            self.allowed.iter().any(|folder| real.starts_with(folder))
                && self.keys_file.as_ref().and_then(|file| file.canonicalize().ok()).as_ref()
                    != Some(real)
        };
        match path.ancestors().find_map(|part| part.canonicalize().ok()).filter(is_allowed) {
            Some(_) => Ok(path.canonicalize()?),
            None => Err(Cause::Setup("it is outside every --allow-path of the cluster".into())),
        }
    }
}

pub(crate) fn stored(path: &Path, metadata: &Metadata) -> Result<StoredFile, Cause> {
    let path = path.to_str().ok_or_else(|| Cause::other("its name is not UTF-8"))?;
    Ok(StoredFile {
        location: Location::Local(path.into()),
        size: metadata.len(),
        version: version(metadata),
    })
}

fn version(metadata: &Metadata) -> String {
    format!("{}{:09}", metadata.mtime(), metadata.mtime_nsec())
}

/// Fails at its start or its end if the file is not as it was listed.
pub(crate) struct Reader {
    file: Take<File>,
    listed: StoredFile,
}

impl Reader {
    pub(crate) fn open(path: &Path, listed: &StoredFile, range: Range<u64>) -> Result<Self, Cause> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(range.start))?;
        let reader = Self { file: file.take(range.end - range.start), listed: listed.clone() };
        reader.check()?;
        Ok(reader)
    }

    fn check(&self) -> io::Result<()> {
        let now = self.file.get_ref().metadata()?;
        let is_same = now.len() == self.listed.size && version(&now) == self.listed.version;
        if is_same { Ok(()) } else { Err(io::Error::other(Cause::Changed)) }
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.file.read(buffer)?;
        if amount == 0 || self.file.limit() == 0 {
            self.check()?;
        }
        Ok(amount)
    }
}

/// The file appears whole or not at all. `mode` is cut down by the umask.
pub(crate) fn write_whole(path: &Path, content: &mut dyn Read, mode: u32) -> io::Result<()> {
    if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        // Renaming would replace the device or pipe itself.
        return io::copy(content, &mut File::create(path)?).map(drop);
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut temporary =
        tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
    io::copy(content, temporary.as_file_mut())?;
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    sync(folder)
}

pub(crate) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// The same for every path to one file.
pub(crate) fn identity(path: &str) -> Option<(u64, u64)> {
    fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()))
}
