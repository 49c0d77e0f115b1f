//! The rule for mixing classes whose logs span different times.

use std::str::FromStr;

use fd_settings::{Value, choices};
use serde::{Deserialize, Serialize};

use crate::base::text::quoted;

choices! {
    /// What to do when the classes' logs span very different times. A short log may be all of a
    /// class's traffic or only a part of it, and only the user knows which.
    #[derive(PartialOrd, Ord, Serialize, Deserialize)]
    pub enum Durations as "HOW" {
        /// Refuse a large class that spans under half of the longest one's time
        Check = "check",
        /// Take each class's traffic as it is
        AsIs = "as-is",
        /// Multiply each class's traffic up to the longest duration
        Equalize = "equalize",
    }
}

#[allow(clippy::derivable_impls, reason = "`choices!` takes no `#[default]` on a variant")]
impl Default for Durations {
    fn default() -> Self {
        Self::Check
    }
}

impl FromStr for Durations {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text)
            .map_err(|_| format!("{} is not one of check, as-is and equalize", quoted(text)))
    }
}
