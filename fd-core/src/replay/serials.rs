//! Traffic by logged serial: the `serialInfo` file.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::Request;
use crate::{Factor, TooLarge};

#[derive(Debug, Default)]
pub(super) struct Serials(BTreeMap<i64, Sums>);

#[derive(Debug, Default)]
struct Sums {
    requests: u64,
    bytes: u64,
    objects: u64,
    object_bytes: u64,
}

impl Serials {
    /// `first` says that this is the object's first counted request.
    pub(super) fn add(&mut self, request: &Request, first: bool) {
        let sums = self.0.entry(request.serial).or_default();
        sums.requests += 1;
        sums.bytes += request.bytes;
        if first {
            sums.objects += 1;
            sums.object_bytes += request.size.unsigned_abs();
        }
    }

    pub(super) fn text(&self, duration: u64, scale: Factor) -> Result<String, TooLarge> {
        let mut text = String::new();
        for (serial, sums) in &self.0 {
            let (requests, bytes) = (scale.of(sums.requests)?, scale.of(sums.bytes)?);
            let (objects, object_bytes) = (scale.of(sums.objects)?, scale.of(sums.object_bytes)?);
            // Writing to a string cannot fail.
            _ = writeln!(text, "{serial} {requests} {bytes} {duration} {objects} {object_bytes}");
        }
        Ok(text)
    }

    pub(super) fn memory(&self) -> usize {
        self.0.len() * 2 * size_of::<(i64, Sums)>()
    }
}
