//! `fd_mix(descriptor [, scale [, share [, operation [, label [, durations]]]]])`: classes that share a cache.
//!
//! ```sql
//! SELECT fd_mix(descriptor, CASE class WHEN 'video' THEN 3 ELSE 1 END) FROM read_stdtime('run');
//! ```

use std::ops::RangeInclusive;

use datafusion::error::Result;
use fd_core::Share;
use fd_core::descriptor::mix::{Mix, Term};

use super::aggregate::Sum;
use super::arguments::{ArgumentError, Arguments, invalid};
use crate::error::failure;

const SCALE: usize = 1;
const SHARE: usize = 2;
const OPERATION: usize = 3;
const DURATIONS: usize = 5;

impl Sum for Mix {
    const NAME: &str = "fd_mix";
    const ARGUMENTS: RangeInclusive<usize> = 1..=6;
    const LABEL: usize = 4;

    fn add_row(&mut self, row: Arguments<'_>, label: &str) -> Result<(), ArgumentError> {
        let Share(share) = row.parse_or(SHARE, "1")?;
        let resized = row.descriptor()?.resized(share).map_err(invalid)?;
        let descriptor = resized.scaled(row.parse_or(SCALE, "1")?).map_err(invalid)?;
        let operation = row.parse_or(OPERATION, "add")?;
        let durations = row.parse_or(DURATIONS, "check")?;
        self.add(Term { label: label.into(), operation, descriptor }, durations);
        Ok(())
    }

    fn merge_in(&mut self, other: Self) {
        self.merge(other);
    }

    fn result(self) -> Result<Option<String>> {
        if self.is_empty() {
            return Ok(None);
        }
        self.finish().map(|descriptor| Some(descriptor.to_string())).map_err(failure)
    }

    fn bytes_held(&self) -> usize {
        self.memory()
    }
}
