//! The cards that a run's page and a plan's both have.

use fd_core::curve::{Answer, Basis, LRU};
use fd_core::traffic::Metric;
use itertools::Itertools;

use super::section::Fact;
use crate::cells::ratio;
use crate::legend::{basis, daily_peaks, load, peak_time};
use crate::subject::Subject;
use crate::units::{bit_rate, period};

const OLD_PLAN: &str = "An older release made this plan. Its costs and its origin load are wrong where the logs \
                        have gaps, strays or objects that grow, or were sampled or pre-warmed.";

/// `more` is a sentence to end with, or nothing.
pub(super) fn served(answer: &Answer, more: &str) -> Fact {
    let name = match (answer.reach, answer.warm) {
        (Some(_), _) => "Served in the long run",
        (None, Some(_)) => "Served when warm",
        (None, None) => "Served",
    };
    let time = if answer.seconds > 0 {
        format!(", from {} of logs", period(answer.seconds as f64))
    } else {
        String::new()
    };
    let about = format!(
        "Of requests, and {} of bytes. Basis: {}{time}. {more}",
        ratio(answer, Metric::Bytes).text,
        basis(answer.basis)
    );
    Fact::new(name, ratio(answer, Metric::Requests).text, about.trim_end())
        .showing(answer.byte_hit_ratio())
}

pub(super) fn origin_peak(answer: &Answer) -> Fact {
    let mean = answer.origin_bits_per_second().map(bit_rate);
    let Some((warm, time)) = answer.warm.zip(peak_time(answer)) else {
        let about =
            mean.map_or("The logs span no time.".into(), |mean| format!("The mean is {mean}."));
        return Fact::new("Origin peak", "Not known", about);
    };
    let spread = daily_peaks(&warm).map_or(String::new(), |spread| format!("; {spread}"));
    let mut about = format!("The busiest {time}{spread}.");
    if warm.is_smoothed {
        about +=
            " Some of the traffic is known only by longer periods, so the true peak is higher.";
    } else if !warm.is_load_exact() {
        about += " It is an estimate.";
    }
    let p95 = bit_rate(warm.p95_bits_per_second);
    about.extend(
        mean.map(|mean| format!(" The mean is {mean}, and 95% of the time it is at most {p95}.")),
    );
    Fact::new("Origin peak", load(&warm, warm.peak_bits_per_second), about)
}

/// Says in a few sentences how far the headline can be trusted. `spec` is that of its cache model.
pub(super) fn how_sure(subject: &Subject, answer: &Answer, spec: &str) -> Fact {
    if subject.has_old_plan() {
        return Fact::new("How sure", "Plan again", OLD_PLAN);
    }
    let (value, why) = match answer.basis {
        Basis::Simulated | Basis::Exact if answer.warm.is_none_or(|warm| warm.is_load_exact()) => {
            ("Exact for these logs", "Every request was replayed at this size.")
        }
        Basis::Simulated | Basis::Exact => (
            "Exact hit ratios",
            "The hit ratios count every request of these logs, but the origin's peak is an estimate.",
        ),
        Basis::Interpolated => {
            ("Close to exact", "It lies between two sizes at which every request was replayed.")
        }
        Basis::LowerBound => (
            "A lower bound",
            "Some objects are or grow larger than this cache, so at this size a real one may serve more.",
        ),
        Basis::Rough => {
            ("Rough", "No size near this one was simulated, so far less storage may do.")
        }
        Basis::Ranges => ("An estimate", "The logs do not give the whole size of some objects."),
        Basis::Partial => ("Partial", "Some requests are missing."),
        Basis::Sampled => ("An estimate", "It is from a sample of the objects."),
        Basis::Warmed => (
            "An estimate",
            "The cache did not begin just as the earlier nights would have left it.",
        ),
        Basis::Estimated if subject.has_grown_plan() => (
            "An estimate",
            "The logs' traffic was scaled up or down by the growth that was assumed.",
        ),
        Basis::Estimated => ("An estimate", "No requests were replayed in this form."),
        Basis::Forecast => ("A forecast", ""),
    };
    let model = match spec {
        LRU => {
            "It assumes an ideal LRU cache, which real servers can miss by several points.".into()
        }
        spec => format!("It assumes that your cache acts as the model {spec} does."),
    };
    let filling = match answer.reach {
        Some(_) => {
            "The logs are too short to fill this much storage, so the trend of their misses is continued."
        }
        None if answer.is_still_filling() => {
            "The logs are too short to fill it in time, so a real one would do better."
        }
        None => "",
    };
    let about = [why, filling, &model].into_iter().filter(|part| !part.is_empty()).join(" ");
    if subject.doubts.is_empty() {
        return Fact::new("How sure", value, about);
    }
    let doubt = "The logs may not have been read as the real cache saw them; the technical details at the end say why.";
    Fact::new("How sure", "In doubt", format!("{doubt} {about}"))
}
