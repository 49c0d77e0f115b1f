//! Sampling by object, which keeps every request for the objects that it keeps.

use std::num::NonZeroU64;

use fd_core::base::scramble;
use fd_core::descriptor::config::Customer;
use fd_core::text::quoted;
use serde::{Deserialize, Serialize};

use super::error::RulesError;
use super::side::{Override, parsed};
use crate::field::hex_digits;
use crate::record::Record;
use crate::settings::Selection;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sampling {
    default_rate: Rate,
    overrides: Vec<Override<Rate>>,
    seed: u64,
    /// Whether the lines outside the sample are given too, for a later step to count and drop.
    pub(super) is_deferred: bool,
}

/// One object in `keep` is kept, and the results are multiplied by `scale`.
///
/// An override's two numbers may differ, as for a log that was already sampled when it was written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Rate {
    keep: NonZeroU64,
    scale: NonZeroU64,
}

impl Rate {
    fn parse(text: &str) -> Option<Self> {
        let (keep, scale) = text.split_once(':')?;
        Some(Self { keep: parsed(keep)?, scale: parsed(scale)? })
    }

    fn is_a_sample(self) -> bool {
        self.keep.get() > 1 || self.scale.get() > 1
    }
}

impl Sampling {
    pub(super) fn new(settings: &Selection) -> Result<Self, RulesError> {
        let overrides = Override::parse_list(
            "--sample-buckets-override (mapname:network:keep:scale)",
            settings.sample_buckets_override.as_deref(),
            Rate::parse,
        )?;
        let buckets = settings.sample.or(settings.sample_buckets).unwrap_or(NonZeroU64::MIN);
        if !settings.is_sampling_on() && (buckets.get() > 1 || !overrides.is_empty()) {
            return Err(RulesError::setting(
                "sample buckets are set but sampling is off; pass --sample N, or set \
                 FD_MAPREDUCE_SAMPLE_ON_ATTEMPT=0",
            ));
        }
        Ok(Self {
            default_rate: Rate { keep: buckets, scale: buckets },
            overrides,
            seed: settings.sample_seed,
            is_deferred: false,
        })
    }

    /// Checks that each descriptor will hold lines of only one rate, since it is scaled as a whole.
    /// That is so if the names that begin `mapname^network^` are those of that override's lines.
    pub(super) fn check_names(&self, customers: Option<&[Customer]>) -> Result<(), RulesError> {
        const NEEDS: &str = "--sample-buckets-override needs descriptors named mapname^network^…";
        if self.overrides.is_empty() {
            return Ok(());
        }
        let Some(customers) = customers else {
            return Err(RulesError::setting(format!("{NEEDS}, by --split-by-vcd-map-network")));
        };
        let prefixes: Vec<_> = (self.overrides.iter())
            .map(|entry| (format!("{}^{}^", entry.mapname, entry.network), &entry.value))
            .collect();
        for Customer { mapname, network, name, line, .. } in customers {
            let of_lines = Override::find(&self.overrides, mapname.as_bytes(), network.as_bytes());
            let of_name = prefixes.iter().find(|(prefix, _)| name.starts_with(prefix));
            if of_lines != of_name.map(|(_, rate)| *rate) {
                let cause = format!("{NEEDS}, but line {line} of the map has {}", quoted(name));
                return Err(RulesError::setting(cause));
            }
        }
        Ok(())
    }

    /// Whether any line can have a [`weight`](Self::weight).
    pub(super) fn is_on(&self) -> bool {
        self.default_rate.is_a_sample()
            || self.overrides.iter().any(|entry| entry.value.is_a_sample())
    }

    /// Gives the seed, if the weights alone say which lines to keep. A log that was sampled when it was
    /// written has no true totals to count.
    pub(super) fn defer(&mut self) -> Option<u64> {
        self.is_deferred = self.is_on()
            && self.overrides.iter().all(|entry| entry.value.keep == entry.value.scale);
        self.is_deferred.then_some(self.seed)
    }

    #[inline(always)]
    pub(super) fn keeps(&self, record: &Record<'_>) -> bool {
        let buckets = self.rate(record).keep;
        buckets.get() == 1 || sample_hash(record.id.get(), self.seed) % buckets == 0
    }

    /// What the record's descriptor is multiplied by, or `None` if it is not part of a sample.
    pub(crate) fn weight(&self, record: &Record<'_>) -> Option<i64> {
        let rate = self.rate(record);
        rate.is_a_sample().then(|| rate.scale.get().try_into().unwrap_or(i64::MAX))
    }

    #[inline(always)]
    fn rate(&self, record: &Record<'_>) -> &Rate {
        Override::find(&self.overrides, record.mapname, record.network)
            .unwrap_or(&self.default_rate)
    }
}

/// A sample of 1 in N keeps the objects for which this is a multiple of N.
#[inline]
pub fn sample_hash(id: u64, seed: u64) -> u64 {
    murmur_hash_64a(hex_digits(id), seed)
}

/// Austin Appleby's MurmurHash64A, for 16 bytes.
///
/// The seed 0 stands for that of libstdc++'s `std::hash`, so a sample holds the objects that the C++ tools keep.
fn murmur_hash_64a(bytes: [u8; 16], seed: u64) -> u64 {
    const SEED: u64 = 0xC70F_6907;
    const M: u64 = 0xC6A4_A793_5BD1_E995;
    let fold = |word: u64| word ^ word >> 47;
    let mut hash = SEED ^ scramble(seed) ^ M.wrapping_mul(16);
    for word in bytes.as_chunks().0 {
        let mixed = fold(u64::from_le_bytes(*word).wrapping_mul(M)).wrapping_mul(M);
        hash = (hash ^ mixed).wrapping_mul(M);
    }
    fold(fold(hash).wrapping_mul(M))
}

#[test]
fn the_hash_is_that_of_the_cpp_tools() {
    assert_eq!(sample_hash(0x1489_5247_5A61_EA6C, 0), 10_729_840_117_233_157_700);
}
