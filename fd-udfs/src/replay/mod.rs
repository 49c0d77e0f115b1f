//! The functions that replay requests. `stack_distance` gives a descriptor for each class, `cache_replay`
//! gives each row back with what one cache did with it, and `cache_plan` finds each class's cheapest size.
//!
//! ```sql
//! SELECT class, descriptor FROM stack_distance((SELECT * FROM trips), id => url, prewarm => '6h');
//! SELECT url, cached FROM cache_replay(trips, id => url, cache => 'fifo', size => '1TiB');
//! ```
//!
//! Each begins with two steps, with DataFusion's own repartition and sort between them:
//!
//! ```text
//! relation ─► roles ─► Pack ─► repartition by class ─► sort by time ─► StackDistance or CacheReplay
//! ```
//!
//! With shards, the repartition is by class and shard, and a further step adds each class's up. A plan
//! has a further step for each of its stages. Those hand their work on as [parcels](crate::parcels).

mod cache_plan;
mod cache_replay;
mod cardinality;
mod class_starts;
mod classes;
mod draw;
mod keep;
mod kept_files;
mod outbox;
mod output;
mod pack;
mod packed;
mod plan;
mod replays;
mod roles;
mod samples;
mod shards;
mod spilled_ties;
mod stack_distance;

pub(crate) use cache_plan::{CachePlan, RecordEdges};
pub(crate) use cache_replay::CacheReplay;
pub use output::{ClassRows, agreements};
pub(crate) use pack::Pack;
pub(crate) use plan::{cache_plan, cache_replay, stack_distance};
pub use plan::{read_plan_spec, read_prices};
pub(crate) use shards::{AddShards, ReplayShards};
pub(crate) use stack_distance::StackDistance;
