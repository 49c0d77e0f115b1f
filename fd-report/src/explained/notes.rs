//! What an explanation rests on, and what a log cannot prove.

use fd_core::explain::{Change, Expiry, ShieldAge, Unexplained};
use fd_core::traffic::{Metric, NEARLY_A_DAY};
use itertools::Itertools;

use super::Explained;
use crate::cautions::gaps;
use crate::note::Note;
use crate::units::{count, counted, percent, period, size};

const MOST_SITES_NAMED: usize = 6;
/// The rest of the objects of ranges gets a note from this share of the origin's bytes on.
const LEAST_UNSENT_SHARE: f64 = 0.02;

impl Explained<'_> {
    pub(crate) fn notes_on_fit(&self) -> Vec<Note> {
        let fit = &self.explanation.fit;
        let agreement = percent(fit.agreement().unwrap_or(0.0));
        let trouble = match fit.unexplained {
            None if fit.judged == 0 => {
                return vec![
                "No site was asked twice for one object, so the logs show no TTL and no eviction."
                    .into(),
            ];
            }
            None => return self.notes_on_retention(&agreement),
            Some(Unexplained::EarlyMisses(requests)) => format!(
                "{} requests are far from what TTLs and evictions would give",
                count(requests)
            ),
            Some(Unexplained::NoSkill) => format!(
                "TTLs and evictions give {agreement} of the verdicts, which is little better than a guess"
            ),
        };
        vec![Note::new(
            format!(
                "The fit does not explain these logs, so there is no forecast: {trouble}. The logs may be of several caches. \
                 A cache may store an object only after several requests, or be purged. TTLs may differ within a folder, or \
                 have changed. Or the cache's key may have more than the URL."
            ),
            "For several caches, try --site-from folder or --split-by server. For TTLs, narrow the logs with --where or \
             --start-time. Name the rest of a key with --columns vary=FIELD.",
        )]
    }

    fn notes_on_retention(&self, agreement: &str) -> Vec<Note> {
        let fit = &self.explanation.fit;
        let limits = fit
            .retentions
            .values()
            .filter_map(|site| site.unused_ms)
            .map(|ms| ms as f64 / 1000.0)
            .collect_vec();
        let mut sites = counted(fit.retentions.len(), "site");
        if fit.retentions.len() <= MOST_SITES_NAMED && !fit.retentions.contains_key("") {
            sites += &format!(" ({})", fit.retentions.keys().join(", "));
        }
        let retention = match limits.iter().copied().minmax_by(f64::total_cmp).into_option() {
            None => format!("The logs show no evictions at {sites}."),
            Some((least, most)) => {
                let times = [least, most].map(period).into_iter().dedup().join(" to ");
                format!(
                    "Of {sites}, {} dropped a copy that nobody asked for after about {times}.",
                    limits.len()
                )
            }
        };
        let mut notes = vec![Note::from(format!(
            "{retention} With the TTLs, that gives {agreement} of the verdicts on {} repeated requests.",
            count(fit.judged)
        ))];
        if fit.may_hide_ttls {
            notes.push("Many copies are dropped before any TTL could show, so they may have been past one too.".into());
        }
        if fit.groups().any(|group| group.expiry == Expiry::NeverCached) {
            notes.push("Never cached: even quick repeats always miss, so these count as uncacheable. Check their Cache-Control and Set-Cookie.".into());
        }
        notes
    }

    pub(crate) fn notes_on_cures(&self) -> Vec<Note> {
        let fit = &self.explanation.fit;
        let forecasts =
            self.explanation.tried.iter().filter(|tried| tried.forecast.is_some()).collect_vec();
        let changes = forecasts.iter().flat_map(|tried| &tried.changes.0).collect_vec();
        let mut notes = Vec::new();
        if forecasts.is_empty() && fit.unexplained.is_none() {
            notes.push(
                "No longer TTL, shorter cache key or shield would have saved anything to speak of."
                    .into(),
            );
        }
        if forecasts.iter().any(|tried| tried.changes.0.len() > 1) {
            notes.push(
                "Changes bear on each other, so what they save together is not the sum of what each saves alone."
                    .into(),
            );
        }
        if forecasts
            .iter()
            .flat_map(|tried| tried.forecast)
            .any(|forecast| forecast.ratio(Metric::Requests).is_none())
        {
            notes.push(Note::new(
                "Where a change has two figures, the logs cannot say where between them the truth is. They do not show what was \
                 asked for before they began, whether a site has room to keep copies for longer than it does today, or how a \
                 cache that is not LRU would evict.",
                "Longer logs narrow the first, and compute --cache with your size settles the rest.",
            ));
        }
        if changes.iter().any(|change| matches!(change, Change::Ttl { .. })) {
            notes.push("A log cannot say how often content changes, and so how stale a longer TTL would leave it.".into());
        }
        notes.extend(
            changes
                .iter()
                .filter_map(|change| self.note_on_parameter(change))
                .unique()
                .map(Note::from),
        );
        let ages = forecasts.iter().filter_map(|tried| tried.changes.shield(fit.shield_age));
        notes.extend(ages.map(note_on_shield).unique());
        if self.explanation.prices.is_some_and(|prices| prices.origin_p95 > 0.0) {
            notes.push("Costs are of requests and transfer. The origin's 95th percentile and any storage are not priced here.".into());
        }
        notes
    }

    fn note_on_parameter(&self, change: &Change) -> Option<String> {
        let Change::Ignore(name) = change else { return None };
        let parameters = self.explanation.fit.parameters.iter();
        let evidence = parameters
            .filter(|(own, _)| *own == name || change.ignores(own))
            .map(|(_, sizes)| sizes)
            .collect_vec();
        let same: u64 = evidence.iter().map(|sizes| sizes.same).sum();
        let different: u64 = evidence.iter().map(|sizes| sizes.different).sum();
        let compared = format!(
            "{} of {} URLs that differ from another only in {name} have its size",
            count(same),
            count(same + different)
        );
        Some(if evidence.iter().any(|sizes| sizes.shows_other_content()) {
            format!("Only {compared}, so a key without it would serve the wrong content.")
        } else if evidence.iter().any(|sizes| sizes.shows_same_content()) {
            format!(
                "{compared}. A log cannot prove that their content is the same, so check that before you drop it."
            )
        } else {
            format!(
                "The sizes do not show whether {name} changes the content, so check that before you drop it."
            )
        })
    }

    pub(crate) fn notes_on_logs(&self) -> Vec<Note> {
        let explanation = self.explanation;
        let mut notes = Vec::new();
        if explanation.refreshing_hits > 0 {
            let hits = count(explanation.refreshing_hits);
            notes.push(format!("The logs call {hits} requests hits that were served a stale copy while a new one was fetched. They count as expired.").into());
        }
        if explanation.unsent_bytes as f64 > LEAST_UNSENT_SHARE * explanation.origin.bytes as f64 {
            let fact = format!(
                "{} of the origin's bytes are the rest of objects of which a client took only a part. nginx and Varnish \
                 fetch all of that.",
                size(explanation.unsent_bytes)
            );
            notes.push(Note::new(
                fact,
                "If your cache fetches only the slices that it needs, pass --slice.",
            ));
        }
        if explanation.without_verdict > 0 {
            let lines = counted(explanation.without_verdict as usize, "line");
            notes.push(format!("No figure counts the {lines} with no verdict.").into());
        }
        let seconds = explanation.fit.coverage.seconds();
        if seconds < NEARLY_A_DAY {
            let fact = format!(
                "The logs cover only {}. A whole day would have a smaller share of first requests, and may rank and price the cures differently.",
                period(seconds as f64)
            );
            notes.push(fact.into());
        }
        notes.extend(gaps(explanation.fit.coverage.gap_seconds_from(0)));
        notes
    }
}

fn note_on_shield(age: ShieldAge) -> Note {
    let (sites, advice) = match age {
        ShieldAge::Obeyed => (
            "A site's copy expires when the shield's does, as the Age header asks.",
            "For nginx, try shield=ignore-age.",
        ),
        ShieldAge::Ignored => (
            "A site starts each TTL anew, as nginx does.",
            "For other caches, try shield=obey-age.",
        ),
    };
    Note::new(format!("The shield has the same TTLs, and evicts nothing. {sites}"), advice)
}
