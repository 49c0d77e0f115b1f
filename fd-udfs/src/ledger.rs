//! What the steps of a query counted. On a cluster, each task sends its own part.

use std::collections::BTreeMap;

use fd_logs::Tally;
use fd_store::StoredFile;
use serde::{Deserialize, Serialize};

/// Tells apart the calls of `stack_distance` in one query.
pub(crate) type ReplayId = u32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    pub tally: Tally,
    /// Partitions of steps that ran to their end.
    pub(crate) finished: usize,
    /// Partitions that did not, because a limit or a join above them stopped reading.
    pub(crate) unneeded: usize,
    /// The logs that were left out because the process that scanned them did not find them as listed.
    pub(crate) gone: Vec<StoredFile>,
    pub(crate) replays: BTreeMap<ReplayId, ReplayCounts>,
}

/// Requests, counted on both sides of a replay's shuffle.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ReplayCounts {
    pub(crate) sent: u64,
    /// Those sent that have a TTL.
    pub(crate) sent_with_ttl: u64,
    pub(crate) received: u64,
    /// Some partition was unneeded, so the two sides need not agree.
    pub(crate) is_cut_short: bool,
}

impl Ledger {
    pub(crate) fn of_replay(replay: ReplayId, counts: ReplayCounts) -> Self {
        Self { replays: [(replay, counts)].into(), ..Self::default() }
    }

    pub fn merge(&mut self, other: Self) {
        self.tally.merge(other.tally);
        self.finished += other.finished;
        self.unneeded += other.unneeded;
        self.gone.extend(other.gone);
        for (replay, more) in other.replays {
            let counts = self.replays.entry(replay).or_default();
            counts.sent += more.sent;
            counts.sent_with_ttl += more.sent_with_ttl;
            counts.received += more.received;
            counts.is_cut_short |= more.is_cut_short;
        }
    }
}
