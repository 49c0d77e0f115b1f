//! Arrays of signed sums, wide enough that no number of 64-bit terms overflows them.

use crate::base::overflow::{TooLarge, narrow};

pub(super) fn add_into<const N: usize>(sums: &mut [i128; N], more: [i128; N]) {
    for (sum, more) in sums.iter_mut().zip(more) {
        *sum += more;
    }
}

/// Subtracting a class can leave a sum below 0, which a descriptor writes as 0.
pub(super) fn at_least_zero<const N: usize>(sums: [i128; N]) -> Result<[u64; N], TooLarge> {
    let mut numbers = [0; N];
    for (number, sum) in numbers.iter_mut().zip(sums) {
        *number = narrow(sum.max(0))?;
    }
    Ok(numbers)
}
