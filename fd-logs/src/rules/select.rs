//! Which lines are kept, and in which streams.

use std::ops::RangeInclusive;

use fd_core::config::first_word;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::lists::Lists;
use super::sample::Sampling;
use super::side::{Override, SideFiles, parsed};
use super::{RulesError, wrong};
use crate::record::{Record, Reject, Skip};
use crate::settings;

/// As an end time, this means no limit.
const NO_END_MS: u64 = i32::MAX as u64 * 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Streams {
    Served,
    Misses,
    Both,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Selection {
    pub(super) sampling: Sampling,
    drop_peers: bool,
    pub(super) window: RangeInclusive<u64>,
    vcd_of_arlid: HashMap<i64, i64>,
    lists: Lists,
    drop_prefetches: bool,
    prefetch_overrides: Vec<Override<bool>>,
    pub(super) streams: Streams,
}

/// A line that passed.
pub(crate) struct Kept {
    pub(crate) map_group: u64,
    pub(crate) served: bool,
    pub(crate) missed: bool,
}

impl Selection {
    pub(super) fn new(s: &settings::Selection, side: &SideFiles<'_>) -> Result<Self, RulesError> {
        let end = s.end_time.filter(|end| ![0, NO_END_MS].contains(end));
        let window = s.start_time.unwrap_or(0)..=end.unwrap_or(u64::MAX);
        if window.is_empty() {
            return wrong("--end-time is before --start-time");
        }
        let translations = side.lines(s.arl_vcd_file.as_deref(), "arlid vcd", |line| {
            let (arlid, vcd) = first_word(line)?;
            parsed(arlid).zip(parsed(vcd))
        })?;
        let flag = "--ignore-prefetch-override (mapname:network:true|false)";
        let switch = |text: &str| match &*text.to_lowercase() {
            "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        };
        Ok(Self {
            sampling: Sampling::new(s)?,
            drop_peers: s.ignore_icp_lines,
            window,
            // Reversed, so that an arlid's first line wins.
            vcd_of_arlid: translations.into_iter().rev().collect(),
            lists: Lists::new(s, side)?,
            drop_prefetches: s.ignore_prefetch_lines,
            prefetch_overrides: Override::list(
                flag,
                s.ignore_prefetch_override.as_deref(),
                switch,
            )?,
            streams: match (s.misses_only, s.served_and_misses) {
                (true, true) => {
                    return wrong("--misses-only and --served-and-misses exclude each other");
                }
                (true, false) => Streams::Misses,
                (false, true) => Streams::Both,
                (false, false) => Streams::Served,
            },
        })
    }

    /// Also translates a vcd of 0.
    #[inline(always)]
    pub(crate) fn check(&self, record: &mut Record<'_>) -> Result<Kept, Reject> {
        if record.serial.is_some_and(|serial| serial <= 0) {
            return Err(Skip::Serial.into());
        }
        if !self.sampling.keeps(record) {
            return Err(Skip::Sample.into());
        }
        if record.peer && self.drop_peers {
            return Err(Skip::Peer.into());
        }
        if !self.window.contains(&record.time_ms) {
            return Err(Skip::Window.into());
        }
        if record.vcd == Some(0) {
            record.vcd = record
                .arlid
                .and_then(|arlid| self.vcd_of_arlid.get(&arlid).copied())
                .or(record.vcd);
        }
        let map_group = self.lists.check(record)?;
        let is_dropped_prefetch = record.prefetch
            && *Override::find(&self.prefetch_overrides, record.mapname, record.network)
                .unwrap_or(&self.drop_prefetches);
        let served = self.streams != Streams::Misses && !is_dropped_prefetch;
        let missed = self.streams != Streams::Served && record.hit == Some(false);
        match (served || missed, self.streams) {
            (true, _) => Ok(Kept { map_group, served, missed }),
            (false, Streams::Misses) => Err(Skip::NotAMiss.into()),
            (false, _) => Err(Skip::Prefetch.into()),
        }
    }
}
