//! `fd_mix(descriptor [, scale [, share [, operation [, label [, durations]]]]])`: classes that share a cache.
//!
//! ```sql
//! SELECT fd_mix(descriptor, CASE class WHEN 'video' THEN 3 ELSE 1 END) FROM read_stdtime('run');
//! ```

use std::ops::RangeInclusive;

use fd_core::mix::{Mix, Term};
use fd_core::{Descriptor, Share};

use super::Arguments;
use super::aggregate::Sum;

impl Sum for Mix {
    const NAME: &str = "fd_mix";
    const ARGUMENTS: RangeInclusive<usize> = 1..=6;
    const LABEL: usize = 4;

    fn add_row(&mut self, row: Arguments<'_>, label: &str) -> Result<(), String> {
        let Share(share) = row.parse(2, "1")?;
        let held = row.descriptor()?.resized(share).map_err(|error| error.to_string())?;
        let descriptor = held.scaled(row.parse(1, "1")?).map_err(|error| error.to_string())?;
        self.add(
            Term { label: label.into(), operation: row.parse(3, "add")?, descriptor },
            row.parse(5, "check")?,
        );
        Ok(())
    }

    fn merge_in(&mut self, other: Self) {
        self.merge(other);
    }

    fn result(self) -> Result<Option<Descriptor>, String> {
        (!self.is_empty()).then(|| self.finish()).transpose().map_err(|error| error.to_string())
    }

    fn bytes_held(&self) -> usize {
        self.memory()
    }
}
