//! Forecasts from three days, against the last week of the month that those days are from.

use fd_core::cache::Ladder;
use fd_core::curve::{Answer, Basis, Fleet, HitTarget, LRU, MissCurve};
use fd_core::plan::{Costed, Machine, PlanSettings, PriceList, Prices};
use fd_core::replay::{Options, Outcome};
use fd_core::trace::Request;
use fd_core::traffic::{DAY_SECONDS, Metric, Warming, Window};
use fd_settings::Settings;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::post::{Room, plan_in};
use crate::{at, curve, measured, replayed, request};

const A_DAY: u64 = 8000;
const START_MS: u64 = 1_700_006_400_000;

/// `object` gives the id of a request, from a uniform number and the days so far.
fn month(seed: u64, object: impl Fn(&mut ChaCha8Rng, f64) -> u64) -> Vec<Request> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let any = |place: u64| {
        let id = object(&mut random, place as f64 / A_DAY as f64);
        let size = 500 + fd_core::base::scramble(id) % 1000;
        Request { max_age: -1, ..request(START_MS + place * DAY_SECONDS * 1000 / A_DAY, id, size) }
    };
    (0..30 * A_DAY).map(any).collect()
}

fn fixed_catalogue() -> Vec<Request> {
    month(1, |random, _| (random.random::<f64>().powi(5) * 100_000.0) as u64)
}

/// So many objects are born each day, and each is asked for less as it ages.
fn born_and_fading() -> Vec<Request> {
    month(2, |random, day| {
        let age = random.random::<f64>().powf(-1.5) - 1.0;
        let rank = (random.random::<f64>().powi(3) * 60.0) as u64;
        (((day - 2.0 * age.min(400.0) + 1000.0) * 24.0) as u64) * 60 + rank
    })
}

fn days(log: &[Request], count: u64) -> &[Request] {
    &log[..(count * A_DAY) as usize]
}

struct Measured {
    outcome: Outcome,
    options: Options,
    window: Window,
}

impl Measured {
    fn of(log: &[Request], specs: &[&str], warming: Warming) -> Self {
        let models = specs.iter().map(|spec| spec.parse().unwrap()).collect();
        Self::with(Options { models, ..Options::default() }, log, warming)
    }

    fn with(options: Options, log: &[Request], warming: Warming) -> Self {
        let options = Options { ladder: Some(Ladder::Automatic), ..options };
        let outcome = replayed(&options, log, 10_000);
        let window = Window::warm(measured(&outcome, &options).clock().unwrap(), warming).unwrap();
        Self { outcome, options, window }
    }

    fn last_week(log: &[Request], specs: &[&str]) -> Self {
        Self::of(log, specs, Warming::Seconds(23 * DAY_SECONDS))
    }

    fn warm(&self, spec: &str) -> MissCurve {
        curve(&self.outcome, &self.options, spec).within(&self.window).unwrap()
    }

    fn steady(&self, spec: &str) -> MissCurve {
        self.warm(spec).steady(&self.warm(LRU))
    }

    fn footprint(&self) -> u64 {
        self.outcome.summary.stack_bytes
    }
}

#[track_caller]
fn assert_halves_the_error(forecast: &Answer, warm: &Answer, truth: &Answer, case: &str) {
    assert_eq!(forecast.basis, Basis::Forecast, "{case}");
    for metric in [Metric::Requests, Metric::Bytes] {
        let [forecast_ratio, warm, truth] =
            [forecast, warm, truth].map(|answer| answer.ratio(metric));
        let interval = forecast.ratio_interval(metric).unwrap();
        let case = format!(
            "{case}: {forecast_ratio:.3} in {interval:.3?}, from {warm:.3}, for {truth:.3}"
        );
        println!("{case}");
        assert!((forecast_ratio - truth).abs() <= (warm - truth).abs() / 2.0, "{case}");
        assert!((interval.low..=interval.high).contains(&truth), "{case}");
    }
}

#[test]
fn a_forecast_halves_the_error_of_each_policy_at_twice_the_footprint() {
    let specs = [
        "sieve",
        "s3fifo",
        "nginx,idle=60d",
        "lru,ram=200kB",
        "fifo",
        "lru,admit=2",
        "lru,chance=50%",
    ];
    for (log, moves_on) in [(fixed_catalogue(), false), (born_and_fading(), true)] {
        let short = Measured::of(days(&log, 3), &specs, Warming::Usual);
        let long = Measured::last_week(&log, &specs);
        for spec in [LRU].into_iter().chain(specs) {
            // Each of nginx's objects takes a whole block.
            let size = short.footprint() * if spec.starts_with("nginx") { 8 } else { 2 };
            let [forecast, warm, truth] = [short.steady(spec), short.warm(spec), long.warm(spec)]
                .map(|curve| at(&curve, size));
            if moves_on && spec == "sieve" {
                // It fills with objects whose time has passed, which only the interval allows for.
                assert!(
                    forecast.ratio_interval(Metric::Requests).unwrap().low <= truth.hit_ratio()
                );
                continue;
            }
            assert_halves_the_error(&forecast, &warm, &truth, spec);
        }
    }
}

#[test]
fn it_is_the_warm_answer_where_the_log_fills_the_cache_and_never_falls_with_size() {
    let short = Measured::of(days(&fixed_catalogue(), 3), &[], Warming::Usual);
    let (warm, steady) = (short.warm(LRU), short.steady(LRU));
    let mut least = 0.0;
    for size in (1..400).map(|step| step * short.footprint() / 40) {
        let answer = at(&steady, size);
        assert_eq!(answer == at(&warm, size), !at(&warm, size).is_still_filling(), "{size}");
        assert!(
            answer.hit_ratio() >= least && answer.hit_ratio() >= at(&warm, size).hit_ratio(),
            "{size}"
        );
        least = answer.hit_ratio();
    }
}

#[test]
fn nothing_is_gained_where_traffic_has_saturated_never_repeats_or_expires() {
    let saturated = month(3, |random, _| random.random_range(0..500));
    let never_repeating = month(4, |random, _| random.random());
    let hot_or_new =
        month(
            5,
            |random, _| if random.random() { random.random_range(0..200) } else { random.random() },
        );
    let catalogue = fixed_catalogue();
    let ranges: Vec<_> =
        catalogue.iter().map(|request| Request { is_range: true, bytes: 9, ..*request }).collect();
    for (log, spec) in [
        (&saturated, LRU),
        (&saturated, "fifo"),
        (&never_repeating, LRU),
        (&never_repeating, "s3fifo"),
        (&hot_or_new, LRU),
        (&hot_or_new, "sieve"),
        (&catalogue, "lru,ttl=1h,stale=refetch"),
        (&catalogue, "fifo,ttl=1h,stale=refetch"),
        (&catalogue, "lru,idle=6h"),
        (&catalogue, "lru,max-objects=2000"),
        (&catalogue, "lru,chance=0%"),
        (&ranges, "trafficserver"),
    ] {
        let short = Measured::of(days(log, 3), &[spec], Warming::Usual);
        for size in [2, 5, 100].map(|times| times * short.footprint()) {
            let gain = at(&short.steady(spec), size).hit_ratio_over(&at(&short.warm(spec), size));
            assert!(gain < 1e-3, "{spec}: {gain}");
        }
    }
}

#[test]
fn past_its_reach_it_gains_nothing_and_names_a_longer_log() {
    let short = Measured::of(days(&fixed_catalogue(), 3), &[], Warming::Usual);
    let steady = short.steady(LRU);
    let fleet = Fleet::of_one(&steady);
    let ceiling = fleet.ceiling();
    assert_eq!(at(&steady, 100 * ceiling.cache_bytes()).origin, ceiling.origin);
    let beyond = fleet.reaching(HitTarget::of_requests(ceiling.hit_ratio() + 0.02));
    let reach = beyond.reach.unwrap();
    assert!(beyond.needed_bytes().is_none() && reach.is_at_limit);
    assert!((28.0..32.0).contains(&(reach.seconds / DAY_SECONDS as f64)), "{reach:?}");
    assert!(
        (4.0..10.0).contains(&(reach.log_seconds_needed.unwrap() / DAY_SECONDS as f64)),
        "{reach:?}"
    );

    let within = fleet.reaching(HitTarget::of_requests(ceiling.hit_ratio() - 0.05));
    let (least, _) = within.solution.unwrap().size_interval.unwrap();
    assert!(short.footprint() < least && least < within.needed_bytes().unwrap());
}

#[test]
fn a_parent_is_forecast_behind_small_edges_and_behind_large_ones() {
    for log in [fixed_catalogue(), born_and_fading()] {
        let footprint = Measured::of(days(&log, 3), &[], Warming::Usual).footprint();
        let today = |log: &[Request], after: &str, [edge, parent]: [u64; 2]| -> Costed {
            let sizes = [edge, parent].map(|size| size.to_string());
            let given = [
                ("after", after),
                ("today", &sizes[0]),
                ("today-parent", &sizes[1]),
                ("step", "10MB"),
            ];
            let prices =
                Prices { parent_storage: Some(1.0), origin_transfer: 1.0, ..Prices::default() };
            let list = PriceList { prices, currency: None };
            let spec =
                PlanSettings::from_pairs(given).unwrap().spec(Some(list), Vec::new()).unwrap();
            let requests: Vec<_> =
                log.iter().enumerate().map(|(place, request)| (place % 3, *request)).collect();
            plan_in(Room::AMPLE, Options::default(), &spec, &requests).unwrap().today.unwrap()
        };
        for sizes in [
            [footprint / 20, 2 * footprint],
            [footprint, 2 * footprint],
            [footprint, footprint / 2],
        ] {
            let short = today(days(&log, 3), "2d", sizes);
            let truth = today(&log, "23d", sizes).replayed.unwrap().overall;
            let tiers = short.at_edges.devices.into_iter().chain(short.parent_devices);
            assert_eq!(
                short.overall.devices.unwrap().written_bytes,
                tiers.map(|one| one.written_bytes).sum()
            );
            assert_halves_the_error(
                &short.overall,
                &short.replayed.unwrap().overall,
                &truth,
                &format!("{sizes:?}"),
            );
        }
    }
}

#[test]
fn under_short_ttls_the_bytes_are_forecast_to_fall_and_the_requests_are_not() {
    let log: Vec<_> =
        fixed_catalogue().into_iter().map(|one| Request { max_age: 3600, ..one }).collect();
    let with_ttls = |log: &[Request], warming| {
        let options =
            Options { ttl: true, models: vec![LRU.parse().unwrap()], ..Options::default() };
        Measured::with(options, log, warming)
    };
    let short = with_ttls(days(&log, 3), Warming::Usual);
    let long = with_ttls(&log, Warming::Seconds(23 * DAY_SECONDS));
    let [forecast, warm, truth] = [short.steady(LRU), short.warm(LRU), long.warm(LRU)]
        .map(|curve| at(&curve, 2 * short.footprint()));
    let error = |answer: &Answer| (answer.byte_hit_ratio() - truth.byte_hit_ratio()).abs();
    assert!(error(&forecast) < error(&warm) / 2.0 && forecast.hit_ratio() == warm.hit_ratio());
}

#[test]
fn a_disk_with_admission_is_judged_by_its_writes_in_the_long_run() {
    let log = fixed_catalogue();
    let machine = Machine {
        name: "one".into(),
        monthly: 1.0,
        disk_bytes: 2_000_000,
        ram_bytes: None,
        link_bits_per_second: None,
        writes_per_day: None,
    };
    let writes = |log: &[Request], after: &str, no_forecast: &str| {
        let given = [
            ("after", after),
            ("no-forecast", no_forecast),
            ("edge", "lru,admit=2"),
            ("machines", "given"),
        ];
        let spec =
            PlanSettings::from_pairs(given).unwrap().spec(None, vec![machine.clone()]).unwrap();
        let requests: Vec<_> = log.iter().map(|request| (0, *request)).collect();
        plan_in(Room::AMPLE, Options::default(), &spec, &requests).unwrap().best.machines["0"]
            .writes_per_day
    };
    let truth = writes(&log, "23d", "true");
    let [measured, forecast] =
        ["true", "false"].map(|flag| writes(days(&log, 3), "2d", flag) / truth);
    assert!(measured < 0.5 && (0.85..1.15).contains(&forecast), "{measured}, {forecast}");
}

#[test]
fn the_cliff_of_a_daily_job_is_not_continued() {
    // A quarter of the requests are for objects that never come again, so no cache serves over 75%.
    let log = month(6, |random, day| match random.random_range(0..4) {
        0 => random.random(),
        1 => random.random_range(0..300),
        _ => 1000 + (day.fract() * 500.0) as u64,
    });
    for count in [2, 3, 4] {
        let short = Measured::of(days(&log, count), &[], Warming::Usual);
        let hit_ratio = at(&short.steady(LRU), 10 * short.footprint()).hit_ratio();
        assert!((0.73..0.78).contains(&hit_ratio), "{count} days: {hit_ratio}");
    }
}
