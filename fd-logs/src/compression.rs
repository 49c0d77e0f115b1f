//! Unpacks compressed logs. Their first bytes say how, whatever their names say.

use std::io::{self, BufRead, Cursor, Read};

/// The window of `zstd --long=31`, its largest. By default a decoder refuses any above 128 MiB.
const MAX_ZSTD_WINDOW_LOG: u32 = 31;
const MAGIC_BYTES: u64 = 6;
const ENDINGS: [&str; 4] = ["gz", "zst", "bz2", "xz"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Compression {
    None,
    Gzip,
    Zstd,
    Bzip2,
    Xz,
}

impl Compression {
    fn of(start: &[u8]) -> Self {
        match start {
            [0x1F, 0x8B, 8, ..] | [0x1F, 0x8B] | [0x1F] => Self::Gzip,
            [0x28, 0xB5, 0x2F, 0xFD, ..] => Self::Zstd,
            // `pzstd` starts with a frame that a decoder skips.
            [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Self::Zstd,
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Self::Bzip2,
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            _ => Self::None,
        }
    }
}

/// The content of a file, compressed or not. Every member of an archive is read.
pub fn unpack<'a>(mut stored: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut start = Vec::new();
    stored.by_ref().take(MAGIC_BYTES).read_to_end(&mut start)?;
    let compression = Compression::of(&start);
    let stored = Cursor::new(start).chain(stored);
    Ok(match compression {
        Compression::None => Box::new(stored),
        Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(stored)),
        Compression::Zstd => {
            let mut decoder = zstd::Decoder::with_buffer(stored)?;
            decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
            Box::new(decoder)
        }
        Compression::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(stored)),
        Compression::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(stored)),
    })
}

pub fn is_compressed(start: &[u8]) -> bool {
    Compression::of(start) != Compression::None
}

/// The name that an archive's content had: `a.log` for `a.log.gz`.
pub fn unpacked_name(name: &str) -> Option<&str> {
    let (stem, ending) = name.rsplit_once('.')?;
    ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)).then_some(stem)
}
