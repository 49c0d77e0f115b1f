//! The logs in a tar archive, each of which may be compressed in its own way.

use std::io::{self, BufReader, Cursor, Read};

use crate::compression::unpack;

const MAGIC: &[u8] = b"ustar";
const MAGIC_AT: usize = 257;

/// Gives the file itself, or else each file in it with its path there.
pub(crate) fn for_each_log<E: From<io::Error>>(
    file: &mut dyn Read,
    mut take: impl FnMut(Option<&str>, &mut dyn Read) -> Result<(), E>,
) -> Result<(), E> {
    let mut start = Vec::new();
    file.take((MAGIC_AT + MAGIC.len()) as u64).read_to_end(&mut start)?;
    // A header pads its name with zeros, which no text has.
    let is_archive = start.get(MAGIC_AT..) == Some(MAGIC) && start.contains(&0);
    let mut file = Cursor::new(start).chain(file);
    if !is_archive {
        return take(None, &mut file);
    }
    let mut archive = tar::Archive::new(&mut file);
    // Archives that were joined have blocks of zeros between them.
    archive.set_ignore_zeros(true);
    for member in archive.entries()? {
        let member = member?;
        let path = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        let path = path.trim_start_matches("./");
        // As in a folder, a name that starts with `.` or `_` is hidden. macOS adds such a file for
        // each real one.
        let is_hidden = path.split('/').any(|name| name != ".." && name.starts_with(['.', '_']));
        if member.header().entry_type().is_file() && !is_hidden {
            take(Some(path), &mut unpack(BufReader::new(member))?)?;
        }
    }
    // The checksum of a compressed archive comes after its last member.
    Ok(io::copy(&mut file, &mut io::sink()).map(drop)?)
}
