//! `stack_distance(relation, setting => value…)`: a descriptor for each class of requests.
//!
//! ```sql
//! SELECT class, descriptor FROM stack_distance((SELECT * FROM trips), id => url, prewarm => '6h');
//! ```
//!
//! It is two steps, with DataFusion's own repartition and sort between them:
//!
//! ```text
//! relation ─► roles ─► Pack ─► repartition by class ─► sort by time ─► StackDistance ─► a row a class
//! ```

mod cardinality;
mod output;
mod pack;
mod packed;
mod plan;
mod roles;
mod samples;
mod stack_distance;

pub use output::class_results;
pub(crate) use pack::Pack;
pub(crate) use plan::stack_distance;
pub(crate) use stack_distance::StackDistance;
