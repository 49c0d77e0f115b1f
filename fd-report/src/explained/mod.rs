//! An explanation in words: the tables and sentences that its text and its page share.

mod json;
mod notes;

use fd_core::base::Interval;
use fd_core::explain::{
    Blamed, Cause, Change, Changes, Expiry, Explanation, Forecast, Misses, Tried,
};
use fd_core::traffic::Metric;
use fd_settings::{Period, Value};
use itertools::Itertools;

use crate::table::{Cell, Rows};
use crate::units::{clock, count, money, percent, period};

/// A cause is traced to its folders and the like if it has this share of the requests.
const LEAST_TRACED: f64 = 0.001;
const MOST_NAMED: usize = 3;
const MOST_GROUPS: usize = 20;

type BlamedOf = fn(&Misses) -> &[Blamed];

#[derive(Clone, Copy, Debug)]
pub struct Explained<'a> {
    pub(crate) explanation: &'a Explanation,
    pub(crate) currency: Option<&'a str>,
}

/// A cause's name, and what it means.
pub(crate) fn cause_in_words(cause: Cause) -> (&'static str, &'static str) {
    match cause {
        Cause::Uncacheable => ("Uncacheable", "the cache may not store it, or never does"),
        Cause::Simultaneous => ("Simultaneous", "the site was still fetching it"),
        Cause::Expired => ("Expired", "the site's copy was past its TTL"),
        Cause::Evicted => ("Evicted", "the site had dropped its copy"),
        Cause::ExpiredOrEvicted => {
            ("Expired or evicted", "the site had served it before, and the log cannot tell which")
        }
        Cause::OtherSite => ("Other site", "only another site had served it"),
        Cause::OtherKey => {
            ("Other key", "the same path had been served at the same size, under another query")
        }
        Cause::First => ("First", "the log had not shown it"),
    }
}

fn seconds(seconds: u64) -> String {
    let text = Period::from_seconds(seconds).text();
    let (number, unit) = text.split_at(text.len() - 1);
    let unit = match unit {
        "m" => "min",
        "d" if number == "1" => "day",
        "d" => "days",
        other => other,
    };
    format!("{number} {unit}")
}

pub(crate) fn changes_in_words(changes: &Changes) -> String {
    let in_words = |change: &Change| match change {
        Change::Ttl { group, seconds: ttl } => format!("a TTL of {} for {group}", seconds(*ttl)),
        Change::Ignore(name) => format!("a cache key without {name}"),
        Change::Shield(_) => "a shield".into(),
    };
    let words = changes.0.iter().map(in_words).collect_vec();
    match words.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => words.concat(),
    }
}

/// It is one figure if the forecast has one, and otherwise both ends.
fn figure(one: Option<f64>, Interval { low, high }: Interval, cell: impl Fn(f64) -> Cell) -> Cell {
    one.map_or_else(|| Cell::between(cell(low), cell(high)), &cell)
}

fn signed_money(amount: f64) -> Cell {
    Cell::number(amount, format!("{}{}", if amount < 0.0 { "-" } else { "" }, money(amount.abs())))
}

impl<'a> Explained<'a> {
    pub fn new(explanation: &'a Explanation) -> Self {
        Self { explanation, currency: None }
    }

    /// `currency` is the one that the prices name, if any.
    pub fn in_currency(self, currency: Option<&'a str>) -> Self {
        Self { currency, ..self }
    }

    /// The heading of a column of amounts, with their currency.
    fn of_amounts(&self, heading: &str) -> String {
        self.currency.map_or(heading.into(), |currency| format!("{heading}, {currency}"))
    }

    fn share(&self, misses: &Misses) -> f64 {
        misses.traffic.requests as f64 / self.explanation.demand.requests.max(1) as f64
    }

    /// The causes that any request has, the commonest first.
    pub(crate) fn commonest(&self) -> impl Iterator<Item = &'a Misses> + use<'a> {
        let found = self.explanation.causes.iter().filter(|misses| misses.traffic.requests > 0);
        found.sorted_by_key(|misses| std::cmp::Reverse(misses.traffic.requests))
    }

    /// The single change that is sure to save the most, if any is.
    pub(crate) fn best_cure(&self) -> Option<(&'a Changes, &'a Forecast)> {
        let today = self.explanation.warm_hit_ratios();
        let saving = |forecast: &Forecast| forecast.sure_gain(today);
        let single = self.explanation.tried.iter().filter(|tried| tried.changes.0.len() == 1);
        let helpful = single.filter_map(|tried| {
            Some((
                &tried.changes,
                tried.forecast.as_ref().filter(|forecast| saving(forecast) > 0.0)?,
            ))
        });
        helpful.max_by(|a, b| saving(a.1).total_cmp(&saving(b.1)))
    }

    /// Whether the logs leave room for another single cure to gain more than this one is sure to.
    pub(crate) fn may_be_beaten(&self, changes: &Changes, forecast: &Forecast) -> bool {
        let today = self.explanation.warm_hit_ratios();
        let others = self
            .explanation
            .tried
            .iter()
            .filter(|tried| tried.changes.0.len() == 1 && tried.changes != *changes);
        let mut open = others
            .filter_map(|tried| tried.forecast)
            .filter(|other| other.ratio(Metric::Requests).is_none());
        open.any(|other| other.most_gain(today) > forecast.sure_gain(today))
    }

    pub fn headline(&self) -> String {
        let ratios = self.explanation.hit_ratios();
        let mut text = format!(
            "The cache kept {} of {} requests from the origin, and {} of their bytes.",
            percent(ratios.requests),
            count(self.explanation.demand.requests),
            percent(ratios.bytes)
        );
        if let Some(misses) = self.commonest().next() {
            text += &format!(
                " {} missed because {}.",
                percent(self.share(misses)),
                cause_in_words(misses.cause).1
            );
        }
        text
    }

    pub(crate) fn advice(&self) -> Option<String> {
        let (changes, forecast) = self.best_cure()?;
        let today = self.explanation.warm_hit_ratios().requests;
        let reached = match forecast.ratio(Metric::Requests) {
            Some(ratio) => percent(ratio),
            None => format!("at least {}", percent(forecast.hit_ratios.requests.low)),
        };
        let rank = if self.may_be_beaten(changes, forecast) { "surest" } else { "best" };
        Some(format!(
            "The {rank} single cure is {}: from {} to {reached}.",
            changes_in_words(changes),
            percent(today)
        ))
    }

    pub(crate) fn causes(&self) -> Rows {
        let row = |misses: &Misses| {
            let cells = [
                cause_in_words(misses.cause).0.into(),
                Cell::count(misses.traffic.requests as f64),
                Cell::ratio(self.share(misses)),
                Cell::size(misses.traffic.bytes),
            ];
            cells.into_iter().chain(misses.monthly_cost.map(Cell::money)).collect_vec()
        };
        let headings =
            ["Cause", "Requests", "Of all", "From the origin", &self.of_amounts("A month")];
        Rows::new(
            &headings[..4 + usize::from(self.explanation.prices.is_some())],
            self.commonest().map(row),
        )
    }

    pub(crate) fn meanings(&self) -> impl Iterator<Item = String> + use<'a> {
        self.commonest()
            .map(|misses| cause_in_words(misses.cause))
            .map(|(name, meaning)| format!("{name}: {meaning}."))
    }

    /// For each cause that matters, a row for each kind of name that the log has.
    pub(crate) fn culprits(&self) -> Option<Rows> {
        let kinds: [(&str, BlamedOf); 4] = [
            ("folders", |misses| &misses.folders),
            ("hosts", |misses| &misses.hosts),
            ("parameters", |misses| &misses.parameters),
            ("user agents", |misses| &misses.agents),
        ];
        // A name that every miss has says nothing.
        let is_telling = |(_, of): &(&str, BlamedOf)| {
            let is_whole = |misses: &Misses| {
                of(misses).first().is_some_and(|worst| worst.traffic == misses.traffic)
            };
            let names = self.commonest().flat_map(of).map(|blamed| &blamed.name);
            !self.commonest().all(is_whole) || names.unique().count() > 1
        };
        let telling = kinds.into_iter().filter(is_telling).collect_vec();
        let mut rows = Vec::new();
        for misses in self.commonest().filter(|misses| self.share(misses) >= LEAST_TRACED) {
            let named = |blamed: &Blamed| {
                format!(
                    "{} {:.0}%",
                    blamed.name,
                    100.0 * blamed.traffic.requests as f64 / misses.traffic.requests as f64
                )
            };
            for (kind, of) in &telling {
                let blamed = of(misses);
                if blamed.is_empty() {
                    continue;
                }
                let worst = blamed.iter().take(MOST_NAMED).map(named).join(", ");
                rows.push(vec![format!("{}, by {kind}", cause_in_words(misses.cause).0), worst]);
            }
        }
        (!rows.is_empty()).then(|| Rows::new(&[], rows))
    }

    /// It has the busiest groups, and is `None` unless the fit explains the log.
    pub(crate) fn ttls(&self) -> Option<Rows> {
        let fit = &self.explanation.fit;
        let busiest =
            fit.groups().sorted_by_key(|group| std::cmp::Reverse(group.repeats)).take(MOST_GROUPS);
        let rows = busiest.map(|group| {
            let ttl = match group.expiry {
                Expiry::After(ttl) if ttl.grace_ms > 0 => format!(
                    "{}, and {} of grace",
                    seconds(ttl.seconds),
                    seconds(ttl.grace_ms / 1000)
                ),
                Expiry::After(ttl) => seconds(ttl.seconds),
                Expiry::NeverCached => "never cached".into(),
                Expiry::Unseen { oldest_hit_ms: 0 } => "not known".into(),
                Expiry::Unseen { oldest_hit_ms } => {
                    format!("none, or over {}", period(oldest_hit_ms as f64 / 1000.0))
                }
            };
            let ttl = match group.expiry {
                Expiry::After(after) => Cell::period(after.seconds as f64).shown_as(ttl),
                Expiry::NeverCached | Expiry::Unseen { .. } => ttl.into(),
            };
            vec![group.name().into(), ttl, Cell::count(group.repeats as f64)]
        });
        let rows = Rows::new(&["Objects", "TTL", "Repeated requests"], rows);
        (fit.unexplained.is_none() && !rows.rows.is_empty()).then_some(rows)
    }

    pub(crate) fn cures_title(&self) -> String {
        let today = self.explanation.warm_hit_ratios();
        format!(
            "From {} UTC on, the cache kept {} of the requests and {} of the bytes from the origin. With each change it would have kept:",
            clock(self.explanation.fit.warm_start),
            percent(today.requests),
            percent(today.bytes)
        )
    }

    pub(crate) fn cures(&self) -> Option<Rows> {
        let today = self.explanation.warm_hit_ratios().requests;
        let row = |Tried { changes, forecast }: &Tried| {
            let forecast = forecast.as_ref()?;
            let of = |metric, cell: &dyn Fn(f64) -> Cell| {
                figure(forecast.ratio(metric), forecast.hit_ratios[metric], cell)
            };
            let points = |ratio: f64| {
                Cell::number(100.0 * (ratio - today), format!("{:+.1}", 100.0 * (ratio - today)))
            };
            let mut cells = vec![
                changes.to_string().into(),
                of(Metric::Requests, &Cell::ratio),
                of(Metric::Requests, &points),
                of(Metric::Bytes, &Cell::ratio),
            ];
            cells.extend(
                forecast.monthly_saving.map(|ends| figure(forecast.saving(), ends, signed_money)),
            );
            Some(cells)
        };
        let headings =
            ["Change", "Hit ratio", "Points", "Byte hit ratio", &self.of_amounts("Saves a month")];
        let rows = self.explanation.tried.iter().filter_map(row);
        let rows = Rows::new(&headings[..4 + usize::from(self.explanation.prices.is_some())], rows);
        (!rows.rows.is_empty()).then_some(rows)
    }

    pub fn text(&self) -> String {
        let mut parts = vec![[self.headline()].into_iter().chain(self.advice()).join("\n")];
        if self.commonest().next().is_some() {
            parts.extend([self.causes().text(1..5), self.meanings().join("\n")]);
        }
        parts.extend(
            self.cures().map(|rows| format!("{}\n{}", self.cures_title(), rows.text(1..5))),
        );
        parts.push(self.notes_on_cures().iter().join("\n"));
        parts.extend(
            self.culprits()
                .map(|rows| rows.with_headings(&["Where", "Share of that cause"]).text(0..0)),
        );
        parts.extend(self.ttls().map(|rows| rows.text(2..3)));
        parts.push([self.notes_on_fit(), self.notes_on_logs()].concat().iter().join("\n"));
        let printable = |letter: char| letter.is_control() && letter != '\n';
        parts.iter().filter(|part| !part.is_empty()).join("\n\n").replace(printable, "\u{fffd}")
            + "\n"
    }
}
