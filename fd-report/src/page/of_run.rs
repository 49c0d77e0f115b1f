//! The top of the page for a run or an estimate, which has no prices.

use fd_core::forecast::moments;
use fd_core::sizing::{Basis, Metric};
use fd_run::LRU;
use itertools::Itertools;

use super::charts;
use super::goal::Goal;
use super::section::{Fact, Section};
use super::slider::{self, Stop};
use super::sureness::how_sure;
use crate::answers::rows;
use crate::fleet::Fleet;
use crate::legend::{basis, legend};
use crate::question::Question;
use crate::sharing::total;
use crate::subject::Subject;
use crate::table::{HEADINGS, Rows, WARM_HEADINGS, cells, warm_cells, with_interval};
use crate::units::{bit_rate, clock, counted, percent, size};

/// `fleet` is of the part of the logs that the page decides on, and `chosen` has its sizes.
pub(super) fn headline(fleet: &Fleet<'_>, chosen: &[u64], goal: &Goal) -> String {
    if fleet.ceiling().hit_ratio <= 0.0 {
        return "No cache of any size would serve any of these requests.".into();
    }
    let answer = fleet.sized(chosen);
    let short = if answer.reaches(goal.metric, goal.ratio) {
        String::new()
    } else {
        format!("No size serves {goal}. At best: ")
    };
    let caches = match chosen.iter().filter(|size| **size > 0).count() {
        _ if !fleet.has_several() => format!("A cache of {}", size(answer.cache_bytes)),
        caches => {
            format!("{}, shared out among {},", size(answer.cache_bytes), counted(caches, "cache"))
        }
    };
    let about = if answer.basis > Basis::Interpolated { "an estimated " } else { "" };
    let requests = percent(answer.hit_ratio);
    let bytes = percent(answer.byte_hit_ratio);
    let when = if fleet.window().is_some() { " when warm" } else { "" };
    let model = if fleet.spec() == LRU { String::new() } else { format!(", as {}", fleet.spec()) };
    format!(
        "{short}{caches} serves {about}{requests} of requests and {bytes} of bytes{when}{model}."
    )
}

/// `whole` is the same fleet, of every counted request. `asked` are sizes for each cache.
pub(super) fn sections(
    subject: &Subject,
    whole: &Fleet<'_>,
    chosen: &[u64],
    goal: &Goal,
    asked: &[u64],
) -> Vec<Section> {
    let fleet = &whole.warmest();
    let asked = if asked.is_empty() { subject.usual_sizes(whole) } else { asked.into() };
    let curve = charts::Curve::of(&subject.label, fleet);
    let mut by_size = by_size(whole, &asked);
    by_size.charts =
        vec![charts::both_ratios(&curve), charts::origin(&curve, fleet), charts::age(&curve)];
    vec![top(subject, fleet, chosen, goal), by_size, slider(fleet, chosen, &asked)]
}

fn top(subject: &Subject, fleet: &Fleet<'_>, chosen: &[u64], goal: &Goal) -> Section {
    let answer = fleet.sized(chosen);
    let mut facts = facts(fleet, chosen);
    let why = match (answer.reaches(goal.metric, goal.ratio), goal.is_given) {
        (false, _) => "More would add nothing.".into(),
        (true, true) => format!("The least that serves {goal}."),
        (true, false) => format!(
            "The least that gets nine tenths of the best that any size does, which is {}.",
            percent(fleet.ceiling().hit_ratio)
        ),
    };
    let equal = fleet.smallest_for(goal.metric, goal.ratio).filter(|_| fleet.has_several());
    let equal = equal.map_or(String::new(), |each| {
        format!(
            " With equal sizes it takes {}: {} × {}.",
            size(fleet.at(each).cache_bytes),
            chosen.len(),
            size(each)
        )
    });
    facts[0].about = why + &equal;
    facts.push(Fact::new(
        "Monthly cost",
        "Not priced",
        "footprint plan finds the cheapest sizes for your prices.",
    ));
    facts.push(how_sure(subject, answer.basis, fleet.spec(), fleet.is_still_filling(chosen)));
    let warm = fleet.window().map(|window| {
        format!("These figures are of the warm part of the logs, from {} UTC. What came before only fills the cache.", clock(window.from))
    });
    Section {
        facts,
        notes: warm.into_iter().chain(subject.cautions()).collect(),
        ..Section::default()
    }
}

fn facts(fleet: &Fleet<'_>, sizes: &[u64]) -> Vec<Fact> {
    let answer = fleet.sized(sizes);
    let sharing = match sizes.iter().all_equal_value() {
        _ if !fleet.has_several() => "In one cache.".into(),
        Ok(each) => format!("{} × {}.", sizes.len(), size(*each)),
        Err(_) => "Shared out unevenly, for the most hits.".into(),
    };
    let [of_requests, of_bytes] = fleet.intervals(sizes).map_or([None; 2], |both| both.map(Some));
    let mean = bit_rate(answer.origin_bytes * 8.0 / fleet.demand().seconds.max(1) as f64);
    vec![
        Fact::new("Storage", size(answer.cache_bytes), sharing),
        Fact::new(
            if fleet.window().is_some() { "Served when warm" } else { "Served" },
            with_interval(answer.hit_ratio, of_requests),
            format!(
                "Of requests, and {} of bytes. Basis: {}.",
                with_interval(answer.byte_hit_ratio, of_bytes),
                basis(answer.basis)
            ),
        )
        .showing(answer.byte_hit_ratio),
        match fleet.load(sizes) {
            Some(load) => Fact::new(
                "Origin peak",
                format!(
                    "{}{}",
                    if load.is_exact() { "" } else { "~" },
                    bit_rate(load.peak_bits_per_second)
                ),
                format!(
                    "The mean is {mean}, and 95% of the time it is at most {}.",
                    bit_rate(load.p95_bits_per_second)
                ),
            ),
            None => Fact::new("Origin peak", "Not known", format!("The mean is {mean}.")),
        },
    ]
}

fn by_size(fleet: &Fleet<'_>, sizes: &[u64]) -> Section {
    let rows = rows(fleet, &Question::At(sizes.into()));
    let is_warm = fleet.warmest().window().is_some();
    let warm = rows.iter().filter_map(|row| row.warm.as_ref().filter(|_| is_warm)).collect_vec();
    let whole = rows.iter().filter(|_| warm.is_empty()).map(|row| &row.whole).collect_vec();
    let table = if warm.is_empty() {
        Rows::new(&HEADINGS, whole.iter().map(|row| cells(row).into()))
    } else {
        Rows::new(&WARM_HEADINGS, warm.iter().map(|row| warm_cells(row).into()))
    };
    let equal =
        "Here every cache has the same size, which takes more in all than sharing it out by need.";
    Section {
        title: "Hit ratio by cache size".into(),
        paragraphs: fleet.has_several().then(|| equal.into()).into_iter().collect(),
        table: Some(table),
        notes: legend(&whole, &warm),
        ..Section::default()
    }
}

fn slider(fleet: &Fleet<'_>, chosen: &[u64], asked: &[u64]) -> Section {
    let smallest =
        fleet.smallest_for(Metric::Requests, fleet.ceiling().hit_ratio / 5.0).unwrap_or(0);
    let halfway = fleet
        .useful_sizes()
        .into_iter()
        .flat_map(|size| [size / 4 * 3, size])
        .filter(|size| *size >= smallest);
    let equal = halfway.chain(asked.iter().copied()).map(|each| fleet.sizes(|_| each));
    let all = [chosen.to_vec()]
        .into_iter()
        .chain(equal)
        .unique()
        .sorted_by_key(|sizes| total(sizes))
        .collect_vec();
    let stop = |sizes: &Vec<u64>| {
        let caches = fleet.forecasts().zip(sizes.iter().copied()).collect_vec();
        Stop::new(facts(fleet, sizes), &moments(&caches).unwrap_or_default())
    };
    let place = all.iter().position(|sizes| sizes == chosen).unwrap_or(0);
    slider::section(
        all.iter().map(stop).collect(),
        place,
        fleet.window().map(|window| window.period_seconds),
    )
}
