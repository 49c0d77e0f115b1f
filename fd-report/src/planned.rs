//! A plan in words and tables, for the terminal and the page alike.

use comfy_table::CellAlignment;
use fd_core::plan::{Costed, Goal, Plan};
use fd_core::sizing::{Basis, Metric};
use fd_run::Run;
use itertools::Itertools;
use serde::Serialize;

use crate::answers::NEGATIVE_BYTES;
use crate::table::{Rows, table};
use crate::units::{bit_rate, clock, count, counted, money, percent, period, sentence, size};

#[derive(Clone, Debug, Serialize)]
pub struct Planned {
    #[serde(flatten)]
    pub plan: Plan,
    pub basis: Basis,
}

/// Says what can be reached, where the goal cannot.
pub fn out_of_reach(plan: &Plan) -> String {
    let best = &plan.best;
    match plan.brief.goal {
        Goal::Reach(metric, target) => {
            let ratio =
                if metric == Metric::Requests { best.hit_ratio } else { best.byte_hit_ratio };
            let hint = if plan.brief.parent.is_none() && best.edges.len() > 1 {
                ". A parent may reach more: give parent_storage a price or, with no prices, pass --parent lru"
            } else {
                ""
            };
            format!(
                "no design keeps {} of the {} from the origin. The most is {:.2}%, with {} of storage; the \
                 rest is first requests, and what the caches refuse or let expire{hint}",
                percent(target),
                metric.noun(),
                (ratio * 1e4).floor() / 100.0,
                size(best.total_bytes())
            )
        }
        Goal::Budget(_) | Goal::LeastCost => format!(
            "no design is within the budget. The cheapest costs {} a month, traffic included, with {} of \
             storage and a hit ratio of {}",
            money(best.monthly_cost),
            size(best.total_bytes()),
            percent(best.hit_ratio)
        ),
    }
}

impl Planned {
    pub fn new(plan: Plan, run: &Run) -> Self {
        let basis = Some(run.least_basis()).filter(|basis| !basis.is_exact());
        Self { plan, basis: basis.unwrap_or(Basis::Simulated) }
    }

    /// Without the traffic over time, which is for the page.
    pub fn json(&self) -> serde_json::Result<String> {
        let plan = Plan { over_time: Vec::new(), ..self.plan.clone() };
        serde_json::to_string_pretty(&Self { plan, basis: self.basis })
    }

    pub fn text(&self) -> String {
        let laid_out = |rows: Rows| {
            let mut table =
                table(&rows.headings.iter().map(String::as_str).collect_vec(), rows.rows);
            table
                .column_iter_mut()
                .skip(1)
                .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
            table.trim_fmt()
        };
        let tables = [Some(self.purchase()), self.costs(), Some(self.alternatives())];
        let negative = self.has_negative_ratio().then(|| sentence(NEGATIVE_BYTES));
        let notes = [self.flatness(), Some(self.method()), negative];
        let notes = notes.into_iter().flatten().chain(self.cautions());
        format!(
            "{}\n\n{}\n\n{}\n",
            self.headline(),
            tables.into_iter().flatten().map(laid_out).join("\n\n"),
            notes.format("\n")
        )
    }

    /// Among the byte hit ratios of its tables. A parent's is negative if it adds to what the edges fetch.
    fn has_negative_ratio(&self) -> bool {
        let Plan { best, edge_traffic, .. } = &self.plan;
        best.byte_hit_ratio < best.edge_byte_hit_ratio
            || edge_traffic.values().any(|edge| edge.byte_hit_ratio < 0.0)
            || self.designs().any(|(_, design)| design.byte_hit_ratio < 0.0)
    }

    pub(crate) fn is_priced(&self) -> bool {
        self.plan.brief.prices.is_some()
    }

    pub(crate) fn headline(&self) -> String {
        let best = &self.plan.best;
        let buy = match (best.edge_bytes(), best.parent_bytes) {
            (0, 0) => "Buy no cache".into(),
            (0, parent) => format!("Buy a parent of {} and no edge storage", size(parent)),
            (edges, 0) => format!("Buy {}", self.edges_in_words(edges)),
            (edges, parent) => {
                format!("Buy {} and a parent of {}", self.edges_in_words(edges), size(parent))
            }
        };
        let about = if self.basis.is_exact() { "" } else { "an estimated " };
        let cost = if self.is_priced() {
            format!(", for {} a month", money(best.monthly_cost))
        } else {
            String::new()
        };
        format!(
            "{buy}. That keeps {about}{} of requests and {} of bytes from the origin{cost}.",
            percent(best.hit_ratio),
            percent(best.byte_hit_ratio)
        )
    }

    fn edges_in_words(&self, bytes: u64) -> String {
        match self.plan.best.edges.values().filter(|size| **size > 0).count() {
            _ if self.plan.best.edges.len() == 1 => format!("a cache of {}", size(bytes)),
            edges => format!("{} for {}", size(bytes), counted(edges, "edge")),
        }
    }

    /// Why this design, and no other.
    pub(crate) fn reason(&self) -> String {
        let least = if self.is_priced() { "The cheapest design" } else { "The least storage" };
        match self.plan.brief.goal {
            Goal::LeastCost => format!("{least} that was found, counting storage and traffic."),
            Goal::Reach(metric, target) => format!(
                "{least} that was found to keep {} of {} from the origin.",
                percent(target),
                metric.noun()
            ),
            Goal::Budget(budget) => {
                format!("The highest hit ratio that was found for {} a month.", money(budget))
            }
        }
    }

    pub(crate) fn purchase(&self) -> Rows {
        let Plan { best, brief, edge_traffic, .. } = &self.plan;
        let grown = |requests: f64| count((requests * brief.growth).round() as u64);
        let edges = best
            .edges
            .iter()
            .zip(edge_traffic.values())
            .sorted_by_key(|((_, bytes), _)| std::cmp::Reverse(**bytes));
        let edges = edges.map(|((name, bytes), traffic)| {
            let ratios = [traffic.hit_ratio, traffic.byte_hit_ratio]
                .map(|ratio| if traffic.requests > 0 { percent(ratio) } else { "-".into() });
            [name.clone(), size(*bytes), grown(traffic.requests as f64)]
                .into_iter()
                .chain(ratios)
                .collect()
        });
        let requests = edge_traffic.values().map(|traffic| traffic.requests as f64).sum::<f64>();
        let of_misses = |overall: f64, of_edges: f64| {
            if of_edges < 1.0 {
                percent(1.0 - (1.0 - overall) / (1.0 - of_edges))
            } else {
                "-".into()
            }
        };
        let parent = (best.parent_bytes > 0).then(|| {
            vec![
                "(parent)".into(),
                size(best.parent_bytes),
                grown(requests * (1.0 - best.edge_hit_ratio)),
                of_misses(best.hit_ratio, best.edge_hit_ratio),
                of_misses(best.byte_hit_ratio, best.edge_byte_hit_ratio),
            ]
        });
        Rows::new(
            &["Cache", "Size", "Requests", "Hit ratio", "Byte hit ratio"],
            parent.into_iter().chain(edges),
        )
    }

    pub(crate) fn costs(&self) -> Option<Rows> {
        let best = &self.plan.best;
        let parts = best
            .cost
            .parts()
            .into_iter()
            .filter(|(_, cost)| *cost > 0.0)
            .chain([("Total", best.monthly_cost)]);
        let row = |(name, cost): (&str, f64)| vec![name.into(), money(cost)];
        self.is_priced().then(|| Rows::new(&["Cost", "A month"], parts.map(row)))
    }

    /// The plan and those that it is compared with, each with its name.
    fn designs(&self) -> impl Iterator<Item = (&'static str, &Costed)> {
        let Plan { best, without_parent, equal_edges, today, scaled, .. } = &self.plan;
        let nearest = |factor: f64| {
            let distance = |design: &&Costed| {
                (design.total_bytes() as f64 / best.total_bytes() as f64 / factor).ln().abs()
            };
            scaled
                .iter()
                .filter(|design| distance(design) < 0.05)
                .min_by(|a, b| distance(a).total_cmp(&distance(b)))
        };
        let designs = [
            ("This plan", Some(best)),
            ("Today", today.as_ref()),
            ("Best with no parent", without_parent.as_ref()),
            ("Best with equal edges", equal_edges.as_ref()),
            ("Half the storage", nearest(0.5)),
            ("Twice the storage", nearest(2.0)),
        ];
        designs.into_iter().filter_map(|(name, design)| Some((name, design?)))
    }

    pub(crate) fn alternatives(&self) -> Rows {
        let row = |(name, design): (&str, &Costed)| {
            let verdict = match self.plan.brief.goal {
                _ if design.meets_goal => "",
                Goal::Budget(_) => " (over budget)",
                Goal::Reach(..) | Goal::LeastCost => " (misses the target)",
            };
            let mut cells = vec![
                format!("{name}{verdict}"),
                size(design.edge_bytes()),
                Some(design.parent_bytes).filter(|bytes| *bytes > 0).map_or("none".into(), size),
                percent(design.hit_ratio),
                percent(design.byte_hit_ratio),
                bit_rate(design.origin_peak_bits_per_second),
            ];
            cells.extend(self.is_priced().then(|| self.cost_against_best(design)));
            cells
        };
        let headings = [
            "Design",
            "All edges",
            "Parent",
            "Hit ratio",
            "Byte hit ratio",
            "Origin peak",
            "A month",
        ];
        Rows::new(&headings[..6 + usize::from(self.is_priced())], self.designs().map(row))
    }

    pub(crate) fn cost_against_best(&self, design: &Costed) -> String {
        let change = design.monthly_cost / self.plan.best.monthly_cost - 1.0;
        let change = if change.is_finite() && change.abs() >= 0.0005 {
            format!(" ({:+.1}%)", 100.0 * change)
        } else {
            String::new()
        };
        money(design.monthly_cost) + &change
    }

    /// How far the storage can be from the plan's, at little cost.
    pub(crate) fn flatness(&self) -> Option<String> {
        let Plan { best, scaled, brief, .. } = &self.plan;
        let is_near = |design: &&Costed| design.monthly_cost <= 1.05 * best.monthly_cost;
        let place = scaled
            .iter()
            .position(|design| design == best)
            .filter(|_| brief.goal == Goal::LeastCost && scaled.len() > 1)?;
        let least = scaled[..=place].iter().rev().take_while(is_near).last()?.total_bytes();
        let most = scaled[place..].iter().take_while(is_near).last()?.total_bytes();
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
        let Plan { brief, warm_start, warm_seconds, origin_period_seconds, best, .. } = &self.plan;
        let parent = brief.parent.as_ref().filter(|_| best.parent_bytes > 0);
        let parent = parent.map_or(String::new(), |model| format!(" and the parent as {model}"));
        let month = if self.is_priced() { ", scaled to 30 days" } else { "" };
        let growth = if brief.growth == 1.0 {
            String::new()
        } else {
            format!(" Traffic is {} times the logs', for the same objects.", brief.growth)
        };
        format!(
            "Each design was replayed, with the edges as {}{parent}. The figures are of the warm part: the {} from {} UTC{month}. \
             The origin's peak is its busiest {}.{growth}",
            brief.edge,
            period(*warm_seconds as f64),
            clock(*warm_start),
            period(*origin_period_seconds as f64),
        )
    }

    pub(crate) fn cautions(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.plan.best.still_filling {
            notes.push(
                "These caches were still filling when the warm part began. A real one would hit more, and a \
                 larger one may pay; plan on a longer log."
                    .into(),
            );
        }
        let Plan { best, brief, .. } = &self.plan;
        if let Some(step) = brief.step_bytes.filter(|_| best.total_bytes() == 0) {
            notes.push(format!("No cache of {} pays; a smaller --step may.", size(step)));
        }
        if brief.prices.is_some_and(|prices| prices.edge_storage == 0.0) {
            notes.push(
                "edge_storage has no price, so the edges are as large as is of any use.".into(),
            );
        }
        if self.basis == Basis::Sampled {
            notes.push(
                "This is from a sample, whose noise makes the origin's peak and 95th percentile too high. \
                 Another --sample-seed shows how much the design moves."
                    .into(),
            );
        }
        notes
    }
}
