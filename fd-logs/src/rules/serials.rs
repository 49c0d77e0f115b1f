//! Serials to numeric keys.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::side::{list, range};
use super::{RulesError, wrong};
use crate::settings::Routing;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Network {
    #[value(alias = "freeflow")]
    Ff,
    Cw,
    Essl,
}

impl Network {
    #[inline(always)]
    fn fold(self, serial: u64) -> u64 {
        match self {
            Self::Ff => serial % 2048,
            Self::Cw => serial % 4096,
            Self::Essl => essl_key(serial),
        }
    }

    /// The first key above all folded serials.
    fn first_spare(self) -> u64 {
        match self {
            Self::Ff => 2048,
            Self::Cw => 4096,
            Self::Essl => 2103,
        }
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Serials {
    network: Network,
    /// The first spare key of each hot serial, folded.
    hot: HashMap<u64, u64>,
    buckets: u64,
    hot_only: bool,
}

impl Serials {
    pub(super) fn new(settings: &Routing) -> Result<Self, RulesError> {
        const LONGEST_RANGE: i64 = 1 << 20;
        let (network, buckets) = (settings.network, u64::from(settings.serial_bucket.get()));
        let ranges = list("--serials", settings.serials.as_deref(), &[',', ':'], |item| {
            range(item).filter(|serials| {
                (0..LONGEST_RANGE).contains(&serials.end().saturating_sub(*serials.start()))
            })
        })?;
        let mut hot = HashMap::default();
        let mut next_key = network.first_spare();
        for serial in ranges.into_iter().flatten() {
            hot.entry(network.fold(serial.unsigned_abs())).or_insert(next_key);
            next_key += buckets;
        }
        if !hot.is_empty() && settings.reducers.get() < next_key {
            return wrong(format!(
                "--serials needs --reducers (NUM_REDUCERS) of at least {next_key}, for its spare keys"
            ));
        }
        if hot.is_empty() && settings.rehash_only {
            return wrong("--rehash-only needs --serials");
        }
        Ok(Self { network, hot, buckets, hot_only: settings.rehash_only })
    }

    pub(super) fn has_hot(&self) -> bool {
        !self.hot.is_empty()
    }

    /// `None` if only hot serials are wanted and this is not one.
    #[inline(always)]
    pub(super) fn key(&self, serial: u64, id: u64) -> Option<u64> {
        let folded = self.network.fold(serial);
        match self.hot.get(&folded) {
            Some(first) => Some(first + (id >> 56) % self.buckets),
            None => (!self.hot_only).then_some(folded),
        }
    }
}
