//! The top of the page for a run or an estimate, which has no prices.

use fd_core::base::total_size;
use fd_core::curve::{Answer, Basis, Fleet};
use itertools::Itertools;

use super::cards::{how_sure, origin_peak, served};
use super::goal::Goal;
use super::section::{Fact, Section, Stop};
use super::{charts, slider};
use crate::cells::{HEADINGS, WARM_HEADINGS, cells, storage};
use crate::group::Group;
use crate::index;
use crate::legend::{legend, limit_of, on_these_logs};
use crate::note::Note;
use crate::sentences::serves;
use crate::subject::Subject;
use crate::table::Rows;
use crate::units::{clock, percent, size};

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
    let headline = headline(subject, &group, &chosen);
    let top = top(subject, &group, &chosen, goal);
    (
        headline,
        vec![
            top,
            by_size(&subject.label, fleet, &asked),
            other_sizes(fleet, &chosen, goal, &asked),
        ],
    )
}

fn headline(subject: &Subject, group: &Group<'_>, chosen: &Answer) -> String {
    // A folder may hold several mixes, and the page is about its first.
    let name = match &group.caches[..] {
        [only] if only.record.is_some() => format!("The mix {}: ", only.name),
        [only] if subject.caches.len() > 1 && !only.in_fleet => format!("{}: ", only.name),
        _ => String::new(),
    };
    if group.fleet.ceiling().hit_ratio() <= 0.0 {
        return name + "No cache of any size would serve any of these requests.";
    }
    name + &serves(chosen, group.spec())
}

fn top(subject: &Subject, group: &Group<'_>, chosen: &Answer, goal: &Goal) -> Section {
    let mut why = match (chosen.reaches(goal.target), goal.is_given) {
        _ if chosen.basis == Basis::Rough => {
            "No size near this one was simulated, so it is no size to buy.".into()
        }
        (false, _) => match chosen.reach.filter(|reach| reach.is_at_limit) {
            Some(reach) => format!("The forecast ends here, at the size {}.", limit_of(reach)),
            None => "On these logs, more would add nothing.".into(),
        },
        (true, _) if chosen.cache_bytes() == 0 => "No storage is needed.".into(),
        (true, true) if chosen.basis.is_exact() => format!("The least that serves {goal}."),
        (true, true) => format!("About the least that serves {goal}."),
        (true, false) => format!(
            "The least that gets nine tenths of the best that any size does, which is {}.",
            percent(group.fleet.ceiling().hit_ratio())
        ),
    };
    let equal = chosen.equal_bytes().zip(chosen.total_if_equal());
    if let Some((each, total)) = equal.filter(|_| chosen.basis != Basis::Rough) {
        why += &format!(
            " With equal sizes it takes {}: {} × {}.",
            size(total),
            chosen.sizes.len(),
            size(each)
        );
    }
    let mut facts = facts(chosen, why);
    facts.push(Fact::new("Monthly cost", "Not priced", "No prices were given."));
    facts.push(how_sure(subject, chosen, group.spec()));
    let warm = chosen.warm.map(|warm| {
        format!("These figures are of the warm part of the logs, from {} UTC. What came before only fills the cache.", clock(warm.start))
    });
    let measured =
        chosen.reach.map(|_| on_these_logs(&group.as_measured().fleet.answer(&chosen.sizes)));
    let mut notes = warm.into_iter().chain(measured).map(Note::from).collect_vec();
    notes.extend(index::needs(chosen).map(Note::technical));
    notes.extend(subject.cautions());
    Section { facts, notes, ..Section::default() }
}

fn facts(answer: &Answer, mut about_storage: String) -> Vec<Fact> {
    // A size for a target has an interval where its ratio does.
    let value = match answer.solution.filter(|solution| solution.is_reached) {
        Some(_) => storage(answer).text,
        None => size(answer.cache_bytes()),
    };
    if answer.sizes.len() > 1 {
        about_storage.insert_str(0, "In all. ");
    }
    vec![Fact::new("Storage", value, about_storage), served(answer, ""), origin_peak(answer)]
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

/// Every stop is shared out by need, as the headline's is, so that a step up is never a step back.
fn other_sizes(fleet: &Fleet<'_>, chosen: &Answer, goal: &Goal, asked: &[u64]) -> Section {
    let metric = goal.target.metric;
    let smallest = fleet.smallest_helpful_size().unwrap_or(0);
    let with_halfway = fleet.useful_sizes().into_iter().flat_map(|size| [size / 4 * 3, size]);
    let for_each = with_halfway.filter(|size| *size >= smallest).chain(asked.iter().copied());
    let totals = for_each.map(|each| total_size(fleet.equal_sizes(each))).unique().collect_vec();
    let others = fleet.shared_out(&totals, metric).into_iter().map(|sizes| fleet.answer(&sizes));
    let mut answers =
        [chosen.clone()].into_iter().chain(others).unique_by(Answer::cache_bytes).collect_vec();
    answers.sort_by_key(Answer::cache_bytes);
    if fleet.has_several() {
        // The search for the best shares is not exact, so a stop can fall just short of the one before it.
        let mut best = f64::NEG_INFINITY;
        answers.retain(|answer| {
            best = best.max(answer.ratio(metric));
            answer.ratio(metric) == best || answer.sizes == chosen.sizes
        });
    }
    let stop = |answer: &Answer| {
        let sharing = match &answer.sizes[..] {
            [_] => "In one cache.".into(),
            sizes if sizes.iter().all_equal() => format!("{} × {}.", sizes.len(), size(sizes[0])),
            _ => "Shared out among the caches for the most hits.".into(),
        };
        let misses = goal.is_given && !answer.reaches(goal.target);
        let fault = misses.then(|| format!("This misses the target of {goal}."));
        Stop::new(
            answer.cache_bytes(),
            facts(answer, sharing),
            fault,
            &fleet.moments(&answer.sizes),
        )
    };
    let index = answers.iter().position(|answer| answer.sizes == chosen.sizes).unwrap_or(0);
    slider::section(answers.iter().map(stop).collect(), index, chosen)
}
