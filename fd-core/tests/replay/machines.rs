//! Plans of machines, and their failures, against sites of naive lists.

use std::collections::BTreeMap;

use fd_core::curve::Basis;
use fd_core::plan::{Costed, Limit, Machine, PARENT};
use fd_core::trace::{Request, Shards};
use itertools::Itertools;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::naive::{Cache, Rules, Verdict};
use crate::plans::{Case, GB, SPAN, START, WARM_PERIODS, case};
use crate::post::Room;

const WARM_START: u64 = START + SPAN / 2;
/// The warm part is three hours.
const WARM_PARTS_IN_A_DAY: f64 = 8.0;

/// The links and the endurance bind in some cases, and not in others.
fn with_machines(seed: u64, edges: usize) -> Case {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut machine = |name: &str, gigabytes: u64| Machine {
        name: name.into(),
        monthly: 25.0 * (gigabytes as f64).powf(0.85) * random.random_range(0.7..1.4),
        disk_bytes: gigabytes * GB,
        ram_bytes: random.random_ratio(1, 2).then_some(2 * GB),
        link_bits_per_second: random.random_ratio(2, 3).then(|| random.random_range(2e8..8e8)),
        writes_per_day: random.random_ratio(2, 3).then(|| random.random_range(8.0..50.0)),
    };
    let mut case =
        Case { machines: vec![machine("small", 9), machine("large", 23)], ..case(seed, edges) };
    // A third of the requests are for objects that never come again, which is where admission pays.
    for (place, (_, request)) in
        case.requests.iter_mut().enumerate().step_by(3).filter(|_| seed.is_multiple_of(2))
    {
        request.id = 10_000 + place as u64;
    }
    case
}

/// What one site has: so many servers of one size and rules.
#[derive(Clone, Debug)]
struct Site {
    rules: Rules,
    count: u64,
    each_bytes: u64,
    machine: Option<Machine>,
}

impl Site {
    fn of_machines(base: &Rules, machine: &Machine, count: u64, adds_admission: bool) -> Self {
        let admit = if adds_admission { 2 } else { base.admit };
        let rules = Rules { ram: machine.ram_bytes, admit, ..base.clone() };
        Self { rules, count, each_bytes: machine.disk_bytes, machine: Some(machine.clone()) }
    }

    fn servers(&self) -> Vec<Cache<'_>> {
        (0..self.count).map(|_| Cache::new(&self.rules, self.each_bytes)).collect()
    }

    fn server_of(&self, request: &Request) -> usize {
        Shards::about(self.count).of(request.id) as usize
    }

    fn serve(&self, requests: &[Request]) -> Vec<(Request, Verdict)> {
        let mut servers = self.servers();
        requests
            .iter()
            .map(|request| (*request, servers[self.server_of(request)].serve(request)))
            .collect()
    }

    fn monthly(&self) -> f64 {
        self.machine.as_ref().unwrap().monthly * self.count as f64
    }

    fn writes_per_day(&self, served: &[(Request, Verdict)], growth: f64) -> f64 {
        let written: u64 = warm(served).map(|verdict| verdict.written_bytes).sum();
        growth * WARM_PARTS_IN_A_DAY * written as f64 / (self.count * self.each_bytes) as f64
    }

    fn is_worn(&self, served: &[(Request, Verdict)], growth: f64) -> bool {
        let most = self.machine.as_ref().unwrap().writes_per_day;
        most.is_some_and(|most| self.writes_per_day(served, growth) > most)
    }

    fn carries(&self, peak: f64, spare: u64) -> bool {
        let link = self.machine.as_ref().unwrap().link_bits_per_second;
        self.count > spare && link.is_none_or(|link| (self.count - spare) as f64 * link >= peak)
    }
}

fn warm(served: &[(Request, Verdict)]) -> impl Iterator<Item = &Verdict> + Clone {
    served.iter().map(|(_, verdict)| verdict).filter(|verdict| verdict.time_ms >= WARM_START * 1000)
}

/// The bits a second of each five minutes that has any, rising.
fn rates(sent: impl Iterator<Item = (u64, u64)>) -> Vec<f64> {
    let by_period =
        sent.map(|(time_ms, bytes)| (time_ms / 300_000, bytes)).into_grouping_map().sum();
    by_period.into_values().sorted().map(|bytes| bytes as f64 * 8.0 / 300.0).collect()
}

fn peak_of_fetches(served: &[(Request, Verdict)]) -> f64 {
    rates(warm(served).map(|verdict| (verdict.time_ms, verdict.origin_bytes))).pop().unwrap_or(0.0)
}

fn misses(edges: &[&[(Request, Verdict)]]) -> Vec<(Request, Verdict)> {
    let all = edges.iter().copied().flatten().filter(|(_, verdict)| !verdict.is_hit);
    all.copied().sorted_by_key(|(request, _)| request.time_ms).collect()
}

fn requests_of(served: &[(Request, Verdict)]) -> Vec<Request> {
    served.iter().map(|(request, _)| *request).collect()
}

impl Case {
    fn requests_at(&self, edge: usize) -> Vec<Request> {
        self.requests.iter().filter(|one| one.0 == edge).map(|one| one.1).collect()
    }

    fn client_peak(&self, edge: usize) -> f64 {
        let sent =
            self.requests_at(edge).into_iter().map(|request| (request.time_ms, request.bytes));
        self.growth * rates(sent).pop().unwrap()
    }

    /// The cost of a month's traffic, and the hit ratio. `at_parent` is what came of the edges' misses.
    fn traffic(
        &self,
        from_edges: &[(Request, Verdict)],
        at_parent: Option<&[(Request, Verdict)]>,
    ) -> [f64; 2] {
        let at_origin = warm(at_parent.unwrap_or(from_edges)).filter(|verdict| !verdict.is_hit);
        let link_bytes: u64 = warm(from_edges)
            .map(|verdict| verdict.origin_bytes)
            .filter(|_| at_parent.is_some())
            .sum();
        let origin_bytes: u64 = at_origin.clone().map(|verdict| verdict.origin_bytes).sum();
        let origin_requests = at_origin.clone().count() as f64;
        let rates = rates(at_origin.map(|verdict| (verdict.time_ms, verdict.origin_bytes)));
        let p95 = rates.iter().rev().nth(WARM_PERIODS / 20).unwrap_or(&0.0);
        let prices = self.prices;
        let of_warm_part = prices.parent_transfer * link_bytes as f64 / 1e9
            + prices.origin_transfer * origin_bytes as f64 / 1e9
            + prices.origin_requests * origin_requests / 1e6;
        let cost = 30.0 * WARM_PARTS_IN_A_DAY * of_warm_part + prices.origin_p95 * p95 / 1e6;
        let asked = self
            .requests
            .iter()
            .filter(|(_, request)| request.time_ms >= WARM_START * 1000)
            .count();
        [self.growth * cost, 1.0 - origin_requests / asked as f64]
    }

    /// Each site that is within its limits and costs at most so much. Admission is tried where a disk wears out.
    fn sites(
        &self,
        base: &Rules,
        requests: &[Request],
        peak: f64,
        spare: u64,
        most: f64,
    ) -> Vec<(Site, Vec<(Request, Verdict)>)> {
        let mut sites = Vec::new();
        for machine in &self.machines {
            for count in 1..=((most / machine.monthly) as u64).min(16) {
                for adds_admission in [false, true] {
                    let site = Site::of_machines(base, machine, count, adds_admission);
                    if !site.carries(peak, spare) {
                        break;
                    }
                    let served = site.serve(requests);
                    if !site.is_worn(&served, self.growth) {
                        sites.push((site, served));
                        break;
                    }
                }
            }
        }
        sites
    }

    /// The cost and the hit ratio of every design that costs at most so much.
    fn every_order(&self, spare: u64, most: f64) -> Vec<[f64; 2]> {
        let of_edge = |edge| {
            self.sites(&self.edge, &self.requests_at(edge), self.client_peak(edge), spare, most)
        };
        let options = (0..self.edges).map(of_edge).collect_vec();
        // No design's traffic costs less than that of one cache which holds everything.
        let unlimited = Site {
            rules: Rules { policy: "lru", ..Rules::default() },
            count: 1,
            each_bytes: 1 << 50,
            machine: None,
        };
        let [least_traffic, _] = self
            .traffic(&unlimited.serve(&self.requests.iter().map(|one| one.1).collect_vec()), None);
        let with_parents = |edges: Vec<&(Site, Vec<_>)>| {
            let machines: f64 = edges.iter().map(|(site, _)| site.monthly()).sum();
            let from_edges = misses(&edges.iter().map(|(_, served)| &served[..]).collect_vec());
            let mut outcomes = vec![(machines, self.traffic(&from_edges, None))];
            let peak = self.growth * peak_of_fetches(&from_edges);
            let left = most - machines - least_traffic;
            for (site, served) in
                self.sites(&self.parent, &requests_of(&from_edges), peak, spare, left)
            {
                outcomes
                    .push((machines + site.monthly(), self.traffic(&from_edges, Some(&served))));
            }
            outcomes
                .into_iter()
                .map(|(machines, [traffic, hits])| [machines + traffic, hits])
                .collect_vec()
        };
        let all = options.iter().map(|sites| sites.iter()).multi_cartesian_product().collect_vec();
        all.into_par_iter().flat_map(with_parents).filter(|[cost, _]| *cost <= most).collect()
    }

    /// The parent comes last, if there is one.
    fn sites_of(&self, design: &Costed) -> Vec<Site> {
        let site = |name: &str, base: &Rules, bytes: u64| match design.machines.get(name) {
            Some(bought) => {
                let machine =
                    self.machines.iter().find(|machine| machine.name == bought.machine).unwrap();
                assert_eq!(bytes, bought.count * machine.disk_bytes);
                Site::of_machines(base, machine, bought.count, bought.adds_admission)
            }
            None => {
                let count = self.shards.count();
                Site {
                    rules: Rules { ram: base.ram.filter(|_| bytes > 0), ..base.clone() },
                    count,
                    each_bytes: bytes / count,
                    machine: None,
                }
            }
        };
        let edges = design.edges.iter().map(|(name, bytes)| site(name, &self.edge, *bytes));
        edges
            .chain(
                (design.parent_bytes > 0).then(|| site(PARENT, &self.parent, design.parent_bytes)),
            )
            .collect()
    }

    fn check_order(&self, design: &Costed, spare: u64) {
        let sites = self.sites_of(design);
        let mut served =
            (0..self.edges).map(|edge| sites[edge].serve(&self.requests_at(edge))).collect_vec();
        let from_edges = misses(&served.iter().map(Vec::as_slice).collect_vec());
        let mut peaks = (0..self.edges).map(|edge| self.client_peak(edge)).collect_vec();
        served.extend(sites.get(self.edges).map(|parent| parent.serve(&requests_of(&from_edges))));
        peaks.push(self.growth * peak_of_fetches(&from_edges));
        let [traffic, hit_ratio] =
            self.traffic(&from_edges, served.get(self.edges).map(Vec::as_slice));
        assert_near(design.monthly_cost(), traffic + sites.iter().map(Site::monthly).sum::<f64>());
        assert_near(design.overall.hit_ratio(), hit_ratio);

        let mut is_within = true;
        let names = design.edges.keys().map(String::as_str).chain([PARENT]);
        for (((name, site), served), peak) in names.zip(&sites).zip(&served).zip(peaks) {
            assert_near(design.machines[name].peak_bits_per_second, peak);
            assert_near(
                design.machines[name].writes_per_day,
                site.writes_per_day(served, self.growth),
            );
            is_within &= site.carries(peak, spare) && !site.is_worn(served, self.growth);
        }
        assert_eq!(design.breach.is_none(), is_within, "{design:?}");
        let ram_hits =
            served.iter().flat_map(|served| warm(served)).filter(|verdict| verdict.is_ram_hit);
        assert_near(
            design.overall.devices.unwrap().ram_hits.unwrap_or(0.0),
            self.growth * ram_hits.count() as f64,
        );
    }

    /// The origin's load in the period that begins with the loss of this edge, or of one of its servers.
    fn after_loss(
        &self,
        sites: &[Site],
        lost_edge: usize,
        lost_server: Option<u64>,
        start: u64,
    ) -> f64 {
        let mut caches = sites.iter().map(Site::servers).collect_vec();
        let mut is_lost = false;
        let mut origin_bytes = 0;
        for (edge, request) in
            self.requests.iter().take_while(|one| one.1.time_ms < (start + 300) * 1000)
        {
            if request.time_ms >= start * 1000 && !std::mem::replace(&mut is_lost, true) {
                let site = &sites[lost_edge];
                lost_server.into_iter().for_each(|server| {
                    caches[lost_edge][server as usize] = Cache::new(&site.rules, site.each_bytes)
                });
            }
            let mut fetched = Some(request.bytes);
            if !(is_lost && *edge == lost_edge && lost_server.is_none()) {
                let verdict = caches[*edge][sites[*edge].server_of(request)].serve(request);
                fetched = (!verdict.is_hit).then_some(verdict.origin_bytes);
            }
            if let Some(parent) = sites.get(self.edges).filter(|_| fetched.is_some()) {
                fetched =
                    Some(caches[self.edges][parent.server_of(request)].serve(request).origin_bytes);
            }
            origin_bytes += fetched.filter(|_| is_lost).unwrap_or(0);
        }
        self.growth * origin_bytes as f64 * 8.0 / 300.0
    }
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-9 * expected.abs(), "{found} for {expected}");
}

#[test]
fn a_plan_of_machines_is_within_a_percent_of_every_order() {
    let mut seen: BTreeMap<&str, usize> = BTreeMap::new();
    for seed in 0..12 {
        let case = with_machines(seed, if seed % 6 == 5 { 3 } else { 2 });
        let spare = u64::from(seed % 4 == 3);
        let plan_for = |goal: &[(&str, &str)]| {
            case.plan(&[goal, &[("survive", "server")][..spare as usize]].concat())
        };
        let plan = plan_for(&[]);
        let others = [&plan.without_parent, &plan.equal_edges, &plan.without_admission];
        plan.scaled
            .iter()
            .chain(others.into_iter().flatten())
            .for_each(|design| case.check_order(design, spare));

        let budget = 1.15 * plan.best.monthly_cost();
        let all = case.every_order(spare, budget);
        let least = |hit_ratio: f64| {
            all.iter().filter(|one| one[1] >= hit_ratio).map(|one| one[0]).fold(budget, f64::min)
        };
        let most_hits = all.iter().map(|one| one[1]).fold(0.0, f64::max);
        let percent = (plan.best.overall.hit_ratio().midpoint(most_hits) * 1000.0).floor() / 10.0;
        let reaching = plan_for(&[("hit-ratio", &format!("{percent}%"))]).best;
        for (design, least) in
            [(&plan.best, least(0.0)), (&reaching, least(percent / 100.0 - 1e-12))]
        {
            assert!(
                design.meets_goal && design.monthly_cost() <= 1.01 * least,
                "seed {seed}: {least} against {:?} for {}",
                design.machines,
                design.monthly_cost()
            );
        }
        let bought = plan_for(&[("budget", &budget.to_string())]).best;
        assert!(bought.meets_goal && bought.overall.hit_ratio() >= 0.99 * most_hits, "seed {seed}");

        let breaks = |limit| {
            plan.scaled
                .iter()
                .filter_map(|design| design.breach.as_ref())
                .any(|breach| breach.limit == limit)
        };
        let kinds = [
            ("a parent", plan.best.parent_bytes > 0),
            ("admission", plan.without_admission.is_some()),
            ("links", breaks(Limit::Link)),
            ("endurance", breaks(Limit::Endurance)),
        ];
        kinds
            .into_iter()
            .for_each(|(kind, is_seen)| *seen.entry(kind).or_default() += usize::from(is_seen));
    }
    assert!(seen.values().all(|count| *count > 0), "{seen:?}");
}

#[test]
fn failures_equal_naive_sites_and_are_near_the_worst_of_all_times() {
    for seed in 0..16 {
        let mut case = match seed % 2 {
            0 => with_machines(seed, 3),
            _ => Case { shards: Shards::about(1 + seed % 3), ..case(seed, 3) },
        };
        case.edge.ram = (seed % 4 == 1).then_some(2 * GB);
        case.prices.parent_transfer /= if seed % 4 < 2 { 20.0 } else { 1.0 };
        let plan = case.plan(&[("min-edge", "12GB")]);
        let sites = case.sites_of(&plan.best);
        let usual = plan.best.overall.warm.unwrap().peak_bits_per_second;
        for (failure, is_of_server) in [(&plan.failures.site, false), (&plan.failures.server, true)]
        {
            let failure = failure.as_ref().unwrap();
            let edge = failure.edge.as_ref().unwrap().parse().unwrap();
            let expected = case.after_loss(&sites, edge, failure.server, failure.start);
            assert_near(failure.origin_peak_bits_per_second, expected.max(usual));

            let servers = |edge: usize| match sites[edge].count {
                count @ 2.. if is_of_server => {
                    (0..count).map(|server| (edge, Some(server))).collect()
                }
                _ => vec![(edge, None)],
            };
            let losses =
                (0..3).flat_map(servers).cartesian_product((WARM_START..START + SPAN).step_by(300));
            let loads = losses
                .par_bridge()
                .map(|((edge, server), start)| case.after_loss(&sites, edge, server, start));
            let worst = loads.reduce(|| 0.0, f64::max);
            assert!(
                failure.origin_peak_bits_per_second >= 0.95 * worst,
                "seed {seed}: {failure:?} for {worst}"
            );
        }
        let served = (0..3).map(|edge| sites[edge].serve(&case.requests_at(edge))).collect_vec();
        let from_edges = case.growth * peak_of_fetches(&served.concat());
        assert_eq!(plan.failures.parent.is_some(), plan.best.parent_bytes > 0);
        plan.failures
            .parent
            .iter()
            .for_each(|failure| assert_near(failure.origin_peak_bits_per_second, from_edges));
    }
}

#[test]
fn slots_and_memory_change_nothing_and_shards_that_divide_a_machine_make_an_estimate() {
    for seed in 0..4 {
        let case = Case { growth: 1.0, ..with_machines(seed, 2) };
        let today = [("today", "4xlarge"), ("today-parent", "2xlarge")];
        let plan = case.plan(&today);
        assert!(case.plan_in(Room { slots: 5, share: 0 }, &today) == plan, "seed {seed}");

        let in_shards = |count| {
            Case { shards: Shards::about(count), growth: 1.0, ..with_machines(seed, 2) }
                .plan(&today)
                .today
                .unwrap()
        };
        let exact = plan.today.unwrap();
        assert_eq!(
            (in_shards(2).overall.origin, in_shards(2).overall.basis),
            (exact.overall.origin, Basis::Simulated)
        );
        let divided = in_shards(3).overall;
        assert!(
            divided.basis == Basis::Estimated
                && divided.hit_ratio_over(&exact.overall).abs() < 0.05,
            "seed {seed}"
        );
    }
}
