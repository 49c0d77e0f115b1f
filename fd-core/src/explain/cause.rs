//! Why a request reached the origin.

use fd_settings::choices;

choices! {
    /// A request has the first that applies.
    #[derive(PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
    pub enum Cause as "CAUSE" {
        /// The log says so, or its method or status does, or even quick repeats of it always miss
        Uncacheable = "uncacheable",
        /// Its site was still fetching it
        Simultaneous = "simultaneous",
        /// The log says so, or the copy that its site last fetched was past its TTL
        Expired = "expired",
        /// Its site had served it before
        Evicted = "evicted",
        /// It is one of those two, and the log cannot tell which
        ExpiredOrEvicted = "expired_or_evicted",
        /// Another site had served it
        OtherSite = "other_site",
        /// The same path had been served at the same size, under another query
        OtherKey = "other_key",
        /// The log had not shown it
        First = "first",
    }
}
