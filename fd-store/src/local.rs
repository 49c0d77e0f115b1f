//! Files on this machine.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use crate::error::Cause;
use crate::location::{Location, StoredFile};

pub(crate) fn stored_file(path: &Path, metadata: &Metadata) -> Result<StoredFile, Cause> {
    let path = path.to_str().ok_or_else(|| Cause::other("its name is not UTF-8"))?;
    let location = Location::Local(path.into());
    Ok(StoredFile {
        location,
        size: metadata.len(),
        version: version(metadata),
        inode: Some(metadata.ino()),
    })
}

fn version(metadata: &Metadata) -> String {
    format!("{}{:09}", metadata.mtime(), metadata.mtime_nsec())
}

/// Whether a file may be longer than when it was listed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Growth {
    Allowed,
    Refused,
}

pub(crate) fn has_grown(listed: &StoredFile, now: &Metadata) -> bool {
    listed.inode == Some(now.ino()) && now.len() > listed.size
}

/// Reads a range of a file. It fails at its start or its end if the file is not as it was listed.
pub(crate) struct Reader {
    file: Take<File>,
    listed: StoredFile,
    growth: Growth,
}

impl Reader {
    pub(crate) fn open(
        path: &Path,
        listed: &StoredFile,
        range: Range<u64>,
        growth: Growth,
    ) -> Result<Self, Cause> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(range.start))?;
        let length = range.end.saturating_sub(range.start);
        let reader = Self { file: file.take(length), listed: listed.clone(), growth };
        reader.check_unchanged()?;
        Ok(reader)
    }

    fn check_unchanged(&self) -> io::Result<()> {
        let metadata = self.file.get_ref().metadata()?;
        if self.growth == Growth::Allowed && has_grown(&self.listed, &metadata) {
            return Ok(());
        }
        if metadata.len() != self.listed.size || version(&metadata) != self.listed.version {
            return Err(io::Error::other(Cause::Changed));
        }
        Ok(())
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.file.read(buffer)?;
        if amount == 0 || self.file.limit() == 0 {
            self.check_unchanged()?;
        }
        Ok(amount)
    }
}

/// Wraps each error of a reader in a [`Cause`], so that it is not taken for a decompressor's.
pub(crate) struct WithCause<R>(pub(crate) R);

impl<R: Read> Read for WithCause<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The kind is kept, so that an interrupted read is still tried again.
        self.0.read(buffer).map_err(|error| io::Error::new(error.kind(), Cause::from(error)))
    }
}

/// Writes a file that appears whole or not at all. The umask applies to `mode`.
pub(crate) fn write_whole(path: &Path, content: &mut dyn Read, mode: u32) -> io::Result<()> {
    if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        // It is a device or a pipe, which a rename would replace.
        return io::copy(content, &mut File::create(path)?).map(drop);
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let permissions = Permissions::from_mode(mode);
    let mut temporary = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    io::copy(content, temporary.as_file_mut())?;
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    sync(folder)
}

/// Makes a file's content, or a folder's names, survive a loss of power.
pub(crate) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// The device and inode of a local file, which are the same for every path to it.
pub(crate) fn inode(location: &Location) -> Option<(u64, u64)> {
    let metadata = location.as_local()?.metadata().ok()?;
    Some((metadata.dev(), metadata.ino()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_of_the_system_is_wrapped_and_is_no_file_fault() {
        // A folder can be opened, but not read.
        let folder = tempfile::tempdir().unwrap();
        let error = WithCause(File::open(folder.path()).unwrap()).read(&mut [0]).unwrap_err();
        let cause = error.get_ref().unwrap().downcast_ref::<Cause>().unwrap();
        assert!(!cause.is_file_fault());
    }
}
