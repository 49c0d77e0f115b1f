//! The parts that a layout is parsed into, whichever server's syntax it was written in.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Piece {
    /// The server writes this text unchanged on every line.
    Text(String),
    /// The server writes a value here, which is known by the name of nginx's variable.
    Field(String),
}
