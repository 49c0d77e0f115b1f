//! From a run's tables to answers.
//!
//! ```text
//! tables ─► Measurements ─► a MissCurve for each class and model ─► Fleet ─► Answer
//! ```
//!
//! A [`MissCurve`] says what the origin gets from one cache at any size, over all counted requests or
//! within a [warm part](crate::traffic::Window). The LRU stack, a simulation, a sample, a mix and a bare
//! descriptor each make one, and a warm part's has a [steady](MissCurve::steady) one, which is forecast at the
//! sizes that were still filling. A [`Fleet`] is one or more of them side by side, and every question is
//! a method of it that gives an [`Answer`].

mod against_lru;
mod answer;
mod basis;
mod devices;
mod evidence;
mod fit;
mod fleet;
mod forecast;
pub(crate) mod history;
pub(crate) mod knapsack;
mod measurements;
mod miss_curve;
mod objects;
mod search;
pub(crate) mod sharing;
mod stack;
mod steady;
mod tail;

pub use answer::{Answer, HitTarget, Reach, Solution, WarmFigures};
pub use basis::Basis;
pub use devices::Devices;
pub use fleet::{Errors, Fleet};
pub use forecast::REACH_IN_LOGS;
pub use measurements::{LRU, MeasuredClass, Measurements};
pub use miss_curve::MissCurve;
pub(crate) use steady::BytesHeld;
