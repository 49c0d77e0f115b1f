//! Loads what `size` and `report` are asked about.

use std::sync::Arc;

use fd_core::Descriptor;
use fd_core::cache::Model;
use fd_core::curve::{Errors, MissCurve};
use fd_core::estimate::Estimate;
use fd_core::traffic::{Clock, Window};
use fd_run::names::FileKind;
use fd_run::{
    Baseline, ClassCurves, DescriptorFile, Descriptors, EstimateRecord, MixRecord, Run, Stream,
};
use fd_settings::{Period, Value};
use fd_store::{Cause, Location, Storage, StoreError, in_parallel};
use itertools::Itertools;
use rayon::prelude::*;

use crate::cache::{Cache, Modelled};
use crate::cautions::{doubts, pooling_note};
use crate::note::Note;
use crate::subject::Subject;
use crate::units::period;

const NO_WARM_PART: &str = "There are no warm figures, since pre-warming is longer than the time that the logs cover, \
                            not counting gaps.";

/// What a question leaves out.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The warm part begins after so much covered time. By default it follows pre-warming, or else is
    /// about the log's second half.
    pub after: Option<Period>,
    /// The only model that is wanted.
    pub cache: Option<Model>,
    /// Whether to give each class inside each mix, in place of the mix.
    pub by_class: bool,
    /// Whether sizes that were still filling are to keep their measured figures.
    pub no_forecast: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{label} has no cache {asked}, but only {known}; compute with --cache {asked}")]
    NoSuchCache { label: String, asked: String, known: String },
    #[error("--after {after} leaves no period of {label}, which covers {span} in all")]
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
    /// It has only the run's own classes, and none of the other descriptors that its folder may hold.
    pub fn of_run(run: &Run, scope: &Scope) -> Result<Self, LoadError> {
        let label = run.location().plain_name();
        let curves = run.curves()?;
        let window = warm_window(curves.clock.as_ref(), scope.after, label)?;
        let errors =
            if run.manifest.shares_objects() { Errors::Alike } else { Errors::Independent };
        let specs = run.caches();
        let modelled = |(spec, whole): (&String, MissCurve)| {
            let warm = window.as_ref().and_then(|window| whole.within(window));
            Modelled::new(spec, whole, warm)
        };
        let cache = |ClassCurves { class, by_cache }| Cache {
            observed: class.summary.observed,
            errors,
            ..Cache::new(
                &class.name,
                class.stream,
                specs.iter().zip(by_cache).map(modelled).collect(),
            )
        };
        let mut caches: Vec<_> = curves.classes.into_par_iter().map(cache).collect();
        if !scope.no_forecast {
            caches.par_iter_mut().for_each(Cache::forecast);
        }
        caches.sort_by_cached_key(Cache::listing_order);
        let is_all_warm =
            |cache: &Cache| cache.models[0].warm.as_ref().is_some_and(MissCurve::is_as_counted);
        let is_used_up = window.is_none()
            && curves.clock.as_ref().is_some_and(|clock| clock.prewarmed_until.is_some());
        Ok(Self {
            notes: Vec::from_iter(
                is_used_up.then(|| Note::new(NO_WARM_PART, "Compute with a shorter --prewarm.")),
            ),
            doubts: doubts(&run.manifest),
            label: label.into(),
            manifest: Some(run.manifest.clone()),
            files_left_out: run.manifest.unreadable.len(),
            plan: run.plan()?,
            coverage: curves.coverage,
            sent: curves.sent,
            is_all_warm: caches.iter().all(is_all_warm),
            caches,
            ..Self::default()
        })
    }

    pub fn load(storage: &Storage, location: &Location, scope: &Scope) -> Result<Self, LoadError> {
        let found = Descriptors::open(storage, location)?;
        let mut subject = match found.source() {
            Some(run) if found.is_one_file => {
                let measured =
                    format!("Its run has measured answers: ask about {}.", found.folder.name());
                Self {
                    notes: vec![pooling_note(&run.manifest), Note::technical(measured)],
                    doubts: doubts(&run.manifest),
                    files_left_out: run.manifest.unreadable.len(),
                    ..Self::default()
                }
            }
            Some(run) => Self::of_run(run, scope)?,
            None => Self::default(),
        };
        let name = location.plain_name();
        subject.label = FileKind::Stdtime.suffix_of(name).unwrap_or(name).into();
        subject.files = found.by_class.values().map(|descriptor| descriptor.file.clone()).collect();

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
        let has_classes = !classes.is_empty();
        if scope.by_class && !has_classes {
            return Err(LoadError::NoClasses(subject.label));
        } else if scope.by_class {
            subject.caches = classes;
        }
        subject.has_classes_inside = !scope.by_class && has_classes;
        if !others.is_empty() {
            subject.caches.sort_by_cached_key(Cache::listing_order);
        }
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
            self.doubts = self.doubts.iter().chain(&run.doubts).unique().cloned().collect();
        }
        let mut classes = Vec::new();
        let stream = cache.stream;
        if let Some(EstimateRecord(estimate)) = &record.estimate {
            cache.models =
                of_estimate(&cache.name, stream, estimate, estimate.miss_curve(), scope)?.models;
            for (class, curve) in estimate.class_curves() {
                let name = format!("{}/{class}", cache.name);
                classes.push(of_estimate(&name, stream, estimate, curve, scope)?);
            }
        }
        if let Some(Baseline { estimate: EstimateRecord(estimate), .. }) = &record.baseline {
            let baseline = of_estimate("Baseline", stream, estimate, estimate.miss_curve(), scope)?;
            cache.baseline = Some(baseline.into());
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
    whole: MissCurve,
    scope: &Scope,
) -> Result<Cache, LoadError> {
    let window = warm_window(Some(&estimate.clock()), scope.after, name)?;
    let warm = window.and_then(|window| whole.within(&window));
    let mut cache = Cache { in_fleet: false, ..Cache::of_lru(name, stream, whole, warm) };
    if !scope.no_forecast {
        cache.forecast();
    }
    Ok(cache)
}

/// With no `after`, a subject may have no warm part. One that is asked for must be there.
fn warm_window(
    clock: Option<&Arc<Clock>>,
    after: Option<Period>,
    label: &str,
) -> Result<Option<Window>, LoadError> {
    let window =
        clock.and_then(|clock| Window::warm(clock, after.map(|after| after.seconds()).into()));
    match (window, after, clock) {
        (None, Some(_), None) => Err(LoadError::NoHistory(label.into())),
        (None, Some(after), Some(clock)) => Err(LoadError::AfterTheEnd {
            label: label.into(),
            after: after.text(),
            span: period(clock.coverage.seconds() as f64),
        }),
        (window, ..) => Ok(window),
    }
}

fn estimated(storage: &Storage, file: &DescriptorFile) -> Result<Cache, StoreError> {
    let descriptor = file.read(storage)?;
    check(&descriptor).map_err(|fault| Cause::Invalid(fault.into()).at(&file.file.location))?;
    Ok(Cache::of_lru(&file.class, file.stream, MissCurve::of_descriptor(&descriptor), None))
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
