//! Loads what `size` and `report` are asked about.

use std::collections::HashMap;
use std::sync::Arc;

use fd_core::Descriptor;
use fd_core::analysis::TRAFFIC;
use fd_core::cache::Model;
use fd_core::estimate::Estimate;
use fd_core::exact::TrafficPeriod;
use fd_core::forecast::{Forecast, Window};
use fd_run::names::FileKind;
use fd_run::{
    Baseline, DescriptorFile, Descriptors, MixRecord, Run, RunFault, Stream, natural_order,
};
use fd_settings::{Period, Value};
use fd_store::{Cause, Location, Storage, StoreError, in_parallel};
use itertools::Itertools;

use crate::cache::{Cache, Modelled};
use crate::cautions::{doubts, pooling};
use crate::planned::Planned;
use crate::subject::Subject;
use crate::units::period;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Enough to answer questions of size.
    Sizes,
    /// A run's traffic too, for a report.
    All,
}

/// What a question leaves out.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The warm part begins this long after the log does. By default it follows pre-warming, or else is
    /// the log's second half.
    pub after: Option<Period>,
    /// The only model that is wanted.
    pub cache: Option<Model>,
    /// Whether to give each class inside each mix, in place of the mix.
    pub by_class: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{label} has no cache {asked}, but only {known}; compute with --cache {asked}")]
    NoSuchCache { label: String, asked: String, known: String },
    #[error("--after {after} leaves no period of {label}, which counts {span} in all")]
    AfterTheEnd { label: String, after: String, span: String },
    #[error(
        "{0} does not say when its hits happened, so --after has no effect; compute the run again"
    )]
    NoHistory(String),
    #[error("--by-class is for mixes that were made from a run, and {0} has none")]
    NoClasses(String),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum Implausible {
    #[error("it has no requests")]
    NoRequests,
    #[error("its rows have more requests than its header")]
    TooManyHits,
}

impl Subject {
    pub fn load(
        storage: &Storage,
        location: &Location,
        detail: Detail,
        scope: &Scope,
    ) -> Result<Self, LoadError> {
        let found = Descriptors::open(storage, location)?;
        let name = location.plain_name();
        let mut subject = Self {
            label: FileKind::Stdtime.suffix_of(name).unwrap_or(name).into(),
            files: found.by_class.values().map(|descriptor| descriptor.file.clone()).collect(),
            ..Self::default()
        };
        if let Some(run) = found.source() {
            subject.files_left_out = run.manifest.unreadable.len();
            if found.is_one_file {
                subject.notes.push(pooling(&run.manifest));
                subject.notes.extend(doubts(&run.manifest));
                subject
                    .notes
                    .push(format!("Its run has measured answers: ask about {}.", found.folder));
            } else {
                let is_prewarmed = run.manifest.spec.counting.prewarm.seconds() > 0;
                let window =
                    warm_window(run.counted_window(), is_prewarmed, scope.after, &subject.label)?;
                subject.is_all_warm = window.is_some() && window == run.counted_window();
                let warm = |whole: &Forecast| whole.within(window.as_ref()?, subject.is_all_warm);
                subject.caches = measured(run, detail, warm)?;
                subject.manifest = Some(run.manifest.clone());
                subject.planned = run.plan()?.map(|plan| Planned::new(plan, run));
            }
        }
        let is_run = subject.manifest.is_some();
        let others =
            found.by_class.values().filter(|file| !(is_run && file.is_of_run())).collect_vec();
        let mut classes = Vec::new();
        for (mut cache, record) in in_parallel(&others, |file| {
            Ok::<_, StoreError>((estimated(storage, file)?, file.record(storage)?))
        })? {
            cache.in_fleet = !is_run && record.as_ref().is_none_or(|record| !record.is_alternative);
            if let Some(record) = record {
                classes.extend(subject.take_record(&mut cache, record, scope)?);
            }
            subject.caches.push(cache);
        }
        if scope.by_class && classes.is_empty() {
            return Err(LoadError::NoClasses(subject.label));
        } else if scope.by_class {
            subject.caches = classes;
        } else if !classes.is_empty() && detail == Detail::Sizes {
            subject
                .notes
                .push("--by-class gives each class's hit ratio inside a mix's cache.".into());
        }
        subject.caches.sort_by_cached_key(|cache| (!cache.in_fleet, natural_order(&cache.name)));
        if let Some(model) = &scope.cache {
            subject.keep_only(model)?;
        }
        Ok(subject)
    }

    /// Gives the cache what its record knows, and returns the classes inside it.
    fn take_record(
        &mut self,
        cache: &mut Cache,
        record: MixRecord,
        scope: &Scope,
    ) -> Result<Vec<Cache>, LoadError> {
        for run in &record.runs {
            self.files_left_out = self.files_left_out.max(run.files_left_out);
            self.notes.extend(
                run.doubts
                    .iter()
                    .filter(|doubt| !self.notes.contains(doubt))
                    .cloned()
                    .collect_vec(),
            );
        }
        let mut classes = Vec::new();
        let stream = cache.stream;
        if let Some(estimate) = &record.estimate {
            cache.models =
                of_estimate(&cache.name, stream, estimate, estimate.forecast(), scope)?.models;
            for (class, forecast) in estimate.class_forecasts() {
                classes.push(of_estimate(
                    &format!("{}/{class}", cache.name),
                    stream,
                    estimate,
                    forecast,
                    scope,
                )?);
            }
        }
        if let Some(Baseline { estimate, .. }) = &record.baseline {
            cache.baseline =
                Some(of_estimate("Baseline", stream, estimate, estimate.forecast(), scope)?.into());
        }
        cache.record = Some(Arc::new(record));
        Ok(classes)
    }

    /// The spec as it was given to the run is preferred, since two may spell one model.
    fn keep_only(&mut self, model: &Model) -> Result<(), LoadError> {
        let specs = self.caches.iter().flat_map(|cache| &cache.models).map(|one| &one.spec);
        let known = specs.unique().cloned().collect_vec();
        let is_like = |spec: &&String| spec.parse().is_ok_and(|known| model.is_like(&known));
        let Some(spec) = known.iter().filter(is_like).min_by_key(|spec| *spec != model.spec())
        else {
            let label = self.label.clone();
            return Err(LoadError::NoSuchCache {
                label,
                asked: model.to_string(),
                known: known.join(" and "),
            });
        };
        self.caches.retain_mut(|cache| {
            cache.models.retain(|one| one.spec == *spec);
            !cache.models.is_empty()
        });
        Ok(())
    }
}

fn of_estimate(
    name: &str,
    stream: Stream,
    estimate: &Estimate,
    whole: Forecast,
    scope: &Scope,
) -> Result<Cache, LoadError> {
    let counted = estimate.counted_window();
    let window = warm_window(Some(counted.clone()), estimate.is_prewarmed, scope.after, name)?;
    let warm = window.and_then(|window| whole.within(&window, window == counted));
    Ok(Cache { in_fleet: false, ..Cache::of_lru(name, stream, whole, warm) })
}

fn warm_window(
    counted: Option<Window>,
    is_prewarmed: bool,
    after: Option<Period>,
    label: &str,
) -> Result<Option<Window>, LoadError> {
    match (counted, after) {
        (None, None) => Ok(None),
        (None, Some(_)) => Err(LoadError::NoHistory(label.into())),
        (Some(counted), None) if is_prewarmed => Ok(Some(counted)),
        (Some(counted), None) => Ok(counted.second_half()),
        (Some(counted), Some(after)) => {
            let span = period(counted.seconds() as f64);
            let past_the_end =
                || LoadError::AfterTheEnd { label: label.into(), after: after.text(), span };
            counted.after(after.seconds()).map(Some).ok_or_else(past_the_end)
        }
    }
}

fn measured(
    run: &Run,
    detail: Detail,
    warm: impl Fn(&Forecast) -> Option<Forecast>,
) -> Result<Vec<Cache>, StoreError> {
    let classes = &run.manifest.classes;
    let traffic = match detail {
        Detail::Sizes => HashMap::new(),
        Detail::All => run.table(&TRAFFIC)?,
    };
    let mut caches = Vec::new();
    let specs = run.caches();
    let modelled = |(spec, whole): (&String, Forecast)| Modelled {
        spec: spec.clone(),
        warm: warm(&whole),
        whole,
    };
    for (class, forecasts) in classes.iter().zip(run.forecasts()?) {
        let periods = traffic.get(&class.name).map(TrafficPeriod::all).transpose();
        let periods = periods.map_err(|error| RunFault::Table(error).at(run.location()))?;
        caches.push(Cache {
            name: class.name.clone(),
            stream: class.stream,
            in_fleet: true,
            models: specs.iter().zip(forecasts).map(modelled).collect(),
            traffic: periods.unwrap_or_default(),
            observed: class.observed,
            shares_objects: run.manifest.shares_objects(),
            record: None,
            baseline: None,
        });
    }
    Ok(caches)
}

fn estimated(storage: &Storage, file: &DescriptorFile) -> Result<Cache, StoreError> {
    let descriptor = file.read(storage)?;
    check(&descriptor).map_err(|fault| Cause::Invalid(fault.into()).at(&file.file.location))?;
    Ok(Cache::estimated(&file.class, file.stream, &descriptor))
}

fn check(descriptor: &Descriptor) -> Result<(), Implausible> {
    let requests = u128::from(descriptor.header.requests);
    let hits: u128 = descriptor.rows.iter().map(|row| u128::from(row.traffic.requests)).sum();
    if requests == 0 {
        return Err(Implausible::NoRequests);
    }
    // Files from tools that round to 32-bit floats may be over by a little.
    if hits * 1000 > requests * 1001 {
        return Err(Implausible::TooManyHits);
    }
    Ok(())
}

#[test]
fn a_descriptor_may_have_more_hits_than_requests_only_by_rounding() {
    let with_hits = |hits: u64| check(&format!("# 1000 9 9\n1 1 1 {hits} 9 0 0").parse().unwrap());
    assert_eq!(with_hits(1001), Ok(()));
    assert_eq!(with_hits(1002), Err(Implausible::TooManyHits));
}
