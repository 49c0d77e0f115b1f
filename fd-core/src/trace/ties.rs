//! The order of requests within one millisecond.
//!
//! A shuffle delivers simultaneous requests in any order. Both rules compare every field that can
//! change a result, so the order of arrival leaves no trace.

use std::cmp::Ordering;

use super::error::ReplayError;
use super::request::{Request, Ties};
use crate::base::threads::Threads;

/// Holds back the items of the latest millisecond, since the next push may bring more that sort among
/// them. What it releases is always whole milliseconds.
#[derive(Debug)]
pub(crate) struct TieBuffer<T> {
    held: Vec<T>,
}

impl<T> Default for TieBuffer<T> {
    fn default() -> Self {
        Self { held: Vec::new() }
    }
}

impl<T: Copy + AsRef<Request>> TieBuffer<T> {
    /// Takes items by rising `key`, and releases all but those with the last key. The key must rise
    /// with time, and is usually the time itself.
    pub(crate) fn push<K: Ord>(
        &mut self,
        items: &mut [T],
        key: impl Fn(&Request) -> K,
        mut release: impl FnMut(&mut [T]) -> Result<(), ReplayError>,
    ) -> Result<(), ReplayError> {
        let key = |item: &T| key(item.as_ref());
        let Some(first) = items.first() else { return Ok(()) };
        let held_key = key(self.held.last().unwrap_or(first));
        if key(first) < held_key || !items.is_sorted_by_key(key) {
            return Err(ReplayError::OutOfOrder);
        }

        let tied_count = items.partition_point(|item| key(item) == held_key);
        let (tied_with_held, later) = items.split_at_mut(tied_count);
        self.held.extend_from_slice(tied_with_held);
        let Some(last_key) = later.last().map(key) else { return Ok(()) };
        self.flush(&mut release)?;

        let complete_count = later.partition_point(|item| key(item) < last_key);
        let (complete, latest) = later.split_at_mut(complete_count);
        self.held.extend_from_slice(latest);
        release(complete)
    }

    /// Releases what it holds, once nothing more can sort among that.
    pub(crate) fn flush(
        &mut self,
        release: impl FnOnce(&mut [T]) -> Result<(), ReplayError>,
    ) -> Result<(), ReplayError> {
        release(&mut self.held)?;
        self.held.clear();
        Ok(())
    }

    pub(crate) fn held(&self) -> &[T] {
        &self.held
    }

    /// The most that it holds during and after a push of `more` items.
    pub(crate) fn memory_with(&self, more: usize) -> usize {
        let items = self.held.len() + more;
        let mut capacity = self.held.capacity();
        if items > capacity {
            // A vector that grows holds its old buffer and its new one for a moment.
            capacity += items.max(2 * capacity);
        }
        capacity * size_of::<T>()
    }
}

impl AsRef<Self> for Request {
    fn as_ref(&self) -> &Self {
        self
    }
}

/// Sorts each run of simultaneous requests.
pub(crate) fn settle(requests: &mut [Request]) {
    let threads = Threads::for_requests(requests.len());
    if threads.count() == 1 {
        return settle_by(requests, |request| request, |_, _| Ordering::Equal);
    }
    let middle_ms = requests[requests.len() / 2].time_ms;
    let (earlier, rest) =
        requests.split_at_mut(requests.partition_point(|request| request.time_ms < middle_ms));
    let (middle, later) =
        rest.split_at_mut(rest.partition_point(|request| request.time_ms == middle_ms));
    settle_by(middle, |request| request, |_, _| Ordering::Equal);
    threads.join(|| settle(earlier), || settle(later));
}

/// Sorts each run of simultaneous items that each have a request. `last_resort` orders those whose requests are equal.
#[inline]
pub fn settle_by<T>(
    items: &mut [T],
    request: impl Fn(&T) -> &Request,
    last_resort: impl Fn(&T, &T) -> Ordering,
) {
    for run in items.chunk_by_mut(|a, b| request(a).time_ms == request(b).time_ms) {
        if run.len() == 1 {
            continue;
        }
        if run.iter().all(|item| request(item).ties == Ties::Storelog) {
            run.sort_unstable_by(|a, b| {
                as_storelog_text(request(a), request(b)).then_with(|| last_resort(a, b))
            });
        } else {
            run.sort_unstable_by(|a, b| {
                by_tiebreak(request(a), request(b)).then_with(|| last_resort(a, b))
            });
        }
    }
}

/// Compares two requests as their final order does, for merging runs that are in that order.
#[inline]
pub(crate) fn final_order(a: &Request, b: &Request) -> Ordering {
    a.time_ms.cmp(&b.time_ms).then_with(|| match (a.ties, b.ties) {
        (Ties::Storelog, Ties::Storelog) => as_storelog_text(a, b),
        (Ties::Order, _) | (_, Ties::Order) => by_tiebreak(a, b),
    })
}

#[inline]
fn by_tiebreak(a: &Request, b: &Request) -> Ordering {
    let rest = |r: &Request| (r.size, r.bytes, r.serial, r.max_age, flags(r));
    (a.tiebreak, a.id).cmp(&(b.tiebreak, b.id)).then_with(|| rest(a).cmp(&rest(b)))
}

fn flags(request: &Request) -> (bool, Option<bool>, bool, bool, bool) {
    (
        request.may_grow,
        request.hit,
        request.is_revalidated,
        request.size_is_a_part,
        request.is_range,
    )
}

/// An id's text is 16 hex digits, so it sorts as the number does.
#[inline]
fn as_storelog_text(a: &Request, b: &Request) -> Ordering {
    a.id.cmp(&b.id).then_with(|| as_text_after_id(a, b))
}

fn as_text_after_id(a: &Request, b: &Request) -> Ordering {
    as_digits(a.size, b.size, b":")
        .then_with(|| as_digits(a.bytes, b.bytes, b":"))
        .then_with(|| as_digits(a.tiebreak, b.tiebreak, b":"))
        .then_with(|| as_digits(a.serial, b.serial, b":"))
        .then_with(|| as_digits(a.max_age, b.max_age, b""))
        // These are not in the text, but they can change a result.
        .then_with(|| flags(a).cmp(&flags(b)))
}

/// Compares two numbers as their digits followed by `end`. A colon sorts after every digit, so
/// `100:` comes before `10:`.
fn as_digits<N: itoa::Integer + Eq>(a: N, b: N, end: &[u8]) -> Ordering {
    if a == b {
        return Ordering::Equal;
    }
    let mut a_buffer = itoa::Buffer::new();
    let mut b_buffer = itoa::Buffer::new();
    let a_text = a_buffer.format(a).as_bytes().iter().chain(end);
    let b_text = b_buffer.format(b).as_bytes().iter().chain(end);
    a_text.cmp(b_text)
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn settled_sizes<const N: usize>(run: [(i64, Ties); N]) -> [i64; N] {
        let mut requests = run.map(|(size, ties)| Request { size, ties, ..Request::default() });
        settle(&mut requests);
        requests.map(|request| request.size)
    }

    #[test]
    fn a_run_of_storelog_requests_sorts_as_text() {
        let run = [(9, Ties::Storelog), (10, Ties::Storelog), (100, Ties::Storelog)];
        assert_eq!(settled_sizes(run), [100, 10, 9]);
    }

    #[test]
    fn a_run_with_any_other_request_sorts_by_number() {
        let run = [(100, Ties::Storelog), (10, Ties::Order), (9, Ties::Storelog)];
        assert_eq!(settled_sizes(run), [9, 10, 100]);
    }

    #[test]
    fn the_order_of_arrival_leaves_no_trace() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for ties in [Ties::Order, Ties::Storelog] {
            let request = |_| Request {
                time_ms: 0,
                id: random.random_range(0..2),
                size: random.random_range(9..11),
                bytes: random.random_range(9..11),
                tiebreak: random.random_range(0..2),
                serial: random.random_range(0..2),
                max_age: random.random_range(-1..1),
                hit: random.random::<bool>().then(|| random.random()),
                may_grow: random.random(),
                ties,
                is_extra: false,
                ..Request::default()
            };
            let mut requests: Vec<_> = (0..1000).map(request).collect();
            let mut shuffled = requests.clone();
            shuffled.shuffle(&mut random);
            settle(&mut requests);
            settle(&mut shuffled);
            assert!(requests == shuffled, "{ties:?}");
        }
    }
}
