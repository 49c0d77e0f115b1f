//! Some caches of one stream, in one model and over one part of their logs: a fleet with its names.

use fd_core::MISS_SUFFIX;
use fd_core::curve::Fleet;
use fd_core::traffic::MIN_WARM_SHARE;
use fd_run::Stream;

use crate::cache::Cache;

#[derive(Clone, Debug)]
pub(crate) struct Group<'a> {
    /// There is at least one.
    pub caches: Vec<&'a Cache>,
    pub fleet: Fleet<'a>,
    /// Its index among each cache's models.
    model: usize,
    part: Part,
}

#[derive(Clone, Copy, Debug)]
enum Part {
    Whole,
    Warm,
    Steady,
}

impl<'a> Group<'a> {
    /// Groups the caches under their first model, over all counted requests. `None` if there is no cache.
    pub(crate) fn new(caches: Vec<&'a Cache>) -> Option<Self> {
        Self::of(caches, 0, Part::Whole)
    }

    pub(crate) fn of_one(cache: &'a Cache) -> Self {
        Self {
            caches: vec![cache],
            fleet: Fleet::of_one(&cache.models[0].whole),
            model: 0,
            part: Part::Whole,
        }
    }

    /// `None` if that part of some cache is not known.
    fn of(caches: Vec<&'a Cache>, model: usize, part: Part) -> Option<Self> {
        let curve = |cache: &&'a Cache| match part {
            Part::Whole => Some(&cache.models[model].whole),
            Part::Warm => cache.models[model].warm.as_ref(),
            Part::Steady => {
                cache.models[model].steady.as_ref().or(cache.models[model].warm.as_ref())
            }
        };
        let curves = caches.iter().map(curve).collect::<Option<_>>()?;
        let fleet = Fleet::new(curves, caches.first()?.errors);
        Some(Self { caches, fleet, model, part })
    }

    pub(crate) fn each_cache(&self) -> impl Iterator<Item = Self> {
        self.caches.iter().filter_map(|cache| Self::of(vec![cache], self.model, self.part))
    }

    pub(crate) fn each_model(&self) -> impl Iterator<Item = Self> {
        let models = 0..self.caches[0].models.len();
        models.filter_map(|model| Self::of(self.caches.clone(), model, self.part))
    }

    /// `None` if the warm part is not known, or has no requests.
    pub(crate) fn warm(&self) -> Option<Self> {
        let warm = Self::of(self.caches.clone(), self.model, Part::Warm)?;
        (warm.fleet.demand().requests > 0.0).then_some(warm)
    }

    /// The warm part as it is once the caches have run for long.
    pub(crate) fn steady(&self) -> Option<Self> {
        Self::of(self.warm()?.caches, self.model, Part::Steady)
    }

    /// All the counted requests, whichever part it is of.
    pub(crate) fn requests(&self) -> f64 {
        self.caches.iter().map(|cache| Self::of_one(cache).fleet.demand().requests).sum()
    }

    /// The share of its requests that are in the warm part.
    pub(crate) fn warm_share(&self) -> Option<f64> {
        Some(self.share_in(&self.warm()?))
    }

    fn share_in(&self, part: &Self) -> f64 {
        part.fleet.demand().share_of(self.fleet.demand()).requests
    }

    /// Decisions rest on the warm part in the long run, unless that is unknown or has hardly any requests.
    pub(crate) fn to_decide_on(&self) -> Self {
        self.if_enough(self.steady())
    }

    /// The same with no forecast, which is what another measurement can be compared with.
    pub(crate) fn as_measured(&self) -> Self {
        self.if_enough(self.warm())
    }

    fn if_enough(&self, part: Option<Self>) -> Self {
        part.filter(|part| self.share_in(part) >= MIN_WARM_SHARE).unwrap_or_else(|| self.clone())
    }

    pub(crate) fn name(&self) -> String {
        match (&self.caches[..], self.stream()) {
            ([only], _) => only.name.clone(),
            (_, Stream::Served) => "(fleet)".into(),
            (_, Stream::Miss) => format!("(fleet){MISS_SUFFIX}"),
        }
    }

    pub(crate) fn spec(&self) -> &'a str {
        &self.caches[0].models[self.model].spec
    }

    pub(crate) fn stream(&self) -> Stream {
        self.caches[0].stream
    }
}
