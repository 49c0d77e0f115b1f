//! Real servers as models. `docs/caches.md` says where each number comes from.

/// A name for a policy with options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Server {
    pub name: &'static str,
    /// Its policy, and what an object takes of its storage.
    pub storage: &'static str,
    /// How it treats TTLs and ranges, with each option after a comma.
    pub(crate) expiry: &'static str,
    pub(crate) ranges: &'static str,
    /// The options that follow from its default settings, each after a comma.
    defaults: &'static str,
    /// Other options that it is often run with, which `calibrate` tries too.
    pub(crate) usual_options: &'static [&'static str],
    /// Whether its index has a size of its own, and so may be full before its storage is.
    pub(crate) has_fixed_index: bool,
}

pub const SERVERS: [Server; 3] = [
    // A file holds a header, the key and the response's headers, and counts as whole disk blocks.
    Server {
        name: "nginx",
        storage: "lru,overhead=600,block=4KiB",
        expiry: ",stale=refetch,ttl-clock=seconds,age-header=off",
        ranges: "",
        defaults: ",idle=10m",
        usual_options: &[",idle=10m", ",min-uses=2"],
        has_fixed_index: true,
    },
    // Its storage holds an object's attributes and headers beside the body.
    Server {
        name: "varnish",
        storage: "lru,overhead=250",
        expiry: ",stale=refetch,age-header=on",
        ranges: "",
        defaults: "",
        usual_options: &[],
        has_fixed_index: false,
    },
    // It writes round a circular buffer, and keeps each request's headers too.
    Server {
        name: "trafficserver",
        storage: "fifo,overhead=3500,block=512",
        expiry: ",age-header=on",
        ranges: ",ranges=pass",
        defaults: ",usable=97%",
        usual_options: &[],
        has_fixed_index: true,
    },
];

impl Server {
    pub fn spec(&self) -> String {
        [self.storage, self.expiry, self.ranges, self.defaults].concat()
    }
}
