//! Caches that are smaller than some objects, against a cache that passes those on.

use std::collections::VecDeque;

use fd_core::curve::{Basis, Fleet, HitTarget, LRU, MissCurve};
use fd_core::replay::Options;
use fd_core::trace::Request;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{at, replayed, request};

/// Its hits and the bytes that they spare.
fn by_a_real_cache(requests: &[Request], capacity: u64) -> (u64, u64) {
    let mut cache: VecDeque<&Request> = VecDeque::new();
    let (mut used, mut hits, mut spared) = (0, 0, 0);
    for request in requests.iter().filter(|request| request.bytes <= capacity) {
        if let Some(place) = cache.iter().rposition(|held| held.id == request.id) {
            cache.remove(place);
            used -= request.bytes;
            hits += 1;
            spared += request.bytes;
        }
        cache.push_back(request);
        used += request.bytes;
        while used > capacity {
            used -= cache.pop_front().unwrap().bytes;
        }
    }
    (hits, spared)
}

/// Sizes from a byte to a gigabyte, with gaps between them, and some that are equal.
fn random_log(seed: u64, objects: usize, requests: u64) -> Vec<Request> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut size = |_| match [4, 10, 11, 12, 13, 20, 22, 30][random.random_range(0..8)] {
        22 => 1 << 22,
        bits => random.random_range(1..=1 << bits),
    };
    let sizes: Vec<u64> = (0..objects).map(&mut size).collect();
    let mut any = |time| {
        let rank = (random.random::<f64>().powi(4) * objects as f64) as usize;
        request(time, rank as u64, sizes[rank])
    };
    (0..requests).map(&mut any).collect()
}

fn curve(requests: &[Request]) -> MissCurve {
    let options = Options::default();
    crate::curve(&replayed(&options, requests, 100), &options, LRU)
}

#[test]
fn an_exact_answer_is_a_real_caches_and_any_other_is_no_higher() {
    let mut bounds = 0;
    // The longer logs have more objects than are followed, and make the stack close its holes.
    for (seed, (objects, count)) in
        (0..12).zip([(40, 600), (250, 6000), (1500, 9000)].into_iter().cycle())
    {
        let requests = random_log(seed, objects, count);
        let curve = curve(&requests);
        let footprint = replayed(&Options::default(), &requests, 100).summary.stack_bytes;
        for capacity in (3..32).flat_map(|bits| [1 << bits, 5 << (bits - 2)]) {
            let answer = at(&curve, capacity);
            let hits = count - answer.origin.requests as u64;
            let spared = (answer.demand.bytes - answer.origin.bytes) as u64;
            let real = by_a_real_cache(&requests, capacity);
            if answer.basis == Basis::Exact {
                assert_eq!((hits, spared), real, "seed {seed}, capacity {capacity}");
            } else {
                assert!(objects > 256 && answer.basis == Basis::LowerBound && hits <= real.0);
                assert!(capacity < footprint / 1000);
                bounds += 1;
            }
        }
    }
    assert!(bounds > 0);
}

#[test]
fn the_smallest_size_for_a_target_may_be_below_the_largest_object() {
    let requests: Vec<_> = (0..100)
        .map(|at| if at % 2 == 0 { request(at, 0, 64) } else { request(at, at, 1 << 30) })
        .collect();
    assert_eq!(
        Fleet::of_one(&curve(&requests)).equal_size_for(HitTarget::of_requests(0.49)),
        Some(64)
    );
}
