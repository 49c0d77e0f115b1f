//! What a reader must know of how a plan was made, and why there may be none.

use fd_core::base::Interval;
use fd_core::curve::Basis;
use fd_core::plan::{Goal, Plan};

use super::Planned;
use crate::cautions::gaps;
use crate::legend::{daily_peaks, on_these_logs, peak_time};
use crate::units::{bit_rate, clock, percent, period, size};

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

    fn growth(&self) -> Option<String> {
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
    pub(crate) fn as_replayed(&self) -> Option<String> {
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
        Some(format!(
            "{}{cost} --no-forecast plans on those figures.",
            on_these_logs(&replayed.overall)
        ))
    }

    pub(crate) fn cautions(&self) -> Vec<String> {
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
            notes.push(format!(
                "The forecast ends at what {0} of this traffic would fill, and no gain is counted past that. Some of these \
                 caches are that large, so they may do better, and larger ones may pay; a log of {0} would settle it.",
                period(reach.seconds)
            ));
        }
        if let Some(step) = spec.step_bytes.filter(|_| best.total_bytes() == 0) {
            notes.push(format!("No cache of {} pays; a smaller --step may.", size(step)));
        }
        if spec.machines.is_empty() && spec.prices.is_some_and(|prices| prices.edge_storage == 0.0)
        {
            notes.push(
                "edge_storage has no price, so the edges are as large as is of any use.".into(),
            );
        }
        let of_logs = best.replayed.as_deref().unwrap_or(best).overall.basis;
        if of_logs == Basis::Estimated {
            notes.push("Some counts of machines are no multiple of --shards, so those machines were replayed in parts, and the figures are estimates.".into());
        }
        if of_logs == Basis::Sampled {
            notes.push(
                "This is from a sample, whose noise makes the peaks of the origin and of a parent, and the 95th percentile, too high. \
                 Another --sample-seed shows how much the design moves."
                    .into(),
            );
        }
        notes
    }
}
