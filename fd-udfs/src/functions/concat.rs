//! `fd_concat(descriptor [, scale [, label [, cmax [, minghost]]]])`: a machine for each class, all of one size.
//!
//! ```sql
//! SELECT fd_concat(descriptor) FROM read_stdtime('run');
//! ```

use std::num::NonZeroU64;
use std::ops::RangeInclusive;

use datafusion::error::Result;
use fd_core::descriptor::concat::{Machines, concat};
use fd_core::{Descriptor, Row};
use serde::{Deserialize, Serialize};

use super::aggregate::Sum;
use super::arguments::{ArgumentError, Arguments, invalid};
use crate::error::failure;

const SCALE: usize = 1;
const CMAX: usize = 3;
const MINGHOST: usize = 4;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Concat {
    /// Each class, and the machines that its row asked for. All rows must agree on those.
    classes: Vec<(Descriptor, Machines)>,
    descriptor_rows: usize,
}

impl Sum for Concat {
    const NAME: &str = "fd_concat";
    const ARGUMENTS: RangeInclusive<usize> = 1..=5;
    const LABEL: usize = 2;

    fn add_row(&mut self, row: Arguments<'_>, _: &str) -> Result<(), ArgumentError> {
        let default_cmax = Machines::default().largest_mib.map_or(0, NonZeroU64::get);
        let machines = Machines {
            largest_mib: NonZeroU64::new(row.parse_or(CMAX, &default_cmax.to_string())?),
            copies: row.parse_or(MINGHOST, "1")?,
        };
        let class = row.descriptor()?.scaled(row.parse_or(SCALE, "1")?).map_err(invalid)?;
        self.descriptor_rows += class.rows.len();
        self.classes.push((class, machines));
        Ok(())
    }

    fn merge_in(&mut self, other: Self) {
        self.descriptor_rows += other.descriptor_rows;
        self.classes.extend(other.classes);
    }

    fn result(self) -> Result<Option<String>> {
        let (classes, asked): (Vec<_>, Vec<_>) = self.classes.into_iter().unzip();
        let Some(&machines) = asked.first() else { return Ok(None) };
        if asked.iter().any(|other| *other != machines) {
            return Err(failure("fd_concat: cmax and minghost must be the same in every row"));
        }
        let all = concat(&classes, machines).map_err(failure)?;
        if all.header.requests == 0 {
            return Err(failure("fd_concat: the result has no requests"));
        }
        Ok(Some(all.to_string()))
    }

    fn bytes_held(&self) -> usize {
        self.descriptor_rows * size_of::<Row>()
    }
}
