//! The edges' own run, as `size` would read it. It says where the warm part is.

use super::error::PlanError;
use super::spec::PlanSpec;
use super::stage::Label;
use crate::curve::{MeasuredClass, Measurements, MissCurve};
use crate::post::Post;
use crate::replay::{Options, Outcome};
use crate::traffic::Window;

/// The edges go by name.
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
        let curve = |class| self.measurements.curve(class, spec.edge.spec()).within(&self.window);
        self.measurements.classes.iter().filter_map(curve).collect()
    }
}
