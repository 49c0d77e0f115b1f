//! What a cache asks of its own hardware.

use std::iter::Sum;
use std::ops::{AddAssign, Neg};

use serde::{Deserialize, Serialize};

/// Its counts wrap as those of [`Traffic`](super::Traffic) do, so that a difference can be kept as a sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceUse {
    /// The room of all that entered the disk.
    pub written_bytes: u64,
    pub ram_hits: u64,
}

impl AddAssign for DeviceUse {
    fn add_assign(&mut self, other: Self) {
        self.written_bytes = self.written_bytes.wrapping_add(other.written_bytes);
        self.ram_hits = self.ram_hits.wrapping_add(other.ram_hits);
    }
}

impl Neg for DeviceUse {
    type Output = Self;

    fn neg(self) -> Self {
        Self {
            written_bytes: self.written_bytes.wrapping_neg(),
            ram_hits: self.ram_hits.wrapping_neg(),
        }
    }
}

impl Sum for DeviceUse {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}
