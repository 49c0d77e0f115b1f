//! An answer as a sentence that claims no more than its basis allows.

use fd_core::curve::{Answer, Basis, HitTarget, LRU};
use fd_core::traffic::Metric;

use crate::cells::{ratio, storage};
use crate::units::{counted, percent, size};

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

/// Such as `a forecast 80.0% (77.0 to 83.0) of requests and 75.0% (71.0 to 79.0) of bytes`.
pub(crate) fn ratios(answer: &Answer) -> String {
    let hedge = hedge(answer.basis);
    let [requests, bytes] =
        [Metric::Requests, Metric::Bytes].map(|metric| ratio(answer, metric).text);
    format!("{hedge}{requests} of requests and {bytes} of bytes")
}

/// Says what the answer's storage serves. `spec` is that of its cache model.
pub(crate) fn serves(answer: &Answer, spec: &str) -> String {
    let missed = answer.solution.filter(|solution| !solution.is_reached);
    let shortfall = missed.map_or(String::new(), |solution| {
        let verb = match answer.basis {
            Basis::Forecast => "is forecast to serve",
            Basis::Rough => "that was simulated serves",
            _ => "serves",
        };
        format!("No size {verb} {}. At best: ", target(solution.target))
    });
    let total = size(answer.cache_bytes());
    let caches = match (answer.sizes.len(), answer.solution) {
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
    format!("{shortfall}{caches} serves {}{}{model}.{doubt}", ratios(answer), when(answer))
}

/// Says what an answer for a target needs, as in `needs about 4 GiB`. It has no subject.
pub(crate) fn needs(answer: &Answer) -> String {
    let bound = match (answer.needed_bytes(), answer.basis) {
        // Its size is only the next one that was simulated, which can be many times too large.
        (_, Basis::Rough) => return "was not simulated at any size near what it needs".into(),
        (None, Basis::Forecast) => return "is not forecast to reach it".into(),
        (None, _) => return "cannot reach it".into(),
        (Some(_), Basis::Simulated | Basis::Exact) => "",
        (Some(_), Basis::LowerBound) => "at most ",
        (Some(_), Basis::Forecast) => "a forecast ",
        (Some(_), _) => "about ",
    };
    format!("needs {bound}{}", storage(answer).text)
}
