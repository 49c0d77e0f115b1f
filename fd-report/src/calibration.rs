//! What `calibrate` found, as text and as JSON.

use fd_core::calibrate::{Calibration, FittedModel, MIN_SKILL, MIN_VERDICTS, Unexplained};
use serde::Serialize;

use crate::table::Rows;
use crate::units::{count, percent, size};

/// A cache that uses this much of its size is not held back by its index.
const FULL_PERCENT: u64 = 90;

#[derive(Clone, Debug, Serialize)]
pub struct Calibrated {
    /// `None` if no model explains the log.
    pub cache: Option<String>,
    /// Whether that model needs `--ttl`, since the cache obeys the TTLs on its lines.
    pub ttl: bool,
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
    pub fn new(cache_bytes: u64, calibration: &Calibration) -> Option<Self> {
        let ranking = calibration.ranking();
        let best = ranking.first()?;
        let judged = best.agreement.judged.max(1) as f64;
        let ranked = |fit: &FittedModel| Ranked {
            cache: fit.model.spec().into(),
            server: fit.server,
            hit_ratio: (fit.agreement.logged_hits as f64 + fit.agreement.surplus() as f64) / judged,
            agreement: fit.agreement.ratio(),
            skill: fit.agreement.skill(),
        };
        Some(Self {
            cache: best.explains().is_ok().then(|| best.model.spec().into()),
            ttl: calibration.uses_logged_ttls,
            note: conclusion(best, &ranking, cache_bytes, calibration.uses_logged_ttls),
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

fn conclusion(
    best: &FittedModel,
    ranking: &[FittedModel],
    cache_bytes: u64,
    uses_logged_ttls: bool,
) -> String {
    let size = size(cache_bytes);
    let agreement = &best.agreement;
    let why = match best.explains() {
        Ok(()) => {
            let ttl = if uses_logged_ttls { " --ttl" } else { "" };
            return format!("{}Use --cache {}{ttl}", caution(best, ranking, &size), best.model);
        }
        Err(Unexplained::AbsurdShare) => format!(
            "It acts as if only {}% of {size} held objects, and no cache wastes that much. Check --size; if \
             that is right, something else removes objects, and more disk would not help",
            best.usable_percent
        ),
        Err(Unexplained::TooFewVerdicts) => format!(
            "It has {} hits and {} misses that can be judged, and it takes {MIN_VERDICTS} of \
             each to tell models apart. Use a log that is long enough for the cache to turn over",
            count(agreement.logged_hits),
            count(agreement.judged - agreement.logged_hits),
        ),
        Err(Unexplained::SmallerThanSaid) => {
            format!("The cache loses objects that one of {size} would keep. Check --size. If its TTLs differ by folder, footprint explain finds them")
        }
        Err(Unexplained::LargerThanSaid) => {
            format!("The cache has more hits than the best model of {size}. Check --size")
        }
        Err(Unexplained::NoneAgrees) => {
            "The cache may have another policy, or lose objects to purges, or to TTLs that differ by folder \
             (footprint explain finds those). Or the log may pool several caches (keep one with --where), or \
             its ids may not be the cache's keys"
                .into()
        }
    };
    format!("No model explains this log. {why}.")
}

/// Nothing, or a line.
fn caution(best: &FittedModel, ranking: &[FittedModel], size: &str) -> String {
    let is_as_good = |other: &&FittedModel| other.agreement.errors() <= best.agreement.errors();
    let equal_limit = ranking.iter().filter(is_as_good).find_map(|other| other.max_objects);
    if let Some(objects) = best.max_objects {
        format!(
            "The cache holds about {} objects, whatever their size. It needs a larger index, and not more disk.\n",
            count(objects)
        )
    } else if !best.agreement.fills {
        format!("This log never fills {size}, so it does not show how the cache evicts.\n")
    } else if !best.depends_on_size {
        "Its objects expire before they are evicted, so this log does not show how the cache evicts.\n".into()
    } else if let Some(objects) = equal_limit.filter(|_| best.usable_percent < FULL_PERCENT) {
        format!(
            "An index of {} objects would explain this log as well, and then more disk would not help. Check the index's size.\n",
            count(objects)
        )
    } else if best.may_hide_objects() {
        "This policy can keep objects from before the log, so its usable share and its forecasts may be \
         a few points low.\n"
            .into()
    } else {
        String::new()
    }
}
