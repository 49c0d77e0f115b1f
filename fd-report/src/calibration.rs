//! What `calibrate` found, as text and as JSON.

use fd_core::calibrate::{Fit, MIN_SKILL, MIN_VERDICTS, Unexplained};
use serde::Serialize;

use crate::table::Rows;
use crate::units::{count, percent, size};

/// Below this, a fit more likely means a wrong size than a wasteful cache.
const LOW_USABLE_PERCENT: u8 = 50;

#[derive(Clone, Debug, Serialize)]
pub struct Calibrated {
    /// `None` if no model explains the log.
    pub cache: Option<String>,
    /// What was found, in words.
    pub note: String,
    pub cache_bytes: u64,
    pub judged_requests: u64,
    /// What the log says of those.
    pub logged_hit_ratio: f64,
    /// The best first.
    pub models: Vec<Ranked>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Ranked {
    pub cache: String,
    pub server: Option<&'static str>,
    /// Of the judged requests, as are the other two, while it is corrected by the log.
    pub hit_ratio: f64,
    pub agreement: f64,
    pub skill: f64,
}

impl Calibrated {
    /// `None` if there is no fit.
    pub fn new(cache_bytes: u64, ranking: &[Fit]) -> Option<Self> {
        let best = ranking.first()?;
        let judged = best.agreement.judged.max(1) as f64;
        let ranked = |fit: &Fit| Ranked {
            cache: fit.model.spec().into(),
            server: fit.server,
            hit_ratio: (fit.agreement.logged_hits as f64 + fit.agreement.surplus() as f64) / judged,
            agreement: fit.agreement.ratio(),
            skill: fit.agreement.skill(),
        };
        Some(Self {
            cache: best.explains().is_ok().then(|| best.model.spec().into()),
            note: conclusion(best, cache_bytes),
            cache_bytes,
            judged_requests: best.agreement.judged,
            logged_hit_ratio: best.agreement.logged_hits as f64 / judged,
            models: ranking.iter().map(ranked).collect(),
        })
    }

    pub fn text(&self) -> String {
        let row = |model: &Ranked| {
            let [agreement, skill] = [model.agreement, model.skill].map(percent);
            vec![model.cache.clone(), agreement, skill, model.server.unwrap_or("").into()]
        };
        let headings = ["Cache", "Same verdict", "Skill", "Stores objects as"];
        let table = Rows::new(&headings, self.models.iter().map(row)).text(1..3);
        format!(
            "{table}\n\nThese are of the {} requests whose object's history is in the log; the log has a \
             hit for {} of them.\nSkill: the share that a model avoids of the errors of always giving the \
             commoner verdict. It takes {} to explain a log.\n\n{}\n",
            count(self.judged_requests),
            percent(self.logged_hit_ratio),
            percent(MIN_SKILL),
            self.note
        )
    }
}

fn conclusion(best: &Fit, cache_bytes: u64) -> String {
    let size = size(cache_bytes);
    let agreement = &best.agreement;
    let why = match best.explains() {
        Ok(()) => return format!("{}Use --cache {}", caution(best, &size), best.model),
        Err(Unexplained::TooFewVerdicts) => format!(
            "It has {} hits and {} misses that can be judged, and it takes {MIN_VERDICTS} of \
             each to tell models apart. Use a log that is long enough for the cache to turn over",
            count(agreement.logged_hits),
            count(agreement.judged - agreement.logged_hits),
        ),
        Err(Unexplained::SmallerThanSaid) => {
            format!("The cache loses objects that one of {size} would keep. Check --size, or try --ttl")
        }
        Err(Unexplained::LargerThanSaid) => {
            format!("The cache has more hits than the best model of {size}. Check --size")
        }
        Err(Unexplained::NoneAgrees) => {
            "The cache may have another policy, or lose objects to TTLs (try --ttl) or purges. Or the log \
             may pool several caches (keep one with --where), or its ids may not be the cache's keys"
                .into()
        }
    };
    format!("No model explains this log. {why}.")
}

/// Nothing, or a line.
fn caution(best: &Fit, size: &str) -> String {
    if !best.agreement.fills {
        format!("This log never fills {size}, so it does not show how the cache evicts.\n")
    } else if best.usable_percent < LOW_USABLE_PERCENT {
        format!(
            "Only {}% of {size} seems to hold objects, so check that size.\n",
            best.usable_percent
        )
    } else if best.may_hide_objects() {
        "This policy can keep objects from before the log, so its usable share and its forecasts may be \
         a few points low.\n"
            .into()
    } else {
        String::new()
    }
}
