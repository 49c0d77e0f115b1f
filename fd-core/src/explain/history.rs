//! What the log itself shows of each copy: when it was last used, and when it was last fetched.

use super::line::CacheStatus;
use super::stream::Visit;
use crate::traffic::Coverage;

/// Stale answers within this time of an expiry wait for the fetch that it began.
const REFRESH_MS: u64 = 10_000;

/// A copy's past, as one request finds it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Past {
    /// Whether its site had served it, even before a gap in the log.
    pub(super) was_served: bool,
    /// The time since its site last fetched it, even before a gap.
    pub(super) since_fetch_ms: Option<u64>,
    /// The time since its last use, and since its last fetch, if the log has no gap since then.
    pub(super) idle_ms: Option<u64>,
    pub(super) age_ms: Option<u64>,
    /// Whether that last use was the fetch.
    pub(super) is_unused: bool,
    /// Whether this request made the site ask the origin.
    pub(super) fetches: bool,
    /// The log has every line from this time on.
    pub(super) unbroken_since_ms: u64,
}

#[derive(Clone, Copy, Debug, Default)]
struct State {
    used_ms: Option<u64>,
    fetched_ms: Option<u64>,
    is_unused: bool,
    was_fetched_stale: bool,
}

/// The state of each copy in one block.
#[derive(Debug, Default)]
pub(super) struct History(Vec<State>);

impl History {
    pub(super) const BYTES_PER_COPY: usize = size_of::<State>();

    /// The visit must be a use. With a `graced_ttl_ms`, a hit on an older copy fetches a new one in the background.
    #[inline(always)]
    pub(super) fn note(
        &mut self,
        visit: &Visit,
        coverage: &Coverage,
        graced_ttl_ms: Option<u64>,
    ) -> Past {
        let now = visit.time_ms;
        if self.0.len() <= visit.copy as usize {
            self.0.resize(visit.copy as usize + 1, State::default());
        }
        let state = &mut self.0[visit.copy as usize];
        let unbroken_since_ms = coverage.unbroken_since(now / 1000) * 1000;
        let since = |then: Option<u64>| {
            then.filter(|then| *then >= unbroken_since_ms).map(|then| now - then)
        };
        let age_ms = since(state.fetched_ms);
        let fetches = match visit.status {
            CacheStatus::Hit => age_ms.zip(graced_ttl_ms).is_some_and(|(age, ttl)| age > ttl),
            CacheStatus::Stale => {
                !state.was_fetched_stale || age_ms.is_none_or(|age| age > REFRESH_MS)
            }
            _ => true,
        };
        let past = Past {
            was_served: state.used_ms.is_some(),
            since_fetch_ms: state.fetched_ms.map(|then| now - then),
            idle_ms: since(state.used_ms),
            age_ms,
            is_unused: state.is_unused,
            fetches,
            unbroken_since_ms,
        };
        // A busy copy under grace never misses, so its fetches must be counted from somewhere.
        if fetches || (graced_ttl_ms.is_some() && age_ms.is_none()) {
            state.fetched_ms = Some(now);
        }
        state.was_fetched_stale = !matches!(visit.status, CacheStatus::Miss | CacheStatus::Hit);
        state.used_ms = Some(now);
        state.is_unused = fetches;
        past
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}
