//! Sampling by object, which keeps every request of the objects that it keeps.

use std::num::NonZeroU64;

use fd_core::config::Customer;
use fd_core::text::quoted;
use serde::{Deserialize, Serialize};

use super::side::{Override, parsed};
use super::{RulesError, wrong};
use crate::record::Record;
use crate::settings::Selection;
use crate::value::hex_digits;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Sampling {
    buckets: NonZeroU64,
    overrides: Vec<Override<Rate>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Rate {
    keep: NonZeroU64,
    scale: NonZeroU64,
}

/// What each descriptor of a sample is multiplied by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SampleScales {
    usual: NonZeroU64,
    overrides: Vec<Override<Rate>>,
}

impl Sampling {
    pub(super) fn new(settings: &Selection) -> Result<Self, RulesError> {
        let flag = "--sample-buckets-override (mapname:network:keep:scale)";
        let overrides =
            Override::list(flag, settings.sample_buckets_override.as_deref(), |rate| {
                let (keep, scale) = rate.split_once(':')?;
                Some(Rate { keep: parsed(keep)?, scale: parsed(scale)? })
            })?;
        let is_on = settings.sample.is_some() || settings.sample_on_attempt == Some(0);
        if !is_on && (settings.sample_buckets.get() > 1 || !overrides.is_empty()) {
            return wrong(
                "sample buckets are set but sampling is off; pass --sample N, or set FD_MAPREDUCE_SAMPLE_ON_ATTEMPT=0",
            );
        }
        Ok(Self { buckets: settings.sample.unwrap_or(settings.sample_buckets), overrides })
    }

    /// Lines are sampled by their mapname and network, and descriptors scaled by their name, so the
    /// two must agree.
    pub(super) fn check_names(&self, customers: Option<&[Customer]>) -> Result<(), RulesError> {
        const NEEDS: &str = "--sample-buckets-override needs descriptors named mapname^network^…";
        let Some(customers) = customers else {
            return if self.overrides.is_empty() {
                Ok(())
            } else {
                wrong(format!("{NEEDS}, by --split-by-vcd-map-network"))
            };
        };
        let scales = self.scales();
        let disagrees = |one: &&Customer| {
            Override::find(&self.overrides, one.mapname.as_bytes(), one.network.as_bytes())
                != scales.rate(&one.name)
        };
        customers.iter().find(disagrees).map_or(Ok(()), |one| {
            wrong(format!("{NEEDS}, but line {} of the map has {}", one.line, quoted(&one.name)))
        })
    }

    #[inline(always)]
    pub(super) fn keeps(&self, record: &Record<'_>) -> bool {
        let rate = Override::find(&self.overrides, record.mapname, record.network);
        let buckets = rate.map_or(self.buckets, |rate| rate.keep);
        buckets.get() == 1 || murmur_hash_64a(hex_digits(record.id)) % buckets == 0
    }

    pub(super) fn scales(&self) -> SampleScales {
        SampleScales { usual: self.buckets, overrides: self.overrides.clone() }
    }
}

impl SampleScales {
    pub fn of(&self, class: &str) -> NonZeroU64 {
        self.rate(class).map_or(self.usual, |rate| rate.scale)
    }

    /// Whether the class holds only some of its objects.
    pub fn is_sampled(&self, class: &str) -> bool {
        self.of(class).get() > 1 || self.rate(class).is_some_and(|rate| rate.keep.get() > 1)
    }

    fn rate(&self, class: &str) -> Option<&Rate> {
        let (mapname, rest) = class.split_once('^')?;
        let (network, _) = rest.split_once('^')?;
        Override::find(&self.overrides, mapname.as_bytes(), network.as_bytes())
    }
}

impl Default for SampleScales {
    fn default() -> Self {
        Self { usual: NonZeroU64::MIN, overrides: Vec::new() }
    }
}

/// Austin Appleby's MurmurHash64A with the seed of libstdc++'s `std::hash`, for 16 bytes.
fn murmur_hash_64a(bytes: [u8; 16]) -> u64 {
    const M: u64 = 0xC6A4_A793_5BD1_E995;
    let fold = |word: u64| word ^ word >> 47;
    let mut hash = 0xC70F_6907 ^ M.wrapping_mul(16);
    for word in bytes.as_chunks().0 {
        let mixed = fold(u64::from_le_bytes(*word).wrapping_mul(M)).wrapping_mul(M);
        hash = (hash ^ mixed).wrapping_mul(M);
    }
    fold(fold(hash).wrapping_mul(M))
}

#[test]
fn the_hash_is_the_one_that_old_samples_used() {
    assert_eq!(murmur_hash_64a(hex_digits(0x1489_5247_5A61_EA6C)), 10_729_840_117_233_157_700);
}
