//! Collects the sites and servers that a scan's requests came from.
//!
//! Whether a line is kept is known only after the sink has filtered its batch. Until then, the line
//! holds a small number in place of the two names.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::field::text;
use crate::simd::same;

#[derive(Default)]
pub(super) struct Locations {
    /// The place of each location in `locations`. A key is the site, a newline and the server.
    numbers: HashMap<Vec<u8>, u32>,
    locations: Vec<Location>,
    /// Neighbouring lines mostly share their location, so this one is tried first.
    latest: u32,
    /// A buffer for the key that is looked up.
    key: Vec<u8>,
}

struct Location {
    site: Vec<u8>,
    server: Vec<u8>,
    has_kept_line: bool,
}

impl Locations {
    #[inline]
    pub(super) fn number(&mut self, site: &[u8], server: &[u8]) -> u32 {
        let latest = self.locations.get(self.latest as usize);
        if !latest
            .is_some_and(|location| same(&location.site, site) && same(&location.server, server))
        {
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
        let number = self.locations.len() as u32;
        self.numbers.insert(self.key.clone(), number);
        self.locations.push(Location {
            site: site.to_vec(),
            server: server.to_vec(),
            has_kept_line: false,
        });
        number
    }

    #[inline]
    pub(super) fn mark_kept(&mut self, number: u32) {
        self.locations[number as usize].has_kept_line = true;
    }

    pub(super) fn kept_sites(&self) -> BTreeSet<String> {
        self.kept_names(|location| &location.site)
    }

    pub(super) fn kept_servers(&self) -> BTreeSet<String> {
        self.kept_names(|location| &location.server)
    }

    fn kept_names(&self, name: fn(&Location) -> &[u8]) -> BTreeSet<String> {
        let names = self.locations.iter().filter(|location| location.has_kept_line).map(name);
        names.filter(|name| !name.is_empty()).map(|name| text(name).into_owned()).collect()
    }
}
