//! The last stage, which gives the plan its failures.

use super::error::PlanError;
use super::losses::Losses;
use super::result::Plan;
use super::stage::Label;
use crate::post::Post;
use crate::replay::Outcome;
use crate::trace::Provenance;

/// A plan, and the way to what a run keeps of each of its edges.
pub struct Finished<'a> {
    pub plan: Plan,
    pub provenance: Provenance,
    post: &'a dyn Post,
}

impl Finished<'_> {
    /// The outcome that `compute` gives for this edge's class.
    pub fn outcome_of(&self, edge: &str) -> Result<Outcome, PlanError> {
        Ok(self.post.open_value(&Label::Outcome(edge.into()))?)
    }
}

pub(super) fn run(post: &dyn Post) -> Result<Option<Finished<'_>>, PlanError> {
    let labels: Vec<Label> = post.sorted_labels()?;
    if !labels.contains(&Label::Plan) {
        return Ok(None);
    }
    let (mut plan, losses, provenance): (Plan, Losses, Provenance) =
        post.open_value(&Label::Plan)?;
    let mut origin_bytes = vec![0; losses.losses.len()];
    for label in labels.iter().filter(|label| matches!(label, Label::AfterLosses(_))) {
        let of_slot: Vec<u64> = post.open_value(label)?;
        origin_bytes.iter_mut().zip(of_slot).for_each(|(sum, more)| *sum += more);
    }
    if let Some(warm) = plan.best.overall.warm {
        let load = |bytes: u64| bytes as f64 * 8.0 / warm.period_seconds as f64 * plan.spec.growth;
        let loads: Vec<_> = origin_bytes.into_iter().map(load).collect();
        losses.worst(&loads, &Vec::from_iter(plan.best.edges.keys()), &mut plan.failures);
        // A loss that is felt less than the usual peak leaves that as the peak.
        for failure in [&mut plan.failures.server, &mut plan.failures.site].into_iter().flatten() {
            let peak = &mut failure.origin_peak_bits_per_second;
            *peak = peak.max(warm.peak_bits_per_second);
        }
    }
    Ok(Some(Finished { plan, provenance, post }))
}
