//! Names for temporary files that prove who made them.
//!
//! What a crash leaves behind is swept up later by name. A prefix alone would also match a user's
//! `_staging-notes`, so each name ends in a checksum of the rest. Unlike a marker file, that proof
//! is there from the moment the file exists.

use std::hash::{BuildHasher, RandomState};

use crate::checksum::checksum;

const CHECK_DIGITS: usize = 8;

/// A new name that starts with the prefix.
pub(crate) fn name(prefix: &str) -> String {
    signed(&format!("{prefix}{}", random_id()))
}

/// Whether [`name`] made this name, with this prefix.
pub(crate) fn is_ours(name: &str, prefix: &str) -> bool {
    let stem = name.get(..name.len().saturating_sub(CHECK_DIGITS));
    stem.is_some_and(|stem| stem.starts_with(prefix) && signed(stem) == name)
}

/// Sixteen random hex digits.
pub(crate) fn random_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}

fn signed(stem: &str) -> String {
    format!("{stem}{}", &checksum(stem.as_bytes())[..CHECK_DIGITS])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_made_here_is_ours() {
        let made = name("_a-");
        assert!(is_ours(&made, "_a-"));
        assert!(!is_ours(&made, "_b-"));
        assert_ne!(made, name("_a-"));
        let lookalike = format!("_a-{}", "0".repeat(24));
        for other in ["_a-", "_a-notes", "_a-ééééx", &lookalike, &format!("{made}.bak")] {
            assert!(!is_ours(other, "_a-"), "{other}");
        }
    }
}
