//! Lines up logs of different days.

use std::ops::Range;

use crate::traffic::DAY_SECONDS;

const DAY: i64 = DAY_SECONDS.cast_signed();
const WEEK: i64 = 7 * DAY;

/// The seconds to add to the times of `log` to lay it over `reference`.
///
/// It moves by whole weeks if that puts nine tenths of the log inside the reference, so that weekends
/// meet. Otherwise it moves by whole days if that puts half of it inside, and else so that both start
/// together.
pub(super) fn shift_onto(log: &Range<u64>, reference: &Range<u64>) -> i64 {
    let [start, end] = [log.start, log.end].map(u64::cast_signed);
    let [first, last] = [reference.start, reference.end].map(u64::cast_signed);
    let overlap = |shift: &i64| (end + shift).min(last) - (start + shift).max(first);
    let best_by = |unit: i64| {
        let before = (first - start).div_euclid(unit) * unit;
        // The last of equals is taken, so a log that need not move does not.
        [before + unit, before, 0].into_iter().max_by_key(overlap)
    };
    let shorter = (end - start).min(last - first);
    let by_weeks = best_by(WEEK).filter(|shift| overlap(shift) * 10 >= shorter * 9);
    let by_days = best_by(DAY).filter(|shift| overlap(shift) * 2 >= shorter);
    by_weeks.or(by_days).unwrap_or(first - start)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hours(from: u64, to: u64) -> Range<u64> {
        from * 3600..to * 3600
    }

    #[test]
    fn a_log_inside_the_reference_stays() {
        assert_eq!(shift_onto(&hours(400, 424), &hours(0, 700)), 0);
    }

    #[test]
    fn a_day_goes_to_its_own_weekday_if_the_reference_has_one() {
        assert_eq!(shift_onto(&hours(24 * 17, 24 * 18), &hours(0, 168)), -2 * WEEK);
    }

    #[test]
    fn otherwise_it_keeps_its_time_of_day() {
        assert_eq!(shift_onto(&hours(24 * 17 + 2, 24 * 18 + 2), &hours(0, 24)), -17 * DAY);
    }

    #[test]
    fn logs_with_no_hours_in_common_start_together() {
        assert_eq!(shift_onto(&hours(12, 13), &hours(48, 50)), 36 * 3600);
    }
}
