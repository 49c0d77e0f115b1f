//! `fd_estimate(profile [, scale [, share [, operation [, class [, durations]]]]])`: classes that share a
//! cache, by when their requests came. It gives JSON.

use std::ops::RangeInclusive;

use datafusion::error::Result;
use fd_core::descriptor::mix::{Durations, Operation};
use fd_core::estimate::{Estimate, Profile, Term};
use fd_core::{Scale, Share};
use fd_run::EstimateRecord;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::aggregate::Sum;
use super::arguments::{ArgumentError, Arguments, invalid};
use crate::error::failure;

const PROFILE: usize = 0;
const SCALE: usize = 1;
const SHARE: usize = 2;
const OPERATION: usize = 3;
const DURATIONS: usize = 5;

/// It only collects its rows, and sorts them at the end, since sums of floats depend on their order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Terms {
    rows: Vec<Row>,
    profile_bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Row {
    class: String,
    operation: Operation,
    scale: String,
    share: String,
    durations: Durations,
    /// In its compact form.
    profile: Vec<u8>,
}

impl Sum for Terms {
    const NAME: &str = "fd_estimate";
    const ARGUMENTS: RangeInclusive<usize> = 1..=6;
    const LABEL: usize = 4;

    fn add_row(&mut self, row: Arguments<'_>, label: &str) -> Result<(), ArgumentError> {
        let json = row.text(PROFILE).ok_or_else(|| invalid("it has no profile"))?;
        let profile: Profile = serde_json::from_str(json)
            .map_err(|_| invalid("it is not a profile from read_profiles"))?;
        row.parse_or::<Scale>(SCALE, "1")?;
        row.parse_or::<Share>(SHARE, "1")?;
        let profile = postcard::to_stdvec(&profile).map_err(invalid)?;
        self.profile_bytes += profile.capacity();
        self.rows.push(Row {
            class: label.into(),
            operation: row.parse_or(OPERATION, "add")?,
            scale: row.parse_or(SCALE, "1")?,
            share: row.parse_or(SHARE, "1")?,
            durations: row.parse_or(DURATIONS, "check")?,
            profile,
        });
        Ok(())
    }

    fn merge_in(&mut self, other: Self) {
        self.profile_bytes += other.profile_bytes;
        self.rows.extend(other.rows);
    }

    fn result(mut self) -> Result<Option<String>> {
        self.rows.sort();
        let Some(durations) = self.rows.iter().map(|row| row.durations).max() else {
            return Ok(None);
        };
        let term = |row: Row| -> Result<Term> {
            Ok(Term {
                profile: postcard::from_bytes(&row.profile).map_err(failure)?,
                operation: row.operation,
                scale: row.scale.parse().map_err(failure)?,
                share: row.share.parse().map_err(failure)?,
                class: row.class,
            })
        };
        let terms: Vec<_> = self.rows.into_iter().map(term).try_collect()?;
        Estimate::of(&terms, durations)
            .map(|estimate| serde_json::to_string(&EstimateRecord(estimate)).map_err(failure))
            .transpose()
    }

    fn bytes_held(&self) -> usize {
        self.profile_bytes + self.rows.capacity() * size_of::<Row>()
    }
}
