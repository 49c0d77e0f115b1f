//! Classes that each have a machine of their own, all of one size.

use std::num::NonZeroU64;

use num_bigint::BigInt;
use num_rational::BigRational;

use crate::descriptor::{narrow, one_row_per_gap};
use crate::{Descriptor, Header, Row, TooLarge, Traffic};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Machines {
    /// The largest size considered, in MiB.
    pub largest_mib: Option<NonZeroU64>,
    /// Divides the two distinct columns of the header.
    pub copies: NonZeroU64,
}

impl Default for Machines {
    fn default() -> Self {
        Self { largest_mib: NonZeroU64::new(4_194_304), copies: NonZeroU64::MIN }
    }
}

/// The result does not depend on the order of the classes.
pub fn concat(classes: &[Descriptor], machines: Machines) -> Result<Descriptor, TooLarge> {
    let most = machines.largest_mib.map_or(u64::MAX, NonZeroU64::get);
    let mut by_size: Vec<(usize, &Row)> = classes
        .iter()
        .enumerate()
        .flat_map(|(class, descriptor)| descriptor.rows.iter().map(move |row| (class, row)))
        .filter(|(_, row)| row.distance_mib <= most)
        .collect();
    by_size.sort_unstable_by_key(|(class, row)| (row.distance_mib, *class));

    let mut fleet = Fleet::new(classes);
    let rows = by_size
        .chunk_by(|(_, a), (_, b)| a.distance_mib == b.distance_mib)
        .map(|rows| fleet.grow_to(rows))
        .collect::<Result<_, _>>()?;
    Ok(Descriptor { header: header(classes, machines.copies)?, rows: one_row_per_gap(rows)? })
}

fn header(classes: &[Descriptor], copies: NonZeroU64) -> Result<Header, TooLarge> {
    let mut sums = [0_u64; 8];
    for class in classes {
        for (sum, more) in sums.iter_mut().zip(Header { duration: 0, ..class.header }.numbers()) {
            *sum = sum.checked_add(more).ok_or(TooLarge)?;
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

/// The machines as their common size rises.
struct Fleet {
    /// Each class's latest age, rounded down, and object count.
    latest: Vec<Option<(u128, u64)>>,
    aged_classes: usize,
    age_sum: u128,
    object_sum: u128,
    /// The largest sizes of the classes that can still use more room, falling.
    growing: Vec<u64>,
    /// The sum of the other classes' largest sizes.
    full_mib: u128,
}

impl Fleet {
    fn new(classes: &[Descriptor]) -> Self {
        let largest = |class: &Descriptor| class.rows.iter().map(|row| row.distance_mib).max();
        let mut growing: Vec<u64> = classes.iter().filter_map(largest).collect();
        growing.sort_unstable_by(|a, b| b.cmp(a));
        let latest = vec![None; classes.len()];
        Self { latest, aged_classes: 0, age_sum: 0, object_sum: 0, growing, full_mib: 0 }
    }

    /// Takes every class's rows at the next size.
    fn grow_to(&mut self, rows: &[(usize, &Row)]) -> Result<Row, TooLarge> {
        let size = rows[0].1.distance_mib;
        while let Some(largest) = self.growing.pop_if(|largest| *largest < size) {
            self.full_mib += u128::from(largest);
        }
        let mut age_fractions = BigRational::default();
        for of_class in rows.chunk_by(|(a, _), (b, _)| a == b) {
            let gaps: u128 = of_class.iter().map(|(_, row)| u128::from(row.gap)).sum();
            let count = of_class.len() as u128;
            if !gaps.is_multiple_of(count) {
                age_fractions += BigRational::new(BigInt::from(gaps % count), BigInt::from(count));
            }
            let objects = of_class.iter().map(|(_, row)| row.distance_objects).max().unwrap_or(0);
            self.set(of_class[0].0, gaps / count, objects);
        }
        let ages = self.age_sum + u128::from(narrow(age_fractions.to_integer())?);
        Ok(Row {
            gap: narrow(ages / self.aged_classes as u128)?,
            distance_mib: narrow(self.full_mib + u128::from(size) * self.growing.len() as u128)?,
            distance_objects: narrow(self.object_sum)?,
            traffic: rows
                .iter()
                .try_fold(Traffic::default(), |sum, (_, row)| sum.plus(row.traffic))?,
        })
    }

    fn set(&mut self, class: usize, age: u128, objects: u64) {
        let old = self.latest[class].replace((age, objects));
        let (old_age, old_objects) = old.unwrap_or_default();
        self.aged_classes += usize::from(old.is_none());
        self.age_sum = self.age_sum + age - old_age;
        self.object_sum = self.object_sum + u128::from(objects) - u128::from(old_objects);
    }
}
