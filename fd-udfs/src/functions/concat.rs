//! `fd_concat(descriptor [, scale [, label [, cmax [, minghost]]]])`: a machine for each class, all of one size.
//!
//! ```sql
//! SELECT fd_concat(descriptor) FROM read_stdtime('run');
//! ```

use std::num::NonZeroU64;
use std::ops::RangeInclusive;

use fd_core::concat::{Machines, concat};
use fd_core::{Descriptor, Row};
use serde::{Deserialize, Serialize};

use super::Arguments;
use super::aggregate::Sum;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Concat {
    machines: Option<Machines>,
    classes: Vec<Descriptor>,
    rows: usize,
}

impl Sum for Concat {
    const NAME: &str = "fd_concat";
    const ARGUMENTS: RangeInclusive<usize> = 1..=5;
    const LABEL: usize = 2;

    fn add_row(&mut self, row: Arguments<'_>, _: &str) -> Result<(), String> {
        let usual = Machines::default().largest_mib.map_or(0, NonZeroU64::get).to_string();
        self.machines = Some(Machines {
            largest_mib: NonZeroU64::new(row.parse(3, &usual)?),
            copies: row.parse(4, "1")?,
        });
        let class =
            row.descriptor()?.scaled(row.parse(1, "1")?).map_err(|error| error.to_string())?;
        self.rows += class.rows.len();
        self.classes.push(class);
        Ok(())
    }

    fn merge_in(&mut self, other: Self) {
        self.machines = self.machines.or(other.machines);
        self.rows += other.rows;
        self.classes.extend(other.classes);
    }

    fn result(self) -> Result<Option<Descriptor>, String> {
        match self.machines.map(|machines| concat(&self.classes, machines)).transpose() {
            Ok(Some(all)) if all.header.requests == 0 => {
                Err("fd_concat: the result has no requests".into())
            }
            result => result.map_err(|error| error.to_string()),
        }
    }

    fn bytes_held(&self) -> usize {
        self.rows * size_of::<Row>()
    }
}
