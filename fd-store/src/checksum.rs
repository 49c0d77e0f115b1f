//! The checksum by which a file's content is recorded.

use sha2::{Digest, Sha256};

/// The SHA-256 of the bytes, in lower-case hex.
pub fn checksum(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
