//! Classes that each have a machine of their own, all of one size.
//!
//! The result describes the whole fleet as that size rises. At each size at which some class has a
//! row, the fleet's distance is the room that the machines can use, its traffic is those rows'
//! traffic, and its gap is the mean of the machines' cache ages.

use std::num::NonZeroU64;

use num_bigint::BigInt;
use num_rational::BigRational;
use serde::{Deserialize, Serialize};

use crate::base::overflow::{TooLarge, checked_sum, narrow};
use crate::descriptor::model::{Descriptor, Header, Row, RowTraffic, one_row_per_gap};

/// 4 TiB.
const DEFAULT_LARGEST_MIB: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machines {
    /// The largest machine that is considered, in MiB.
    pub largest_mib: Option<NonZeroU64>,
    /// How many machines hold each object. It divides the header's distinct objects and bytes.
    pub copies: NonZeroU64,
}

impl Default for Machines {
    fn default() -> Self {
        Self { largest_mib: NonZeroU64::new(DEFAULT_LARGEST_MIB), copies: NonZeroU64::MIN }
    }
}

/// The descriptor of the fleet. It does not depend on the order of the classes.
pub fn concat(classes: &[Descriptor], machines: Machines) -> Result<Descriptor, TooLarge> {
    let largest_mib = machines.largest_mib.map_or(u64::MAX, NonZeroU64::get);
    let mut by_size = Vec::new();
    for (class, descriptor) in classes.iter().enumerate() {
        let fitting = descriptor.rows.iter().filter(|row| row.distance_mib <= largest_mib);
        by_size.extend(fitting.map(|row| ClassRow { class, row }));
    }
    by_size.sort_unstable_by_key(|one| (one.row.distance_mib, one.class));

    let mut fleet = Fleet::new(classes);
    let mut rows = Vec::new();
    for of_size in by_size.chunk_by(|a, b| a.row.distance_mib == b.row.distance_mib) {
        rows.push(fleet.grow_to(of_size)?);
    }
    Ok(Descriptor { header: header(classes, machines.copies)?, rows: one_row_per_gap(rows)? })
}

fn header(classes: &[Descriptor], copies: NonZeroU64) -> Result<Header, TooLarge> {
    let mut sums = [0; Header::NAMES.len()];
    for class in classes {
        let numbers = Header { duration: 0, ..class.header }.numbers();
        for (sum, more) in sums.iter_mut().zip(numbers) {
            *sum = checked_sum(*sum, more)?;
        }
    }
    let sums = Header::from_numbers(sums);
    Ok(Header {
        duration: classes.iter().map(|class| class.header.duration).max().unwrap_or(0),
        distinct_objects: sums.distinct_objects / copies,
        distinct_bytes: sums.distinct_bytes / copies,
        ..sums
    })
}

/// A row, and the index of the class that it belongs to.
struct ClassRow<'a> {
    class: usize,
    row: &'a Row,
}

/// What one machine holds, by its class's latest rows.
#[derive(Clone, Copy, Default)]
struct Contents {
    /// Seconds, rounded down.
    age: u128,
    objects: u128,
}

/// The machines as their common size rises.
#[derive(Default)]
struct Fleet {
    /// By class. It is `None` until the size reaches the class's first row.
    contents: Vec<Option<Contents>>,
    /// How many of `contents` are known, and their sums.
    known_count: u128,
    total: Contents,
    /// The largest distance of each class that can still use more room, falling.
    growing_mib: Vec<u64>,
    /// The sum of the other classes' largest distances.
    saturated_mib: u128,
}

impl Fleet {
    fn new(classes: &[Descriptor]) -> Self {
        let largest = |class: &Descriptor| class.rows.iter().map(|row| row.distance_mib).max();
        let mut growing_mib: Vec<u64> = classes.iter().filter_map(largest).collect();
        growing_mib.sort_unstable_by(|a, b| b.cmp(a));
        Self { contents: vec![None; classes.len()], growing_mib, ..Self::default() }
    }

    /// Takes all rows of the next size, sorted by class, and gives the fleet's row at that size.
    fn grow_to(&mut self, rows: &[ClassRow<'_>]) -> Result<Row, TooLarge> {
        let size_mib = rows[0].row.distance_mib;
        while let Some(largest) = self.growing_mib.pop_if(|largest| *largest < size_mib) {
            self.saturated_mib += u128::from(largest);
        }
        let used_mib = self.saturated_mib + u128::from(size_mib) * self.growing_mib.len() as u128;

        // A class with several rows of this size has their mean gap as its age. The fractions of
        // those means count at this size only, and are summed exactly so that order cannot matter.
        let mut age_fractions = BigRational::default();
        for of_class in rows.chunk_by(|a, b| a.class == b.class) {
            let gaps: u128 = of_class.iter().map(|one| u128::from(one.row.gap)).sum();
            let count = of_class.len() as u128;
            if !gaps.is_multiple_of(count) {
                age_fractions += BigRational::new(BigInt::from(gaps % count), BigInt::from(count));
            }
            let objects = of_class.iter().map(|one| one.row.distance_objects).max().unwrap_or(0);
            self.update(of_class[0].class, Contents { age: gaps / count, objects: objects.into() });
        }
        let age_sum = self.total.age + u128::from(narrow(age_fractions.to_integer())?);

        let mut traffic = RowTraffic::default();
        for one in rows {
            traffic = traffic.plus(one.row.traffic)?;
        }
        Ok(Row {
            gap: narrow(age_sum / self.known_count)?,
            distance_mib: narrow(used_mib)?,
            distance_objects: narrow(self.total.objects)?,
            traffic,
        })
    }

    fn update(&mut self, class: usize, new: Contents) {
        match self.contents[class].replace(new) {
            Some(old) => {
                self.total.age -= old.age;
                self.total.objects -= old.objects;
            }
            None => self.known_count += 1,
        }
        self.total.age += new.age;
        self.total.objects += new.objects;
    }
}
