//! The log formats.
//!
//! To add one, write a module with a `SPEC` that says how to read and write it, and give it a line
//! in `formats!` below. The flag, detection, the generator, the benchmark and the tests of damaged
//! logs all follow from that list.

mod capabilities;
mod delimited;
pub(crate) mod detect;
mod http;
mod json;
mod layout;
mod options;
mod spec;
mod table;
mod text;

mod cloudflare;
mod cloudfront;
mod combined;
mod csv;
mod datastream;
mod jsonl;
mod oracle_general;
mod parquet;
mod squid;
mod storelog;
mod w3c;

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

pub(crate) use capabilities::Capabilities;
pub(crate) use delimited::FieldSplitter;
pub use detect::{Detected, advice_for_unknown};
pub use layout::Layout;
pub use options::Options;
pub(crate) use spec::{Encoding, FixedRecords, LineParser, OpenParser};
pub use table::{Header, Table, id_of_text};
pub use text::{HEAD_BYTES, read_head, whole_lines};

use crate::generate::Generated;
use spec::FormatSpec;

/// Declares [`Format`] from lines of `Variant = "name" in module`, each under its help.
macro_rules! formats {
    ($(#[doc = $help:literal] $variant:ident = $name:literal in $module:ident,)+) => {
        fd_settings::choices! {
            #[derive(Serialize, Deserialize)]
            #[serde(rename_all = "kebab-case")]
            pub enum Format as "FORMAT" {
                $(#[doc = $help] $variant = $name,)+
            }
        }

        impl Format {
            pub(crate) fn spec(self) -> &'static FormatSpec {
                match self {
                    $(Self::$variant => &$module::SPEC,)+
                }
            }
        }
    };
}

// Detection takes the first that fits, so a particular format comes before a general one.
formats! {
    /// map:serial:time:md5:size:bytes:cpcode…
    Storelog = "storelog" in storelog,
    /// Amazon CloudFront standard logs
    Cloudfront = "cloudfront" in cloudfront,
    /// Any log with a #Fields line, as IIS writes
    W3c = "w3c" in w3c,
    /// Akamai DataStream 2, as JSON
    Datastream = "datastream" in datastream,
    /// Cloudflare Logpush
    Cloudflare = "cloudflare" in cloudflare,
    /// nginx, Apache and Varnish, with the common and vhost forms; see --layout
    Combined = "combined" in combined,
    /// Squid and Traffic Server
    Squid = "squid" in squid,
    /// One JSON object a line, as from Caddy, Fastly, Google Cloud CDN and Azure; see --columns
    Jsonl = "jsonl" in jsonl,
    /// Separated by commas, tabs, semicolons, bars or spaces; see --columns
    Csv = "csv" in csv,
    /// See --columns
    Parquet = "parquet" in parquet,
    /// libCacheSim's binary traces
    OracleGeneral = "oracle-general" in oracle_general,
}

impl Format {
    /// The length of each record, if it is a binary format whose records all have one length.
    pub fn record_bytes(self) -> Option<usize> {
        match &self.spec().encoding {
            Encoding::Records(records) => Some(records.length),
            Encoding::Lines(_) | Encoding::External { .. } => None,
        }
    }

    /// Writes what a generated log starts with.
    pub fn write_header(self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(self.spec().header.as_bytes())
    }

    /// Writes a generated request as this format would log it.
    pub fn write(self, request: &Generated, out: &mut dyn Write) -> io::Result<()> {
        (self.spec().write)(request, out)
    }

    pub(crate) fn capabilities(self) -> Capabilities {
        self.spec().capabilities
    }
}
