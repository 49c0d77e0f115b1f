//! Thinning gives a descriptor fewer rows and the same totals.

use crate::base::overflow::TooLarge;
use crate::base::percent::Percent;
use crate::descriptor::model::{Descriptor, Row, RowTraffic};

/// How far a gap must move for its row to be kept.
///
/// The commands differ at the boundary, as the C++ tools do, because users compare their files
/// with `diff`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapRule {
    /// The rule of `compute`.
    MoreThan,
    /// The rule of `mix` and `concat`.
    AtLeast,
}

impl Descriptor {
    /// Keeps the first and last rows, and those whose gap or distance has moved by `jump` since
    /// the last row kept. The traffic of a dropped row goes to the next one that is kept.
    pub fn thinned(mut self, jump: Percent, rule: GapRule) -> Result<Self, TooLarge> {
        let count = self.rows.len();
        let mut kept = 0;
        let mut carried = RowTraffic::default();
        for index in 0..count {
            let row = self.rows[index];
            carried = carried.plus(row.traffic)?;
            let is_last = index + 1 == count;
            if is_last
                || self.rows[..kept].last().is_none_or(|last| has_moved(last, &row, jump, rule))
            {
                self.rows[kept] = Row { traffic: carried, ..row };
                kept += 1;
                carried = RowTraffic::default();
            }
        }
        self.rows.truncate(kept);
        Ok(self)
    }
}

fn has_moved(old: &Row, new: &Row, Percent(jump): Percent, rule: GapRule) -> bool {
    let gap_change = percent_change(old.gap, new.gap);
    let gap_has_moved = match rule {
        GapRule::MoreThan => gap_change > jump,
        GapRule::AtLeast => gap_change >= jump,
    };
    gap_has_moved || percent_change(old.distance_mib, new.distance_mib) >= jump
}

/// Any change from 0 is infinite.
fn percent_change(old: u64, new: u64) -> f64 {
    if old == new { 0.0 } else { old.abs_diff(new) as f64 * 100.0 / old as f64 }
}
