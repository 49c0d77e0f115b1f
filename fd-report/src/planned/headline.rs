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
        let (traffic, todays) = match self.plan.spec.has_growth() {
            true => ("the traffic that was assumed,", "today's caches would cost at that traffic"),
            false => ("its traffic", "today"),
        };
        let saving = self.plan.today.as_ref().map_or(String::new(), |today| {
            format!(", which is {}", self.cost_beside(today, todays))
        });
        format!(
            "{buy}. With {traffic} that costs {about}{} a month{}{saving}.",
            self.money(best.monthly_cost()),
            cost_ends(best)
        )
    }

    /// Such as `about 72.91 USD (29.7%) less than today`, where the other design's name is `today`.
    pub(crate) fn cost_beside(&self, other: &Costed, name: &str) -> String {
        let best = &self.plan.best;
        let is_exact = best.overall.basis.and(other.overall.basis).is_exact();
        let about = if is_exact { "" } else { "about " };
        let theirs = other.monthly_cost();
        let saving = theirs - best.monthly_cost();
        if saving.abs() <= SAME_COST * theirs {
            return format!("{about}the same as {name}");
        }
        let share = if theirs > 0.0 {
            format!(" ({})", percent(saving.abs() / theirs))
        } else {
            String::new()
        };
        let way = if saving > 0.0 { "less" } else { "more" };
        format!("{about}{}{share} {way} than {name}", self.money(saving.abs()))
    }

    /// A sentence after a space if either design could be the cheaper, and otherwise nothing.
    pub(crate) fn doubt_about_cost_beside(&self, other: &Costed) -> &'static str {
        let ends = |design: &Costed| {
            let cost = design.monthly_cost();
            design.cost_interval.map_or((cost, cost), |ends| (ends.low, ends.high))
        };
        let ((low, high), (other_low, other_high)) = (ends(&self.plan.best), ends(other));
        let differs = !self.change_from_best(other).is_empty();
        if differs && low < other_high && other_low < high {
            " The two costs' intervals overlap, so the difference between them is not certain."
        } else {
            ""
        }
    }

    /// What the purchase keeps from the origin.
    pub(crate) fn outcome(&self) -> String {
        let overall = &self.plan.best.overall;
        let today = self.plan.today.as_ref().map_or(String::new(), |today| {
            let breach = today.breach.as_ref().map_or(String::new(), |breach| {
                format!(
                    " They break a limit that this plan keeps, with {}.",
                    machines::in_short(breach)
                )
            });
            let total = size(today.total_bytes());
            let doubt = self.doubt_about_cost_beside(today);
            format!(
                " Today's caches, {total} in all, keep {}.{breach}{doubt}",
                ratios(&today.overall)
            )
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
