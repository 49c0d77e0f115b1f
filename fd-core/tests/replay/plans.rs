//! Plans against an exhaustive search, by two tiers of naive lists.

use std::collections::BTreeMap;

use fd_core::curve::Basis;
use fd_core::plan::{Costed, Goal, Machine, Plan, PlanSettings, PriceList, Prices};
use fd_core::replay::Options;
use fd_core::trace::{Request, Shards};
use fd_core::traffic::Traffic;
use fd_settings::Settings;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::naive::{Cache, Rules, Verdict};
use crate::post::{Room, plan_in};

/// Six hours from a whole hour, so that the warm part is the last 36 periods of five minutes.
pub const START: u64 = 1_700_002_800;
pub const SPAN: u64 = 6 * 3600;
pub const WARM_PERIODS: usize = 36;
pub const GB: u64 = 1_000_000_000;

pub struct Case {
    /// Each with its edge.
    pub requests: Vec<(usize, Request)>,
    pub edges: usize,
    pub edge: Rules,
    pub parent: Rules,
    pub prices: Prices,
    pub growth: f64,
    pub shards: Shards,
    pub machines: Vec<Machine>,
    /// Naive caches know only what the log shows.
    pub forecasts: bool,
}

pub fn case(seed: u64, edges: usize) -> Case {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let count = 1200;
    let request = |place: u64| {
        let edge = (random.random::<f64>().powi(2) * edges as f64) as usize;
        let rank = (random.random::<f64>().powi(2 + edge as i32) * 80.0) as u64;
        // A third of the objects are an edge's own.
        let id = if rank.is_multiple_of(3) { rank + 100 * edge as u64 } else { rank };
        let size = (1 + id * 7919 % 13) * GB / 8;
        let request = Request {
            time_ms: START * 1000 + place * (SPAN * 1000 - 1) / (count - 1),
            id,
            size: size.cast_signed(),
            bytes: size,
            max_age: [-1, 1800][id as usize % 2],
            ..Request::default()
        };
        (edge, request)
    };
    let requests = (0..count).map(request).collect();
    let ttl = random.random_ratio(1, 4);
    let mut rules = || Rules {
        policy: ["lru", "lru", "fifo", "sieve"][random.random_range(0..4)],
        admit: random.random_range(0..3),
        idle_seconds: random.random_ratio(1, 4).then_some(3600),
        ttl,
        ..Rules::default()
    };
    let [edge, parent] = [rules(), rules()];
    let mut price = |usual: f64| usual * 2_f64.powf(random.random_range(-1.5..1.5));
    let prices = Prices {
        edge_storage: price(40_000.0),
        parent_storage: Some(price(25_000.0)),
        parent_transfer: price(0.02),
        parent_requests: 0.0,
        origin_transfer: price(0.03),
        origin_requests: price(10_000.0),
        origin_p95: price(3.0),
    };
    Case {
        requests,
        edges,
        edge,
        parent,
        prices,
        growth: [1.0, 1.5][seed as usize % 2],
        shards: Shards::ONE,
        machines: Vec::new(),
        forecasts: false,
    }
}

impl Case {
    pub fn plan(&self, more: &[(&str, &str)]) -> Plan {
        self.plan_in(Room::AMPLE, more)
    }

    pub fn plan_in(&self, room: Room, more: &[(&str, &str)]) -> Plan {
        let growth = format!("{}x", self.growth);
        let given = [self.edge.spec(), self.parent.spec(), growth, (!self.forecasts).to_string()];
        let pairs = ["edge", "parent", "growth", "no-forecast"]
            .into_iter()
            .zip(given.iter().map(String::as_str));
        let settings = PlanSettings::from_pairs(pairs.chain(more.iter().copied())).unwrap();
        let spec = settings
            .spec(Some(PriceList { prices: self.prices, currency: None }), self.machines.clone())
            .unwrap();
        let options = Options { ttl: self.edge.ttl, shards: self.shards, ..Options::default() };
        plan_in(room, options, &spec, &self.requests).unwrap()
    }

    /// Each shard is a cache of its own. No two requests are simultaneous, so their times give their order.
    fn serve(&self, rules: &Rules, requests: &[Request], size: u64) -> Vec<Verdict> {
        let of_shard = |shard: u64| {
            let own = requests.iter().filter(|request| self.shards.of(request.id) == shard);
            crate::naive::serve(
                rules,
                &own.copied().collect::<Vec<_>>(),
                size / self.shards.count(),
            )
        };
        let mut verdicts: Vec<_> = (0..self.shards.count()).flat_map(of_shard).collect();
        verdicts.sort_by_key(|verdict| verdict.time_ms);
        verdicts
    }

    fn at_edge(&self, edge: usize, size: u64) -> Vec<(Request, Verdict)> {
        let own: Vec<_> =
            self.requests.iter().filter(|one| one.0 == edge).map(|one| one.1).collect();
        if size == 0 {
            let passed_on = |request: &Request| Verdict {
                time_ms: request.time_ms,
                is_hit: false,
                origin_bytes: request.bytes,
                fetched_ms: request.time_ms,
                ..Verdict::default()
            };
            return own.iter().map(|request| (*request, passed_on(request))).collect();
        }
        own.iter().copied().zip(self.serve(&self.edge, &own, size)).collect()
    }

    /// The monthly cost and the hit ratio, where the edges have this much in all and did this.
    fn outcome(
        &self,
        edge_bytes: u64,
        at_edges: &[&[(Request, Verdict)]],
        parent: u64,
    ) -> [f64; 2] {
        let mut misses: Vec<_> =
            at_edges.concat().into_iter().filter(|(_, verdict)| !verdict.is_hit).collect();
        misses.sort_by_key(|(request, _)| request.time_ms);
        let (requests, from_edges): (Vec<_>, Vec<_>) = misses.into_iter().unzip();
        let at_origin = if parent > 0 {
            self.serve(&self.parent, &requests, parent)
        } else {
            from_edges.clone()
        };

        let warm_ms = (START + SPAN / 2) * 1000;
        let warm = |verdicts: &[Verdict]| {
            verdicts
                .iter()
                .filter(|one| one.time_ms >= warm_ms && !one.is_hit)
                .copied()
                .collect::<Vec<_>>()
        };
        let gigabytes = |verdicts: &[Verdict]| {
            warm(verdicts).iter().map(|one| one.origin_bytes as f64 / 1e9).sum::<f64>()
        };
        let mut by_period = [0; WARM_PERIODS];
        for verdict in warm(&at_origin) {
            by_period[(verdict.time_ms - warm_ms) as usize / 300_000] += verdict.origin_bytes;
        }
        by_period.sort_unstable();
        let p95_megabits = by_period[WARM_PERIODS - 2] as f64 * 8.0 / 300.0 / 1e6;
        let origin_requests = warm(&at_origin).len() as f64;

        let Prices {
            edge_storage,
            parent_storage,
            parent_transfer,
            origin_transfer,
            origin_p95,
            ..
        } = self.prices;
        let storage = (edge_storage * edge_bytes as f64 + parent_storage.unwrap() * parent as f64)
            / 2_f64.powi(40);
        let link = if parent > 0 { parent_transfer * gigabytes(&from_edges) } else { 0.0 };
        let in_three_hours = link
            + origin_transfer * gigabytes(&at_origin)
            + self.prices.origin_requests * origin_requests / 1e6;
        let asked = self.requests.iter().filter(|(_, request)| request.time_ms >= warm_ms).count();
        [
            storage + self.growth * (240.0 * in_three_hours + origin_p95 * p95_megabits),
            1.0 - origin_requests / asked as f64,
        ]
    }

    fn check_figures(&self, design: &Costed) {
        let at_edges: Vec<_> = design
            .edges
            .values()
            .enumerate()
            .map(|(edge, size)| self.at_edge(edge, *size))
            .collect();
        let at_edges: Vec<_> = at_edges.iter().map(Vec::as_slice).collect();
        let [cost, hit_ratio] = self.outcome(design.edge_bytes(), &at_edges, design.parent_bytes);
        assert!((design.monthly_cost() / cost - 1.0).abs() < 1e-12, "{cost}: {design:?}");
        assert!((design.overall.hit_ratio() - hit_ratio).abs() < 1e-12, "{hit_ratio}: {design:?}");
    }

    /// The outcome of every design whose sizes are among these, by its edges and then its parent.
    fn every_design(&self, sizes: &[u64]) -> BTreeMap<Vec<u64>, [f64; 2]> {
        let served: Vec<Vec<_>> = (0..self.edges)
            .map(|edge| sizes.iter().map(|size| self.at_edge(edge, *size)).collect())
            .collect();
        let design = |number: usize| {
            let places: Vec<_> = (0..=self.edges as u32)
                .map(|digit| number / sizes.len().pow(digit) % sizes.len())
                .collect();
            let design: Vec<_> = places.iter().map(|place| sizes[*place]).collect();
            let at_edges: Vec<_> =
                served.iter().zip(&places).map(|(served, place)| &served[*place][..]).collect();
            let outcome =
                self.outcome(design[..self.edges].iter().sum(), &at_edges, design[self.edges]);
            (design, outcome)
        };
        (0..sizes.len().pow(self.edges as u32 + 1)).into_par_iter().map(design).collect()
    }
}

fn check_against_every_design(seed: u64, edges: usize, step: u64, has_step: bool) {
    let case = case(seed, edges);
    let all = case.every_design(
        &(0..=(96 * GB).div_ceil(step)).map(|steps| steps * step).collect::<Vec<_>>(),
    );
    let least = |passes: &dyn Fn(&[u64], f64) -> bool| {
        all.iter()
            .filter(|(design, [_, hits])| passes(design, *hits))
            .map(|(_, [cost, _])| *cost)
            .reduce(f64::min)
            .unwrap()
    };
    let step = step.to_string();
    let plan = |goal: &[(&str, &str)]| {
        case.plan(&[goal, &[("step", &*step)][..usize::from(has_step)]].concat())
    };
    let check = |what: &str, design: &Costed, least: f64| {
        case.check_figures(design);
        assert!(
            design.meets_goal && design.monthly_cost() <= 1.01 * least,
            "seed {seed}, {what}: {least} against {design:?}"
        );
    };

    let cheapest = plan(&[("today", "7GB"), ("today-parent", "11GB")]);
    check("any", &cheapest.best, least(&|_, _| true));
    check(
        "no parent",
        cheapest.without_parent.as_ref().unwrap(),
        least(&|design, _| design[edges] == 0),
    );
    check(
        "equal",
        cheapest.equal_edges.as_ref().unwrap(),
        least(&|design, _| design[..edges].iter().all(|size| *size == design[0])),
    );
    cheapest.scaled.iter().chain(&cheapest.today).for_each(|design| case.check_figures(design));

    let ceiling = all.values().map(|[_, hits]| *hits).fold(0.0, f64::max);
    let target = cheapest.best.overall.hit_ratio().min(ceiling).midpoint(ceiling) - 0.001;
    let target = format!("{:.1}%", 100.0 * target);
    let reaching = plan(&[("hit-ratio", &target)]);
    let Goal::Reach(target) = reaching.spec.goal else { panic!() };
    check("target", &reaching.best, least(&|_, hits| hits >= target.ratio - 1e-12));

    let budget = 1.1 * cheapest.best.monthly_cost();
    let bought = plan(&[("budget", &budget.to_string())]).best;
    let most =
        all.values().filter(|[cost, _]| *cost <= budget).map(|[_, hits]| *hits).fold(0.0, f64::max);
    case.check_figures(&bought);
    assert!(
        bought.monthly_cost() <= budget && bought.overall.hit_ratio() >= 0.99 * most,
        "seed {seed}: {most} against {bought:?}"
    );
}

#[test]
fn a_plan_of_two_edges_is_within_a_percent_of_every_design() {
    for seed in 0..8 {
        check_against_every_design(seed, 2, 6 * GB, seed % 4 < 2);
    }
}

#[test]
fn an_edge_with_no_storage_fetches_only_the_part_that_its_client_takes() {
    for seed in 0..4 {
        let mut case = case(seed, 2);
        for (_, request) in case.requests.iter_mut().filter(|(edge, _)| *edge == 1) {
            request.bytes /= 50;
        }
        for parent in ["0", "11GB"] {
            let plan = case.plan(&[("today", "0"), ("today-parent", parent)]);
            let today = plan.today.unwrap();
            case.check_figures(&today);
            case.check_figures(&plan.best);
            assert_eq!(today.at_edges.byte_hit_ratio(), 0.0);
            assert_eq!(plan.best.edges["1"], 0, "seed {seed}");
        }
    }
}

#[test]
fn a_plan_of_three_edges_is_within_a_percent_of_every_design() {
    for seed in 8..14 {
        check_against_every_design(seed, 3, 14 * GB, seed % 4 < 2);
    }
}

#[test]
fn a_plan_in_shards_has_the_figures_of_naive_sites() {
    for seed in 0..8 {
        let case = Case { shards: Shards::about(2 + seed % 3), ..case(seed, 3) };
        let plan = case.plan(&[("today", "7GB"), ("today-parent", "11GB")]);
        let others = [&plan.today, &plan.without_parent, &plan.equal_edges].into_iter().flatten();
        for design in plan.scaled.iter().chain(others) {
            case.check_figures(design);
            assert!(design.monthly_cost() >= plan.best.monthly_cost(), "seed {seed}");
        }
    }
}

#[test]
fn slots_and_memory_change_nothing_in_a_plan() {
    for seed in 0..4 {
        let case = Case { shards: Shards::about(1 + seed % 2), ..case(seed, 3) };
        let today = [("today", "7GB"), ("today-parent", "11GB")];
        assert!(
            case.plan_in(Room { slots: 5, share: 0 }, &today) == case.plan(&today),
            "seed {seed}"
        );
    }
}

#[test]
fn a_parent_in_shards_gets_the_room_that_its_largest_objects_need() {
    let mut case = Case { shards: Shards::about(64), ..case(1, 2) };
    case.prices = Prices {
        edge_storage: 4000.0,
        parent_storage: Some(40.0),
        origin_transfer: 0.05,
        ..Prices::default()
    };
    let plan = case.plan(&[]);
    let known = case.plan(&[("today", "0"), ("today-parent", "512GB")]).today.unwrap();
    assert!(plan.best.monthly_cost() <= 1.01 * known.monthly_cost(), "{:?}", plan.best);
}

impl Case {
    /// What reaches the parent and the origin in the warm part, where each miss of an edge is answered at once.
    fn through_both_tiers(&self, design: &Costed) -> [Traffic<f64>; 2] {
        let site = |rules, size: u64| -> Vec<_> {
            (0..self.shards.count())
                .map(|_| Cache::new(rules, size / self.shards.count()))
                .collect()
        };
        let sizes: Vec<_> = design.edges.values().copied().collect();
        let mut edges: Vec<_> = sizes.iter().map(|size| site(&self.edge, *size)).collect();
        let mut parent = site(&self.parent, design.parent_bytes);
        let obeys_age = self.edge.age_header == Some(true) && self.parent.age_header != Some(false);
        let mut sums = [Traffic::default(); 2];
        for (edge, request) in &self.requests {
            let shard = self.shards.of(request.id) as usize;
            let at_edge = edges[*edge][shard].serve(request);
            if at_edge.is_hit {
                continue;
            }
            let bytes = if sizes[*edge] == 0 { request.bytes } else { at_edge.origin_bytes };
            let is_range = request.is_range && (sizes[*edge] == 0 || self.edge.passes_ranges);
            let mut from_origin = Some(bytes);
            if design.parent_bytes > 0 {
                let in_parent = parent[shard].serve(&Request { bytes, is_range, ..*request });
                from_origin = (!in_parent.is_hit).then_some(in_parent.origin_bytes);
                if obeys_age {
                    edges[*edge][shard].backdate(request, in_parent.fetched_ms);
                }
            }
            for (sum, bytes) in sums.iter_mut().zip([Some(bytes), from_origin]) {
                if let Some(bytes) = bytes.filter(|_| request.time_ms >= (START + SPAN / 2) * 1000)
                {
                    *sum += Traffic { requests: 1.0, bytes: bytes as f64 };
                }
            }
        }
        sums
    }
}

#[test]
fn expiry_ranges_indexes_and_the_age_header_equal_two_naive_tiers() {
    let mut changed_by_age = 0;
    for seed in 0..40 {
        let mut case = Case { shards: Shards::about(1 + seed % 2), growth: 1.0, ..case(seed, 3) };
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        for (_, request) in &mut case.requests {
            request.is_range = random.random_ratio(1, 4);
            request.bytes /= if request.is_range { 10 } else { 1 };
        }
        for rules in [&mut case.edge, &mut case.parent] {
            rules.ttl_seconds = [None, Some(900), Some(2500)][random.random_range(0..3)];
            rules.refetches = random.random();
            rules.passes_ranges = random.random();
            rules.max_objects = random.random_ratio(1, 3).then_some(15);
            rules.age_header =
                [None, Some(true), Some(true), Some(false)][random.random_range(0..4)];
        }
        case.prices.parent_requests = 5000.0;
        let plan = case.plan(&[("today", "17GB"), ("today-parent", "40GB")]);
        for design in plan.scaled.iter().chain(&plan.today) {
            let expected = case.through_both_tiers(design);
            assert_eq!([design.at_edges.origin, design.overall.origin], expected, "seed {seed}");
            let to_parent = if design.parent_bytes > 0 { expected[0].requests } else { 0.0 };
            let cost = 5000.0 * 240.0 * to_parent / 1e6;
            assert!((design.cost.parent_requests - cost).abs() < 1e-6, "seed {seed}");
        }
        let today = plan.today.unwrap();
        case.edge.age_header = None;
        changed_by_age += usize::from(case.through_both_tiers(&today)[0] != today.at_edges.origin);
    }
    assert!(changed_by_age >= 5, "{changed_by_age}");
}

#[test]
fn a_forecast_plan_keeps_the_figures_of_its_replay() {
    let mut forecasts = 0;
    for seed in 0..6 {
        let mut case = Case { forecasts: true, growth: 1.0, ..case(seed, 2) };
        (case.edge.idle_seconds, case.parent.idle_seconds) = (None, None);
        // A catalogue that drifts leaves the larger caches still filling.
        for (place, (_, request)) in case.requests.iter_mut().enumerate() {
            request.id += 1300 * (place as u64 * 7919 % 17 * (request.id % 3) / 4);
        }
        let plan = case.plan(&[("today", "900GB"), ("today-parent", "900GB")]);
        for design in plan.scaled.iter().chain(&plan.today) {
            case.check_figures(design.replayed.as_ref().unwrap());
            forecasts += usize::from(design.overall.basis == Basis::Forecast);
        }
    }
    assert!(forecasts >= 6, "{forecasts}");
}

#[test]
fn each_edge_gets_its_least_size_and_hit_ratio_within_a_percent_of_every_design() {
    for seed in 0..6 {
        let mut case = case(seed, 2);
        case.prices.edge_storage *= 8.0;
        let sizes: Vec<_> = (0..=16).map(|steps| steps * 6 * GB).collect();
        let all = case.every_design(&sizes);
        let hit_ratio = |edge: usize, size: u64| {
            let verdicts = case.at_edge(edge, size);
            let warm =
                verdicts.iter().filter(|(request, _)| request.time_ms >= (START + SPAN / 2) * 1000);
            warm.clone().filter(|(_, verdict)| verdict.is_hit).count() as f64 / warm.count() as f64
        };
        let least_ratio = (80.0 * hit_ratio(0, 96 * GB).min(hit_ratio(1, 96 * GB))).floor();
        let passing = [0, 1].map(|edge| {
            Vec::from_iter(
                sizes.iter().filter(|size| 100.0 * hit_ratio(edge, **size) >= least_ratio),
            )
        });
        let check = |flag: (&str, &str), passes: &dyn Fn(usize, u64) -> bool| {
            let best = case.plan(&[("step", "6GB"), flag]).best;
            let is_allowed = |design: &[u64]| passes(0, design[0]) && passes(1, design[1]);
            let allowed = all.iter().filter(|(design, _)| is_allowed(design));
            let least = allowed.map(|(_, [cost, _])| *cost).reduce(f64::min).unwrap();
            assert!(
                best.meets_goal && is_allowed(&Vec::from_iter(best.edges.values().copied())),
                "seed {seed}"
            );
            assert!(best.monthly_cost() <= 1.01 * least, "seed {seed}: {least} against {best:?}");
            assert!(
                case.plan(&[("step", "6GB")]).best.monthly_cost() < least,
                "seed {seed}: it must bind"
            );
        };
        check(("min-edge", "20GB"), &|_, size| size >= 20 * GB);
        check(("min-edge-hit-ratio", &format!("{least_ratio}%")), &|edge, size| {
            passing[edge].contains(&&size)
        });
    }
}

#[test]
fn a_catalogue_that_doubles_with_its_traffic_needs_twice_the_storage_for_twice_the_cost() {
    let once = Case { growth: 1.0, ..case(2, 2) }.plan(&[("step", "3GB")]).best;
    let twice = Case { growth: 2.0, ..case(2, 2) }
        .plan(&[("step", "6GB"), ("catalogue-growth", "2x")])
        .best;
    assert!(once.total_bytes() > 0 && twice.total_bytes() == 2 * once.total_bytes());
    assert!((twice.monthly_cost() / once.monthly_cost() - 2.0).abs() < 1e-9);
    assert_eq!((once.overall.basis, twice.overall.basis), (Basis::Simulated, Basis::Estimated));
}
