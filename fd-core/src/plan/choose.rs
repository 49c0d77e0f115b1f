//! The stage that prices what each finalist did on every request, and makes the plan of the best.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::design::{Design, Site};
use super::error::PlanError;
use super::fetched::Fetched;
use super::figures::{FinalistFigures, Replayed, Tiers};
use super::finalists::Finalists;
use super::grid::Rank;
use super::limits::SiteLoad;
use super::losses::Losses;
use super::pooled::Pooled;
use super::pricing::{Flows, Pricing};
use super::result::{Bought, Breach, Costed, Failure, Failures, PARENT, Plan};
use super::run::EdgeOutcomes;
use super::servers::Layout;
use super::spec::PlanSpec;
use super::stage::{Label, Stage};
use super::today::todays_design;
use crate::base::Interval;
use crate::curve::Answer;
use crate::post::Post;
use crate::replay::Options;
use crate::traffic::Series;

/// What the finalists are judged by.
struct Ranking<'a> {
    /// This is the question as it was asked. The figures and the pricing have it [for the replay](PlanSpec::for_replay).
    asked: &'a PlanSpec,
    figures: FinalistFigures<'a>,
    pricing: Pricing<'a>,
    /// Prices the traffic as it was logged, with no growth.
    without_growth: Pricing<'a>,
    client_peaks: Vec<f64>,
    /// Today's design, with its sizes as the user gave them.
    today: Option<Design>,
}

struct Priced {
    costed: Costed,
    rank: Rank,
    each_edge: Vec<Answer>,
    /// What the edges fetch in each period. Like `origin`, it is before any forecast or growth.
    from_edges: Series,
    origin: Series,
}

pub(super) fn run(
    options: &Options,
    asked: &PlanSpec,
    spec: &PlanSpec,
    post: &dyn Post,
) -> Result<(), PlanError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    let Some(outcomes) = EdgeOutcomes::gather(&labels, post)? else { return Ok(()) };
    let finalists: Finalists = post.open_value(&Label::Finalists)?;
    let mut fetched = vec![Fetched::default(); finalists.designs.len()];
    for label in labels.iter().filter(|label| matches!(label, Label::Fetched(..))) {
        let of_slot: Vec<Fetched> = post.open_value(label)?;
        fetched.iter_mut().zip(&of_slot).for_each(|(sums, more)| sums.add(more));
    }
    let sample_weight = finalists.provenance.weight().get();
    let run = outcomes.as_run(options, sample_weight, spec)?;
    let curves = run.curves(spec);
    let mut forecasts = run.forecasts(spec, &curves);
    if let Some(model) = spec.parent.as_ref().filter(|_| spec.forecasts) {
        forecasts.add_parent(post.open_value::<Pooled>(&Label::Pooled)?.curves(model, &run.window));
    }
    let figures = FinalistFigures {
        spec,
        finalists: &finalists,
        window: &run.window,
        shards: options.shards,
        fetched,
        estimates: (sample_weight > 1).then_some(&curves),
        forecasts: &forecasts,
    };
    let uncached = figures.replayed(0);
    let pricing_of = |spec| {
        Pricing::new(spec, &run.measurements, uncached.tiers.overall.origin, &uncached.origin)
    };
    let as_logged = PlanSpec { growth: 1.0, catalogue_growth: 1.0, ..asked.clone() };
    let ranking = Ranking {
        asked,
        figures,
        pricing: pricing_of(spec),
        without_growth: pricing_of(&as_logged),
        client_peaks: run.client_peaks(),
        today: todays_design(asked, &finalists.names)?,
    };
    let priced: Vec<_> =
        (0..finalists.designs.len()).into_par_iter().map(|index| ranking.priced(index)).collect();
    let (best, mut plan) = ranking.plan(&priced, &uncached.origin);
    plan.daily_client_peaks = run.daily_client_peaks().map(|peaks| peaks.scaled(spec.growth));

    let losses = Losses::likeliest(&finalists, best, options.shards, &run, &priced[best].origin);
    if plan.best.meets_goal {
        post.broadcast(Stage::Failures, &Label::Losses, &losses)?;
    }
    Ok(post.send_value(Stage::Finish, 0, &Label::Plan, &(plan, losses, finalists.provenance))?)
}

impl Ranking<'_> {
    /// Gives the index of the best design too. `demand` is what clients asked for in each period.
    fn plan(&self, priced: &[Priced], demand: &Series) -> (usize, Plan) {
        let FinalistFigures { finalists, spec, window, .. } = self.figures;
        let best_of = |passes: &dyn Fn(&Design) -> bool| {
            let can_be_bought =
                |design: &Design| spec.machines.is_empty() || !design.orders.is_empty();
            let passing = finalists
                .designs
                .iter()
                .enumerate()
                .filter(|(_, one)| can_be_bought(one) && passes(one));
            passing.map(|(index, _)| index).min_by(|a, b| priced[*a].rank.order(&priced[*b].rank))
        };
        let costed = |index: usize| priced[index].costed.clone();
        let best = best_of(&|_| true).unwrap_or(0);
        let mut scaled = finalists.scaled.clone();
        if !scaled.contains(&best) {
            scaled.push(best);
            scaled.sort_by_key(|index| priced[*index].costed.total_bytes());
        }
        let over_time = scaled.iter().map(|index| {
            let mut moments = priced[*index].origin.moments(demand);
            moments.iter_mut().for_each(|moment| moment.peak_bits_per_second *= spec.growth);
            moments
        });
        let adds_admission = finalists.designs[best].adds_admission();
        let plan = Plan {
            spec: self.asked.clone(),
            best: costed(best),
            each_edge: finalists
                .names
                .iter()
                .cloned()
                .zip(priced[best].each_edge.clone())
                .collect(),
            without_parent: best_of(&|design| spec.parent.is_some() && design.parent == 0)
                .map(costed),
            equal_edges: best_of(&Design::has_equal_edges).map(costed),
            without_admission: best_of(&|design| adds_admission && !design.adds_admission())
                .map(costed),
            today: finalists.today.map(costed),
            failures: Failures {
                parent: self.without_the_parent(&priced[best]),
                ..Failures::default()
            },
            over_time: over_time.collect(),
            scaled: scaled.into_iter().map(costed).collect(),
            is_priced_by_whole_day: self.pricing.is_by_whole_day,
            daily_client_peaks: None,
            gap_seconds: window.clock.coverage.gap_seconds_from(0),
        };
        (best, plan)
    }

    /// The origin then gets whatever the edges fetch.
    fn without_the_parent(&self, priced: &Priced) -> Option<Failure> {
        let at_edges = priced.costed.at_edges.warm.filter(|_| priced.costed.parent_bytes > 0)?;
        let busiest =
            priced.from_edges.bytes_by_period().reduce(|a, b| if b.1 > a.1 { b } else { a });
        Some(Failure {
            edge: None,
            server: None,
            start: busiest.map_or(at_edges.start, |(start, _)| start),
            origin_peak_bits_per_second: at_edges.peak_bits_per_second,
        })
    }

    fn priced(&self, index: usize) -> Priced {
        let design = &self.figures.finalists.designs[index];
        let Replayed { tiers: replayed, from_edges, origin } = self.figures.replayed(index);
        let steady = self.figures.steady(design, &replayed);
        let loads: Vec<_> =
            design.sites().map(|site| self.load(design, site, &replayed, &steady)).collect();
        let utilisations =
            loads.iter().map(|load| (load.site, self.pricing.spec.utilisation(load)));
        let past_limits: Vec<_> =
            utilisations.filter(|(_, utilisation)| utilisation.overload() > 0.0).collect();
        let overload = past_limits.iter().map(|(_, utilisation)| utilisation.overload()).sum();
        let worst = past_limits.into_iter().max_by(|a, b| a.1.share.total_cmp(&b.1.share));
        let rank = self.pricing.rank(design, &flows(&steady), overload);

        let to_buy = self.to_buy(index);
        let each_edge = steady
            .each_edge
            .iter()
            .zip(&to_buy.edges)
            .map(|(answer, size)| self.grown(answer, vec![*size]));
        let as_logged = self.costed(design, &self.without_growth, &replayed);
        let parent_size = (to_buy.parent > 0).then_some(to_buy.parent);
        let all_sizes = to_buy.edges.iter().copied().chain(parent_size).collect();
        let costed = Costed {
            edges: self.by_name(&to_buy),
            parent_bytes: to_buy.parent,
            cost: self.pricing.cost(design, &flows(&steady)),
            cost_interval: cost_interval(design, &self.pricing, &steady),
            machines: loads
                .iter()
                .filter_map(|load| Some((self.name_of(load.site), self.bought(load)?)))
                .collect(),
            meets_goal: rank.meets_goal(),
            breach: worst.map(|(site, utilisation)| Breach {
                site: self.name_of(site),
                limit: utilisation.limit,
            }),
            overall: self.grown(&steady.overall, all_sizes),
            at_edges: self.grown(&steady.at_edges, to_buy.edges.clone()),
            parent_devices: steady.parent_devices.map(|devices| devices.scaled(self.asked.growth)),
            replayed: Some(as_logged.into()),
        };
        Priced { costed, rank, each_edge: each_edge.collect(), from_edges, origin }
    }

    /// A design as it was replayed, which meets the goal if its figures do.
    fn costed(&self, design: &Design, pricing: &Pricing<'_>, tiers: &Tiers) -> Costed {
        Costed {
            edges: self.by_name(design),
            parent_bytes: design.parent,
            cost: pricing.cost(design, &flows(tiers)),
            cost_interval: cost_interval(design, pricing, tiers),
            machines: BTreeMap::new(),
            meets_goal: pricing.rank(design, &flows(tiers), 0.0).meets_goal(),
            breach: None,
            overall: tiers.overall.clone(),
            at_edges: tiers.at_edges.clone(),
            parent_devices: tiers.parent_devices,
            replayed: None,
        }
    }

    /// A finalist in the sizes that the grown catalogue needs.
    fn to_buy(&self, index: usize) -> Design {
        let finalists = self.figures.finalists;
        let design = &finalists.designs[index];
        match self.today.as_ref().filter(|_| finalists.today == Some(index)) {
            Some(today) => today.clone(),
            None if design.orders.is_empty() => {
                let edges = design.edges.iter().map(|size| self.asked.size_to_buy(*size));
                Design::of_sizes(edges.collect(), self.asked.size_to_buy(design.parent))
            }
            None => design.reordered(&self.asked.machines, |_, order| order),
        }
    }

    fn grown(&self, answer: &Answer, sizes: Vec<u64>) -> Answer {
        let answer = Answer { sizes, ..answer.clone() };
        if self.asked.has_growth() { answer.grown(self.asked.growth) } else { answer }
    }

    /// No forecast lowers the load of a link or a disk.
    fn load(&self, design: &Design, site: Site, replayed: &Tiers, steady: &Tiers) -> SiteLoad {
        let (demand, fetched, peak, devices) = match site {
            Site::Edge(edge) => {
                let Answer { demand, origin, .. } = steady.each_edge[edge];
                (demand, origin, self.client_peaks[edge], replayed.each_edge[edge].devices)
            }
            Site::Parent => {
                let peak = replayed.at_edges.warm.map_or(0.0, |warm| warm.peak_bits_per_second);
                (steady.at_edges.origin, steady.overall.origin, peak, replayed.parent_devices)
            }
        };
        let cache_bytes = design.size_of(site);
        let FinalistFigures { spec, shards, forecasts, .. } = self.figures;
        let written_bytes = Layout::of(design, site, spec, shards).map_or(0.0, |layout| {
            forecasts.most_written(site, &layout.model, devices.unwrap_or_default().written_bytes)
        });
        SiteLoad {
            site,
            cache_bytes,
            order: design.order_of(site),
            demand,
            fetched,
            peak_bits_per_second: peak * self.asked.growth,
            writes_per_day: self.pricing.writes_per_day(written_bytes, cache_bytes),
        }
    }

    fn bought(&self, load: &SiteLoad) -> Option<Bought> {
        let order = load.order?;
        Some(Bought {
            machine: self.asked.machines[order.machine].name.clone(),
            count: order.count,
            adds_admission: order.adds_admission,
            peak_bits_per_second: load.peak_bits_per_second,
            writes_per_day: load.writes_per_day,
            monthly_cost: order.monthly_cost(&self.asked.machines),
        })
    }

    fn by_name(&self, design: &Design) -> BTreeMap<String, u64> {
        self.figures.finalists.names.iter().cloned().zip(design.edges.iter().copied()).collect()
    }

    fn name_of(&self, site: Site) -> String {
        match site {
            Site::Edge(edge) => self.figures.finalists.names[edge].clone(),
            Site::Parent => PARENT.into(),
        }
    }
}

fn flows(tiers: &Tiers) -> Flows {
    Flows {
        from_edges: tiers.at_edges.origin,
        origin: tiers.overall.origin,
        p95_bits_per_second: tiers.overall.warm.map_or(0.0, |warm| warm.p95_bits_per_second),
    }
}

fn cost_interval(design: &Design, pricing: &Pricing<'_>, tiers: &Tiers) -> Option<Interval> {
    let usual = flows(tiers);
    let origin = tiers.overall.origin_interval?;
    let cost_at = |end: fn(Interval) -> f64| {
        let origin = origin.map(end);
        let flows = Flows {
            from_edges: tiers
                .at_edges
                .origin_interval
                .map_or(usual.from_edges, |ends| ends.map(end)),
            origin,
            p95_bits_per_second: usual.p95_bits_per_second * origin.factor_from(usual.origin).bytes,
        };
        pricing.cost(design, &flows).total()
    };
    Some(Interval {
        low: cost_at(|interval| interval.low),
        high: cost_at(|interval| interval.high),
    })
}
