//! A class's counted requests, added up.

use crate::analysis::lru::reuse::{Visit, VisitKind};
use crate::descriptor::Header;
use crate::factor::Factor;
use crate::outcome::Observed;
use crate::overflow::TooLarge;
use crate::request::Request;

#[derive(Debug, Default)]
pub(super) struct Totals {
    /// Its duration and its distinct objects are not known here.
    pub(super) header: Header,
    observed: Observed,
}

impl Totals {
    #[inline(always)]
    pub(super) fn count(&mut self, request: &Request, visit: &Visit) {
        if visit.kind == VisitKind::NoSize {
            return;
        }
        self.header.requests += 1;
        self.header.bytes += request.bytes;
        self.header.inflation += visit.miss_bytes - request.bytes;
        self.header.distinct_bytes += visit.size - visit.old_size;
        if let Some(hit) = request.hit {
            self.observed.requests += 1;
            self.observed.hits += u64::from(hit);
            self.observed.bytes += request.bytes;
            self.observed.origin_bytes += u64::from(!hit) * visit.miss_bytes;
        }
    }

    /// What the log itself says of hits.
    pub(super) fn observed(&self, weight: Factor) -> Result<Observed, TooLarge> {
        Ok(Observed {
            requests: weight.of(self.observed.requests)?,
            hits: weight.of(self.observed.hits)?,
            bytes: weight.of(self.observed.bytes)?,
            origin_bytes: weight.of(self.observed.origin_bytes)?,
        })
    }
}
