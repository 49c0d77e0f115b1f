//! The columns that a scan can give, and their values, laid out so that Arrow can take them
//! without a copy.

use fd_settings::choices;
use serde::{Deserialize, Serialize};

choices! {
    /// A column of `cdn_logs`, with its name in SQL.
    #[derive(Serialize, Deserialize)]
    pub enum Column as "COLUMN" {
        /// The name of the descriptor that the request goes to.
        Class = "class",
        Time = "time",
        Id = "id",
        /// The size of the whole object.
        Size = "size",
        /// What this request was sent.
        Bytes = "bytes",
        Host = "host",
        Path = "path",
        Status = "status",
        Hit = "hit",
        Site = "site",
        Server = "server",
        Map = "map",
        Serial = "serial",
        Cpcode = "cpcode",
        Vcd = "vcd",
        Mapname = "mapname",
        Network = "network",
        MaxAge = "max_age",
        /// The id as 16 hex digits.
        Md5 = "md5",
        /// `served` or `miss`.
        Stream = "stream",
        /// The class, before a number is taken modulo the reducers.
        RoutingKey = "routing_key",
        /// Whether a later request may show that the object is larger.
        SizeMayGrow = "size_may_grow",
        /// Rises with the files' paths, and with the lines in each file.
        LogOrder = "log_order",
        /// What the request's descriptor is multiplied by. It is null if nothing was sampled.
        SampleWeight = "sample_weight",
        /// Whether simultaneous requests are ordered by their text, and not by `log_order`.
        TiesAsText = "ties_as_text",
        /// Whether it is a hit for which the cache asked the origin if its copy was still good.
        Revalidated = "revalidated",
        /// Whether it is a range whose line does not give the whole object's size.
        SizeIsAPart = "size_is_a_part",
        /// Whether it asked for a range of an object.
        IsRange = "is_range",
        /// What the cache did, in the one vocabulary of all logs.
        CacheVerdict = "cache_verdict",
        /// The parameters that are in the cache's key.
        KeyQuery = "key_query",
        /// A hash of the rest of that key.
        KeyStem = "key_stem",
        AgentHeader = "agent_header",
    }
}

impl Column {
    /// A scan has these only if it is for an explanation.
    pub const OF_EXPLANATIONS: [Self; 3] = [Self::KeyQuery, Self::KeyStem, Self::AgentHeader];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|column| column.name() == name)
    }
}

/// One column of a batch.
#[derive(Debug, PartialEq)]
pub enum Values {
    Small(Vec<u16>),
    Milliseconds(Vec<i64>),
    Unsigned(Vec<u64>),
    Signed(Vec<i64>),
    /// The values, and whether each is there.
    Optional(Vec<i64>, Vec<bool>),
    Flags(Vec<Option<bool>>),
    Texts(Texts),
}

/// Row `i` is `text[offsets[i]..offsets[i + 1]]`. It is empty if the log lacks the value.
#[derive(Debug, PartialEq)]
pub struct Texts {
    pub offsets: Vec<i32>,
    pub text: String,
}

impl Default for Texts {
    fn default() -> Self {
        Self { offsets: vec![0], text: String::new() }
    }
}

impl Texts {
    /// Adds a row of what `write` appends, and returns its length.
    #[inline]
    pub(crate) fn push(&mut self, write: impl FnOnce(&mut String)) -> usize {
        let start = self.text.len();
        write(&mut self.text);
        self.offsets.push(self.text.len() as i32);
        self.text.len() - start
    }
}
