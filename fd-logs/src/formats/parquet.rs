//! Parquet. Decoding it needs Arrow, so the caller does that and gives the scanner a table's rows.

use std::io;

use super::capabilities::Capabilities;
use super::spec::{Encoding, FormatSpec};

pub(super) const SPEC: FormatSpec = FormatSpec {
    encoding: Encoding::External { magic: b"PAR1" },
    capabilities: Capabilities::TABLE,
    header: "",
    write: |_, _| Err(io::Error::other("Parquet is not written a request at a time")),
};
