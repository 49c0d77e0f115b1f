//! Loads what `size` and `report` are asked about.

use std::collections::HashMap;

use fd_core::Descriptor;
use fd_core::analysis::TRAFFIC;
use fd_core::exact::TrafficPeriod;
use fd_run::names::FileKind;
use fd_run::{DescriptorFile, Descriptors, Run, RunFault, natural_order};
use fd_store::{Cause, Location, Storage, StoreError, in_parallel};
use itertools::Itertools;

use crate::cache::Cache;
use crate::cautions::{doubts, pooling};
use crate::subject::Subject;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Enough to answer questions of size.
    Sizes,
    /// A run's traffic and descriptors too, for a report.
    All,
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
    ) -> Result<Self, StoreError> {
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
                subject.caches = measured(run, detail)?;
                subject.manifest = Some(run.manifest.clone());
            }
        }
        let is_run = subject.manifest.is_some();
        let others =
            found.by_class.values().filter(|file| !(is_run && file.is_of_run())).collect_vec();
        for cache in in_parallel(&others, |file| estimated(storage, file))? {
            subject.caches.push(Cache { in_fleet: !is_run, ..cache });
        }
        subject.caches.sort_by_cached_key(|cache| (!cache.in_fleet, natural_order(&cache.name)));
        Ok(subject)
    }
}

fn measured(run: &Run, detail: Detail) -> Result<Vec<Cache>, StoreError> {
    let classes = &run.manifest.classes;
    let (traffic, descriptors) = match detail {
        Detail::Sizes => (HashMap::new(), Vec::new()),
        Detail::All => (run.table(&TRAFFIC)?, in_parallel(classes, |class| run.descriptor(class))?),
    };
    let mut descriptors = descriptors.into_iter();
    let mut caches = Vec::new();
    for (class, sizing) in classes.iter().zip(run.curves()?) {
        let periods = traffic.get(&class.name).map(TrafficPeriod::all).transpose();
        let periods = periods.map_err(|error| RunFault::Table(error).at(run.location()))?;
        caches.push(Cache {
            name: class.name.clone(),
            stream: class.stream,
            in_fleet: true,
            sizing,
            descriptor: descriptors.next(),
            traffic: periods.unwrap_or_default(),
            observed: class.observed,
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
