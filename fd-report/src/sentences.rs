//! An answer as a sentence that claims no more than its basis allows.

use fd_core::curve::{Answer, Basis, HitTarget, LRU};
use fd_core::traffic::{Metric, NEARLY_A_DAY};

use crate::cells::{ratio, storage};
use crate::units::{counted, percent, period, size};

/// What a sentence puts after an answer's ratios.
pub(crate) fn when(answer: &Answer) -> &'static str {
    match (answer.reach, answer.warm) {
        (Some(_), _) => " in the long run",
        (None, Some(_)) => " when warm",
        (None, None) => "",
    }
}

/// Such as `90.0% of requests`.
pub(crate) fn target(target: HitTarget) -> String {
    format!("{} of {}", percent(target.ratio), target.metric.noun())
}

/// What a sentence puts before a hit ratio.
pub(crate) fn hedge(basis: Basis) -> &'static str {
    match basis {
        Basis::Simulated | Basis::Exact => "",
        Basis::Interpolated => "about ",
        Basis::LowerBound => "at least ",
        Basis::Rough => "very roughly ",
        Basis::Forecast => "a forecast ",
        Basis::Ranges | Basis::Partial | Basis::Sampled | Basis::Warmed | Basis::Estimated => {
            "an estimated "
        }
    }
}

/// Such as `a forecast 80.0% (77.0 to 83.0) of requests`.
pub(crate) fn share(answer: &Answer, metric: Metric) -> String {
    format!("{}{} of {}", hedge(answer.basis), ratio(answer, metric).text, metric.noun())
}

/// Such as `about 80.0% of requests and 75.0% of bytes`.
pub(crate) fn ratios(answer: &Answer) -> String {
    let bytes = ratio(answer, Metric::Bytes).text;
    format!("{} and {bytes} of bytes", share(answer, Metric::Requests))
}

/// Says what the answer's storage serves. `spec` is that of its cache model.
pub(crate) fn serves(answer: &Answer, spec: &str) -> String {
    let missed = answer.solution.filter(|solution| !solution.is_reached);
    let shortfall = missed.map_or(String::new(), |solution| {
        format!("{}. At best, ", no_size_serves(answer, solution.target))
    });
    let total = size(answer.cache_bytes());
    let caches = match (answer.sizes.len(), answer.solution) {
        (1, _) if missed.is_some() => format!("a cache of {total}"),
        (1, _) => format!("A cache of {total}"),
        (caches, None) => {
            format!("{total} in all, as {} of {},", counted(caches, "cache"), size(answer.sizes[0]))
        }
        (_, Some(_)) => {
            let used = answer.sizes.iter().filter(|size| **size > 0).count();
            format!("{total}, shared out among {},", counted(used, "cache"))
        }
    };
    let model = if spec == LRU { String::new() } else { format!(", as {spec}") };
    let doubt = if answer.basis == Basis::Rough {
        " No size near that was simulated, so this may be far off."
    } else {
        ""
    };
    let hours = part_of_a_day(answer).unwrap_or_default();
    format!("{shortfall}{caches} serves {}{}{model}.{doubt}{hours}", ratios(answer), when(answer))
}

/// A sentence after a space, if the answer is for a warm part that is shorter than a day.
fn part_of_a_day(answer: &Answer) -> Option<String> {
    let time = period(answer.seconds as f64);
    (answer.warm.is_some() && answer.seconds < NEARLY_A_DAY)
        .then(|| format!(" That rests on only {time}, and a whole day may differ."))
}

/// Says that `goal` is out of reach, as far as `best` can show. It has no full stop.
pub(crate) fn no_size_serves(best: &Answer, goal: HitTarget) -> String {
    let goal = target(goal);
    match best.basis {
        Basis::Forecast => format!("No size is forecast to serve {goal}"),
        Basis::Rough => format!("No size that was simulated serves {goal}"),
        _ => format!("No size serves {goal} on these logs"),
    }
}

/// Says what an answer for a target needs, as in `needs about 4 GiB when warm`. It has no subject.
pub(crate) fn needs(answer: &Answer) -> String {
    let bound = match (answer.needed_bytes(), answer.basis) {
        // Its size is only the next one that was simulated, which can be many times too large.
        (_, Basis::Rough) => return "was not simulated at any size near what it needs".into(),
        (None, Basis::Forecast) => return "has no size that is forecast to be enough".into(),
        (None, _) => return "has no size that is enough on these logs".into(),
        (Some(_), Basis::Simulated | Basis::Exact) => "",
        (Some(_), Basis::LowerBound) => "at most ",
        (Some(_), Basis::Forecast) => "a forecast ",
        (Some(_), _) => "about ",
    };
    format!("needs {bound}{}{}", storage(answer).text, when(answer))
}
