//! Why a real cache misses, and what each cure would save, from the verdicts in its own log.
//!
//! A hit needs two things. The copy must be young enough, which is the TTL of its `groups`, and it must
//! have been used lately enough, which is its site's `retention`. Both are fitted to the verdicts, so no
//! cache size is needed. With those two, the requests for one path depend on no others. So the lines are
//! sorted by path and then by time, and each slot holds only a few paths at once.
//!
//! | Stage | Runs | Its job |
//! |---|---|---|
//! | `record` | In each slot | Numbers the lines into `stream`s, and counts hits and misses by the copy's age |
//! | `groups` | Once | Finds the groups of objects, and the `ttl` of each |
//! | `review` | In each slot | Counts fresh copies that were kept and lost, and compares the sizes of `parameters` |
//! | `fit` | Once | Fits each site's retention, judges the whole, and chooses the `cures` to try |
//! | `causes` | In each slot | Gives each request its cause, and replays each cure as a `forecast` |
//! | `finish` | Once | Adds those up into an [`Explanation`] |

mod ages;
mod cause;
mod causes;
mod changes;
mod cliff;
mod cures;
mod error;
mod finish;
mod fit;
mod forecast;
mod grace;
mod groups;
mod histogram;
mod history;
mod judge;
mod line;
mod load;
mod merging;
mod names;
mod parameters;
mod pattern;
mod record;
mod result;
mod retention;
mod review;
mod spec;
mod stage;
mod step;
mod stream;
mod sums;
mod ttl;

pub use self::cause::Cause;
pub use self::causes::{Source, causes_of_rows};
pub use self::changes::{Change, Changes, ShieldAge};
pub use self::error::ExplainError;
pub use self::fit::{Fit, Unexplained};
pub use self::groups::Group;
pub use self::line::{CacheStatus, Line, Overview};
pub use self::names::AgentNames;
pub use self::parameters::SizeEvidence;
pub use self::record::Recorder;
pub use self::result::{Blamed, Explanation, Forecast, Misses, Tried};
pub use self::retention::Retention;
pub use self::spec::{Depth, ExplainSpec};
pub use self::stage::Stage;
pub use self::ttl::{Expiry, Ttl};
use crate::post::Post;

/// What the last stage of a job gives.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub enum Output {
    Fit(Box<Fit>),
    Explanation(Box<Explanation>),
}

impl Stage {
    /// Runs it in the slot that the post is of. Only the last of [`Depth::stages`] gives anything. For
    /// [`Depth::Rows`], [`causes_of_rows`] takes that stage's place.
    pub fn run(self, spec: &ExplainSpec, post: &dyn Post) -> Result<Option<Output>, ExplainError> {
        match self {
            Self::Groups => groups::run(post)?,
            Self::Review => review::run(spec, post)?,
            Self::Fit => return Ok(fit::run(spec, post)?.map(|fit| Output::Fit(fit.into()))),
            Self::Causes => causes::run(post)?,
            Self::Finish => return Ok(Some(Output::Explanation(finish::run(spec, post)?.into()))),
        }
        Ok(None)
    }
}
