//! What a job is asked to explain.

use serde::{Deserialize, Serialize};

use super::changes::Changes;
use super::stage::Stage;
use crate::plan::Prices;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExplainSpec {
    pub depth: Depth,
    /// The changes to try. If there are none, the job chooses its own.
    pub tries: Vec<Changes>,
    pub prices: Option<Prices>,
    pub after_seconds: Option<u64>,
    /// Whether every silence in the logs is real, so that they have no gaps.
    pub are_logs_complete: bool,
    /// Whether the logs have a form that nginx writes.
    pub may_be_nginx: bool,
}

/// How far a job goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Depth {
    /// The job only fits the TTLs and the retention.
    Fit,
    /// The job gives each row its cause.
    Rows,
    #[default]
    Explanation,
}

impl Depth {
    /// The stages that follow the recording, in their order.
    pub fn stages(self) -> &'static [Stage] {
        let count = match self {
            Self::Fit => 3,
            Self::Rows => 4,
            Self::Explanation => 5,
        };
        &Stage::ALL[..count]
    }
}
