//! The sites and servers that a scan pools.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::value::text;

#[derive(Default)]
pub(super) struct Pools {
    /// By `site`, a newline, and `server`.
    numbers: HashMap<Vec<u8>, u32>,
    pools: Vec<Pool>,
    latest: u32,
    key: Vec<u8>,
}

struct Pool {
    site: Vec<u8>,
    server: Vec<u8>,
    has_kept_line: bool,
}

impl Pools {
    #[inline]
    pub(super) fn number(&mut self, site: &[u8], server: &[u8]) -> u32 {
        let latest = self.pools.get(self.latest as usize);
        if !latest.is_some_and(|pool| same(&pool.site, site) && same(&pool.server, server)) {
            self.latest = self.look_up(site, server);
        }
        self.latest
    }

    fn look_up(&mut self, site: &[u8], server: &[u8]) -> u32 {
        self.key.clear();
        for part in [site, b"\n", server] {
            self.key.extend_from_slice(part);
        }
        if let Some(number) = self.numbers.get(&self.key) {
            return *number;
        }
        let number = self.pools.len() as u32;
        self.numbers.insert(self.key.clone(), number);
        self.pools.push(Pool {
            site: site.to_vec(),
            server: server.to_vec(),
            has_kept_line: false,
        });
        number
    }

    #[inline]
    pub(super) fn mark_kept(&mut self, number: u32) {
        self.pools[number as usize].has_kept_line = true;
    }

    /// The sites, and the servers.
    pub(super) fn kept(&self) -> (BTreeSet<String>, BTreeSet<String>) {
        let names = |name: fn(&Pool) -> &[u8]| {
            let kept = self.pools.iter().filter(|pool| pool.has_kept_line).map(name);
            kept.filter(|name| !name.is_empty()).map(|name| text(name).into_owned()).collect()
        };
        (names(|pool| &pool.site), names(|pool| &pool.server))
    }
}

/// For names this short, a call to `memcmp` costs more than the comparison.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && match a.len() {
            ..8 => a.iter().zip(b).all(|(a, b)| a == b),
            8..=16 => {
                a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk()
            }
            _ => a == b,
        }
}
