//! Explanations of simulated CDNs, against what those know and do. With `--nocapture`, it prints the
//! figures of `docs/explain.md`.

use std::collections::BTreeMap;

use fd_core::explain::{CacheStatus, Cause, Expiry, ExplainSpec, Explanation, Line, Output};
use fd_core::plan::Prices;
use fd_core::traffic::Metric;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::cdn::{Cdn, Design, Policy, START_MS};
use crate::post::explain_in;

fn usual() -> Cdn {
    let seed = std::env::var("FOOTPRINT_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    Cdn {
        seed,
        requests: 120_000,
        hours: 12,
        site_bytes: 40 << 20,
        says_private: true,
        ..Cdn::default()
    }
}

fn explained(spec: &ExplainSpec, lines: &[Line<'_>]) -> Explanation {
    let Output::Explanation(explanation) = explain_in(2, spec, lines).unwrap() else { panic!() };
    *explanation
}

fn trying(tries: &[&str]) -> ExplainSpec {
    ExplainSpec {
        tries: tries.iter().map(|changes| changes.parse().unwrap()).collect(),
        ..ExplainSpec::default()
    }
}

fn ttls(explanation: &Explanation) -> BTreeMap<String, Option<u64>> {
    let seconds = |expiry: Expiry| match expiry {
        Expiry::NeverCached => Some(0),
        other => other.ttl().map(|ttl| ttl.seconds),
    };
    explanation.fit.groups().map(|group| (group.name(), seconds(group.expiry))).collect()
}

/// Every cause and forecast that it gives must be right. It returns how many forecasts had one figure.
fn check(name: &str, cdn: &Cdn) -> (Explanation, usize) {
    let all = Design { ttl: Some(("/page/", 3600)), ignores_ref: true, shield: Some(true) };
    let designs = [
        ("ttl:/api/=10m", Design { ttl: Some(("/api/", 600)), ..Design::default() }),
        ("ttl:/page/=1h", Design { ttl: all.ttl, ..Design::default() }),
        ("ttl:/js/=5m", Design { ttl: Some(("/js/", 300)), ..Design::default() }),
        ("ignore=ref", Design { ignores_ref: true, ..Design::default() }),
        ("shield", Design { shield: Some(true), ..Design::default() }),
        ("shield=ignore-age", Design { shield: Some(false), ..Design::default() }),
        ("ttl:/page/=1h,ignore=ref", Design { shield: None, ..all }),
        ("ttl:/page/=1h,ignore=ref,shield", all),
    ];
    let run = cdn.run(&Design::default());
    let explanation = explained(&trying(&designs.each_ref().map(|(text, _)| *text)), &run.lines);
    let is_explained = explanation.fit.tells_expiry_from_eviction();
    let mut worst_cause = 0_f64;
    for misses in &explanation.causes {
        let is_split =
            matches!(misses.cause, Cause::Expired | Cause::Evicted | Cause::ExpiredOrEvicted);
        let count = run.causes.iter().filter(|cause| **cause == Some(misses.cause)).count();
        if is_explained || !is_split {
            let error =
                misses.traffic.requests.abs_diff(count as u64) as f64 / run.lines.len() as f64;
            worst_cause = worst_cause.max(100.0 * error);
        }
    }
    let mut report = format!(
        "{name}: {:?}, agreement {:.3?}, {:?}\n",
        explanation.fit.unexplained,
        explanation.fit.agreement(),
        ttls(&explanation)
    );
    let (mut given, mut worst_forecast, mut worst_bound) = (0, 0_f64, 0_f64);
    for ((text, design), tried) in designs.iter().zip(&explanation.tried) {
        let Some(forecast) = tried.forecast else { continue };
        let truth = cdn.run(design).hit_ratio_from(explanation.fit.warm_start);
        let interval = forecast.hit_ratios.requests;
        report += &format!(
            "  {text}: {:.2} in {:.2} to {:.2}\n",
            100.0 * truth,
            100.0 * interval.low,
            100.0 * interval.high
        );
        worst_bound = worst_bound.max(100.0 * (interval.low - truth).max(truth - interval.high));
        if let Some(ratio) = forecast.ratio(Metric::Requests) {
            given += 1;
            worst_forecast = worst_forecast.max(100.0 * (ratio - truth).abs());
        }
    }
    println!(
        "{report}  causes within {worst_cause:.2}; {given} forecasts within {worst_forecast:.2}; bounds within {worst_bound:.2}"
    );
    assert!(worst_cause <= 1.0 && worst_forecast <= 0.5 && worst_bound <= 0.5, "{name}");
    (explanation, given)
}

#[track_caller]
fn assert_all_found(name: &str, cdn: &Cdn, least_given: usize) {
    let (explanation, given) = check(name, cdn);
    let mut found = ttls(&explanation);
    assert_eq!(found.remove("/account/"), (!cdn.says_private).then_some(Some(0)));
    let expected =
        [("/api/", Some(60)), ("/img/", None), ("/js/", Some(3600)), ("/page/", Some(600))];
    assert_eq!(found, expected.map(|(name, ttl)| (name.to_owned(), ttl)).into());
    assert!(given >= least_given, "{given}");
}

#[test]
fn lru_sites_are_explained_whatever_their_log_says() {
    assert_all_found("LRU", &usual(), 8);
    assert_all_found("never full", &Cdn { site_bytes: 1 << 40, says_expired: true, ..usual() }, 8);
    assert_all_found("small", &Cdn { site_bytes: 12 << 20, ..usual() }, 8);
    assert_all_found(
        "whole seconds",
        &Cdn { logs_whole_seconds: true, says_private: false, ..usual() },
        8,
    );
}

#[test]
fn a_daily_cycle_and_hashed_servers_are_explained() {
    assert_all_found(
        "daily cycle",
        &Cdn { has_daily_cycle: true, hours: 48, requests: 300_000, ..usual() },
        8,
    );
    assert_all_found("hashed", &Cdn { more_servers: 3, hashes_to_servers: true, ..usual() }, 8);
}

#[test]
fn slow_fetches_and_grace_are_found() {
    assert_all_found("slow", &Cdn { fetch_ms: 3000, ..usual() }, 4);
    let (explanation, given) = check("grace", &Cdn { grace_seconds: 10, ..usual() });
    assert!(
        ttls(&explanation)["/api/"] == Some(60) && explanation.refreshing_hits > 0 && given == 8
    );
    let brief = Cdn { grace_seconds: 10, one_ttl_seconds: Some(2), hours: 1, ..usual() };
    let found = ttls(&explained(&ExplainSpec::default(), &brief.run(&Design::default()).lines));
    assert!(found.values().all(|ttl| *ttl == Some(2)), "{found:?}");
}

#[test]
fn a_warm_start_leaves_only_a_shield_open() {
    assert_all_found("warm", &Cdn { hours_before: 12, ..usual() }, 5);
    assert_all_found(
        "warm, never full",
        &Cdn { hours_before: 12, site_bytes: 1 << 40, says_expired: true, ..usual() },
        3,
    );
}

#[test]
fn other_policies_get_right_figures_or_none() {
    for policy in [Policy::Fifo, Policy::SecondChance] {
        for (site_bytes, says_expired) in [(15 << 20, false), (80 << 20, false), (80 << 20, true)] {
            let name = format!("{policy:?} of {site_bytes}, {says_expired}");
            let (explanation, _) =
                check(&name, &Cdn { policy, site_bytes, says_expired, ..usual() });
            assert_eq!(ttls(&explanation)["/img/"], None);
        }
    }
}

#[test]
fn a_queue_that_turns_steadily_is_not_taken_for_a_ttl() {
    let steady =
        Cdn { policy: Policy::Fifo, one_ttl_seconds: Some(1 << 40), has_one_site: true, ..usual() };
    for (mib, hours, logs_whole_seconds) in
        [(5, 1, false), (12, 3, true), (30, 12, false), (80, 3, false), (200, 1, true)]
    {
        let cdn = Cdn { site_bytes: mib << 20, hours, logs_whole_seconds, ..steady.clone() };
        let found = ttls(&explained(&ExplainSpec::default(), &cdn.run(&Design::default()).lines));
        assert!(found.values().all(Option::is_none), "{mib} MiB: {found:?}");
    }
}

#[test]
fn a_longer_ttl_is_left_open_where_short_ones_hide_the_evictions() {
    let cdn = Cdn { one_ttl_seconds: Some(600), site_bytes: 20 << 20, ..usual() };
    let (explanation, _) = check("short TTLs", &cdn);
    assert!(explanation.fit.retentions.values().all(|site| site.unused_ms.is_none()));
    assert_eq!(explanation.tried[1].forecast.unwrap().ratio(Metric::Requests), None);
}

#[test]
fn a_cache_that_evicts_before_most_ttls_lends_no_folder_anothers() {
    for says_expired in [false, true] {
        let (explanation, _) = check(
            "tiny",
            &Cdn { site_bytes: 2 << 20, has_one_site: true, says_expired, ..usual() },
        );
        assert_eq!(ttls(&explanation)["/img/"], None);
    }
}

#[test]
fn busy_objects_with_slow_fetches_get_right_figures_or_none() {
    check("busy", &Cdn { fetch_ms: 2000, hours: 1, logs_whole_seconds: true, ..usual() });
}

#[test]
fn logged_expiries_before_the_fitted_ttl_are_held_against_it() {
    let mut lines = Cdn { says_expired: true, ..usual() }.run(&Design::default()).lines;
    for line in &mut lines {
        line.path = "/all/x";
    }
    let explanation = explained(&trying(&["shield"]), &lines);
    assert!(explanation.fit.unexplained.is_some() && explanation.tried[0].forecast.is_none());
}

#[test]
fn copies_that_are_confirmed_at_each_use_have_a_ttl_of_0() {
    let cdn = Cdn { says_expired: true, ..usual() };
    let mut lines = cdn.run(&Design { ttl: Some(("/page/", 0)), ..Design::default() }).lines;
    for line in lines.iter_mut().filter(|line| line.status == CacheStatus::Expired) {
        line.status = CacheStatus::Revalidated;
    }
    let explanation = explained(&trying(&["ttl:/page/=10m"]), &lines);
    assert_eq!((ttls(&explanation)["/page/"], explanation.fit.unexplained), (Some(0), None));
    let truth = cdn.run(&Design::default()).hit_ratio_from(explanation.fit.warm_start);
    let forecast = explanation.tried[0].forecast.unwrap().ratio(Metric::Requests).unwrap();
    assert!((forecast - truth).abs() < 0.005, "{forecast} {truth}");
}

#[test]
fn servers_that_do_not_share_and_chance_verdicts_get_no_forecast() {
    for more_servers in [1, 3] {
        let (explanation, given) = check("servers", &Cdn { more_servers, ..usual() });
        assert!(explanation.fit.unexplained.is_some() && given == 0);
    }
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut lines = usual().run(&Design::default()).lines;
    for line in &mut lines {
        line.status = if random.random_bool(0.9) { CacheStatus::Hit } else { CacheStatus::Miss };
    }
    let explanation = explained(&ExplainSpec::default(), &lines);
    assert!(explanation.fit.unexplained.is_some() && explanation.tried.is_empty());
    assert_eq!(explanation.causes[Cause::Evicted as usize].traffic.requests, 0);
}

#[test]
fn it_finds_the_cures_and_offers_no_parameter_that_changes_the_size() {
    let prices = Prices { origin_requests: 1.0, parent_requests: 5.0, ..Prices::default() };
    let lines = usual().run(&Design::default()).lines;
    let explanation =
        explained(&ExplainSpec { prices: Some(prices), ..ExplainSpec::default() }, &lines);
    let names: Vec<_> = explanation.tried.iter().map(|tried| tried.changes.to_string()).collect();
    let mut alone = names[..5].to_vec();
    // The shield costs more than it saves.
    assert_eq!(alone.pop().unwrap(), "shield");
    alone.sort();
    assert_eq!(alone, ["ignore=ref", "ttl:/api/=10m", "ttl:/js/=1d", "ttl:/page/=1h"]);
    assert_eq!(names.len(), 7);

    let a_month = 60.0 * explanation.origin.requests as f64 / 1e6;
    assert!((explanation.monthly_cost().unwrap() / a_month - 1.0).abs() < 0.001);
    let shield = explanation.tried[4].forecast.unwrap();
    let gain = shield.hit_ratios.requests.low - explanation.warm_hit_ratios().requests;
    let saving = 60.0 * gain * explanation.demand.requests as f64 / 1e6
        - shield.monthly_shield_cost.unwrap();
    assert!((shield.monthly_saving.unwrap().low / saving - 1.0).abs() < 0.01);
    assert_eq!(explanation.causes[Cause::OtherKey as usize].parameters[0].name, "ref");
    assert_eq!(explanation.causes[Cause::First as usize].folders[0].name, "/img/");
}

#[test]
fn ttls_by_type_and_by_host_are_named_so() {
    let mut lines = usual().run(&Design::default()).lines;
    for line in &mut lines {
        (line.host, line.path) = match line.path {
            "/api/x" => ("api.example", "/v/x"),
            "/js/x.js" => ("www.example", "/v/x.js"),
            "/page/x" => ("www.example", "/v/x.html"),
            _ => ("www.example", "/v/x.jpg"),
        };
    }
    let found = ttls(&explained(&ExplainSpec::default(), &lines));
    let expected = [("*", Some(60)), ("*.html", Some(600)), ("*.jpg", None), ("*.js", Some(3600))];
    assert_eq!(found, expected.map(|(name, ttl)| (name.to_owned(), ttl)).into());
    for line in &mut lines {
        line.host = line.path.strip_prefix("/v/").unwrap();
        line.path = "/v/x";
    }
    assert_eq!(ttls(&explained(&ExplainSpec::default(), &lines))["x.html"], Some(600));
}

#[test]
fn order_slots_and_a_stray_line_change_nothing_and_a_gap_no_ttl() {
    let mut lines =
        Cdn { logs_whole_seconds: true, requests: 40_000, ..usual() }.run(&Design::default()).lines;
    let figures = |slots, lines: &[Line<'_>]| {
        let Output::Explanation(found) = explain_in(slots, &ExplainSpec::default(), lines).unwrap()
        else {
            panic!()
        };
        format!("{:?} {:?} {:?}", found.causes, found.tried, ttls(&found))
    };
    let expected = figures(1, &lines);
    lines.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    lines.push(Line {
        time_ms: START_MS / 2,
        status: CacheStatus::Hit,
        site: "ams",
        ..Line::default()
    });
    let with_stray = explained(&ExplainSpec::default(), &lines);
    assert_eq!(with_stray.fit.warm_start.abs_diff(START_MS / 1000 + 6 * 3600), 0);
    lines.pop();
    assert_eq!(figures(5, &lines), expected);

    let mut lines = usual().run(&Design::default()).lines;
    let whole = ttls(&explained(&ExplainSpec::default(), &lines));
    lines.retain(|line| !(3..5).contains(&((line.time_ms - START_MS) / 3_600_000)));
    let with_gap = explained(&ExplainSpec::default(), &lines);
    assert_eq!((ttls(&with_gap), with_gap.fit.unexplained), (whole, None));
}

#[test]
fn a_change_that_applies_to_nothing_is_refused() {
    let lines = Cdn { requests: 10_000, ..usual() }.run(&Design::default()).lines;
    for (changes, phrase) in [("shield,ttl:/pages/=1h", "/page/"), ("ignore=rf", "that parameter")]
    {
        let error = explain_in(1, &trying(&[changes]), &lines).unwrap_err().to_string();
        assert!(error.contains(phrase), "{error}");
    }
}
