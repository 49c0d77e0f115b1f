//! What a plan says to buy, what that costs beside today, and why.

use fd_core::plan::{Costed, Goal};
use itertools::Itertools;

use super::{Planned, SAME_COST, machines};
use crate::sentences::{ratios, target, when};
use crate::units::{counted, money, percent, size};

impl Planned<'_> {
    /// The purchase, its cost, and how that compares with today's.
    pub(crate) fn headline(&self) -> String {
        let best = &self.plan.best;
        let buy = match (best.edge_bytes(), best.parent_bytes) {
            _ if !best.machines.is_empty() => format!("Order {}", machines::in_words(best)),
            (0, 0) => "Buy no cache".into(),
            (0, parent) => format!("Buy a parent of {} and no edge storage", size(parent)),
            (edges, 0) => format!("Buy {}", self.edges_in_words(edges)),
            (edges, parent) => {
                format!("Buy {}, and a parent of {}", self.edges_in_words(edges), size(parent))
            }
        };
        if !self.is_priced() {
            return format!("{buy}.");
        }
        let about = if best.overall.basis.is_exact() { "" } else { "about " };
        let saving =
            self.against_today().map_or(String::new(), |saving| format!(", which is {saving}"));
        format!(
            "{buy}. With its traffic that costs {about}{} a month{}{saving}.",
            self.money(best.monthly_cost()),
            cost_ends(best)
        )
    }

    /// Such as `72.91 USD (29.7%) less than today`. `None` unless the plan was given today's design.
    fn against_today(&self) -> Option<String> {
        let today = self.plan.today.as_ref()?.monthly_cost();
        let saving = today - self.plan.best.monthly_cost();
        if saving.abs() <= SAME_COST * today {
            return Some("the same as today".into());
        }
        let share = if today > 0.0 {
            format!(" ({})", percent(saving.abs() / today))
        } else {
            String::new()
        };
        let way = if saving > 0.0 { "less" } else { "more" };
        Some(format!("{}{share} {way} than today", self.money(saving.abs())))
    }

    /// What the purchase keeps from the origin.
    pub(crate) fn outcome(&self) -> String {
        let overall = &self.plan.best.overall;
        let today = self.plan.today.as_ref().map_or(String::new(), |today| {
            let breach = today.breach.as_ref().map_or(String::new(), |breach| {
                format!(
                    " They are past a limit that this plan keeps: {}.",
                    machines::in_short(breach)
                )
            });
            let total = size(today.total_bytes());
            format!(" Today's caches, {total} in all, keep {}.{breach}", ratios(&today.overall))
        });
        format!("It keeps {} from the origin{}.{today}", ratios(overall), when(overall))
    }

    fn edges_in_words(&self, bytes: u64) -> String {
        let bought = self.plan.best.edges.iter().filter(|(_, size)| **size > 0).collect_vec();
        let named = |(edge, bytes): (&String, &u64)| {
            let noun = if edge.parse::<u64>().is_ok() { "edge " } else { "" };
            format!("{} for {noun}{edge}", size(*bytes))
        };
        match bought[..] {
            _ if self.plan.best.edges.len() == 1 => format!("a cache of {}", size(bytes)),
            [only] => named(only),
            [first, second] => format!("{} and {}", named(first), named(second)),
            _ => format!("{} in all for {}", size(bytes), counted(bought.len(), "edge")),
        }
    }

    /// Why this design, and no other.
    pub(crate) fn reason(&self) -> String {
        let least = if self.is_priced() { "The cheapest design" } else { "The least storage" };
        match self.plan.spec.goal {
            Goal::LeastCost => format!("{least} that was found, counting storage and traffic."),
            Goal::Reach(goal) => {
                format!("{least} that was found to keep {} from the origin.", target(goal))
            }
            Goal::Budget(budget) => {
                format!("The highest hit ratio that was found for {} a month.", self.money(budget))
            }
        }
    }
}

/// The interval of a design's cost in brackets, if it has one.
fn cost_ends(design: &Costed) -> String {
    let ends = design.cost_interval.map(|ends| [ends.low, ends.high].map(money));
    ends.filter(|[low, high]| low != high)
        .map_or(String::new(), |[low, high]| format!(" ({low} to {high})"))
}
