//! Whether a class joins a mix or is taken out of it.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::text::quoted;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    #[default]
    Add,
    Sub,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Sub => "sub",
        }
    }

    /// What the number contributes to a sum.
    pub(super) fn signed(self, number: u64) -> i128 {
        match self {
            Self::Add => i128::from(number),
            Self::Sub => -i128::from(number),
        }
    }
}

impl FromStr for Operation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        [Self::Add, Self::Sub]
            .into_iter()
            .find(|operation| operation.name().eq_ignore_ascii_case(text))
            .ok_or_else(|| format!("{} is neither add nor sub", quoted(text)))
    }
}
