//! The answers of `size` as text: the one to act on in a sentence, its table, and the notes that bear on it.

use fd_core::curve::{Answer, Basis, LRU};
use fd_core::traffic::Metric;
use itertools::Itertools;

use crate::answers::{AnswerRow, Finding};
use crate::cells::{HEADINGS, WARM_HEADINGS, cells};
use crate::index;
use crate::legend::{legend, past_reach};
use crate::sentences::{needs, serves, target, when};
use crate::subject::Subject;
use crate::table::{Cell, Rows};
use crate::units::{clock, percent, size};

const MAX_LEADING_SENTENCES: usize = 3;
const MAX_NOTES_ON_ROWS: usize = 5;
const MAX_SHARES: usize = 8;

/// A row, and that one of its findings which a table shows.
type Shown<'a> = (&'a AnswerRow, &'a Finding);

/// It gives only the answer to act on, which is for the long run wherever that is known.
pub fn text(subject: &Subject, rows: &[AnswerRow]) -> String {
    lay_out(subject, &decisive(rows), &[], Vec::new())
}

/// It also gives the answers for all counted requests and for the warm part, and every note.
pub fn detailed_text(subject: &Subject, rows: &[AnswerRow]) -> String {
    let decisive = decisive(rows);
    let mut others = Vec::new();
    for (row, shown) in &decisive {
        // After pre-warming, the warm part may be all that was counted.
        let whole = Some(&row.whole).filter(|_| !subject.is_all_warm);
        let findings = whole.into_iter().chain(&row.warm);
        others.extend(
            findings
                .filter(|finding| finding.answer != shown.answer)
                .map(|finding| (*row, finding)),
        );
    }
    let of_single_caches =
        decisive.iter().filter(|(row, _)| !row.is_of_fleet()).map(|(_, finding)| &finding.answer);
    let fullest = of_single_caches
        .filter(|answer| answer.needed_bytes().is_some())
        .max_by_key(|answer| answer.objects.map(|objects| objects as u64));
    let mut notes = Vec::from_iter(fullest.and_then(index::needs));
    if subject.has_classes_inside {
        notes.push("--by-class gives each class's hit ratio inside a mix's cache.".into());
    }
    lay_out(subject, &decisive, &others, notes)
}

fn decisive(rows: &[AnswerRow]) -> Vec<Shown<'_>> {
    rows.iter().map(|row| (row, row.to_act_on())).collect()
}

fn lay_out(
    subject: &Subject,
    decisive: &[Shown<'_>],
    others: &[Shown<'_>],
    more_notes: Vec<String>,
) -> String {
    let names_models = decisive.iter().any(|(row, _)| row.cache != LRU);
    let all = [decisive, others].concat();
    let answers = all.iter().map(|(_, finding)| &finding.answer).collect_vec();
    let shortfalls = all.iter().filter_map(|shown| shortfall(*shown, names_models));
    // The last ones are kept, since the fleet's come last.
    let mut notes = shortfalls.tail(MAX_NOTES_ON_ROWS).collect_vec();
    notes.extend(fleet_notes(subject, decisive));
    let at_sizes = answers.iter().copied().filter(|answer| answer.solution.is_none());
    notes.extend(
        at_sizes.filter_map(past_reach).next_back().map(|note| format!("past its reach: {note}.")),
    );
    notes.extend(legend(&answers).iter().map(ToString::to_string));
    notes.extend(more_notes);
    notes.extend(subject.cautions().iter().map(ToString::to_string));

    let mut parts = vec![lead(decisive).join("\n")];
    parts.extend(tables(decisive, names_models));
    parts.extend(tables(others, names_models));
    parts.push(notes.join("\n"));
    let printable = |letter: char| letter.is_control() && letter != '\n';
    parts.iter().filter(|part| !part.is_empty()).join("\n\n").replace(printable, "\u{fffd}") + "\n"
}

/// It speaks of the fleet if there is one, and says nothing where a table says it better.
fn lead(shown: &[Shown<'_>]) -> Vec<String> {
    let fleet = shown.iter().map(|(row, _)| row).find(|row| row.is_of_fleet());
    let is_leading =
        |(row, _): &&Shown<'_>| fleet.is_none_or(|fleet| row.descriptor == fleet.descriptor);
    let leading = shown.iter().filter(is_leading).collect_vec();
    let has_one_name = leading.iter().map(|(row, _)| &row.descriptor).all_equal();
    let has_one_model = leading.iter().map(|(row, _)| &row.cache).all_equal();
    let has_targets = leading.iter().all(|(_, finding)| finding.answer.solution.is_some());
    if has_one_name && has_targets && !has_one_model {
        return comparisons(&leading);
    }
    let sentence = |(row, finding): &&Shown<'_>| {
        let name = if has_one_name { String::new() } else { format!("{}: ", row.descriptor) };
        name + &serves(&finding.answer, &row.cache)
    };
    if leading.len() > MAX_LEADING_SENTENCES {
        Vec::new()
    } else {
        leading.iter().map(sentence).collect()
    }
}

/// Says for each target what each model needs.
fn comparisons(shown: &[&Shown<'_>]) -> Vec<String> {
    let target_of = |answer: &Answer| answer.solution.map(|solution| target(solution.target));
    let targets = shown.iter().filter_map(|(_, finding)| target_of(&finding.answer)).unique();
    let compare = |target: String| {
        let for_it = shown
            .iter()
            .filter(|(_, finding)| target_of(&finding.answer).as_ref() == Some(&target));
        let each = for_it.map(|(row, finding)| format!("{} {}", row.cache, needs(&finding.answer)));
        format!("To serve {target}: {}.", each.unique().join("; "))
    };
    targets.map(compare).collect()
}

/// Answers for a warm part have other columns than those for all counted requests, so each kind has a table.
fn tables(shown: &[Shown<'_>], names_models: bool) -> Vec<String> {
    let (warm, whole): (Vec<_>, Vec<_>) =
        shown.iter().partition(|(_, finding)| finding.answer.warm.is_some());
    let mut tables = Vec::new();
    if let Some(figures) = warm.iter().find_map(|(_, finding): &Shown<'_>| finding.answer.warm) {
        let has_forecast = warm.iter().any(|(_, finding)| finding.answer.reach.is_some());
        let title = if has_forecast { "In the long run, by the logs" } else { "When warm," };
        tables.push(format!(
            "{title} from {} UTC:\n{}",
            clock(figures.start),
            table(&WARM_HEADINGS, &warm, names_models)
        ));
    }
    if !whole.is_empty() {
        tables.push(format!("All counted requests:\n{}", table(&HEADINGS, &whole, names_models)));
    }
    tables
}

fn table(headings: &[&str], shown: &[Shown<'_>], names_models: bool) -> String {
    let names = if names_models { 2 } else { 1 };
    let has_measured = shown.iter().any(|(_, finding)| finding.measured.is_some());
    let row = |(row, finding): &Shown<'_>| {
        let mut all: Vec<Cell> = vec![row.descriptor.clone().into(), row.cache.clone().into()];
        all.truncate(names);
        all.extend(cells(&finding.answer));
        all.extend(has_measured.then(|| measured(finding)));
        all
    };
    let mut all_headings = [&["Descriptor", "Cache"][..names], headings].concat();
    // The basis is a word, and so is aligned to the left.
    let numbers = names..all_headings.len() - 1;
    all_headings.extend(has_measured.then_some("In the logs"));
    Rows::new(&all_headings, shown.iter().map(row)).text(numbers)
}

/// The ratio that a forecast's sizes had in the logs: of bytes if the target is, and otherwise of requests.
fn measured(finding: &Finding) -> Cell {
    let metric =
        finding.answer.solution.map_or(Metric::Requests, |solution| solution.target.metric);
    let text =
        |measured: &Answer| format!("{} of {}", percent(measured.ratio(metric)), metric.noun());
    finding.measured.as_deref().map(text).unwrap_or_default().into()
}

fn shortfall((row, finding): Shown<'_>, names_models: bool) -> Option<String> {
    let model = if names_models { format!(" as {}", row.cache) } else { String::new() };
    Some(format!(
        "{:?}{model}{}: {}.",
        row.descriptor,
        when(&finding.answer),
        finding.shortfall.as_ref()?
    ))
}

/// Says how each total for a target is shared out.
fn fleet_notes(subject: &Subject, shown: &[Shown<'_>]) -> Vec<String> {
    let mut notes = Vec::new();
    for group in subject.groups().iter().filter(|group| group.fleet.has_several()) {
        let names = group.caches.iter().map(|cache| cache.name.as_str()).collect_vec();
        let of_group =
            shown.iter().filter(|(row, _)| row.is_of_fleet() && row.stream == group.stream());
        notes.extend(of_group.filter_map(|shown| shares(*shown, &names)));
    }
    if let Some(last) = notes.last_mut() {
        *last += " Each other row is one cache that reaches the target alone, so those do not add up to it.";
    }
    notes
}

/// `names` are those of the fleet's caches. `None` unless the row reaches a target.
fn shares((row, Finding { answer, .. }): Shown<'_>, names: &[&str]) -> Option<String> {
    let target = percent(answer.solution?.target.ratio);
    let total = size(answer.needed_bytes()?);
    let when = when(answer);
    let largest =
        names.iter().zip(&answer.sizes).sorted_by_key(|(_, bytes)| std::cmp::Reverse(**bytes));
    let shares = largest
        .take(MAX_SHARES)
        .map(|(name, bytes)| format!("{name:?} {}", size(*bytes)))
        .join(", ");
    let more = if names.len() > MAX_SHARES { ", … (--csv has all)" } else { "" };
    let mut note = format!(
        "{} as {}, for {target}{when}: {total} is {shares}{more}.",
        row.descriptor, row.cache
    );
    if let Some((each, all)) = answer.equal_bytes().zip(answer.total_if_equal()) {
        note += &format!(
            " With equal sizes it takes {} ({} × {}).",
            size(all),
            names.len(),
            size(each)
        );
    }
    if answer.basis == Basis::Rough {
        note += " No sizes near those were simulated, so they may be far off.";
    } else if !answer.basis.is_exact() && answer.reach.is_none() {
        note += " Those sizes may fall a little short; `plan --hit-ratio` replays its own.";
    }
    Some(note)
}
