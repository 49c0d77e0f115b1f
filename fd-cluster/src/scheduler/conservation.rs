//! The scheduler's half of the conservation check: what one stage wrote, the next was given.
//!
//! Each shuffle partition must reach one task, with exactly the rows that were written to it. Only a
//! join's build side goes to several tasks, and then each must get exactly those rows.

use std::collections::BTreeMap;

use fd_udfs::Ledger;

use crate::wire::{Report, ShuffleInput, Totals};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum ShuffleFault {
    #[error(
        "stage {stage} wrote {written} rows to partition {partition}, and a task was given {given}"
    )]
    Rows { stage: u32, partition: usize, written: u64, given: u64 },
    #[error("partition {partition} of stage {stage} was given to {tasks} tasks")]
    Tasks { stage: u32, partition: usize, tasks: usize },
}

/// Adds up the reports of a job's tasks, each with its stage. The last stage's rows are the result.
pub(super) fn totals<'a>(
    reports: impl Iterator<Item = (u32, &'a Report)>,
) -> Result<Totals, ShuffleFault> {
    let mut ledger = Ledger::default();
    let mut last_stage = 0;
    let mut partitions: BTreeMap<(u32, usize), Partition> = BTreeMap::new();
    for (stage, report) in reports {
        ledger.merge(report.ledger.clone());
        last_stage = last_stage.max(stage);
        for (number, rows) in &report.rows_written {
            partitions.entry((stage, *number)).or_default().written += rows;
        }
        for input in &report.inputs {
            partitions.entry((input.stage, input.partition)).or_default().readers.push(*input);
        }
    }
    let mut result_rows = 0;
    for ((stage, number), partition) in partitions {
        if stage == last_stage {
            result_rows += partition.written;
        } else {
            partition.check(stage, number)?;
        }
    }
    Ok(Totals { ledger, result_rows })
}

#[derive(Default)]
struct Partition {
    written: u64,
    readers: Vec<ShuffleInput>,
}

impl Partition {
    fn check(&self, stage: u32, partition: usize) -> Result<(), ShuffleFault> {
        let written = self.written;
        if let Some(reader) = self.readers.iter().find(|reader| reader.rows != written) {
            return Err(ShuffleFault::Rows { stage, partition, written, given: reader.rows });
        }
        let tasks = self.readers.len();
        let is_shared = tasks > 0 && self.readers.iter().all(|reader| reader.is_shared);
        if written > 0 && tasks != 1 && !is_shared {
            return Err(ShuffleFault::Tasks { stage, partition, tasks });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two tasks of stage 1 write 3 and 7 rows to partition 0. Each reader is a task of stage 2.
    fn check(readers: &[(u64, bool)]) -> Result<u64, ShuffleFault> {
        let wrote = |rows| Report { rows_written: [(0, rows)].into(), ..Report::default() };
        let mut reports = vec![(1, wrote(3)), (1, wrote(7)), (2, wrote(1))];
        for &(rows, is_shared) in readers {
            let inputs = vec![ShuffleInput { stage: 1, partition: 0, rows, is_shared }];
            reports.push((2, Report { inputs, ..wrote(1) }));
        }
        let totals = totals(reports.iter().map(|(stage, report)| (*stage, report)))?;
        Ok(totals.result_rows)
    }

    #[test]
    fn a_partition_that_reaches_one_task_whole_passes() {
        assert_eq!(check(&[(10, false)]), Ok(2));
    }

    #[test]
    fn rows_that_are_lost_or_exactly_doubled_fail() {
        for given in [9, 20] {
            let fault = ShuffleFault::Rows { stage: 1, partition: 0, written: 10, given };
            assert_eq!(check(&[(given, false)]), Err(fault));
        }
    }

    #[test]
    fn a_partition_that_reaches_no_task_or_two_fails() {
        let fault = |tasks| Err(ShuffleFault::Tasks { stage: 1, partition: 0, tasks });
        assert_eq!(check(&[]), fault(0));
        assert_eq!(check(&[(10, false), (10, false)]), fault(2));
    }

    #[test]
    fn a_build_side_may_reach_many_tasks_but_each_only_once() {
        assert_eq!(check(&[(10, true), (10, true)]), Ok(3));
        assert!(check(&[(10, true), (20, true)]).is_err());
    }
}
