//! A generated request, and the parts of it that several formats write alike.

use std::fmt::{self, Display};

use chrono::{DateTime, Utc};

/// Real lines are long with fields that are not read, and a benchmark's lines should be too.
pub(crate) const USER_AGENT: &str = "Mozilla/5.0%20(X11;%20Linux%20x86_64)";

#[derive(Clone, Copy, Debug)]
pub struct Generated {
    pub time_ms: u64,
    pub class: &'static str,
    pub id: u64,
    pub size: u64,
    pub bytes: u64,
    pub cpcode: u64,
    pub server: usize,
    pub hit: bool,
}

impl Generated {
    /// Unix seconds, with three decimals.
    pub(crate) fn seconds(&self) -> impl Display {
        fmt::from_fn(|f| write!(f, "{}.{:03}", self.time_ms / 1000, self.time_ms % 1000))
    }

    pub(crate) fn date(&self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.time_ms.cast_signed()).unwrap_or_default()
    }

    pub(crate) fn host(&self) -> impl Display {
        fmt::from_fn(|f| write!(f, "{}.example.com", self.class))
    }

    pub(crate) fn path(&self) -> impl Display {
        fmt::from_fn(|f| write!(f, "/{}/{:016x}", self.cpcode, self.id))
    }

    pub(crate) fn is_range(&self) -> bool {
        self.bytes < self.size
    }

    pub(crate) fn status(&self) -> u16 {
        if self.is_range() { 206 } else { 200 }
    }

    /// Each site has two servers.
    pub(crate) fn site(&self) -> usize {
        1 + self.server / 2
    }
}
