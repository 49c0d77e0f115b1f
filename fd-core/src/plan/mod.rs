//! The cheapest sizes for some edges, and for one parent that gets their misses.
//!
//! A [`Recorder`] holds the requests as a [`Trace`]. The `search` replays designs through the `tiers`,
//! and prices the `warm` part of each. So every figure of a [`Plan`] is from a replay of that very design.

mod brief;
mod grid;
mod prices;
mod search;
mod tiers;
mod trace;
mod warm;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::brief::{BadBrief, Brief, Goal, PlanSettings};
pub use self::prices::{Cost, Prices, Usage};
use self::search::{Design, Search, Traffic, ratio};
use self::trace::MAX_EDGES;
pub use self::trace::{Recorder, Trace, most_memory};
use self::warm::{Load, Warm};
use crate::analysis::origin::Fetches;
use crate::forecast::{Moment, periods_in_a_moment};
use crate::outcome::ReplayError;
use crate::sizing::Metric;
use crate::text::quoted;

/// The best design is also replayed with all its sizes multiplied by each of these.
const SCALES: [f64; 11] = [0.125, 0.25, 0.5, 0.67, 0.8, 1.0, 1.25, 1.5, 2.0, 4.0, 8.0];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// If it does not meet the goal, no design does, and this comes nearest.
    #[serde(flatten)]
    pub best: Costed,
    pub brief: Brief,
    /// The warm part's first Unix second, and its length.
    pub warm_start: u64,
    pub warm_seconds: u64,
    pub origin_period_seconds: u64,
    /// Of each edge, in the best design.
    pub edge_traffic: BTreeMap<String, EdgeTraffic>,
    /// `None` if no parent was considered.
    pub without_parent: Option<Costed>,
    pub equal_edges: Option<Costed>,
    pub today: Option<Costed>,
    /// The best design with less storage and with more, by rising size.
    pub scaled: Vec<Costed>,
    /// For each of those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub over_time: Vec<Vec<Moment>>,
}

/// A design, and what it does in the warm part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Costed {
    pub edges: BTreeMap<String, u64>,
    /// 0 if it has no parent.
    pub parent_bytes: u64,
    pub monthly_cost: f64,
    pub cost: Cost,
    pub meets_goal: bool,
    /// What both tiers keep from the origin.
    pub hit_ratio: f64,
    pub byte_hit_ratio: f64,
    pub edge_hit_ratio: f64,
    pub edge_byte_hit_ratio: f64,
    pub origin_bits_per_second: f64,
    pub origin_p95_bits_per_second: f64,
    pub origin_peak_bits_per_second: f64,
    /// Whether the parent, or the edges with most of the requests, had not filled when the warm part began.
    pub still_filling: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EdgeTraffic {
    pub requests: u64,
    pub hit_ratio: f64,
    pub byte_hit_ratio: f64,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    #[error("a plan has at most {MAX_EDGES} edges; join some with --groups")]
    TooManyEdges,
    #[error("a plan's edges must all be sampled at one rate")]
    SeveralRates,
    #[error(
        "the warm part has under 5% of the requests, too few to price a month by. Begin it earlier with \
         --after or --prewarm, or leave out stray late lines with --end-time"
    )]
    NoWarmPart,
    #[error("--today names {name}, which is no edge; the edges are {known}")]
    NoSuchEdge { name: String, known: String },
    #[error("--today has no size for the edge {0}; a size with no name is for all the others")]
    NoSizeToday(String),
    #[error(transparent)]
    Replay(#[from] ReplayError),
}

impl Costed {
    pub fn edge_bytes(&self) -> u64 {
        self.edges.values().copied().fold(0, u64::saturating_add)
    }

    pub fn total_bytes(&self) -> u64 {
        self.edge_bytes().saturating_add(self.parent_bytes)
    }
}

impl Plan {
    pub fn search(trace: &Trace, brief: &Brief) -> Result<Self, PlanError> {
        let today = todays_design(trace, brief)?;
        let warm = Warm::of(trace, brief.after_seconds)?;
        let mut search = Search::new(trace, &warm, brief);
        search.run()?;

        // One of the scaled designs may turn out to be better, and is then scaled in its turn.
        let mut best = Design { edges: Vec::new(), parent: 0 };
        let mut scaled = Vec::new();
        while let Some((better, _)) = search.best(|_| true).filter(|(design, _)| *design != best) {
            best = better;
            let mut designs = SCALES.map(|factor| search.scaled(&best, factor)).to_vec();
            designs.dedup();
            scaled.clear();
            for design in designs {
                let (costed, load, traffic) = search.replay(trace, &design)?;
                search.keep(design, &traffic);
                scaled.push((costed, over_time(&warm, &load, brief.growth)));
            }
        }

        let without_parent = search.best(|design| brief.parent.is_some() && design.parent == 0);
        let equal_edges = search.best(|design| {
            design.edges.len() > 1 && design.edges.iter().all(|size| *size == design.edges[0])
        });
        let runs = search.tiers.runs(&best.edges);
        let edge_traffic =
            trace.edges.iter().zip(runs).zip(&warm.of_edges).map(|((edge, run), demand)| {
                let traffic = EdgeTraffic {
                    requests: demand.requests,
                    hit_ratio: ratio(run.fetched, *demand, Metric::Requests),
                    byte_hit_ratio: ratio(run.fetched, *demand, Metric::Bytes),
                };
                (edge.name.clone(), traffic)
            });
        let edge_traffic = edge_traffic.collect();
        let mut costed = |design: Design| search.replay(trace, &design).map(|(costed, ..)| costed);
        let (scaled, over_time) = scaled.into_iter().unzip();
        Ok(Self {
            best: costed(best)?,
            brief: brief.clone(),
            warm_start: warm.window.from,
            warm_seconds: warm.window.seconds(),
            origin_period_seconds: warm.window.period_seconds,
            edge_traffic,
            without_parent: without_parent.map(|(design, _)| costed(design)).transpose()?,
            equal_edges: equal_edges.map(|(design, _)| costed(design)).transpose()?,
            today: today.map(costed).transpose()?,
            scaled,
            over_time,
        })
    }
}

fn todays_design(trace: &Trace, brief: &Brief) -> Result<Option<Design>, PlanError> {
    let names = || trace.edges.iter().map(|edge| &edge.name);
    let mut named = brief.today.iter().filter_map(|today| today.edge.as_ref());
    if let Some(name) = named.find(|name| !names().any(|known| known == *name)) {
        let known: Vec<_> = names().take(20).map(|name| quoted(name)).collect();
        return Err(PlanError::NoSuchEdge { name: quoted(name), known: known.join(", ") });
    }
    let given =
        |edge: Option<&String>| brief.today.iter().rfind(|today| today.edge.as_ref() == edge);
    let size = |name: &String| {
        let today = given(Some(name)).or(given(None));
        today.map(|today| today.bytes).ok_or_else(|| PlanError::NoSizeToday(quoted(name)))
    };
    let design = || {
        Ok(Design {
            edges: names().map(size).collect::<Result<_, _>>()?,
            parent: brief.today_parent_bytes,
        })
    };
    (!brief.today.is_empty()).then(design).transpose()
}

impl Search<'_> {
    fn scaled(&self, design: &Design, factor: f64) -> Design {
        let step = self.brief.step_bytes.unwrap_or(1) as f64;
        let scaled = |size: u64| {
            let steps = (size as f64 * factor / step).round().max(size.min(1) as f64);
            if factor == 1.0 { size } else { (steps * step) as u64 }
        };
        Design {
            edges: design.edges.iter().copied().map(scaled).collect(),
            parent: scaled(design.parent),
        }
    }

    fn replay(
        &mut self,
        trace: &Trace,
        design: &Design,
    ) -> Result<(Costed, Load, Traffic), ReplayError> {
        let (load, parent_is_filling) =
            match self.brief.parent.as_ref().filter(|_| design.parent > 0) {
                Some(model) => self.tiers.misses(&design.edges, model)?.through(design.parent),
                None => (self.tiers.load(&design.edges), false),
            };
        let runs = self.tiers.runs(&design.edges);
        let filling = runs.iter().zip(&self.warm.of_edges).filter(|(run, _)| run.is_still_filling);
        let filling_requests: u64 = filling.map(|(_, demand)| demand.requests).sum();
        let [peak, p95_bits_per_second] = self.warm.peak_and_p95(&load);
        let traffic = Traffic {
            from_edges: runs.iter().map(|run| run.fetched).sum(),
            origin: load.total(),
            p95_bits_per_second,
        };

        let demand = self.warm.demand.total();
        let growth = self.brief.growth;
        let cost = self.cost(design, &traffic);
        let costed = Costed {
            edges: trace
                .edges
                .iter()
                .map(|edge| edge.name.clone())
                .zip(design.edges.iter().copied())
                .collect(),
            parent_bytes: design.parent,
            monthly_cost: cost.total(),
            cost,
            meets_goal: self.rank(design, &traffic).shortfall == 0.0,
            hit_ratio: ratio(traffic.origin, demand, Metric::Requests),
            byte_hit_ratio: ratio(traffic.origin, demand, Metric::Bytes),
            edge_hit_ratio: ratio(traffic.from_edges, demand, Metric::Requests),
            edge_byte_hit_ratio: ratio(traffic.from_edges, demand, Metric::Bytes),
            origin_bits_per_second: growth * traffic.origin.bytes as f64 * 8.0
                / self.warm.window.seconds() as f64,
            origin_p95_bits_per_second: growth * p95_bits_per_second,
            origin_peak_bits_per_second: growth * peak,
            still_filling: parent_is_filling || 2 * filling_requests >= demand.requests,
        };
        Ok((costed, load, traffic))
    }
}

fn over_time(warm: &Warm, origin: &Load, growth: f64) -> Vec<Moment> {
    let seconds = warm.window.period_seconds;
    let periods = periods_in_a_moment(origin.periods.len() as u64);
    let starts = warm.window.whole_periods().step_by((periods * seconds) as usize);
    let pairs =
        origin.periods.chunks(periods as usize).zip(warm.demand.periods.chunks(periods as usize));
    let moment = |(start, (fetched, demand)): (u64, (&[Fetches], &[Fetches]))| {
        let demand: Fetches = demand.iter().copied().sum();
        let busiest = fetched.iter().map(|period| period.bytes).max().unwrap_or(0);
        Moment {
            start,
            peak_bits_per_second: growth * busiest as f64 * 8.0 / seconds as f64,
            hit_ratio: (demand.requests > 0)
                .then(|| ratio(fetched.iter().copied().sum(), demand, Metric::Requests)),
        }
    };
    starts.zip(pairs).map(moment).collect()
}
