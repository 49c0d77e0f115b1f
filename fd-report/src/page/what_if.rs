//! Mixes beside their baseline. A mix can only be estimated, so the baseline is estimated the same
//! way, and the difference between them is the change alone.

use fd_core::forecast::Forecast;
use fd_core::mix::{Durations, Mix, Operation, Term};
use fd_core::sizing::Sizing;
use fd_logs::Split;
use itertools::Itertools;

use super::charts::{Chart, Curve, MAX_LINES, compared};
use super::section::{Section, Table};
use crate::cache::Cache;
use crate::fleet::Fleet;
use crate::subject::Subject;
use crate::units::{counted, percent, size};

const MAX_COLUMNS: usize = 4;

/// A cache, and what the page calls it.
type Named<'a> = (&'a str, &'a Cache);

pub(super) fn section(subjects: &[Subject], sizes: &[u64]) -> Option<Section> {
    let mixes = subjects.iter().flat_map(mixes_in).collect_vec();
    let runs = subjects.iter().filter(|subject| subject.manifest.is_some()).collect_vec();
    let ((first_name, first), others) = mixes.split_first()?;
    if runs.is_empty() {
        let about = format!(
            "The baseline is {first_name}. Every curve here is an estimate from a descriptor."
        );
        let is_comparison = subjects.len() > 1 && !others.is_empty();
        return is_comparison.then(|| comparison(first, others, vec![about], sizes));
    }
    // A mix is made from classes, so a run that has several is the likelier source.
    let mut likeliest_first = runs.iter().sorted_by_key(|run| !run.fleets()[0].has_several());
    let Some((run, baseline)) = likeliest_first.find_map(|run| Some((run, pooled(run)?))) else {
        let why = "Sites and servers share objects, so their descriptors cannot be mixed into a baseline.";
        return Some(Section {
            title: "Estimates".into(),
            paragraphs: vec![why.into()],
            charts: charts(&mixes),
            ..Section::default()
        });
    };
    let paragraphs = vec![how_estimated(run), measured_error(run, &baseline, &runs)];
    Some(comparison(&baseline, &mixes, paragraphs, sizes))
}

/// Its descriptors that no run measured.
fn mixes_in(subject: &Subject) -> Vec<Named<'_>> {
    let mixes = subject.caches.iter().filter(|cache| subject.manifest.is_none() || !cache.in_fleet);
    let is_alone = subject.caches.len() == 1;
    mixes.map(|mix| (if is_alone { &*subject.label } else { &*mix.name }, mix)).collect()
}

fn comparison(
    baseline: &Cache,
    mixes: &[Named<'_>],
    paragraphs: Vec<String>,
    sizes: &[u64],
) -> Section {
    let all = [&[("Baseline", baseline)], mixes].concat();
    let sizes = match Fleet::new(all.iter().map(|(_, cache)| *cache).collect()) {
        Some(fleet) if sizes.is_empty() => fleet.useful_sizes(),
        _ => sizes.into(),
    };
    let shown = &mixes[..mixes.len().min(MAX_COLUMNS)];
    let row = |at: &u64| {
        let before = baseline.whole().at(*at).hit_ratio;
        let mut cells = vec![size(*at), percent(before)];
        for (_, mix) in shown {
            let after = mix.whole().at(*at).hit_ratio;
            cells.push(format!("{} ({})", percent(after), change(after - before)));
        }
        cells
    };
    let mut headings = vec!["Cache size", "Baseline"];
    headings.extend(shown.iter().map(|(name, _)| name));
    let mut notes = vec![
        "Estimated request hit ratios of LRU over all counted requests, with the change in points."
            .to_owned(),
    ];
    if mixes.len() > MAX_COLUMNS {
        let charted = mixes.len().min(MAX_LINES - 1);
        let all = mixes.len();
        notes.push(format!(
            "The table has the first {MAX_COLUMNS} of {all}, and the charts {charted}."
        ));
    }
    Section {
        title: "What if".into(),
        paragraphs,
        table: Some(Table::new(&headings, sizes.iter().map(row))),
        charts: charts(&all),
        notes,
    }
}

fn charts(caches: &[Named<'_>]) -> Vec<Chart> {
    let curve = |(name, cache): &Named<'_>| Curve::of(name, &Fleet::of_one(cache));
    compared(&caches.iter().take(MAX_LINES).map(curve).collect_vec())
}

fn change(ratio: f64) -> String {
    if ratio.abs() < 0.0005 { "no change".into() } else { format!("{:+.1}", ratio * 100.0) }
}

/// The run's descriptors in one cache, as a mix that changes nothing would give them.
fn pooled(run: &Subject) -> Option<Cache> {
    let fleet = run.fleets().into_iter().next()?;
    if fleet.has_several()
        && matches!(run.manifest.as_ref()?.split_by, Some(Split::Site | Split::Server))
    {
        return None;
    }
    let mut mix = Mix::default();
    for cache in fleet.caches() {
        mix.add(
            Term {
                label: cache.name.clone(),
                operation: Operation::Add,
                descriptor: cache.descriptor.clone()?,
            },
            Durations::AsIs,
        );
    }
    Some(Cache::estimated(&run.label, fleet.stream(), &mix.finish().ok()?))
}

fn how_estimated(run: &Subject) -> String {
    match run.fleets()[0].caches().len() {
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
    let totals = |cache: &Cache| (cache.whole().demand.requests, cache.whole().demand.bytes);
    let whole = runs
        .iter()
        .flat_map(|run| &run.caches)
        .find(|cache| cache.in_fleet && totals(cache) == totals(baseline));
    if let Some(whole) = whole {
        let (points, at) = worst_error(whole, baseline.whole());
        return format!(
            "The baseline's own error: it is at most {points:.1} points from the measured curve, at {}.",
            size(at)
        );
    }
    let errors = source.fleets()[0].caches().to_vec().into_iter().filter_map(|cache| {
        Some((
            worst_error(cache, &Sizing::estimated(cache.descriptor.as_ref()?).into()),
            &cache.name,
        ))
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
fn worst_error(measured: &Cache, estimate: &Forecast) -> (f64, u64) {
    let sizes = Fleet::of_one(measured).useful_sizes();
    // Eight sizes to a doubling, at all of which a run is exact.
    let between = std::iter::successors(Some(sizes[0].max(1 << 20)), |size| {
        Some(size + (1 << size.ilog2()) / 8)
    });
    let error = |size| {
        ((measured.whole().at(size).hit_ratio - estimate.at(size).hit_ratio).abs() * 100.0, size)
    };
    let errors = between.take_while(|size| *size <= sizes[sizes.len() - 1].max(1 << 20)).map(error);
    errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
}
