//! The edges' own run, as `size` would read it. It says where the warm part is.

use rayon::prelude::*;

use super::error::PlanError;
use super::forecasts::Forecasts;
use super::spec::PlanSpec;
use super::stage::Label;
use crate::base::Interval;
use crate::curve::{LRU, MeasuredClass, Measurements, MissCurve};
use crate::post::Post;
use crate::replay::{Options, Outcome};
use crate::traffic::{Series, Window};

/// What each edge did, in the order of the edges' names.
pub(super) struct EdgeOutcomes {
    pub(super) names: Vec<String>,
    outcomes: Vec<Outcome>,
}

pub(super) struct Run<'a> {
    pub(super) measurements: Measurements<'a>,
    pub(super) window: Window,
}

impl EdgeOutcomes {
    /// Gives `None` unless some edge has a counted request.
    pub(super) fn gather(labels: &[Label], post: &dyn Post) -> Result<Option<Self>, PlanError> {
        let mut edges = Self { names: Vec::new(), outcomes: Vec::new() };
        for label in labels {
            let Label::Outcome(name) = label else { continue };
            let mut outcome: Outcome = post.open_value(label)?;
            outcome.keep_only_curves();
            edges.names.push(name.clone());
            edges.outcomes.push(outcome);
        }
        let has_counted = edges.outcomes.iter().any(|outcome| outcome.descriptor.is_some());
        Ok(has_counted.then_some(edges))
    }

    pub(super) fn as_run(
        &self,
        options: &Options,
        sample_weight: u64,
        spec: &PlanSpec,
    ) -> Result<Run<'_>, PlanError> {
        let classes =
            self.outcomes.iter().map(|outcome| MeasuredClass::of_outcome(outcome, sample_weight));
        let measurements = Measurements::new(classes.collect(), options);
        let window =
            measurements.clock().and_then(|clock| Window::warm(clock, spec.after_seconds.into()));
        Ok(Run { window: window.ok_or(PlanError::NoWarmPart)?, measurements })
    }
}

impl Run<'_> {
    /// Each edge's curve of the warm part.
    pub(super) fn curves(&self, spec: &PlanSpec) -> Vec<MissCurve> {
        self.curves_of(spec.edge.spec())
    }

    fn curves_of(&self, model: &str) -> Vec<MissCurve> {
        let curve = |class| self.measurements.curve(class, model).within(&self.window);
        self.measurements.classes.par_iter().filter_map(curve).collect()
    }

    /// `curves` are the edges' own. It has no forecast for a parent yet.
    pub(super) fn forecasts(&self, spec: &PlanSpec, curves: &[MissCurve]) -> Forecasts {
        if !spec.forecasts {
            return Forecasts::default();
        }
        let of_lru = (spec.edge.spec() != LRU).then(|| self.curves_of(LRU));
        Forecasts::of_curves(curves, of_lru.as_deref().unwrap_or(curves))
    }

    fn whole_log(&self) -> Window {
        let clock = self.window.clock.clone();
        Window { start: clock.coverage.body().start, clock }
    }

    /// The lowest and the highest of the days' peaks of what all clients were sent. `None` with under two days.
    pub(super) fn daily_client_peaks(&self) -> Option<Interval> {
        let (_, demand) = self.measurements.demand_in(&self.whole_log());
        Some(Interval { low: demand.lowest_daily_peak()?, high: demand.peak_and_p95().0 })
    }

    /// What each edge's clients were sent in its busiest five minutes. That does not depend on any cache,
    /// so it is of the whole log.
    pub(super) fn client_peaks(&self) -> Vec<f64> {
        let whole = self.whole_log();
        let peak = |class: &MeasuredClass<'_>| {
            let mut series = Series::new(&whole);
            class.add_demand_to(&mut series);
            series.peak_and_p95().0
        };
        self.measurements.classes.iter().map(peak).collect()
    }
}
