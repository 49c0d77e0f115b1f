//! The order of requests within one millisecond.
//!
//! A shuffle delivers simultaneous requests in any order. Both rules compare every field that can
//! change a result, so the order of arrival leaves no trace.

use std::cmp::Ordering;

use crate::request::{Request, Ties};
use crate::threads::Threads;

/// Sorts each run of simultaneous requests.
pub(super) fn settle(requests: &mut [Request]) {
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

/// The same for items that each have a request. `last_resort` orders those whose requests are equal.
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

#[inline]
fn by_tiebreak(a: &Request, b: &Request) -> Ordering {
    let rest = |r: &Request| (r.size, r.bytes, r.serial, r.max_age, r.may_grow, r.hit);
    (a.tiebreak, a.id).cmp(&(b.tiebreak, b.id)).then_with(|| rest(a).cmp(&rest(b)))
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
        .then_with(|| (a.may_grow, a.hit).cmp(&(b.may_grow, b.hit)))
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
