//! What the end of a path says about the copies that a server may keep of its object.

use crate::witness::is_among;

const IMAGES: &str = "png jpg jpeg gif webp avif";
const PACKED: &str = "mp4 m4s m4a m4v ts webm mkv mov mp3 aac ogg flac zip gz tgz bz2 xz zst 7z rar jar whl deb rpm apk \
                      dmg exe msi iso bin woff woff2 gem";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ContentKind {
    /// The content is compressed already, so it has one size.
    Packed,
    /// An image may be sent in whichever format each client takes.
    Image,
    /// The content may be compressed on the way, or be made anew for each request.
    Other,
}

impl ContentKind {
    pub(super) fn of(path: &[u8]) -> Self {
        match memchr::memrchr(b'.', path).map(|point| &path[point + 1..]) {
            Some(ending) if is_among(ending, PACKED) => Self::Packed,
            Some(ending) if is_among(ending, IMAGES) => Self::Image,
            Some(_) | None => Self::Other,
        }
    }
}
