//! What the logs of a format can say, which decides the settings and columns that matter for it.

/// Each field is true if some log of the format can have the thing, even if this one does not.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capabilities {
    /// The bytes sent, where they differ from the object's size.
    pub(crate) bytes_sent: bool,
    pub(crate) url: bool,
    /// Whether a request was a hit or a miss.
    pub(crate) cache_status: bool,
    pub(crate) ttl: bool,
    pub(crate) serial: bool,
    pub(crate) vcd: bool,
    pub(crate) region: bool,
    /// Marks on the requests that came from a peer or were prefetches.
    pub(crate) peers_and_prefetches: bool,
    /// Columns of the user's own, whose roles and form of time are found in each file.
    pub(crate) named_columns: bool,
    /// Named fields besides those that make a request, which a condition can test.
    pub(crate) fields: bool,
    /// Marks on the lines that a shield or a Worker logged.
    pub(crate) tiers: bool,
    /// Simultaneous requests are ordered by their text, and not by their place in the logs.
    pub(crate) ties_as_text: bool,
}

impl Capabilities {
    /// Only a time, an id and a size.
    pub(super) const NONE: Self = Self {
        bytes_sent: false,
        url: false,
        cache_status: false,
        ttl: false,
        serial: false,
        vcd: false,
        region: false,
        peers_and_prefetches: false,
        named_columns: false,
        fields: false,
        tiers: false,
        ties_as_text: false,
    };

    /// What the access log of an HTTP cache usually has.
    pub(super) const HTTP: Self =
        Self { bytes_sent: true, url: true, cache_status: true, ..Self::NONE };

    /// What the columns of a table can hold.
    pub(super) const TABLE: Self = Self {
        ttl: true,
        serial: true,
        named_columns: true,
        fields: true,
        tiers: true,
        ..Self::HTTP
    };

    /// What the fields of a `--layout` can hold.
    pub(crate) const LAYOUT: Self = Self { tiers: false, ..Self::TABLE };
}
