//! From a run's tables to answers.
//!
//! ```text
//! tables ─► Measurements ─► a MissCurve for each class and model ─► Fleet ─► Answer
//! ```
//!
//! A [`MissCurve`] says what the origin gets from one cache at any size, over all counted requests or
//! within a [warm part](crate::traffic::Window). The LRU stack, a simulation, a sample, a mix and a bare
//! descriptor each make one. A [`Fleet`] is one or more of them side by side, and every question is
//! a method of it that gives an [`Answer`].

mod answer;
mod basis;
mod fleet;
pub(crate) mod history;
pub(crate) mod knapsack;
mod measurements;
mod miss_curve;
mod objects;
mod search;
pub(crate) mod sharing;
mod stack;

pub use answer::{Answer, HitTarget, Solution, WarmFigures};
pub use basis::Basis;
pub use fleet::{Errors, Fleet};
pub use measurements::{LRU, MeasuredClass, Measurements};
pub use miss_curve::MissCurve;
