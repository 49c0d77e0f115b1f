//! The settings, as plain data, and what follows from them without reading any file.

mod declared;
mod routing;
mod unused;
mod values;

pub use declared::{LogSettings, Reading, Routing, Selection};
pub use routing::Route;
pub use values::{Attempt, Combine, Network, Split, SplitBy, UnixTime};

impl LogSettings {
    /// Prepares these settings to be overlaid by those of a stronger source, such as the variables
    /// over a settings file. `stronger` holds only what that source sets.
    ///
    /// `--sample` and `--split-by` each win over several other settings. From a weaker source they
    /// must not, so they are cleared where the stronger source uses those others.
    pub fn yield_to(&mut self, stronger: &Self) {
        let Selection { sample_on_attempt, sample_buckets, .. } = stronger.selection;
        if sample_on_attempt.is_some() || sample_buckets.is_some() {
            self.selection.sample = None;
        }
        let other_routing = Routing { split_by: None, ..stronger.routing.clone() };
        if other_routing.route() != Route::Serial {
            self.routing.split_by = None;
        }
    }

    /// The settings that send these requests through one cache.
    pub fn pooled(&self) -> Self {
        Self {
            reading: self.reading.clone(),
            selection: Selection {
                served_and_misses: false,
                // One cache can have only one rate.
                sample_buckets_override: None,
                ..self.selection.clone()
            },
            routing: Routing::default(),
        }
    }

    /// The window's first second, if it has one.
    pub fn start_second(&self) -> Option<u64> {
        let second = self.selection.start_time?.milliseconds() / 1000;
        (second > 0).then_some(second)
    }

    pub fn route(&self) -> Route {
        self.routing.route()
    }

    /// The URL bucket of the class with this numeric key, if the key tells it. Classes of different
    /// buckets share no object.
    pub fn url_bucket_of(&self, key: &str) -> Option<u64> {
        let buckets = u64::from(self.routing.url_bucket);
        // A key is taken modulo the reducers, which keeps its bucket only if they divide evenly.
        let keeps_bucket = self.routing.reducers.get().is_multiple_of(buckets);
        if self.route() != Route::UrlBucket || !keeps_bucket {
            return None;
        }
        Some(key.parse::<u64>().ok()? % buckets)
    }
}
