//! Routing by serial, which is the CDN's own shard of its content.
//!
//! A serial is folded into a key. A hot serial is instead spread by id over several spare keys,
//! which lie above all the folded ones.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::error::RulesError;
use super::side::{parse_list, parse_range};
use crate::record::Record;
use crate::settings::{Network, Routing};

/// Bounds the work that a mistyped range in `--serials` can cause.
const MAX_RANGE_LENGTH: i64 = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SerialRouter {
    network: Network,
    /// The first spare key of each hot serial, by its folded key.
    hot: HashMap<u64, u64>,
    /// How many spare keys a hot serial has.
    buckets: u64,
    hot_only: bool,
}

impl SerialRouter {
    pub(super) fn new(settings: &Routing) -> Result<Self, RulesError> {
        let network = settings.network;
        let buckets = u64::from(settings.serial_bucket.get());
        let ranges = parse_list("--serials", settings.serials.as_deref(), &[',', ':'], |item| {
            let serials = parse_range(item)?;
            let length = serials.end().saturating_sub(*serials.start());
            (0..MAX_RANGE_LENGTH).contains(&length).then_some(serials)
        })?;
        let mut hot = HashMap::default();
        let mut next_key = first_spare_key(network);
        for serial in ranges.into_iter().flatten() {
            hot.entry(fold(network, serial.unsigned_abs())).or_insert(next_key);
            next_key = next_key.saturating_add(buckets);
        }
        if !hot.is_empty() && settings.reducers.get() < next_key {
            return Err(RulesError::setting(format!(
                "--serials needs --reducers (NUM_REDUCERS) of at least {next_key}, for its spare keys"
            )));
        }
        if hot.is_empty() && settings.rehash_only {
            return Err(RulesError::setting("--rehash-only needs --serials"));
        }
        Ok(Self { network, hot, buckets, hot_only: settings.rehash_only })
    }

    pub(super) fn has_hot_serials(&self) -> bool {
        !self.hot.is_empty()
    }

    /// Gives `None` if only hot serials are wanted and this is not one.
    #[inline(always)]
    pub(super) fn key(&self, serial: u64, record: &Record<'_>) -> Option<u64> {
        let folded = fold(self.network, serial);
        match self.hot.get(&folded) {
            Some(first_key) => Some(first_key + (record.bucket_bits() >> 56) % self.buckets),
            None => (!self.hot_only).then_some(folded),
        }
    }
}

#[inline(always)]
fn fold(network: Network, serial: u64) -> u64 {
    match network {
        Network::Ff => serial % 2048,
        Network::Cw => serial % 4096,
        Network::Essl => essl_key(serial),
    }
}

/// The first key above all folded serials.
fn first_spare_key(network: Network) -> u64 {
    match network {
        Network::Ff => 2048,
        Network::Cw => 4096,
        Network::Essl => 2103,
    }
}

/// Some ESSL serials have keys of their own.
fn essl_key(serial: u64) -> u64 {
    match serial {
        5153 => 2007,
        3353 => 2008,
        566 => 2009,
        8132 => 2010,
        8091 => 2011,
        10204 => 2012,
        7121 => 2013,
        3091 => 2014,
        7876 => 2015,
        10499 => 2017,
        10617 => 2018,
        10853 => 2019,
        2051 => 2020,
        10737 => 2021,
        2022 => 2022,
        10711 => 2023,
        11294 => 2024,
        3951 => 2025,
        6796 | 6737 => 2026,
        3207 => 2047,
        8451 => 2100,
        8496 => 2101,
        15312..=15327 => 2102,
        _ => serial % 2000,
    }
}
