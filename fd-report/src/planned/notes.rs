//! What a reader must know of how a plan was made, and why there may be none.

use fd_core::base::Interval;
use fd_core::curve::Basis;
use fd_core::plan::{Goal, Plan};
use fd_core::traffic::Traffic;
use fd_run::{Manifest, Stream};

use super::Planned;
use crate::cautions::gaps;
use crate::legend::{daily_peaks, on_these_logs, peak_time};
use crate::note::Note;
use crate::units::{bit_rate, clock, percent, period, size};

/// The logs' own hit ratio is known if this share of their requests say whether they hit.
const MIN_JUDGED_SHARE: f64 = 0.9;
/// A model of today's caches is far from the real ones if their hit ratios differ by more than this.
const MAX_DIFFERENCE_FROM_LOGS: f64 = 0.05;

/// `None` unless nearly all of the run's requests say whether they hit.
pub(super) fn logged_hit_ratio(run: &Manifest) -> Option<f64> {
    let served = || run.classes.iter().filter(|class| class.stream == Stream::Served);
    let judged: Traffic<f64> = served().map(|class| class.summary.observed.demand()).sum();
    let missed = served().map(|class| class.summary.observed.origin()).sum();
    let requests: u64 = served().map(|class| class.header.requests).sum();
    (judged.requests > MIN_JUDGED_SHARE * requests as f64)
        .then(|| judged.hit_ratios(missed).requests)
}

impl Planned<'_> {
    /// Says what can be reached, where the goal cannot.
    pub fn out_of_reach(&self) -> String {
        let Plan { best, spec, .. } = self.plan;
        if let Some(breach) = &best.breach {
            return self.past_a_limit(breach);
        }
        match spec.goal {
            Goal::Reach(target) => {
                let hint = if spec.parent.is_none() && best.edges.len() > 1 {
                    ". A parent may reach more: give parent_storage a price or, with no prices, pass --parent lru"
                } else {
                    ""
                };
                let why = match best.overall.reach.filter(|reach| reach.is_at_limit) {
                    Some(reach) => format!(
                        "the forecast ends there, at what {} of this traffic would fill, and a longer log would take it further",
                        period(reach.seconds)
                    ),
                    None => "the rest is first requests, and what the caches refuse or let expire"
                        .into(),
                };
                format!(
                    "no design keeps {} of the {} from the origin. The most is {:.2}%, with {} of storage; {why}{hint}",
                    percent(target.ratio),
                    target.metric.noun(),
                    (best.overall.ratio(target.metric) * 1e4).floor() / 100.0,
                    size(best.total_bytes())
                )
            }
            Goal::Budget(_) | Goal::LeastCost => format!(
                "no design is within the budget. The cheapest costs {} a month, traffic included, with {} of \
                 storage and a hit ratio of {}",
                self.money(best.monthly_cost()),
                size(best.total_bytes()),
                percent(best.overall.hit_ratio())
            ),
        }
    }

    /// How far the storage can be from the plan's, at little cost.
    pub(crate) fn flatness(&self) -> Option<String> {
        let (least, most) =
            self.plan.flat_range().filter(|_| self.plan.spec.machines.is_empty())?;
        Some(if least == most {
            "The optimum is sharp: the nearest smaller and larger designs that were tried cost over 5% more.".into()
        } else {
            format!(
                "From {} to {} in all, in the same proportions, the cost is within 5% of the least.",
                size(least),
                size(most)
            )
        })
    }

    pub(crate) fn method(&self) -> String {
        let Plan { spec, best, is_priced_by_whole_day, .. } = self.plan;
        let overall = &best.overall;
        let parent = spec.parent.as_ref().filter(|_| best.parent_bytes > 0);
        let parent = parent.map_or(String::new(), |model| format!(" and the parent as {model}"));
        let mut text = format!(
            "Each design was replayed, with the edges as {}{parent}. The figures are of the warm part: the {} from {} UTC",
            spec.edge,
            period(overall.seconds as f64),
            clock(overall.warm.map_or(0, |warm| warm.start)),
        );
        text += match (self.is_priced(), is_priced_by_whole_day) {
            (false, _) => ".",
            (true, false) => ", scaled to 30 days.",
            (true, true) => {
                ". It lacks some hours of the day, so a month is priced at its miss ratios and a whole day's traffic."
            }
        };
        text += &format!(
            " The origin's peak is its busiest {}{}.",
            peak_time(overall).unwrap_or_default(),
            self.spread_between_days().map_or(String::new(), |spread| format!("; {spread}"))
        );
        text + &self.growth().unwrap_or_default()
    }

    /// A warm part of one day has no spread of its own, so that of the clients' traffic stands in.
    fn spread_between_days(&self) -> Option<String> {
        let of_clients = |Interval { low, high }| {
            format!(
                "over the whole log, the days' peaks of the traffic to clients run from {} to {}",
                bit_rate(low),
                bit_rate(high)
            )
        };
        let warm = self.plan.best.overall.warm?;
        let spread = daily_peaks(&warm).or_else(|| self.plan.daily_client_peaks.map(of_clients));
        spread.map(|spread| format!("{spread}, and a month will usually have a higher one"))
    }

    pub(crate) fn growth(&self) -> Option<String> {
        let spec = &self.plan.spec;
        let rounded = |factor: f64| {
            format!("{factor:.3}").trim_end_matches('0').trim_end_matches('.').to_owned()
        };
        let objects = match spec.catalogue_growth {
            1.0 => "the same objects".into(),
            factor => format!("{} times as many objects", rounded(factor)),
        };
        let traffic = rounded(spec.growth);
        spec.has_growth().then(|| format!(" Traffic is {traffic} times the logs', for {objects}, so every figure is an estimate."))
    }

    /// What the plan did on the logs themselves, where its own figures are forecast.
    pub(crate) fn as_replayed(&self) -> Option<Note> {
        let Plan { best, spec, .. } = self.plan;
        let replayed = best
            .replayed
            .as_ref()
            .filter(|_| best.overall.reach.is_some() && spec.catalogue_growth == 1.0)?;
        let cost = match self.is_priced() {
            true => format!(
                " That would cost {} a month, at the logs' own traffic.",
                self.money(replayed.monthly_cost())
            ),
            false => String::new(),
        };
        Some(Note::new(
            on_these_logs(&replayed.overall) + &cost,
            "--no-forecast plans on those figures.",
        ))
    }

    /// It is there if today's design does not do what the logs say that today's caches do.
    pub(crate) fn doubt_about_today(&self) -> Option<Note> {
        let logged = self.logged_hit_ratio?;
        // A grown catalogue lowers today's hit ratio, as it should.
        let today = self.plan.today.as_ref().filter(|_| self.plan.spec.catalogue_growth == 1.0)?;
        let modelled = today.at_edges.hit_ratio();
        let fact = format!(
            "The logs' own hits are {} of requests, but today's edges, as they were described, would serve {}. So \
             today's cost, and any saving against it, may be far off.",
            percent(logged),
            percent(modelled)
        );
        let advice = "Check --today, and give --edge the model that `calibrate` finds; `explain` says why the real caches miss.";
        ((logged - modelled).abs() > MAX_DIFFERENCE_FROM_LOGS).then(|| Note::new(fact, advice))
    }

    pub(crate) fn cautions(&self) -> Vec<Note> {
        let Plan { best, spec, gap_seconds, .. } = self.plan;
        let mut notes = Vec::from_iter(gaps(*gap_seconds));
        if best.overall.is_still_filling() {
            notes.push(
                "These caches were still filling when the warm part began. A real one would hit more, and a \
                 larger one may pay; plan on a longer log."
                    .into(),
            );
        }
        if let Some(reach) = best.overall.reach.filter(|reach| reach.is_at_limit) {
            notes.push(Note::from(format!(
                "The forecast ends at what {0} of this traffic would fill, and no gain is counted past that. Some of these \
                 caches are that large, so they may do better, and larger ones may pay; a log of {0} would settle it.",
                period(reach.seconds)
            )));
        }
        if let Some(step) = spec.step_bytes.filter(|_| best.total_bytes() == 0) {
            notes.push(Note::new(
                format!("No cache of {} pays.", size(step)),
                "A smaller --step may.",
            ));
        }
        if spec.machines.is_empty() && spec.prices.is_some_and(|prices| prices.edge_storage == 0.0)
        {
            notes.push(Note::new(
                "Edge storage has no price, so the edges are as large as is of any use.",
                "Give edge_storage one.",
            ));
        }
        let of_logs = best.replayed.as_deref().unwrap_or(best).overall.basis;
        if of_logs == Basis::Estimated {
            notes.push(Note::new(
                "Some machines were replayed in parts, so the figures are estimates.",
                "Their counts are no multiple of --shards.",
            ));
        }
        if of_logs == Basis::Sampled {
            notes.push(Note::new(
                "This is from a sample, whose noise makes the peaks of the origin and of a parent, and the 95th percentile, too high.",
                "Another --sample-seed shows how much the design moves.",
            ));
        }
        notes
    }
}
