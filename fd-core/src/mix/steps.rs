//! The sum of many classes' rows, kept as what changes at each gap.

use serde::{Deserialize, Serialize};

use super::{Operation, add_into, at_least_zero};
use crate::{Row, TooLarge, Traffic};

/// A gap; the change in the two distances, and then the four traffic columns.
type Step = (u64, [i64; 6]);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Steps {
    /// The two distances below every gap.
    start: [i128; 2],
    /// Runs by rising gap, each under half as long as the one before, so that a row is merged about
    /// log(classes) times. Merging reads memory in order, which a table by gap does not.
    runs: Vec<Vec<Step>>,
    has_overflowed: bool,
}

impl Steps {
    pub(super) fn add(&mut self, rows: &[Row], operation: Operation) {
        let signed = |number: u64| operation.sign() * i128::from(number);
        let Some(mut before) = rows.first() else { return };
        add_into(&mut self.start, [before.distance_mib, before.distance_objects].map(signed));
        let mut run = Vec::with_capacity(rows.len());
        for row in rows {
            let [_, numbers @ ..] = row.numbers();
            let mut step = numbers.map(signed);
            step[0] -= signed(before.distance_mib);
            step[1] -= signed(before.distance_objects);
            self.has_overflowed |= step.iter().any(|number| i64::try_from(*number).is_err());
            run.push((row.gap, step.map(|number| number as i64)));
            before = row;
        }
        self.push(run);
    }

    pub(super) fn merge(&mut self, other: Self) {
        add_into(&mut self.start, other.start);
        self.has_overflowed |= other.has_overflowed;
        other.runs.into_iter().for_each(|run| self.push(run));
    }

    pub(super) fn memory(&self) -> usize {
        self.runs.iter().map(Vec::capacity).sum::<usize>() * size_of::<Step>()
    }

    pub(super) fn rows(mut self) -> Result<Vec<Row>, TooLarge> {
        let runs = std::mem::take(&mut self.runs);
        let steps = runs.iter().rfold(Vec::new(), |all, run| self.merged(&all, run));
        if self.has_overflowed {
            return Err(TooLarge);
        }
        let (mut distances, mut balance) = (self.start, [0; 4]);
        let mut rows = Vec::with_capacity(steps.len());
        for (gap, step) in steps {
            let [mib, objects, traffic @ ..] = step.map(i128::from);
            add_into(&mut distances, [mib, objects]);
            add_into(&mut balance, traffic);
            let traffic = Traffic::from_numbers(at_least_zero(balance)?);
            // What is negative is owed by the next rows.
            balance = balance.map(|left| left.min(0));
            if traffic != Traffic::default() {
                let [distance_mib, distance_objects] = at_least_zero(distances)?;
                rows.push(Row { gap, distance_mib, distance_objects, traffic });
            }
        }
        Ok(rows)
    }

    fn push(&mut self, mut run: Vec<Step>) {
        while let Some(last) = self.runs.pop_if(|last| last.len() <= 2 * run.len()) {
            run = self.merged(&last, &run);
        }
        self.runs.push(run);
    }

    fn merged(&mut self, mut a: &[Step], mut b: &[Step]) -> Vec<Step> {
        let mut both = Vec::with_capacity(a.len() + b.len());
        while let (Some(of_a), Some(of_b)) = (a.first(), b.first()) {
            let mut step = *if of_a.0 <= of_b.0 { of_a } else { of_b };
            if of_a.0 == of_b.0 {
                for (sum, more) in step.1.iter_mut().zip(of_b.1) {
                    self.has_overflowed |= sum.checked_add(more).is_none();
                    *sum = sum.wrapping_add(more);
                }
            }
            both.push(step);
            (a, b) = (&a[usize::from(of_a.0 <= of_b.0)..], &b[usize::from(of_b.0 <= of_a.0)..]);
        }
        both.extend(a.iter().chain(b));
        both
    }
}
