//! The cheapest sizes for some edges, and for one parent that gets their misses.
//!
//! A plan is made in stages, which hand their work on as parcels by a [`Post`]. None of them holds more
//! than the objects of one server, or the sample, so a log may be of any length.
//!
//! | Stage | Runs | Its job |
//! |---|---|---|
//! | `record` | For each server | Replays it as `compute` does, and packs its `lines` |
//! | `sample` | In each slot | Draws the sample, and adds up each edge's shards |
//! | `finalists` | Once | Has the `search` try designs on the sample's `trace`, and chooses a few |
//! | `replay_edges` | For each server | Replays every request under each of those |
//! | `replay_parent` | For each shard | Does the same with what the edges fetched |
//! | `finish` | Once | Ranks the finalists by their `pricing` |
//!
//! So every figure of a [`Plan`] is from a replay of that very design, unless the logs were sampled.

mod age_header;
mod census;
mod edges;
mod error;
mod fetched;
mod finalists;
mod finish;
mod grid;
mod lines;
mod merge;
mod moves;
mod parent;
mod passed;
mod prices;
mod pricing;
mod record;
mod replay_edges;
mod replay_parent;
mod result;
mod run;
mod sample;
mod search;
mod spec;
mod stage;
mod store;
mod today;
mod trace;
mod waves;

pub use self::census::Census;
pub use self::error::PlanError;
pub use self::finish::Finished;
pub(crate) use self::prices::Usage;
pub use self::prices::{Cost, Prices};
pub use self::record::Recorder;
pub use self::result::{Costed, Plan};
pub use self::spec::{BadPlanSpec, Goal, PlanSettings, PlanSpec};
pub use self::stage::Stage;
pub use self::today::{Today, TodayGiven, check_todays_names};
use crate::post::Post;
use crate::replay::Options;

impl Stage {
    /// Runs it in the slot that the post is of. Only the last stage gives anything, and that only if
    /// some request was counted. The options must have been [fitted](PlanSpec::fit) to the spec.
    pub fn run<'a>(
        self,
        options: &Options,
        spec: &PlanSpec,
        post: &'a dyn Post,
    ) -> Result<Option<Finished<'a>>, PlanError> {
        match self {
            Self::Sample => sample::run(options, post)?,
            Self::Search => finalists::run(options, spec, post)?,
            Self::Edges => replay_edges::run(options, spec, post)?,
            Self::Parent => replay_parent::run(options, spec, post)?,
            Self::Finish => return finish::run(options, spec, post),
        }
        Ok(None)
    }
}
