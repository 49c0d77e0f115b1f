//! The cards that a run's page and a plan's both have.

use fd_core::curve::{Answer, Basis, LRU};
use fd_core::traffic::Metric;

use super::section::Fact;
use crate::cautions::doubts;
use crate::cells::ratio;
use crate::legend::{daily_peaks, load, peak_time};
use crate::subject::Subject;
use crate::units::bit_rate;

const OLD_PLAN: &str = "An older release made this plan. Its costs and its origin load are wrong where the logs \
                        have gaps, strays or objects that grow, or were sampled or pre-warmed.";

/// `more` is a sentence to end with, or nothing.
pub(super) fn served(answer: &Answer, more: &str) -> Fact {
    let name = match (answer.reach, answer.warm) {
        (Some(_), _) => "Served in the long run",
        (None, Some(_)) => "Served when warm",
        (None, None) => "Served",
    };
    let about = format!("Of requests, and {} of bytes. {more}", ratio(answer, Metric::Bytes));
    Fact::new(name, ratio(answer, Metric::Requests), about.trim_end())
        .showing(answer.byte_hit_ratio())
}

pub(super) fn origin_peak(answer: &Answer) -> Fact {
    let mean = answer.origin_bits_per_second().map_or("not known".into(), bit_rate);
    let Some((warm, time)) = answer.warm.zip(peak_time(answer)) else {
        return Fact::new("Origin peak", "Not known", format!("The mean is {mean}."));
    };
    let p95 = bit_rate(warm.p95_bits_per_second);
    let spread = daily_peaks(&warm).map_or(String::new(), |spread| format!("; {spread}"));
    Fact::new(
        "Origin peak",
        load(&warm, warm.peak_bits_per_second),
        format!(
            "The busiest {time}{spread}. The mean is {mean}, and 95% of the time it is at most {p95}."
        ),
    )
}

/// Says in a sentence or two how far the headline can be trusted. `spec` is that of its cache model.
pub(super) fn how_sure(subject: &Subject, answer: &Answer, spec: &str) -> Fact {
    let (value, why) = match answer.basis {
        Basis::Simulated | Basis::Exact => {
            ("Exact for these logs", "Every request was replayed at this size.")
        }
        Basis::Interpolated => {
            ("Close to exact", "It lies between two sizes at which every request was replayed.")
        }
        Basis::LowerBound => ("At least this good", "Objects are or grow larger than this cache."),
        Basis::Rough => ("Rough", "No size near this one was simulated."),
        Basis::Ranges => ("An estimate", "The logs do not give the whole size of some objects."),
        Basis::Partial => ("Partial", "Some requests are missing."),
        Basis::Sampled => ("An estimate", "It is from a sample of the objects."),
        Basis::Warmed => (
            "An estimate",
            "The cache did not begin just as the earlier nights would have left it.",
        ),
        Basis::Estimated => ("An estimate", "No requests were replayed in this form."),
        Basis::Forecast => (
            "A forecast",
            "The logs are too short to fill this much storage, so the fall of their misses with size is continued.",
        ),
    };
    let model = if spec == LRU {
        "It assumes an ideal LRU cache, which real servers can miss by several points.".into()
    } else {
        format!("It assumes that your cache acts as the model {spec} does.")
    };
    let filling = if answer.is_still_filling() {
        " The logs are too short to fill it in time, so a real one would do better."
    } else {
        ""
    };
    if subject.has_old_plan() {
        return Fact::new("How sure", "Plan again", OLD_PLAN);
    }
    if subject.manifest.as_ref().is_some_and(|run| !doubts(run).is_empty()) {
        return Fact::new(
            "How sure",
            "Read the notes below",
            format!("The logs raise a doubt. {why} {model}{filling}"),
        );
    }
    Fact::new("How sure", value, format!("{why} {model}{filling}"))
}
