//! Plans of logs that are searched by a sample, against a slow optimiser that sees every request.
//!
//! The optimiser shares no code with the planner. It prices LRU caches by stack distances from a Fenwick
//! tree, which gives the best parent for any edges, and moves the edges by a pattern search.

use fd_core::plan::{PlanSettings, PriceList, Prices};
use fd_core::replay::Options;
use fd_core::trace::Request;
use fd_settings::Settings;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::post::{Room, plan_in};

const MIDNIGHT: u64 = 1_700_006_400;
const DAY: u64 = 86_400;
/// A log has four days, so its warm part is the last two.
const WARM_START: u64 = MIDNIGHT + 2 * DAY;
const WARM_PERIODS: usize = 576;
const CATALOGUE: usize = 60_000;
const MB: f64 = 1e6;

#[derive(Clone, Copy)]
struct Line {
    second: u64,
    edge: usize,
    object: usize,
    size: u64,
}

struct Case {
    lines: Vec<Line>,
    edges: usize,
    prices: Prices,
    /// Each line's stack distance at its edge.
    distances: Vec<u64>,
}

impl Case {
    /// Every second seed has edges with objects of their own, every third prices the 95th percentile,
    /// and every fifth has no parent.
    fn new(seed: u64, requests: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let edges = random.random_range(3..8);
        let own_shares: Vec<f64> = (0..edges)
            .map(|_| if seed % 2 == 1 && random.random_bool(0.4) { 0.9 } else { 0.0 })
            .collect();
        let skews: Vec<f64> = (0..edges).map(|_| random.random_range(1.5..5.0)).collect();
        let peak_hours: Vec<f64> = (0..edges).map(|_| random.random_range(0.0..24.0)).collect();
        let mut lines = Vec::new();
        for step in 0..2 * requests {
            let second = MIDNIGHT + step * 4 * DAY / (2 * requests);
            let edge = (random.random::<f64>().powf(1.5) * edges as f64) as usize;
            let phase =
                ((second % DAY) as f64 / 3600.0 - peak_hours[edge]) / 24.0 * std::f64::consts::TAU;
            if !random.random_bool(0.5 + 0.4 * phase.cos()) {
                continue;
            }
            let rank = (random.random::<f64>().powf(skews[edge]) * CATALOGUE as f64) as usize;
            let object =
                rank + CATALOGUE * if random.random_bool(own_shares[edge]) { 1 + edge } else { 0 };
            let size = (MB * (0.1 + (object * 7919 % 100) as f64 / 50.0).powi(2)) as u64;
            lines.push(Line { second, edge, object, size });
        }
        let mut price = |usual: f64| usual * 2_f64.powf(random.random_range(-1.5..1.5));
        let prices = Prices {
            edge_storage: price(2000.0),
            parent_storage: Some(price(1500.0)).filter(|_| seed % 5 != 4),
            parent_transfer: price(0.01),
            parent_requests: 0.0,
            origin_transfer: price(if seed % 3 == 2 { 0.01 } else { 0.04 }),
            origin_requests: price(2.0),
            origin_p95: if seed % 3 == 2 { price(8.0) } else { 0.0 },
        };
        let mut distances = vec![0; lines.len()];
        for edge in 0..edges {
            let own: Vec<_> = (0..lines.len()).filter(|index| lines[*index].edge == edge).collect();
            let of_edge =
                stack_distances(&own.iter().map(|index| lines[*index]).collect::<Vec<_>>());
            own.iter().zip(of_edge).for_each(|(index, distance)| distances[*index] = distance);
        }
        Self { lines, edges, prices, distances }
    }

    /// The monthly cost of these edges with each of the rising sizes of a parent, where 0 is none.
    fn costs(&self, sizes: &[u64], parents: &[u64]) -> Vec<f64> {
        let misses = self
            .lines
            .iter()
            .zip(&self.distances)
            .filter(|(line, distance)| **distance > sizes[line.edge]);
        let misses: Vec<_> = misses.map(|(line, _)| *line).collect();
        // A line is with the first parent that it hits in.
        let mut first_hits = vec![([0_u64; WARM_PERIODS], 0_u64); parents.len() + 1];
        for (line, distance) in misses
            .iter()
            .zip(stack_distances(&misses))
            .filter(|(line, _)| line.second >= WARM_START)
        {
            let (bytes, requests) =
                &mut first_hits[parents.partition_point(|size| *size < distance)];
            bytes[((line.second - WARM_START) / 300) as usize] += line.size;
            *requests += 1;
        }
        let from_edges: u64 = first_hits.iter().flat_map(|(bytes, _)| bytes).sum();
        let mut at_origin = ([0_u64; WARM_PERIODS], 0);
        let mut costs = Vec::new();
        for (parent, (bytes, requests)) in parents.iter().zip(&first_hits[1..]).rev() {
            at_origin.0.iter_mut().zip(bytes).for_each(|(sum, more)| *sum += more);
            at_origin.1 += requests;
            let mut by_period = at_origin.0;
            let (_, p95, _) = by_period.select_nth_unstable(WARM_PERIODS - 1 - WARM_PERIODS / 20);
            let Prices {
                edge_storage,
                parent_storage,
                parent_transfer,
                parent_requests: _,
                origin_transfer,
                origin_requests,
                origin_p95,
            } = self.prices;
            let storage = edge_storage * sizes.iter().sum::<u64>() as f64
                + parent_storage.unwrap_or(0.0) * *parent as f64;
            let in_two_days = parent_transfer
                * if *parent > 0 { from_edges as f64 / 1e9 } else { 0.0 }
                + origin_transfer * at_origin.0.iter().sum::<u64>() as f64 / 1e9
                + origin_requests * at_origin.1 as f64 / 1e6;
            costs.push(
                storage / 2_f64.powi(40)
                    + 15.0 * in_two_days
                    + origin_p95 * *p95 as f64 * 8.0 / 300.0 / 1e6,
            );
        }
        costs.reverse();
        costs
    }

    /// The least cost that it finds from these edges.
    fn optimise(&self, mut sizes: Vec<u64>) -> f64 {
        let ladder = (0..160).map(|step| (100.0 * MB * 1.06_f64.powi(step)) as u64);
        let parents: Vec<_> = [0]
            .into_iter()
            .chain(ladder.filter(|_| self.prices.parent_storage.is_some()))
            .collect();
        let least =
            |sizes: &[u64]| self.costs(sizes, &parents).into_iter().fold(f64::MAX, f64::min);
        let mut cost = least(&sizes);
        for factor in [4.0, 2.0, 1.4, 1.15] {
            loop {
                let before = cost;
                for edge in 0..self.edges {
                    let size = (sizes[edge] as f64).max(100.0 * MB);
                    let far: &[f64] = if factor == 4.0 { &[0.0, 1e4 * MB, 1e5 * MB] } else { &[] };
                    for wanted in [size * factor, size / factor].iter().chain(far) {
                        let mut other = sizes.clone();
                        other[edge] = *wanted as u64;
                        let of_other = least(&other);
                        if of_other < cost {
                            (cost, sizes) = (of_other, other);
                        }
                    }
                }
                if cost > 0.999 * before {
                    break;
                }
            }
        }
        cost
    }
}

fn stack_distances(lines: &[Line]) -> Vec<u64> {
    let mut tree = vec![0_u64; lines.len() + 1];
    let mut last_places = vec![0; 9 * CATALOGUE];
    let mut total = 0;
    let distance = |(place, line): (usize, &Line)| {
        let old = std::mem::replace(&mut last_places[line.object], place);
        let below = std::iter::successors(Some(old), |node| Some(node & node.wrapping_sub(1)));
        let older: u64 = below.take_while(|node| *node > 0).map(|node| tree[node]).sum();
        for (mut node, change) in [(old, line.size.wrapping_neg()), (place, line.size)] {
            while (1..tree.len()).contains(&node) {
                tree[node] = tree[node].wrapping_add(change);
                node += node & node.wrapping_neg();
            }
        }
        total += if old == 0 { line.size } else { 0 };
        if old == 0 { u64::MAX } else { total - older + line.size }
    };
    (1..).zip(lines).map(distance).collect()
}

/// How many times the least that the optimiser finds the plan costs.
fn excess(seed: u64, requests: u64) -> f64 {
    let case = Case::new(seed, requests);
    let request = |(tiebreak, line): (i64, &Line)| {
        let (time_ms, id) = (line.second * 1000, line.object as u64);
        let size = line.size.cast_signed();
        (
            line.edge,
            Request {
                time_ms,
                id,
                size,
                bytes: line.size,
                tiebreak,
                max_age: -1,
                ..Request::default()
            },
        )
    };
    let requests: Vec<_> = (0..).zip(&case.lines).map(request).collect();
    let spec = PlanSettings::from_pairs([("after", "2d"), ("no-forecast", "true")])
        .unwrap()
        .spec(Some(PriceList { prices: case.prices, currency: None }), Vec::new())
        .unwrap();
    let best = plan_in(Room::AMPLE, Options::default(), &spec, &requests).unwrap().best;
    let sizes: Vec<_> = best.edges.values().copied().collect();
    let cost = case.costs(&sizes, &[best.parent_bytes])[0];
    assert!(
        (best.monthly_cost() / cost - 1.0).abs() < 2e-3,
        "seed {seed}: {cost} against {best:?}"
    );
    let least = case.optimise(sizes.clone()).min(case.optimise(vec![0; case.edges]));
    println!(
        "seed {seed}: {:.4} times {least:.1}, with {sizes:?} and {}",
        cost / least,
        best.parent_bytes
    );
    cost / least
}

#[test]
fn a_plan_from_a_search_on_a_sample_is_within_two_percent_of_the_optimiser() {
    assert!(excess(5, 320_000) <= 1.02);
}

#[test]
#[ignore = "takes minutes; see docs/development.md"]
fn twenty_large_plans_are_within_two_percent_of_the_optimiser() {
    let all: Vec<_> = (0..20).into_par_iter().map(|seed| excess(seed, 1_000_000)).collect();
    assert!(all.iter().all(|excess| *excess <= 1.02), "{all:?}");
}
