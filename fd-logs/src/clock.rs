//! Times as logs and spreadsheets spell them.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use chrono::format::{Item, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, NaiveDate, NaiveTime};
use fd_core::replay::TIME_LIMIT_MS;
use fd_core::text::quoted;
use serde::{Deserialize, Serialize};

use crate::record::Reject;
use crate::value::thousandths;

const YEAR_1990_MS: u64 = 631_152_000_000;
const HOUR_MS: u64 = 3_600_000;
/// A spreadsheet's day numbers for 1990 to 2100, and for 1970-01-01.
const SPREADSHEET_DAYS: RangeInclusive<f64> = 32_874.0..=73_051.0;
const SPREADSHEET_1970: f64 = 25_569.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum TimeUnit {
    S,
    Ms,
    Us,
    Ns,
    /// A spreadsheet's days since 1899-12-30
    Days,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum DateOrder {
    /// 31/12/2024
    Dmy,
    /// 12/31/2024
    Mdy,
}

/// Reads one file's times, and refuses those that cannot be true.
#[derive(Clone, Debug)]
pub(crate) struct Clock {
    /// `None` lets each number's magnitude decide.
    unit: Option<TimeUnit>,
    order: Option<DateOrder>,
    possible: RangeInclusive<u64>,
    /// Neighbouring lines mostly share their date.
    last: (Vec<u8>, Option<u64>),
}

impl Clock {
    /// For a log of clock times, allowing for a server whose clock is fast.
    pub(crate) fn new(now_ms: u64) -> Self {
        Self {
            unit: None,
            order: None,
            possible: YEAR_1990_MS..=now_ms + HOUR_MS,
            last: (vec![], None),
        }
    }

    /// For a column that could hold anything; `samples` are its first values.
    pub(crate) fn of_column(
        samples: &[Vec<u8>],
        unit: Option<TimeUnit>,
        order: Option<DateOrder>,
        now_ms: u64,
    ) -> Result<Self, String> {
        let texts: Vec<&str> =
            samples.iter().filter_map(|time| str::from_utf8(time).ok()).collect();
        let order = match order {
            None => date_order(&texts)?,
            order => order,
        };
        // A time with no zone is read as UTC, and local time is up to 14 hours ahead of that.
        let mut clock = Self { unit, order, ..Self::new(now_ms + 14 * HOUR_MS) };
        let is_day =
            |text: &&str| decimal(text.as_bytes()).is_some_and(|n| SPREADSHEET_DAYS.contains(&n));
        if unit.is_none()
            && texts.iter().all(is_day)
            && texts.iter().any(|text| text.contains(['.', ',']))
        {
            return Err(format!(
                "the time {} could be seconds or a spreadsheet's day number; pass --time-unit s or --time-unit days",
                quoted(texts[0])
            ));
        }
        let times: Vec<u64> = samples.iter().filter_map(|time| clock.milliseconds(time)).collect();
        if times.iter().filter(|time| **time < YEAR_1990_MS).count() * 2 > times.len() {
            // A trace that counts from its own start.
            clock.unit = unit.or(Some(TimeUnit::S));
            clock.possible = 0..=TIME_LIMIT_MS - 1;
        }
        Ok(clock)
    }

    pub(crate) fn read(&mut self, name: &str, field: &[u8]) -> Result<u64, Reject> {
        let time = self.milliseconds(field.trim_ascii());
        self.check(name, field, time)
    }

    #[inline]
    pub(crate) fn is_possible(&self, time_ms: u64) -> bool {
        self.possible.contains(&time_ms)
    }

    /// For Unix seconds only.
    #[inline]
    pub(crate) fn read_seconds(&self, name: &str, field: &[u8]) -> Result<u64, Reject> {
        self.check(name, field, thousandths(field.trim_ascii()))
    }

    #[inline]
    fn check(&self, name: &str, field: &[u8], time: Option<u64>) -> Result<u64, Reject> {
        match time {
            Some(time) if self.is_possible(time) => Ok(time),
            Some(_) if *self.possible.start() == 0 => {
                Err(Reject::field(name, field, "a possible time; see --time-unit"))
            }
            Some(_) => Err(Reject::field(name, field, "between 1990 and now")),
            None => Err(Reject::field(name, field, "a time")),
        }
    }

    fn milliseconds(&mut self, field: &[u8]) -> Option<u64> {
        if self.unit == Some(TimeUnit::Days)
            && let Some(days) = decimal(field)
        {
            // A day number is a rounded quotient, so 12:00:01 may be stored as 12:00:00.9997.
            return Some(((days - SPREADSHEET_1970) * 86_400.0).round() as u64)
                .and_then(|s| s.checked_mul(1000));
        }
        if let Some(time) = self.number(field) {
            return Some(time);
        }
        if self.last.0 != field {
            self.last.0.clear();
            self.last.0.extend_from_slice(field);
            self.last.1 = str::from_utf8(field).ok().and_then(|text| date(text, self.order));
        }
        self.last.1
    }

    fn number(&self, field: &[u8]) -> Option<u64> {
        let (whole, digits) = atoi_simd::parse_prefix_pos::<u64, false>(field).ok()?;
        if digits < field.len() && !field[digits + 1..].iter().all(u8::is_ascii_digit) {
            return None;
        }
        let unit = self.unit.or(match digits {
            ..=11 => Some(TimeUnit::S),
            // As milliseconds this would be centuries away, so it is 20241231235959.
            14 => None,
            12..=13 => Some(TimeUnit::Ms),
            15..=17 => Some(TimeUnit::Us),
            _ => Some(TimeUnit::Ns),
        })?;
        let is_decimal = matches!(field.get(digits), None | Some(b'.' | b','));
        match unit {
            TimeUnit::S | TimeUnit::Days => thousandths(field),
            TimeUnit::Ms => is_decimal.then_some(whole),
            TimeUnit::Us => is_decimal.then_some(whole / 1000),
            TimeUnit::Ns => is_decimal.then_some(whole / 1_000_000),
        }
    }
}

fn decimal(field: &[u8]) -> Option<f64> {
    thousandths(field)?;
    str::from_utf8(field).ok()?.replace(',', ".").parse().ok()
}

/// The order that the samples prove, if they need one.
fn date_order(samples: &[&str]) -> Result<Option<DateOrder>, String> {
    let mut ambiguous = None;
    for text in samples.iter().filter(|text| date(text, None).is_none()) {
        match (date(text, Some(DateOrder::Dmy)), date(text, Some(DateOrder::Mdy))) {
            (Some(_), None) => return Ok(Some(DateOrder::Dmy)),
            (None, Some(_)) => return Ok(Some(DateOrder::Mdy)),
            (Some(_), Some(_)) => ambiguous = ambiguous.or(Some(text)),
            (None, None) => {}
        }
    }
    ambiguous.map_or(Ok(None), |text| {
        Err(format!(
            "in the date {}, the day or the month could come first; pass --date-order dmy or --date-order mdy",
            quoted(text)
        ))
    })
}

type Patterns = LazyLock<Vec<Vec<Item<'static>>>>;

fn patterns(texts: &[&'static str]) -> Vec<Vec<Item<'static>>> {
    texts.iter().map(|text| StrftimeItems::new(text).collect()).collect()
}

static YEAR_FIRST: Patterns =
    LazyLock::new(|| patterns(&["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d"]));
static UNAMBIGUOUS: Patterns = LazyLock::new(|| {
    patterns(&[
        "%d/%B/%Y",
        "%d.%m.%Y",
        "%d-%B-%Y",
        "%d %B %Y",
        "%B %d, %Y",
        "%B %d %Y",
        "%A, %d %B %Y",
        "%A, %B %d, %Y",
    ])
});
static DAY_FIRST: Patterns = LazyLock::new(|| patterns(&["%d/%m/%Y", "%d-%m-%Y"]));
static MONTH_FIRST: Patterns = LazyLock::new(|| patterns(&["%m/%d/%Y", "%m-%d-%Y"]));
static TWELVE_HOURS: Patterns = LazyLock::new(|| patterns(&["%I:%M:%S%.f %p", "%I:%M %p"]));
static HOURS: Patterns = LazyLock::new(|| patterns(&["%H:%M:%S%.f", "%H:%M", "%H%M%S%.f"]));
static OFFSETS: Patterns = LazyLock::new(|| patterns(&["%#z"]));

fn first_fit<'a>(text: &'a str, patterns: &Patterns) -> Option<(Parsed, &'a str)> {
    patterns.iter().find_map(|items| {
        let mut parsed = Parsed::new();
        let rest = parse_and_remainder(&mut parsed, text, items.iter()).ok()?;
        Some((parsed, rest))
    })
}

/// Milliseconds since 1970 of a date with an optional time and zone; UTC if it names no zone.
pub(crate) fn date(text: &str, order: Option<DateOrder>) -> Option<u64> {
    if let Ok(instant) = DateTime::parse_from_rfc3339(text) {
        return Some(instant.timestamp_millis().try_into().unwrap_or(0));
    }
    let (day, rest) = day(text, order)?;
    let rest = rest.trim_start_matches(['T', ' ', ':', ',', '_']);
    let with_point = rest.contains(',').then(|| rest.replace(',', "."));
    let (time, zone) = match with_point.as_deref().unwrap_or(rest) {
        "" => (NaiveTime::MIN, ""),
        rest => {
            let twelve =
                rest.contains(['M', 'm']).then(|| first_fit(rest, &TWELVE_HOURS)).flatten();
            let (parsed, zone) = twelve.or_else(|| first_fit(rest, &HOURS))?;
            (parsed.to_naive_time().ok()?, zone)
        }
    };
    let offset = match zone.trim().trim_start_matches("UTC").trim_start_matches("GMT") {
        "" => 0,
        zone => first_fit(zone, &OFFSETS).filter(|(_, rest)| rest.is_empty())?.0.offset()?,
    };
    let ms = day.and_time(time).and_utc().timestamp_millis() - i64::from(offset) * 1000;
    Some(ms.try_into().unwrap_or(0))
}

fn day(text: &str, order: Option<DateOrder>) -> Option<(NaiveDate, &str)> {
    let (parsed, rest) = if text.as_bytes().get(..4)?.iter().all(u8::is_ascii_digit) {
        first_fit(text, &YEAR_FIRST)?
    } else {
        first_fit(text, &UNAMBIGUOUS).or_else(|| match order? {
            DateOrder::Dmy => first_fit(text, &DAY_FIRST),
            DateOrder::Mdy => first_fit(text, &MONTH_FIRST),
        })?
    };
    let year = match parsed.year()? {
        short @ 0..70 => short + 2000,
        short @ 70..100 => short + 1900,
        year => year,
    };
    Some((NaiveDate::from_ymd_opt(year, parsed.month()?, parsed.day()?)?, rest))
}
