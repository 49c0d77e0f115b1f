//! The types that a setting can have, and how each is written as text.

use std::num::{NonZeroU16, NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use secrecy::SecretString;

/// `parse` must read what `text` writes, since that is how a manifest keeps a setting.
pub trait Value: Sized {
    /// What stands for the value in help, as `SIZE` does in `--memory-limit SIZE`.
    const PLACEHOLDER: &str;
    /// The words that it may be, if they are few enough to list.
    const CHOICES: &[Choice] = &[];
    /// Whether its flag means `true` when it is given with no value.
    const IS_SWITCH: bool = false;

    /// The error says what was expected. The caller adds the setting's name and the text.
    fn parse(text: &str) -> Result<Self, String>;

    fn text(&self) -> String;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub name: &'static str,
    pub help: &'static str,
}

impl Value for bool {
    const PLACEHOLDER: &str = "BOOL";
    const IS_SWITCH: bool = true;

    fn parse(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "1" | "true" | "t" | "yes" | "y" | "on" => Ok(true),
            "0" | "false" | "f" | "no" | "n" | "off" => Ok(false),
            _ => Err("expected true, false, 1 or 0".into()),
        }
    }

    fn text(&self) -> String {
        self.to_string()
    }
}

/// Implements [`Value`] for types whose `FromStr` reads what their `Display` writes.
#[macro_export]
macro_rules! value_as_text {
    ($placeholder:literal: $($kind:ty),+) => {$(
        impl $crate::Value for $kind {
            const PLACEHOLDER: &str = $placeholder;

            fn parse(text: &str) -> ::std::result::Result<Self, String> {
                text.parse::<Self>().map_err(|error| error.to_string())
            }

            fn text(&self) -> String {
                self.to_string()
            }
        }
    )+};
}

value_as_text!("N": u16, u32, u64, usize, i64, NonZeroU16, NonZeroU32, NonZeroU64, NonZeroUsize);
value_as_text!("TEXT": String);

impl Value for PathBuf {
    const PLACEHOLDER: &str = "FILE";

    fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Err("expected a path".into());
        }
        Ok(text.into())
    }

    fn text(&self) -> String {
        self.display().to_string()
    }
}

impl Value for ByteSize {
    const PLACEHOLDER: &str = "SIZE";

    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| "expected a size such as 100GiB".into())
    }

    /// In bytes, since its `Display` rounds.
    fn text(&self) -> String {
        self.0.to_string()
    }
}

impl Value for SecretString {
    const PLACEHOLDER: &str = "SECRET";

    fn parse(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }

    /// The one type that does not read back, so that no list of settings can leak it.
    fn text(&self) -> String {
        "(hidden)".into()
    }
}

/// A length of time in whole seconds, written `21600` or `6h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(u64);

impl Period {
    pub const fn from_seconds(seconds: u64) -> Self {
        Self(seconds)
    }

    pub const fn seconds(self) -> u64 {
        self.0
    }

    pub const fn duration(self) -> Duration {
        Duration::from_secs(self.0)
    }
}

impl Value for Period {
    const PLACEHOLDER: &str = "PERIOD";

    fn parse(text: &str) -> Result<Self, String> {
        if let Ok(seconds) = text.parse() {
            return Ok(Self(seconds));
        }
        let duration = humantime::parse_duration(text)
            .map_err(|_| "expected seconds, or a period such as 6h")?;
        Ok(Self(duration.as_secs()))
    }

    /// In the largest unit that divides it.
    fn text(&self) -> String {
        for (unit, seconds) in [("d", 86_400), ("h", 3600), ("m", 60)] {
            if self.0 > 0 && self.0.is_multiple_of(seconds) {
                return format!("{}{unit}", self.0 / seconds);
            }
        }
        format!("{}s", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_is_written_in_its_largest_whole_unit() {
        for (seconds, text) in [(0, "0s"), (90, "90s"), (5400, "90m"), (172_800, "2d")] {
            assert_eq!(Period(seconds).text(), text);
            assert_eq!(Period::parse(text), Ok(Period(seconds)));
        }
    }

    #[test]
    fn a_size_is_written_without_rounding() {
        let size = ByteSize((1 << 30) + 1);
        assert_eq!(ByteSize::parse(&size.text()), Ok(size));
    }

    #[test]
    fn a_secret_is_never_written() {
        assert!(!SecretString::parse("hunter2").unwrap().text().contains("hunter2"));
    }
}
