//! From a run's tables to what each of its caches would do.

use std::collections::HashMap;
use std::ops::Range;

use fd_core::analysis::{BYPASS, HISTOGRAM, ORIGIN, PERIODS, SIMULATED, STACK};
use fd_core::exact::{Bucket, Gain};
use fd_core::forecast::{Demand, Forecast, History, TimeTables, Window};
use fd_core::sizing::{Basis, Oversized, Sizing};
use fd_core::table::{Table, TableError, TableSchema};
use fd_store::StoreError;

use crate::class::Class;
use crate::fault::RunFault;
use crate::run::Run;

/// The name of the cache that every run has.
pub const LRU: &str = "lru";

/// One table of every class.
struct ByClass {
    schema: &'static TableSchema,
    tables: HashMap<String, Table>,
}

impl ByClass {
    /// A run that does not need the table may not have it.
    fn read(run: &Run, schema: &'static TableSchema, is_needed: bool) -> Result<Self, StoreError> {
        Ok(Self { schema, tables: if is_needed { run.table(schema)? } else { HashMap::new() } })
    }

    fn take(&mut self, class: &Class) -> Table {
        self.tables.remove(&class.name).unwrap_or_else(|| Table::empty(self.schema))
    }
}

impl Run {
    /// The specs of the caches that it can answer for: LRU, and then the others as they were given.
    pub fn caches(&self) -> Vec<String> {
        let models = self.manifest.spec.counting.models().into_iter().map(String::from);
        [LRU.to_owned()].into_iter().chain(models.filter(|spec| spec != LRU)).collect()
    }

    /// For each class in the manifest's order, a forecast for each of [`Run::caches`].
    pub fn forecasts(&self) -> Result<Vec<Vec<Forecast>>, StoreError> {
        self.check_totals()?;
        let classes = &self.manifest.classes;
        let counting = &self.manifest.spec.counting;
        let has_gains = classes.iter().any(|class| class.largest_object > 0);
        let has_periods = classes.iter().any(|class| class.period_seconds.is_some());
        let is_sampled = classes.iter().any(is_sample);
        let mut histograms = ByClass::read(self, &HISTOGRAM, true)?;
        let mut gains = ByClass::read(self, &BYPASS, has_gains)?;
        let mut periods = ByClass::read(self, &PERIODS, has_periods)?;
        let mut origin = ByClass::read(self, &ORIGIN, has_periods)?;
        let mut simulated = ByClass::read(
            self,
            &SIMULATED,
            has_periods && (is_sampled || !counting.models().is_empty()),
        )?;
        let caches = self.caches();

        let of_class = |class: &Class| {
            let basis = self.basis(class);
            let mut stack = stack(class, basis, &histograms.take(class), &gains.take(class))?;
            let Some((period_seconds, first_second)) = class.period_seconds.zip(class.first_second)
            else {
                // Version 1 simulated nothing, so its TTLs and entry are those of an unlimited cache.
                if !counting.is_plain_lru() {
                    stack.basis = basis.max(Basis::Rough);
                }
                return Ok(vec![stack.into()]);
            };
            let tables = TimeTables {
                periods: &periods.take(class),
                origin: &origin.take(class),
                simulated: &simulated.take(class),
                period_seconds,
                first_second,
                counted_from: class.counted_from.unwrap_or(first_second),
            };
            let mut stack = (counting.is_plain_lru() && !is_sample(class)).then_some(stack);
            let forecast = |spec: &String| {
                let stack = stack.take_if(|_| spec == LRU);
                let is_estimate = spec == LRU && counting.is_plain_lru() && is_sample(class);
                let history =
                    History::read(tables, if is_estimate { STACK } else { spec }, stack.is_some())?;
                let [requests, bytes] = history.traffic();
                let seconds = class.last_second.unwrap_or(0).saturating_sub(tables.counted_from);
                Ok(Forecast::new(Demand { requests, bytes, seconds }, basis, stack, Some(history)))
            };
            caches.iter().map(forecast).collect()
        };
        let forecasts: Result<_, TableError> = classes.iter().map(of_class).collect();
        forecasts.map_err(|error| RunFault::Table(error).at(self.location()))
    }

    /// From its first request to its last. `None` in version 1, which did not keep that.
    pub(crate) fn log_seconds(&self) -> Option<Range<u64>> {
        let classes = || self.manifest.classes.iter();
        let first = classes().map(|class| class.first_second).min()??;
        Some(first..classes().map(|class| class.last_second).max()?? + 1)
    }

    /// All the time that it counted.
    pub fn counted_window(&self) -> Option<Window> {
        let counted_from = self.manifest.classes.iter().map(|class| class.counted_from).min()??;
        Some(Window::counted(self.log_seconds()?, counted_from))
    }

    /// What the requests of its least certain class are worth.
    pub fn least_basis(&self) -> Basis {
        self.manifest.classes.iter().map(|class| self.basis(class)).max().unwrap_or(Basis::Exact)
    }

    fn basis(&self, class: &Class) -> Basis {
        if class.sampled {
            Basis::Sampled
        } else if !self.manifest.unreadable.is_empty() {
            Basis::Partial
        } else if self.manifest.hidden_sizes > 0 {
            Basis::Ranges
        } else {
            Basis::Exact
        }
    }
}

/// An override of `N:1` leaves objects out, but scales nothing.
fn is_sample(class: &Class) -> bool {
    class.sample_weight > Some(1)
}

fn stack(
    class: &Class,
    basis: Basis,
    histogram: &Table,
    gains: &Table,
) -> Result<Sizing, TableError> {
    let sizing =
        Sizing::measured(class.header, &Bucket::by_bytes(histogram)?, class.stack_bytes, basis);
    Ok(sizing.passing_on(Oversized {
        gains: Gain::all(gains)?,
        largest_object: class.largest_object,
        exact_from: class.exact_from,
    }))
}
