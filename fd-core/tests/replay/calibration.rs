//! Calibration on the logs of naive caches that were already warm when logging began.

use fd_core::calibrate::{Calibration, FittedModel, Unexplained};
use fd_core::explain::{CacheStatus, Depth, ExplainSpec, Line, Output};
use fd_core::replay::Options;
use fd_core::trace::Request;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::naive::{self, Rules};
use crate::post::explain_in;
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
        let max_age = if rules.ttl { [20, 90][id as usize % 2] } else { -1 };
        Request { max_age, ..request(place * 100, id, 1 + id * 7919 % 2000) }
    };
    let requests: Vec<_> = (0..30_000).map(any).collect();
    let verdicts = naive::serve(rules, &requests, cache_bytes);
    let logged = requests.into_iter().zip(verdicts).map(|(one, verdict)| {
        let is_revalidated = !verdict.is_hit && verdict.origin_bytes == 0;
        Request { hit: Some(verdict.is_hit || is_revalidated), is_revalidated, ..one }
    });
    logged.skip(10_000).collect()
}

fn calibrated(log: &[Request]) -> Calibration {
    let line = |request: &Request| Line {
        time_ms: request.time_ms,
        status: match request.hit {
            _ if request.is_revalidated => CacheStatus::Revalidated,
            Some(true) => CacheStatus::Hit,
            Some(false) | None => CacheStatus::Miss,
        },
        id: request.id,
        stem: request.id,
        size: request.size as u64,
        max_age: request.max_age.try_into().ok(),
        ..Line::default()
    };
    let spec = ExplainSpec { depth: Depth::Fit, ..ExplainSpec::default() };
    let Ok(Output::Fit(fit)) = explain_in(1, &spec, &log.iter().map(line).collect::<Vec<_>>())
    else {
        panic!()
    };
    let mut calibration = Calibration::new(CACHE_BYTES, &[], &fit, false, 1);
    while let Some(trials) = calibration.next_trials() {
        let options = Options {
            trials: Some(trials),
            ttl: calibration.uses_logged_ttls,
            ..Options::default()
        };
        calibration.record(replayed(&options, log, 1000).agreements);
    }
    calibration
}

fn best_fit(log: &[Request]) -> FittedModel {
    calibrated(log).ranking().remove(0)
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

#[track_caller]
fn assert_named(rules: &Rules, cache_bytes: u64, start: &str) -> FittedModel {
    let fit = best_fit(&log_of(rules, cache_bytes, 4));
    assert!(fit.explains().is_ok() && fit.model.spec().starts_with(start), "{fit:?}");
    fit
}

#[test]
fn a_ttl_that_keeps_a_cache_from_filling_is_not_taken_for_a_small_cache() {
    let rules = Rules { ttl_seconds: Some(3), refetches: true, ..lru() };
    let fit = assert_named(&rules, CACHE_BYTES, "lru,stale=refetch,ttl=3s,usable=100%");
    assert!(!fit.depends_on_size);
    let of_nginx = Rules { counts_whole_seconds: true, ..rules };
    let spec = assert_named(&of_nginx, CACHE_BYTES, "lru").model.spec().to_owned();
    assert!(spec.contains("ttl-clock=seconds") && spec.contains("ttl=3s"), "{spec}");
}

#[test]
fn a_ttl_is_found_beside_evictions_with_what_it_costs() {
    let rules = Rules { ttl_seconds: Some(120), ..lru() };
    let fit = assert_named(&rules, CACHE_BYTES * 83 / 100, "lru,ttl=2m,usable=");
    assert!((81..=85).contains(&fit.usable_percent), "{fit:?}");
}

#[test]
fn logged_ttls_are_used_if_the_cache_obeys_them() {
    let mut log = log_of(&Rules { ttl: true, refetches: true, ..lru() }, CACHE_BYTES * 83 / 100, 4);
    let calibration = calibrated(&log);
    let fit = calibration.ranking().remove(0);
    assert!(
        calibration.uses_logged_ttls && fit.model.spec().starts_with("lru,stale=refetch,usable=8"),
        "{fit:?}"
    );
    log.iter_mut().for_each(|request| request.max_age = 5);
    assert!(!calibrated(&log).uses_logged_ttls);
}

#[test]
fn a_limit_of_objects_and_a_largest_object_are_found() {
    let fit = assert_named(&Rules { max_objects: Some(20), ..lru() }, CACHE_BYTES, "lru");
    assert_eq!(fit.max_objects, Some(20), "{fit:?}");
    assert_named(
        &Rules { max_object: Some(1500), ..lru() },
        CACHE_BYTES * 83 / 100,
        "lru,max-object=1",
    );
}

#[test]
fn a_model_that_needs_an_absurd_share_is_not_named() {
    assert_eq!(
        best_fit(&log_of(&lru(), CACHE_BYTES / 4, 4)).explains(),
        Err(Unexplained::AbsurdShare)
    );
}
