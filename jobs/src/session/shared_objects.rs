//! A mix assumes that no object is in two of its classes. This refuses one where that is known to be false.

use std::collections::BTreeMap;

use fd_core::text::quoted;
use fd_logs::{Route, Split};
use fd_run::{DescriptorFile, Descriptors, RunSpec, Stream};
use fd_udfs::Config;
use itertools::Itertools;

use super::error::SessionError;

pub(super) fn check(config: &Config, descriptors: &Descriptors) -> Result<(), SessionError> {
    let names = config.entries.iter().map(|entry| &entry.class).unique();
    let classes = names.filter_map(|name| descriptors.by_class.get(name)).collect_vec();
    let manifest = descriptors.runs.first().map(|run| &run.manifest);
    let refusal = |classes, remedy| {
        Err(SessionError::SharedObjects { config: config.file.location.clone(), classes, remedy })
    };

    if let Some(key) = key_in_both_streams(&classes) {
        let command = pooled_command(manifest.map(|run| run.spec.clone()).unwrap_or_default());
        let remedy = format!(
            "For the cache that sees the requests, or (with --misses-only) the one that sees their \
             misses, run:\n  {command}"
        );
        return refusal(format!("{} and its miss stream", quoted(key)), remedy);
    }

    for run in &descriptors.runs {
        let manifest = &run.manifest;
        let classes = classes.iter().copied().filter(|class| class.is_of(run)).collect_vec();
        if !manifest.shares_objects()
            || classes.len() < 2
            || are_different_buckets(&classes, &manifest.spec)
        {
            continue;
        }
        let (subject, spec) = match manifest.split_by {
            Some(place) => (
                format!("its classes are {place}s, which"),
                only_these(&classes, place, manifest.spec.clone()),
            ),
            None => (
                format!(
                    "{}% of its run's objects are in several classes. They",
                    manifest.shared_percent
                ),
                manifest.spec.clone(),
            ),
        };
        return refusal(
            subject,
            format!("For one cache that they share, run:\n  {}", pooled_command(spec)),
        );
    }
    Ok(())
}

fn key_in_both_streams<'a>(classes: &[&'a DescriptorFile]) -> Option<&'a str> {
    let mut streams = BTreeMap::new();
    let differs = |class: &&&DescriptorFile| {
        *streams.entry(class.key.clone()).or_insert(class.stream) != class.stream
    };
    classes.iter().find(differs).map(|class| class.key.as_str())
}

/// An object is in one URL bucket, whichever server it is on.
fn are_different_buckets(classes: &[&DescriptorFile], spec: &RunSpec) -> bool {
    let buckets: Option<Vec<_>> =
        classes.iter().map(|class| spec.logs.url_bucket_of(&class.key)).collect();
    buckets.is_some_and(|buckets| buckets.iter().all_unique())
}

/// The spec that keeps only the requests of these sites or servers.
fn only_these(classes: &[&DescriptorFile], place: Split, mut spec: RunSpec) -> RunSpec {
    if classes.iter().all(|class| class.stream == Stream::Miss) {
        spec.logs.selection.misses_only = true;
    }
    if spec.logs.route() == Route::Field(place) {
        let literal = |class: &&DescriptorFile| format!("'{}'", class.key.replace('\'', "''"));
        let among = format!("{place} IN ({})", classes.iter().map(literal).sorted().join(", "));
        spec.condition = Some(match spec.condition {
            Some(earlier) => format!("({earlier}) AND {among}"),
            None => among,
        });
    }
    spec
}

/// The command that replays the spec's requests through one cache.
fn pooled_command(mut spec: RunSpec) -> String {
    spec.logs = spec.logs.pooled();
    let input = if spec.input.is_empty() { " --input LOGS" } else { "" };
    format!("footprint compute --output POOLED{input} {}", spec.flags().join(" ")).trim_end().into()
}
