//! The answers of `size` as text: its tables, and the notes that go under them.

use fd_core::curve::{Answer, LRU};
use itertools::Itertools;

use crate::answers::{AnswerRow, Finding};
use crate::cells::{HEADINGS, WARM_HEADINGS, cells};
use crate::index;
use crate::legend::{legend, past_reach, when};
use crate::subject::Subject;
use crate::table::Rows;
use crate::units::{clock, percent, size};

const MAX_NOTES_ON_ROWS: usize = 5;
const MAX_SHARES: usize = 8;

/// A row, and that one of its two findings which a table shows.
type Shown<'a> = (&'a AnswerRow, &'a Finding);

pub fn text(subject: &Subject, rows: &[AnswerRow]) -> String {
    let names_models = rows.iter().any(|row| row.cache != LRU);
    let warm = rows.iter().filter_map(|row| Some((row, row.warm.as_ref()?))).collect_vec();
    // After pre-warming, the two tables may have the same ratios.
    let shows_whole = warm.len() < rows.len() || !subject.is_all_warm;
    let whole = rows.iter().filter(|_| shows_whole).map(|row| (row, &row.whole)).collect_vec();

    let mut parts = Vec::new();
    if shows_whole {
        let title = if warm.is_empty() { "" } else { "All counted requests:\n" };
        parts.push(format!("{title}{}", table(&HEADINGS, &whole, names_models)));
    }
    if let Some(figures) = warm.iter().find_map(|(_, finding)| finding.answer.warm) {
        let table = table(&WARM_HEADINGS, &warm, names_models);
        parts.push(format!("When warm, from {} UTC:\n{table}", clock(figures.start)));
    }
    let forecast = rows.iter().filter_map(|row| Some((row, row.forecast.as_deref()?)));
    let forecast = forecast.filter(|(_, finding)| finding.answer.reach.is_some()).collect_vec();
    if !forecast.is_empty() {
        let table = table(&WARM_HEADINGS, &forecast, names_models);
        parts.push(format!("In the long run, where that differs:\n{table}"));
    }

    let mut notes = comparisons(rows);
    for (shown, when) in [(&whole, ""), (&warm, ", when warm"), (&forecast, ", in the long run")] {
        let of_table = shown.iter().filter_map(|shown| shortfall(*shown, names_models, when));
        // The last ones are kept, since the fleet's come last.
        notes.extend(of_table.tail(MAX_NOTES_ON_ROWS));
    }
    if rows.iter().any(AnswerRow::is_of_fleet) {
        notes.extend(fleet_notes(subject, rows));
    }
    let at_sizes = forecast
        .iter()
        .map(|(_, finding)| &finding.answer)
        .filter(|answer| answer.solution.is_none());
    notes.extend(
        at_sizes.filter_map(past_reach).next_back().map(|note| format!("past its reach: {note}.")),
    );
    notes.extend(legend(
        &whole
            .iter()
            .chain(&warm)
            .chain(&forecast)
            .map(|(_, finding)| &finding.answer)
            .collect_vec(),
    ));
    let last_table = if warm.is_empty() { &whole } else { &warm };
    let of_single_caches =
        last_table.iter().filter(|(row, _)| !row.is_of_fleet()).map(|(_, finding)| &finding.answer);
    let fullest = of_single_caches
        .filter(|answer| answer.needed_bytes().is_some())
        .max_by_key(|answer| answer.objects.map(|objects| objects as u64));
    notes.extend(fullest.and_then(index::needs));
    if subject.has_classes_inside {
        notes.push("--by-class gives each class's hit ratio inside a mix's cache.".into());
    }
    notes.extend(subject.cautions());
    format!("{}\n\n{}\n", parts.join("\n\n"), notes.join("\n"))
}

fn table(headings: &[&str], shown: &[Shown<'_>], names_models: bool) -> String {
    let names = if names_models { 2 } else { 1 };
    let with_names = |(row, finding): &Shown<'_>| {
        [row.descriptor.clone(), row.cache.clone()]
            .into_iter()
            .take(names)
            .chain(cells(&finding.answer))
            .collect()
    };
    let all_headings = [&["Descriptor", "Cache"][..names], headings].concat();
    // The last column is the basis, which is a word.
    Rows::new(&all_headings, shown.iter().map(with_names)).text(names..all_headings.len() - 1)
}

fn shortfall((row, finding): Shown<'_>, names_models: bool, when: &str) -> Option<String> {
    let model = if names_models { format!(" as {}", row.cache) } else { String::new() };
    Some(format!("{:?}{model}{when}: {}.", row.descriptor, finding.shortfall.as_ref()?))
}

/// Says what a fleet's rows are, and how each total for a target is shared out.
fn fleet_notes(subject: &Subject, rows: &[AnswerRow]) -> Vec<String> {
    let meaning = if rows.iter().any(|row| row.whole.answer.solution.is_some()) {
        "(fleet): the least storage in all that reaches the target overall. Each other row is one cache that reaches it alone, so those do not add up to it."
    } else {
        "(fleet): all the caches together, each at that size."
    };
    let mut notes = vec![meaning.to_owned()];
    for group in subject.groups().iter().filter(|group| group.fleet.has_several()) {
        let names = group.caches.iter().map(|cache| cache.name.as_str()).collect_vec();
        let of_group = rows.iter().filter(|row| row.is_of_fleet() && row.stream == group.stream());
        notes.extend(of_group.filter_map(|row| shares(row, &names)));
    }
    notes
}

/// `names` are those of the fleet's caches. `None` unless the row reaches a target.
fn shares(row: &AnswerRow, names: &[&str]) -> Option<String> {
    let answer = &row.steady().unwrap_or(&row.whole).answer;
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
    if !answer.basis.is_exact() && answer.reach.is_none() {
        note += " Those sizes may fall a little short; `plan --hit-ratio` replays its own.";
    }
    Some(note)
}

/// Says for each target what each model needs. It is of the fleet, if there is one.
fn comparisons(rows: &[AnswerRow]) -> Vec<String> {
    let Some(first) = rows.iter().find(|row| row.is_of_fleet()).or(rows.first()) else {
        return Vec::new();
    };
    let of_first = rows.iter().filter(|row| row.descriptor == first.descriptor).collect_vec();
    let is_warm = of_first.iter().all(|row| row.warm.is_some());
    let need = |row: &&AnswerRow| {
        let answer: &Answer = &row.steady().filter(|_| is_warm).unwrap_or(&row.whole).answer;
        match answer.needed_bytes() {
            Some(bytes) if answer.basis.is_exact() => {
                format!("{} needs {}", row.cache, size(bytes))
            }
            Some(bytes) => format!("{} needs about {}", row.cache, size(bytes)),
            None => format!("{} cannot", row.cache),
        }
    };
    let target_of = |row: &AnswerRow| Some(row.whole.answer.solution?.target.ratio);
    let compare = |target: f64| {
        let needs = of_first
            .iter()
            .filter(|row| target_of(row) == Some(target))
            .map(need)
            .unique()
            .collect_vec();
        let is_forecast =
            of_first.iter().any(|row| target_of(row) == Some(target) && row.forecast.is_some());
        let when = match is_warm {
            true if is_forecast => " in the long run",
            true => " when warm",
            false => "",
        };
        (needs.len() > 1)
            .then(|| format!("To reach {}{when}: {}.", percent(target), needs.join("; ")))
    };
    of_first.iter().filter_map(|row| compare(target_of(row)?)).unique().collect()
}
