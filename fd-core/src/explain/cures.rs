//! The changes that are worth a replay, where the user names none.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;

use super::changes::{Change, Changes};
use super::groups::Group;
use super::names::ANY;
use super::parameters::SizeEvidence;
use super::retention::Retention;

/// At most this many longer TTLs are tried, and as many ignored parameters.
const MAX_TRIES_PER_KIND: usize = 3;
/// A TTL is raised to the first of these seconds that is at least so many times as long.
const LONGER_TTLS: [u64; 7] = [10, 60, 600, 3600, 86_400, 7 * 86_400, 30 * 86_400];
const LEAST_FACTOR: u64 = 4;

/// Each alone, then all but the shield together, since that has a price, and then all.
pub(super) fn worth_trying(
    groups: &[Group],
    parameters: &BTreeMap<String, SizeEvidence>,
    retentions: &BTreeMap<String, Retention>,
) -> Vec<Changes> {
    let by_expiries = groups
        .iter()
        .filter(|group| group.expiries > 0)
        .sorted_by_key(|group| Reverse(group.expiries));
    let ttls = by_expiries.filter_map(|group| {
        let today = group.expiry.ttl()?.seconds;
        let seconds = LONGER_TTLS.into_iter().find(|seconds| *seconds >= LEAST_FACTOR * today)?;
        Some(Change::Ttl { group: group.pattern.clone(), seconds })
    });
    let harmless =
        parameters.iter().filter(|(name, sizes)| *name != ANY && sizes.shows_same_content());
    let parameters = harmless
        .sorted_by_key(|(_, sizes)| Reverse(sizes.same))
        .map(|(name, _)| Change::Ignore(name.clone()));
    let free: Vec<_> =
        ttls.take(MAX_TRIES_PER_KIND).chain(parameters.take(MAX_TRIES_PER_KIND)).collect();

    let evicts = retentions.values().any(|retention| retention.unused_ms.is_some());
    let shield = (retentions.len() > 1 || evicts).then_some(Change::Shield(None));
    let all: Vec<_> = free.iter().cloned().chain(shield).collect();
    let alone = all.iter().map(|change| vec![change.clone()]).collect_vec();
    let together = [free, all].into_iter().filter(|changes| changes.len() > 1).dedup();
    alone.into_iter().chain(together).map(Changes).collect()
}
