//! Shares storage out among caches, so that it goes where it spares the origin most.

use super::knapsack::{Choice, cheapest};
use super::miss_curve::MissCurve;
use crate::traffic::Traffic;

/// For each cache, the sizes that it may have, each with the loss that its misses then are.
pub(crate) struct Sharing(Vec<Vec<(u64, f64)>>);

impl Sharing {
    /// Each curve comes with the sizes to choose from. `worth` is the loss of one request at the
    /// origin, and that of one byte.
    pub(crate) fn new<'a>(
        caches: impl Iterator<Item = (&'a MissCurve, Vec<u64>)>,
        worth: Traffic<f64>,
    ) -> Self {
        let with_losses = |(curve, sizes): (&MissCurve, Vec<u64>)| {
            let with_loss = |size: u64| {
                let loss = curve.at(size).0 * worth;
                (size, loss.requests + loss.bytes)
            };
            sizes.into_iter().map(with_loss).collect()
        };
        Self(caches.map(with_losses).collect())
    }

    /// The sizes with the least total whose loss is at most this. `None` if no sizes lose so little.
    pub(crate) fn least_storage(&self, most_loss: f64) -> Option<Vec<u64>> {
        self.solve(most_loss, |size, loss| Choice { cost: size, load: loss })
    }

    /// The sizes with the least loss whose total is at most this.
    pub(crate) fn least_loss(&self, most_bytes: u64) -> Option<Vec<u64>> {
        self.solve(most_bytes as f64, |size, loss| Choice { cost: loss, load: size })
    }

    fn solve(&self, most_load: f64, choice: fn(f64, f64) -> Choice) -> Option<Vec<u64>> {
        let choices_of = |options: &Vec<(u64, f64)>| {
            options.iter().map(|(size, loss)| choice(*size as f64, *loss)).collect()
        };
        let groups: Vec<_> = self.0.iter().map(choices_of).collect();
        let chosen = cheapest(&groups, most_load)?;
        Some(self.0.iter().zip(chosen).map(|(options, index)| options[index].0).collect())
    }
}
