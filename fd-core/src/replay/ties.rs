//! The order of requests within one millisecond.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::Request;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ties {
    /// As the text `ID:size:bytes:cpcode:serial:max_age` sorts, byte by byte.
    Storelog,
    /// By `tiebreak`, then as `IdAndSize`.
    Order,
    /// By id and size, then by whatever else could change a result.
    #[default]
    IdAndSize,
}

impl Ties {
    /// Orders each run of simultaneous requests.
    pub(super) fn settle(self, requests: &mut [Request]) {
        let numbers = |r: &Request| (r.id, r.size, r.bytes, r.serial, r.max_age, r.may_grow, r.hit);
        for run in requests.chunk_by_mut(|a, b| a.time_ms == b.time_ms) {
            match self {
                _ if run.len() == 1 => {}
                Self::Storelog => {
                    run.sort_unstable_by(|a, b| a.id.cmp(&b.id).then_with(|| as_text(a, b)))
                }
                Self::Order => run.sort_unstable_by(|a, b| {
                    a.tiebreak.cmp(&b.tiebreak).then_with(|| numbers(a).cmp(&numbers(b)))
                }),
                Self::IdAndSize => run.sort_unstable_by_key(numbers),
            }
        }
    }
}

fn as_text(a: &Request, b: &Request) -> Ordering {
    field(a.size, b.size, b":")
        .then_with(|| field(a.bytes, b.bytes, b":"))
        .then_with(|| field(a.tiebreak, b.tiebreak, b":"))
        .then_with(|| field(a.serial, b.serial, b":"))
        .then_with(|| field(a.max_age, b.max_age, b""))
}

/// A colon sorts after every digit, so `100:` comes before `10:`.
fn field<N: itoa::Integer + Eq>(a: N, b: N, end: &[u8]) -> Ordering {
    if a == b {
        return Ordering::Equal;
    }
    let (mut a_digits, mut b_digits) = (itoa::Buffer::new(), itoa::Buffer::new());
    let (a, b) = (a_digits.format(a).as_bytes(), b_digits.format(b).as_bytes());
    a.iter().chain(end).cmp(b.iter().chain(end))
}
