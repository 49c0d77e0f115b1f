//! The sum of many classes' rows, kept as what changes at each gap.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::overflow::TooLarge;
use crate::descriptor::mix::operation::Operation;
use crate::descriptor::mix::signed::{add_into, at_least_zero};
use crate::descriptor::model::{Row, RowTraffic};

/// The two distances, and then the four columns of traffic.
const COLUMNS: usize = 6;

/// What one gap adds: the rise in each distance since the gap before, and its own traffic.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Delta {
    gap: u64,
    columns: [i64; COLUMNS],
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct RowSum {
    /// The two distances below every gap. Before its first row, a class has that row's distances.
    base_distances: [i128; 2],
    /// Runs by rising gap, each under half as long as the one before, so that a row is merged about
    /// log(classes) times. Merging reads memory in order, which a table by gap does not.
    runs: Vec<Vec<Delta>>,
    /// By gap, whatever did not fit in a delta's 64 bits. Whether a partial sum overflows depends
    /// on the order of the classes, so nothing is refused until the whole sum is known.
    excess: BTreeMap<u64, [i128; COLUMNS]>,
}

impl RowSum {
    pub(super) fn add(&mut self, rows: &[Row], operation: Operation) {
        let Some(mut previous) = rows.first() else { return };
        let signed = |number| operation.signed(number);
        let base = [signed(previous.distance_mib), signed(previous.distance_objects)];
        add_into(&mut self.base_distances, base);

        let mut run = Vec::with_capacity(rows.len());
        for row in rows {
            let changes = [
                signed(row.distance_mib) - signed(previous.distance_mib),
                signed(row.distance_objects) - signed(previous.distance_objects),
                signed(row.traffic.requests),
                signed(row.traffic.bytes),
                signed(row.traffic.transition_bytes),
                signed(row.traffic.transition_requests),
            ];
            let mut delta = Delta { gap: row.gap, columns: [0; COLUMNS] };
            for (column, change) in changes.into_iter().enumerate() {
                match i64::try_from(change) {
                    Ok(change) => delta.columns[column] = change,
                    Err(_) => self.add_excess(row.gap, column, change),
                }
            }
            run.push(delta);
            previous = row;
        }
        self.push_run(run);
    }

    pub(super) fn merge(&mut self, other: Self) {
        add_into(&mut self.base_distances, other.base_distances);
        for (gap, excess) in other.excess {
            add_into(self.excess.entry(gap).or_default(), excess);
        }
        for run in other.runs {
            self.push_run(run);
        }
    }

    pub(super) fn memory(&self) -> usize {
        let deltas: usize = self.runs.iter().map(Vec::capacity).sum();
        deltas * size_of::<Delta>() + self.excess.len() * size_of::<(u64, [i128; COLUMNS])>()
    }

    /// A row for each gap that is left with any traffic.
    pub(super) fn into_rows(mut self) -> Result<Vec<Row>, TooLarge> {
        let mut deltas = Vec::new();
        while let Some(run) = self.runs.pop() {
            deltas = self.merge_runs(&deltas, &run);
        }

        let mut distances = self.base_distances;
        let mut balance = [0; 4];
        let mut rows = Vec::with_capacity(deltas.len());
        for Delta { gap, columns } in deltas {
            let mut changes = columns.map(i128::from);
            if let Some(&excess) = self.excess.get(&gap) {
                add_into(&mut changes, excess);
            }
            let [mib_change, objects_change, traffic_changes @ ..] = changes;
            add_into(&mut distances, [mib_change, objects_change]);
            add_into(&mut balance, traffic_changes);
            let traffic = RowTraffic::from_numbers(at_least_zero(balance)?);
            // Where more was subtracted than this gap has, the next gaps make up the rest.
            balance = balance.map(|left| left.min(0));
            if traffic != RowTraffic::default() {
                let [distance_mib, distance_objects] = at_least_zero(distances)?;
                rows.push(Row { gap, distance_mib, distance_objects, traffic });
            }
        }
        Ok(rows)
    }

    fn push_run(&mut self, mut run: Vec<Delta>) {
        while let Some(last) = self.runs.pop_if(|last| last.len() <= 2 * run.len()) {
            run = self.merge_runs(&last, &run);
        }
        self.runs.push(run);
    }

    fn merge_runs(&mut self, mut left: &[Delta], mut right: &[Delta]) -> Vec<Delta> {
        let mut merged = Vec::with_capacity(left.len() + right.len());
        while let ([from_left, left_rest @ ..], [from_right, right_rest @ ..]) = (left, right) {
            match from_left.gap.cmp(&from_right.gap) {
                Ordering::Less => {
                    merged.push(*from_left);
                    left = left_rest;
                }
                Ordering::Greater => {
                    merged.push(*from_right);
                    right = right_rest;
                }
                Ordering::Equal => {
                    merged.push(self.sum_of(*from_left, from_right));
                    left = left_rest;
                    right = right_rest;
                }
            }
        }
        merged.extend_from_slice(left);
        merged.extend_from_slice(right);
        merged
    }

    /// Adds two deltas of one gap.
    fn sum_of(&mut self, mut delta: Delta, other: &Delta) -> Delta {
        for (column, more) in other.columns.into_iter().enumerate() {
            match delta.columns[column].checked_add(more) {
                Some(sum) => delta.columns[column] = sum,
                None => self.add_excess(delta.gap, column, more.into()),
            }
        }
        delta
    }

    #[cold]
    fn add_excess(&mut self, gap: u64, column: usize, amount: i128) {
        self.excess.entry(gap).or_default()[column] += amount;
    }
}
