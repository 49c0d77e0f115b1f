//! Loads what `size` and `report` are asked about.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use fd_core::sizing::Sizing;
use fd_core::{Descriptor, MISS_SUFFIX};
use fd_report::{Cache, Subject, natural_order};
use fd_store::manifest::{HISTOGRAM, Manifest, Stream, TRAFFIC};
use fd_store::{DESCRIPTOR_PREFIX, Descriptors, Location, Storage, StoredFile, in_parallel};
use fd_udfs::exact_files::{read_histogram, read_traffic};

use crate::job::explained;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Sizes,
    /// Traffic and descriptors too.
    All,
}

/// The subject, and the files that it came from.
pub fn load(
    storage: &Storage,
    location: &Location,
    detail: Detail,
) -> Result<(Subject, Vec<StoredFile>)> {
    let found = Descriptors::open(storage, location)?;
    let mut manifest = found.folder.manifest(storage)?;
    let mut notes = Vec::new();
    if found.is_one_file {
        let run = manifest.take().filter(|run| {
            run.descriptors.iter().any(|descriptor| found.by_class.contains_key(&descriptor.name))
        });
        notes.extend(run.iter().flat_map(|run| {
            [
                fd_report::pooling(run),
                format!("Its run has exact answers: ask about {}.", found.folder.location),
            ]
        }));
    }
    let mut caches = manifest
        .as_ref()
        .map(|run| measured(storage, &found, run, detail))
        .transpose()?
        .unwrap_or_default();
    let of_run: HashSet<_> = caches.iter().map(|cache| cache.name.clone()).collect();
    let others: Vec<_> =
        found.by_class.iter().filter(|(name, _)| !of_run.contains(*name)).collect();
    caches.extend(in_parallel(&others, |(name, file)| {
        let descriptor = parse(&storage.read(file)?, &file.location)?;
        anyhow::Ok(Cache {
            name: (*name).clone(),
            stream: if name.ends_with(MISS_SUFFIX) { Stream::Miss } else { Stream::Served },
            in_fleet: manifest.is_none(),
            sizing: Sizing::estimated(&descriptor),
            descriptor: None,
            traffic: Vec::new(),
            observed: None,
        })
    })?);
    caches.sort_by_cached_key(|cache| (!cache.in_fleet, natural_order(&cache.name)));
    let name = location.plain_name();
    let label = name.strip_prefix(DESCRIPTOR_PREFIX).unwrap_or(name).to_owned();
    Ok((Subject { label, manifest, caches, notes }, found.by_class.into_values().collect()))
}

fn parse(bytes: &[u8], location: &Location) -> Result<Descriptor> {
    let descriptor: Descriptor =
        fd_core::text::decode(bytes).parse().with_context(|| location.to_string())?;
    let hits: u128 = descriptor.rows.iter().map(|row| u128::from(row.traffic.requests)).sum();
    anyhow::ensure!(descriptor.header.requests > 0, "{location}: it has no requests");
    // Files from tools that round to 32-bit floats may be over by a little.
    anyhow::ensure!(
        hits * 1000 <= u128::from(descriptor.header.requests) * 1001,
        "{location}: its rows have more requests than its header"
    );
    Ok(descriptor)
}

fn measured(
    storage: &Storage,
    found: &Descriptors,
    run: &Manifest,
    detail: Detail,
) -> Result<Vec<Cache>> {
    let read = |name: &str| found.folder.read_output(storage, run, name);
    let histograms = read_histogram(read(HISTOGRAM)?).map_err(explained)?;
    let traffic = if detail == Detail::All {
        read_traffic(read(TRAFFIC)?).map_err(explained)?
    } else {
        HashMap::new()
    };
    in_parallel(&run.descriptors, |described| {
        let name = &described.name;
        let buckets = histograms.get(name).map_or(&[][..], Vec::as_slice);
        let file = found.by_class.get(name).filter(|_| detail == Detail::All);
        Ok(Cache {
            name: name.clone(),
            stream: described.stream,
            in_fleet: true,
            sizing: Sizing::measured(
                described.header,
                buckets,
                described.stack_bytes,
                described.sampled,
            ),
            descriptor: file.map(|file| parse(&storage.read(file)?, &file.location)).transpose()?,
            traffic: traffic.get(name).cloned().unwrap_or_default(),
            observed: described.observed,
        })
    })
}
