//! The top of the page for a run or an estimate, which has no prices.

use fd_core::base::total_size;
use fd_core::curve::{Answer, Fleet, LRU};
use fd_core::traffic::Metric;
use itertools::Itertools;

use super::cards::{how_sure, origin_peak, served};
use super::goal::Goal;
use super::section::{Fact, Section, Stop};
use super::{charts, slider};
use crate::cells::{HEADINGS, WARM_HEADINGS, cells, ratio};
use crate::group::Group;
use crate::index;
use crate::legend::{basis, hedge, legend, limit_of, on_these_logs, when};
use crate::subject::Subject;
use crate::table::Rows;
use crate::units::{clock, counted, percent, size};

/// Gives the headline and its sections. `whole` is of every counted request, and `asked` are sizes
/// for each cache.
pub(super) fn content(
    subject: &Subject,
    whole: &Group<'_>,
    goal: &Goal,
    asked: &[u64],
) -> (String, Vec<Section>) {
    let group = whole.to_decide_on();
    let fleet = &group.fleet;
    let chosen = fleet.reaching(goal.target);
    let asked = if asked.is_empty() { subject.usual_sizes(whole) } else { asked.into() };
    let headline = headline(&group, &chosen, goal);
    let top = top(subject, &group, &chosen, goal);
    (
        headline,
        vec![top, by_size(&subject.label, fleet, &asked), other_sizes(fleet, &chosen, &asked)],
    )
}

fn headline(group: &Group<'_>, chosen: &Answer, goal: &Goal) -> String {
    if group.fleet.ceiling().hit_ratio() <= 0.0 {
        return "No cache of any size would serve any of these requests.".into();
    }
    let short = if chosen.reaches(goal.target) {
        String::new()
    } else {
        let verb = if chosen.reach.is_some() { "is forecast to serve" } else { "serves" };
        format!("No size {verb} {goal}. At best: ")
    };
    let storage = size(chosen.cache_bytes());
    let caches = if group.fleet.has_several() {
        let used = chosen.sizes.iter().filter(|size| **size > 0).count();
        format!("{storage}, shared out among {},", counted(used, "cache"))
    } else {
        format!("A cache of {storage}")
    };
    let about = hedge(chosen);
    let requests = ratio(chosen, Metric::Requests);
    let bytes = ratio(chosen, Metric::Bytes);
    let when = when(chosen);
    let model = if group.spec() == LRU { String::new() } else { format!(", as {}", group.spec()) };
    format!(
        "{short}{caches} serves {about}{requests} of requests and {bytes} of bytes{when}{model}."
    )
}

fn top(subject: &Subject, group: &Group<'_>, chosen: &Answer, goal: &Goal) -> Section {
    let mut why = match (chosen.reaches(goal.target), goal.is_given) {
        (false, _) => match chosen.reach.filter(|reach| reach.is_at_limit) {
            Some(reach) => format!("The forecast ends here, at the size {}.", limit_of(reach)),
            None => "More would add nothing.".into(),
        },
        (true, true) => format!("The least that serves {goal}."),
        (true, false) => format!(
            "The least that gets nine tenths of the best that any size does, which is {}.",
            percent(group.fleet.ceiling().hit_ratio())
        ),
    };
    if let Some((each, total)) = chosen.equal_bytes().zip(chosen.total_if_equal()) {
        why += &format!(
            " With equal sizes it takes {}: {} × {}.",
            size(total),
            chosen.sizes.len(),
            size(each)
        );
    }
    let mut facts = facts(chosen, why);
    facts.push(Fact::new(
        "Monthly cost",
        "Not priced",
        "footprint plan finds the cheapest sizes for your prices.",
    ));
    facts.push(how_sure(subject, chosen, group.spec()));
    let warm = chosen.warm.map(|warm| {
        format!("These figures are of the warm part of the logs, from {} UTC. What came before only fills the cache.", clock(warm.start))
    });
    let measured =
        chosen.reach.map(|_| on_these_logs(&group.as_measured().fleet.answer(&chosen.sizes)));
    Section {
        facts,
        notes: warm
            .into_iter()
            .chain(measured)
            .chain(index::needs(chosen))
            .chain(subject.cautions())
            .collect(),
        ..Section::default()
    }
}

fn facts(answer: &Answer, about_storage: String) -> Vec<Fact> {
    vec![
        Fact::new("Storage", size(answer.cache_bytes()), about_storage),
        served(answer, &format!("Basis: {}.", basis(answer.basis))),
        origin_peak(answer),
    ]
}

fn by_size(label: &str, fleet: &Fleet<'_>, sizes: &[u64]) -> Section {
    let answers = sizes.iter().map(|each| fleet.answer(&fleet.equal_sizes(*each))).collect_vec();
    let headings = if fleet.window().is_some() { &WARM_HEADINGS[..] } else { &HEADINGS };
    let curve = charts::ChartedAnswers::of(label, fleet);
    let equal =
        "Here every cache has the same size, which takes more in all than sharing it out by need.";
    Section {
        title: "Hit ratio by cache size".into(),
        paragraphs: fleet.has_several().then(|| equal.into()).into_iter().collect(),
        table: Some(Rows::new(headings, answers.iter().map(cells))),
        charts: vec![
            charts::both_ratios(&curve),
            charts::origin(&curve, fleet),
            charts::age(&curve),
        ],
        notes: legend(&answers.iter().collect_vec()),
        ..Section::default()
    }
}

fn other_sizes(fleet: &Fleet<'_>, chosen: &Answer, asked: &[u64]) -> Section {
    let smallest = fleet.smallest_helpful_size().unwrap_or(0);
    let with_halfway = fleet.useful_sizes().into_iter().flat_map(|size| [size / 4 * 3, size]);
    let equal = with_halfway.filter(|size| *size >= smallest).chain(asked.iter().copied());
    let all = [chosen.sizes.clone()].into_iter().chain(equal.map(|each| fleet.equal_sizes(each)));
    let all = all.unique().sorted_by_key(|sizes| total_size(sizes.iter().copied())).collect_vec();
    let stop = |sizes: &Vec<u64>| {
        let answer = fleet.answer(sizes);
        let sharing = match answer.equal_bytes() {
            Some(each) => format!("{} × {}.", sizes.len(), size(each)),
            None if fleet.has_several() => "Shared out unevenly, for the most hits.".into(),
            None => "In one cache.".into(),
        };
        Stop::new(facts(&answer, sharing), &fleet.moments(sizes))
    };
    let index = all.iter().position(|sizes| *sizes == chosen.sizes).unwrap_or(0);
    let period_seconds = fleet.window().map(|window| window.clock.period_seconds);
    slider::section(all.iter().map(stop).collect(), index, period_seconds)
}
