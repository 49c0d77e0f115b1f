//! A plan's list to order, its limits, and what happens when a part of it is lost.

use fd_core::plan::{ADMIT, Bought, Breach, Costed, Failure, Limit, MAX_MACHINES, PARENT, Plan};
use itertools::Itertools;

use super::Planned;
use crate::table::{Cell, Rows};
use crate::units::{bit_rate, clock, count, counted, percent, period, size};

/// A design's machines in all, such as `7 × small and 2 × large in all, for 3 edges`.
pub(crate) fn in_words(design: &Costed) -> String {
    let by_kind = design.machines.values().into_grouping_map_by(|bought| &bought.machine);
    let counts = by_kind.fold(0, |sum, _, bought| sum + bought.count);
    let kinds =
        counts.into_iter().sorted_by_key(|(name, number)| (std::cmp::Reverse(*number), *name));
    let kinds = kinds.map(|(name, number)| format!("{} × {name}", count(number))).collect_vec();
    let parent = if design.parent_bytes > 0 { " and a parent" } else { "" };
    format!("{} in all, for {}{parent}", kinds.join(" and "), counted(design.edges.len(), "edge"))
}

pub(super) fn in_short(Breach { site, limit }: &Breach) -> String {
    match limit {
        Limit::Link => format!("too little network at {site}"),
        Limit::Endurance => format!("too many writes at {site}"),
        Limit::LeastSize => format!("too small at {site}"),
        Limit::LeastHitRatio => format!("too few hits at {site}"),
    }
}

pub(super) fn writes(per_day: f64) -> Cell {
    Cell::number(per_day, format!("{per_day:.*}", if per_day < 10.0 { 2 } else { 0 }))
}

impl Planned<'_> {
    /// `None` unless it is a plan of machines.
    pub(crate) fn order(&self) -> Option<Rows> {
        let Plan { best, spec, .. } = self.plan;
        let spare = u64::from(spec.survives_server);
        let of_links = if spec.survives_server { "Link load, one down" } else { "Link load" };
        let row = |(site, bought): (&String, &Bought)| {
            let machine = spec.machines.iter().find(|machine| machine.name == bought.machine);
            let link = machine.and_then(|machine| machine.link_bits_per_second);
            let most_writes = machine.and_then(|machine| machine.writes_per_day);
            let admission =
                if bought.adds_admission { format!(", with admit={ADMIT}") } else { String::new() };
            let of_links = link.map(|link| {
                bought.peak_bits_per_second / link / bought.count.saturating_sub(spare) as f64
            });
            let mut writes = writes(bought.writes_per_day);
            writes.text.extend(most_writes.map(|most| format!(" of {most}")));
            vec![
                site.clone().into(),
                Cell::count(bought.count as f64),
                format!("{}{admission}", bought.machine).into(),
                Cell::bit_rate(bought.peak_bits_per_second),
                of_links.map(Cell::ratio).into(),
                writes,
                Cell::money(bought.monthly_cost),
            ]
        };
        let sites = best.machines.iter().sorted_by_key(|(site, _)| *site == PARENT);
        let machines = best.machines.values().map(|bought| bought.count).sum::<u64>();
        let headings =
            ["Site", "Count", "Machine", "Peak", of_links, "Writes a day", &self.a_month()];
        let mut total = vec!["Total".into(), Cell::count(machines as f64)];
        total.resize(headings.len() - 1, Cell::default());
        total.push(Cell::money(best.cost.storage()));
        (machines > 0).then(|| Rows::new(&headings, sites.map(row)).with_total(total))
    }

    /// What it saves to turn first requests away, if the plan does.
    pub(crate) fn admission(&self) -> Option<String> {
        let Plan { best, without_admission, .. } = self.plan;
        let without = without_admission.as_ref()?;
        let extra = without.monthly_cost() - best.monthly_cost();
        let gain = match without.meets_goal {
            false => "No design that was found meets the goal without that".into(),
            true if extra > 0.0 => format!("That saves {} a month", self.money(extra)),
            true => {
                format!("Without that, the hit ratio is {}", percent(without.overall.hit_ratio()))
            }
        };
        Some(format!(
            "With admit={ADMIT}, a disk takes an object only from its second request, which keeps it within its endurance. {gain}."
        ))
    }

    /// `None` if the plan has nothing to lose, or is from before failures were replayed.
    pub(crate) fn failures(&self) -> Option<Rows> {
        let Plan { best, failures, .. } = self.plan;
        // The worst server may be the only one of the worst site.
        let server = failures.server.clone().filter(|_| failures.server != failures.site);
        let usual = best.overall.warm?.peak_bits_per_second;
        let row = |(what, failure): (&str, &Failure)| {
            let peak = failure.origin_peak_bits_per_second;
            vec![
                failure.edge.as_ref().map_or(what.into(), |edge| format!("{what} {edge}")).into(),
                Cell::bit_rate(peak),
                (usual > 0.0)
                    .then(|| Cell::number(peak / usual, format!("{:.1}", peak / usual)))
                    .into(),
                clock(failure.start).into(),
            ]
        };
        let kinds = [
            ("One server of", &server),
            ("All of", &failures.site),
            ("The parent", &failures.parent),
        ];
        let known = kinds.into_iter().filter_map(|(what, failure)| Some((what, failure.as_ref()?)));
        let rows = Rows::new(
            &["Lost", "Origin peak", "Times its usual peak", "Worst time, UTC"],
            known.map(row),
        );
        (!rows.rows.is_empty()).then_some(rows)
    }

    pub(crate) fn failures_method(&self) -> Option<String> {
        let seconds = self.failures().and(self.plan.best.overall.warm)?.period_seconds;
        Some(format!(
            "Each loss was replayed for its first {}, at the sites and times where it is likeliest to hurt. A lost site's \
             clients go straight to the next tier, and a lost server's objects are fetched again.",
            period(seconds as f64)
        ))
    }

    /// Says why no design is within the limits, given the worst breach of the one that comes nearest.
    pub(super) fn past_a_limit(&self, Breach { site, limit }: &Breach) -> String {
        let Plan { best, spec, each_edge, .. } = self.plan;
        let bought = best.machines.get(site);
        let too_small = format!("the machines are too small: a site has at most {MAX_MACHINES}");
        match limit {
            Limit::Link => {
                let peak = bit_rate(bought.map_or(0.0, |bought| bought.peak_bits_per_second));
                format!(
                    "{too_small}, and their links cannot carry the peak of {site:?}, which is {peak}"
                )
            }
            Limit::Endurance => {
                let writes = writes(bought.map_or(0.0, |bought| bought.writes_per_day)).text;
                format!(
                    "{too_small}, and the disks of {site:?} would still be written {writes} times a day"
                )
            }
            Limit::LeastSize => {
                format!("no design that was found gives {site:?} {}", size(spec.least_edge_bytes))
            }
            Limit::LeastHitRatio => format!(
                "no size lets the edge {site:?} serve {} of its requests; the most that was found is {:.2}%. Lower \
                 --min-edge-hit-ratio, or join that edge to another with --groups",
                percent(spec.least_edge_hit_ratio.unwrap_or(0.0)),
                each_edge
                    .get(site)
                    .map_or(0.0, |answer| (answer.hit_ratio() * 1e4).floor() / 100.0)
            ),
        }
    }
}
