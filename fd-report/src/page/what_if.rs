//! Mixes beside their baseline. A mix can only be estimated, so the baseline is estimated the same
//! way, and the difference between them is the change alone.

use fd_core::Descriptor;
use fd_core::mix::{Durations, Mix, Operation, Term};
use fd_core::sizing::Sizing;
use fd_logs::Split;
use itertools::Itertools;

use super::charts::{Curve, compared};
use super::{MOST_LINES, Section, Table};
use crate::fleet::Fleet;
use crate::units::{counted, percent, size};
use crate::{Cache, Subject};

const MOST_COLUMNS: usize = 4;

pub(super) fn section(subjects: &[Subject], sizes: &[u64]) -> Option<Section> {
    let mut mixes = Vec::new();
    for subject in subjects {
        let estimates =
            subject.caches.iter().filter(|cache| subject.manifest.is_none() || !cache.in_fleet);
        mixes.extend(estimates.map(|cache| {
            (if subject.caches.len() == 1 { &subject.label } else { &cache.name }, cache)
        }));
    }
    let runs = subjects.iter().filter(|subject| subject.manifest.is_some()).collect_vec();
    // A mix is made from classes, so a run that has several is the likelier source.
    let source = runs
        .iter()
        .filter(|_| !mixes.is_empty())
        .sorted_by_key(|run| run.fleets()[0].0.len() == 1)
        .find_map(|run| Some((*run, pooled(run)?)));
    let (baseline, paragraphs) = match &source {
        Some((run, baseline)) => {
            (baseline, vec![how_estimated(run), measured_error(run, baseline, &runs)])
        }
        None if subjects.len() > 1 && mixes.len() > 1 && runs.is_empty() => {
            let (name, first) = mixes.remove(0);
            (
                first,
                vec![format!(
                    "The baseline is {name}. Every curve here is an estimate from a descriptor."
                )],
            )
        }
        None if runs.is_empty() || mixes.is_empty() => return None,
        None => {
            let why = "Sites and servers share objects, so their descriptors cannot be mixed into a baseline.";
            let curves = mixes
                .iter()
                .take(MOST_LINES)
                .map(|(name, mix)| Curve::of(name, &Fleet(vec![mix])))
                .collect_vec();
            return Some(Section {
                title: "Estimates".into(),
                paragraphs: vec![why.into()],
                charts: compared(&curves),
                ..Section::default()
            });
        }
    };

    let all = Fleet(mixes.iter().map(|(_, mix)| *mix).chain([baseline]).collect());
    let sizes = if sizes.is_empty() { all.useful_sizes() } else { sizes.into() };
    let row = |at: &u64| {
        let before = baseline.sizing.at(*at).hit_ratio;
        let cell = |(_, mix): &(_, &Cache)| {
            let after = mix.sizing.at(*at).hit_ratio;
            format!("{} ({})", percent(after), change(after - before))
        };
        [size(*at), percent(before)]
            .into_iter()
            .chain(mixes.iter().take(MOST_COLUMNS).map(cell))
            .collect()
    };
    let headings = ["Cache size", "Baseline"]
        .into_iter()
        .chain(mixes.iter().take(MOST_COLUMNS).map(|(name, _)| name.as_str()));
    let named = std::iter::once(("Baseline", baseline))
        .chain(mixes.iter().map(|(name, mix)| (name.as_str(), *mix)));
    let more = format!(
        "The table has the first {MOST_COLUMNS} of {}, and the charts {}.",
        mixes.len(),
        mixes.len().min(MOST_LINES - 1)
    );
    Some(Section {
        title: "What if".into(),
        paragraphs,
        table: Table::new(&headings.collect_vec(), sizes.iter().map(row)),
        charts: compared(
            &named
                .take(MOST_LINES)
                .map(|(name, cache)| Curve::of(name, &Fleet(vec![cache])))
                .collect_vec(),
        ),
        notes: std::iter::once("Estimated request hit ratios, with the change in points.".into())
            .chain((mixes.len() > MOST_COLUMNS).then_some(more))
            .collect(),
    })
}

fn change(ratio: f64) -> String {
    if ratio.abs() < 0.0005 { "no change".into() } else { format!("{:+.1}", ratio * 100.0) }
}

/// The run's descriptors in one cache, as a mix that changes nothing would give them.
fn pooled(run: &Subject) -> Option<Cache> {
    let fleet = run.fleets().into_iter().next()?;
    if fleet.0.len() > 1
        && matches!(run.manifest.as_ref()?.split_by, Some(Split::Site | Split::Server))
    {
        return None;
    }
    let mut mix = Mix::default();
    for cache in &fleet.0 {
        mix.add(
            Term {
                label: cache.name.clone(),
                operation: Operation::Add,
                descriptor: cache.descriptor.clone()?,
            },
            Durations::AsIs,
        );
    }
    let descriptor: Descriptor = mix.finish().ok()?;
    Some(Cache { sizing: Sizing::estimated(&descriptor), descriptor: None, ..fleet.0[0].clone() })
}

fn how_estimated(run: &Subject) -> String {
    match run.fleets()[0].0.len() {
        1 => format!(
            "The baseline is {}, estimated from its descriptor as the mixes are.",
            run.label
        ),
        caches => format!(
            "The baseline is the {} of {} in one cache, estimated as the mixes are.",
            counted(caches, "descriptor"),
            run.label
        ),
    }
}

/// Against a run of the same requests in one cache if there is one, and otherwise class by class.
fn measured_error(source: &Subject, baseline: &Cache, runs: &[&Subject]) -> String {
    let totals = |cache: &Cache| (cache.sizing.header.requests, cache.sizing.header.bytes);
    let whole = runs
        .iter()
        .flat_map(|run| &run.caches)
        .find(|cache| cache.in_fleet && totals(cache) == totals(baseline));
    if let Some(whole) = whole {
        let (points, at) = worst_error(whole, &baseline.sizing);
        return format!(
            "The baseline's own error: it is at most {points:.1} points from the measured curve, at {}.",
            size(at)
        );
    }
    let errors = source.fleets()[0].0.clone().into_iter().filter_map(|cache| {
        Some((worst_error(cache, &Sizing::estimated(cache.descriptor.as_ref()?)), &cache.name))
    });
    let ((points, at), name) =
        errors.max_by(|a, b| a.0.0.total_cmp(&b.0.0)).unwrap_or(((0.0, 0), &source.label));
    format!(
        "The baseline's own error: its descriptors are at most {points:.1} points from their measured curves ({name}, at {}). \
         To measure the baseline as a whole, add a run of the same logs as one cache.",
        size(at)
    )
}

/// In points of request hit ratio, and the size where it is.
fn worst_error(measured: &Cache, estimate: &Sizing) -> (f64, u64) {
    let sizes = Fleet(vec![measured]).useful_sizes();
    let between = std::iter::successors(Some(sizes[0].max(1 << 20)), |size| {
        Some(size + (1 << size.ilog2()) / 8)
    });
    let error = |size| {
        ((measured.sizing.at(size).hit_ratio - estimate.at(size).hit_ratio).abs() * 100.0, size)
    };
    let errors = between.take_while(|size| *size <= sizes[sizes.len() - 1].max(1 << 20)).map(error);
    errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
}
