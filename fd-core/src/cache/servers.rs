//! Real servers as models. `docs/caches.md` says where each number comes from.

/// A name for a policy with options.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Server {
    pub name: &'static str,
    /// Its policy, and what an object takes of its storage.
    pub storage: &'static str,
    /// The options that follow from its default settings, each after a comma.
    defaults: &'static str,
    /// Other options that it is often run with, which `calibrate` tries too.
    pub(crate) usual_options: &'static [&'static str],
}

pub const SERVERS: [Server; 3] = [
    // A file holds a header, the key and the response's headers, and counts as whole disk blocks.
    Server {
        name: "nginx",
        storage: "lru,overhead=600,block=4KiB",
        defaults: ",idle=10m",
        usual_options: &[",idle=10m", ",min-uses=2"],
    },
    // Its storage holds an object's attributes and headers beside the body.
    Server { name: "varnish", storage: "lru,overhead=250", defaults: "", usual_options: &[] },
    // It writes round a circular buffer, and keeps each request's headers too.
    Server {
        name: "trafficserver",
        storage: "fifo,overhead=3500,block=512",
        defaults: ",usable=97%",
        usual_options: &[],
    },
];

impl Server {
    pub fn spec(&self) -> String {
        format!("{}{}", self.storage, self.defaults)
    }
}
