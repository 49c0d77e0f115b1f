//! Calibration on the logs of naive caches that were already warm when logging began.

use fd_core::calibrate::{Calibration, Fit, Unexplained};
use fd_core::replay::Options;
use fd_core::trace::Request;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::naive::{self, Rules};
use crate::simulations::POLICIES;
use crate::{replayed, request};

const CACHE_BYTES: u64 = 200_000;

/// The last two thirds of 30,000 requests. A higher `skew` gives more hits.
fn log_of(rules: &Rules, cache_bytes: u64, skew: i32) -> Vec<Request> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let any = |place: u64| {
        let rank = (random.random::<f64>().powi(skew) * 2000.0) as u64;
        // The tail keeps changing. If it did not, `admit` would have let in every object long ago.
        let id = if rank < 300 { rank } else { rank + place / 2 };
        request(place * 100, id, 1 + id * 7919 % 2000)
    };
    let requests: Vec<_> = (0..30_000).map(any).collect();
    let verdicts = naive::serve(rules, &requests, cache_bytes);
    let logged = requests
        .into_iter()
        .zip(verdicts)
        .map(|(one, verdict)| Request { hit: Some(verdict.is_hit), ..one });
    logged.skip(10_000).collect()
}

fn best_fit(log: &[Request]) -> Fit {
    let mut calibration = Calibration::new(CACHE_BYTES, &[]);
    while let Some(trials) = calibration.next_trials() {
        calibration.record(
            replayed(&Options { trials: Some(trials), ..Options::default() }, log, 1000).agreements,
        );
    }
    calibration.ranking().remove(0)
}

fn lru() -> Rules {
    Rules { policy: "lru", ..Rules::default() }
}

#[test]
fn each_policy_is_named_with_its_usable_share() {
    let plain = POLICIES.map(|policy| Rules { policy, ..Rules::default() });
    for rules in plain.into_iter().chain([Rules { admit: 2, ..lru() }]) {
        // Where misses are rare, those that `admit` causes depend mostly on uses from before the log.
        for skew in [4, 30].into_iter().filter(|skew| rules.admit < 2 || *skew == 4) {
            let fit = best_fit(&log_of(&rules, CACHE_BYTES * 83 / 100, skew));
            assert_eq!(fit.explains(), Ok(()), "{rules:?}, {skew}: {fit:?}");
            assert!(
                fit.model.spec().starts_with(&format!("{},usable=", rules.spec())),
                "{rules:?}, {skew}: {fit:?}"
            );
            // With few misses, these two long keep objects that the log never shows, and so seem smaller.
            let hides_objects = skew == 30 && ["sieve", "s3fifo"].contains(&rules.policy);
            let expected = if hides_objects { 70..=85 } else { 81..=85 };
            assert!(expected.contains(&fit.usable_percent), "{rules:?}, {skew}: {fit:?}");
        }
    }
}

#[test]
fn no_model_explains_chance_verdicts_however_many_are_hits() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for share in [0.5, 0.97] {
        let mut log = log_of(&lru(), CACHE_BYTES, 30);
        log.iter_mut().for_each(|request| request.hit = Some(random.random_bool(share)));
        assert!(best_fit(&log).explains().is_err(), "{share}");
    }
}

#[test]
fn no_model_explains_two_caches_in_one_log() {
    let mut halves = [0, 1]
        .map(|half| {
            let log: Vec<_> =
                log_of(&lru(), CACHE_BYTES, 4).into_iter().skip(half).step_by(2).collect();
            let verdicts = naive::serve(&lru(), &log, CACHE_BYTES);
            log.into_iter()
                .zip(verdicts)
                .map(|(one, verdict)| Request { hit: Some(verdict.is_hit), ..one })
                .collect::<Vec<_>>()
        })
        .concat();
    halves.sort_by_key(|request| request.time_ms);
    assert!(best_fit(&halves).explains().is_err());
}

#[test]
fn a_cache_that_never_evicts_has_too_few_misses_to_judge() {
    assert_eq!(best_fit(&log_of(&lru(), 1 << 30, 4)).explains(), Err(Unexplained::TooFewVerdicts));
}

#[test]
fn a_size_that_is_far_off_is_found_out() {
    assert_eq!(
        best_fit(&log_of(&lru(), CACHE_BYTES * 3 / 2, 4)).explains(),
        Err(Unexplained::LargerThanSaid)
    );
    assert_eq!(
        best_fit(&log_of(&lru(), 3 * CACHE_BYTES, 4)).explains(),
        Err(Unexplained::LargerThanSaid)
    );
}
