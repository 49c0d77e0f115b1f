//! What a replay gives.

use super::trials::Agreement;
use crate::descriptor::Descriptor;
use crate::tables::{Summary, Tables};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    /// It is `None` if all of the class's requests only pre-warmed it, or a sample has none of them.
    /// Such a class is still part of its run's traffic.
    pub descriptor: Option<Descriptor>,
    /// The text of a `serialInfo` file, if one was asked for.
    pub serial_info: Option<String>,
    pub summary: Summary,
    /// The tables of the analyses that were switched on.
    pub tables: Tables,
    /// For each trial that was asked for, there is one for each of its sizes.
    pub agreements: Vec<Vec<Agreement>>,
}
