//! The cheapest sizes for some edges, and for one parent that gets their misses.
//!
//! A plan is made in stages, which hand their work on as parcels by a [`Post`]. None of them holds more
//! than the objects of one server, or the sample, so a log may be of any length.
//!
//! | Stage | Runs | Its job |
//! |---|---|---|
//! | `record` | For each server | Replays it as `compute` does, and packs its `lines` |
//! | `sample` | In each slot | Draws the sample, and adds up each edge's shards |
//! | `search_stage` | Once | Has the `search` or the `machine_search` try designs on the sample's `trace`, and chooses the `finalists` |
//! | `replay_edges` | For each server | Replays every request under each of those |
//! | `replay_parent` | For each shard | Does the same with what the edges fetched |
//! | `choose` | Once | Ranks the finalists by their `pricing`, their `limits` and the `forecasts` for the long run |
//! | `replay_failures` | For each shard | Replays the best design with some `losses` |
//! | `finish` | Once | Adds the worst of those to the plan |
//!
//! So every design of a [`Plan`] has figures from a replay of that very design, unless the logs were sampled.

mod age_header;
mod arrivals;
mod census;
mod choose;
mod design;
mod edges;
mod error;
mod fetched;
mod figures;
mod finalists;
mod finish;
mod forecasts;
mod grid;
mod growth;
mod limits;
mod lines;
mod losses;
mod machine;
mod machine_options;
mod machine_parent;
mod machine_search;
mod merge;
mod moves;
mod parent;
mod parent_cache;
mod passed;
mod pooled;
mod prices;
mod pricing;
mod record;
mod replay_edges;
mod replay_failures;
mod replay_parent;
mod result;
mod run;
mod sample;
mod search;
mod search_stage;
mod servers;
mod settings;
mod spec;
mod stage;
mod store;
mod today;
mod trace;
mod waves;

pub use self::census::Census;
pub use self::error::PlanError;
pub use self::finish::Finished;
pub use self::limits::Limit;
pub use self::machine::{ADMIT, MAX_MACHINES, Machine, Order};
pub(crate) use self::prices::Usage;
pub use self::prices::{Cost, PriceList, Prices};
pub use self::record::Recorder;
pub use self::result::{Bought, Breach, Costed, Failure, Failures, PARENT, Plan};
pub use self::settings::PlanSettings;
pub use self::spec::{BadPlanSpec, Goal, PlanSpec, Today};
pub use self::stage::Stage;
pub use self::today::{TodayGiven, check_todays_names};
use crate::post::Post;
use crate::replay::Options;

impl Stage {
    /// Runs it in the slot that the post is of. Only the last stage gives anything, and that only if
    /// some request was counted. The options must have been [fitted](PlanSpec::fit) to the spec.
    pub fn run<'a>(
        self,
        options: &Options,
        asked: &PlanSpec,
        post: &'a dyn Post,
    ) -> Result<Option<Finished<'a>>, PlanError> {
        let spec = &asked.for_replay();
        match self {
            Self::Sample => sample::run(options, post)?,
            Self::Search => search_stage::run(options, spec, post)?,
            Self::Edges => replay_edges::run(options, spec, post)?,
            Self::Parent => replay_parent::run(options, spec, post)?,
            Self::Choose => choose::run(options, asked, spec, post)?,
            Self::Failures => replay_failures::run(options, spec, post)?,
            Self::Finish => return finish::run(post),
        }
        Ok(None)
    }
}
