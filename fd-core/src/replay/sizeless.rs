//! Requests that use an object without giving its size, as a 304 does.
//!
//! Such a request has no size and may grow. It counts if an earlier request gave the object a size.

use std::collections::HashSet;

use crate::request::{ObjectNumber, Request};
use crate::shards::Sharding;

#[derive(Debug, Default)]
pub(crate) struct Sizeless {
    /// The objects that only such requests have asked for, by number.
    without_size: HashSet<u32>,
}

impl Sizeless {
    /// Gives the least size to each such request that counts. Its object then keeps the size that it has.
    pub(crate) fn resolve(
        &mut self,
        requests: &mut [Request],
        objects: &[ObjectNumber],
        sharding: &Sharding,
    ) {
        let is_use = |request: &Request| request.may_grow && !request.has_size();
        if !self.without_size.is_empty() || requests.iter().any(is_use) {
            let mut seen = sharding.objects_before;
            for (request, object) in requests.iter_mut().zip(objects) {
                let is_new = object.in_shard() >= seen[object.shard()];
                seen[object.shard()] += usize::from(is_new);
                if request.has_size() {
                    self.without_size.remove(&object.0);
                } else if is_new && is_use(request) {
                    self.without_size.insert(object.0);
                } else if is_use(request) && !self.without_size.contains(&object.0) {
                    request.size = 1;
                }
            }
        }
    }

    pub(crate) fn memory(&self) -> usize {
        // The table has a byte beside each number, and holds its old self while it doubles.
        self.without_size.capacity() * 3 * (size_of::<u32>() + 1)
    }
}
