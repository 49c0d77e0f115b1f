//! Which names a file may be given.

use fd_core::text::quoted;

use crate::error::{Cause, StoreError};
use crate::location::{Location, without_key};

/// This leaves room for `.keyN` below the 255 bytes that a file system allows.
const MAX_NAME_BYTES: usize = 245;

/// Checks that a name from untrusted text can be that of a file right in the folder.
pub fn check_name(folder: &Location, name: &str) -> Result<(), StoreError> {
    let reason = if name.contains(['/', '\\']) || ["", ".", ".."].contains(&name) {
        "it would leave the folder"
    } else if name.contains(char::is_control) {
        "it has a control character"
    } else if name.len() > MAX_NAME_BYTES {
        "it is too long"
    } else if without_key(name) != name {
        "its ending would be taken for a key's"
    } else {
        return Ok(());
    };
    Err(Cause::Other(format!("no file can be named {}: {reason}", quoted(name))).at(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(name: &str) -> Result<(), String> {
        check_name(&Location::Local("/out".into()), name).map_err(|error| error.to_string())
    }

    #[test]
    fn odd_names_that_stay_in_the_folder_pass() {
        for name in ["a^b 100%", "..a", "a.key", &"x".repeat(MAX_NAME_BYTES)] {
            assert_eq!(check(name), Ok(()));
        }
    }

    #[test]
    fn each_refusal_gives_its_reason() {
        for (name, reason) in [
            ("a/../b", "leave the folder"),
            ("..", "leave the folder"),
            ("", "leave the folder"),
            ("a\nb", "control character"),
            (&"x".repeat(MAX_NAME_BYTES + 1), "too long"),
            ("a.KEY1", "taken for a key"),
        ] {
            assert!(check(name).unwrap_err().contains(reason), "{name}");
        }
    }
}
