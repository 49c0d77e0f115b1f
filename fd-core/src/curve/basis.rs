//! What an answer rests on.

use serde::{Deserialize, Serialize};

/// They go from the most to the least certain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// A cache of this very size was simulated.
    Simulated,
    /// The LRU stack gives this very size.
    Exact,
    /// The size lies between two near sizes that are exact.
    Interpolated,
    /// Only some of what the cache gains by passing on larger objects is known.
    LowerBound,
    /// It takes a simulation, and no size near this one had one.
    Rough,
    /// Some requests are for ranges of objects whose size the logs do not give.
    Ranges,
    /// Some requests are missing, as where the run left out damaged files.
    Partial,
    /// The run replayed a sample of the objects.
    Sampled,
    /// The cache did not begin just as the earlier nights would have left it, so its error is not known.
    Warmed,
    /// It is a mix, comes from a descriptor alone, or is of traffic that has grown.
    #[default]
    Estimated,
    /// The cache was still filling, and this is what it is forecast to do once it has run for long.
    Forecast,
}

impl Basis {
    pub fn is_exact(self) -> bool {
        self <= Self::Exact
    }

    /// The basis of a figure that is made of two parts, which is no surer than the less sure of them.
    /// Interpolation can err either way, so a bound that has any is no longer a bound.
    pub fn and(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::Interpolated, Self::LowerBound) => Self::Rough,
            (_, less_sure) => less_sure,
        }
    }

    /// The same for a figure from a run whose requests are worth `of_run`. An exact run takes nothing away.
    pub fn in_run(self, of_run: Self) -> Self {
        if of_run.is_exact() { self } else { self.and(of_run) }
    }
}
