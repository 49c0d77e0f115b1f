//! Results are 64-bit numbers. One that does not fit is an error, and never wraps.

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a number in the result does not fit in 64 bits")]
pub struct TooLarge;

pub(crate) fn narrow(wide: impl TryInto<u64>) -> Result<u64, TooLarge> {
    wide.try_into().map_err(|_| TooLarge)
}

#[inline]
pub(crate) fn checked_sum(left: u64, right: u64) -> Result<u64, TooLarge> {
    left.checked_add(right).ok_or(TooLarge)
}
