//! Every setting that decides how logs are read, selected and routed.
//!
//! Each is declared here once. Its flag's name is also its key in a settings file and its argument
//! to `cdn_logs`.

use std::num::NonZeroU64;

use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use fd_core::Percent;
use fd_core::text::quoted;

use crate::Format;
use crate::clock::{DateOrder, TimeUnit, date};
use crate::columns::ColumnChoice;
use crate::rules::{Network, Split};
use crate::value::thousandths;

#[derive(Clone, Debug, Args)]
pub struct LogSettings {
    #[command(flatten, next_help_heading = "Reading")]
    pub reading: Reading,
    #[command(flatten, next_help_heading = "Selection")]
    pub selection: Selection,
    #[command(flatten, next_help_heading = "Routing")]
    pub routing: Routing,
}

#[derive(Clone, Debug, Args)]
pub struct Reading {
    /// The logs' format
    #[arg(long, env = "FD_FORMAT", default_value_t)]
    pub format: Format,
    /// Where csv, jsonl and parquet keep things, by name or number: time=ts,id=host+url,size=5
    #[arg(long, value_name = "ROLE=COLUMN,…")]
    pub columns: Option<ColumnChoice>,
    /// Give every object this size, for a table with no sizes
    #[arg(long, value_name = "SIZE")]
    pub object_size: Option<ByteSize>,
    /// The unit of times that are plain numbers [default: by their magnitude]
    #[arg(long, value_name = "UNIT")]
    pub time_unit: Option<TimeUnit>,
    /// How to read dates like 01/02/2024
    #[arg(long, value_name = "ORDER")]
    pub date_order: Option<DateOrder>,
    /// Leave the query string out of an object's identity
    #[arg(long)]
    pub ignore_query: bool,
    /// Fail if more than this share of the lines, and more than 10, are malformed; 0 allows none
    #[arg(long, value_name = "PCT", default_value = "1")]
    pub max_malformed: Percent,
    /// Leave out, whole, the files that are truncated, corrupt or unreadable
    #[arg(long)]
    pub skip_unreadable: bool,
}

#[derive(Clone, Debug, Args)]
pub struct Selection {
    /// Keep one object in N, and scale the results up by N
    #[arg(long, value_name = "N")]
    pub sample: Option<NonZeroU64>,
    /// 0 turns sampling on, by --sample-buckets
    #[arg(long, env = "FD_MAPREDUCE_SAMPLE_ON_ATTEMPT", value_name = "N", value_parser = attempt, allow_negative_numbers = true)]
    pub sample_on_attempt: Option<i64>,
    /// Keep one object in N, if sampling is on
    #[arg(long, env = "FD_MAPREDUCE_SAMPLE_BUCKETS", value_name = "N", default_value = "1")]
    pub sample_buckets: NonZeroU64,
    /// Other sampling rates for some maps: mapname:network:keep:scale^…
    #[arg(long, env = "FD_MAPREDUCE_SAMPLE_BUCKETS_OVERRIDE", value_name = "LIST")]
    pub sample_buckets_override: Option<String>,
    /// Drop requests from peers
    #[arg(long, env = "FD_MAPREDUCE_IGNORE_ICP_LINES", default_value = "true")]
    pub ignore_icp_lines: bool,
    /// The earliest time to keep: Unix seconds or a date, UTC unless it says otherwise
    #[arg(long, env = "FD_MAPREDUCE_START_TIME", value_name = "TIME", value_parser = instant)]
    pub start_time: Option<u64>,
    /// The latest time to keep; a date alone means its first instant
    #[arg(long, env = "FD_MAPREDUCE_END_TIME", value_name = "TIME", value_parser = instant)]
    pub end_time: Option<u64>,
    /// Maps to keep, in groups: mm1,h,200-210 or (mm1,w143)(h)
    #[arg(long, env = "FD_MAPREDUCE_MAPRULES", value_name = "LIST")]
    pub maprules: Option<String>,
    /// Cpcodes to keep
    #[arg(long, env = "FD_MAPREDUCE_CPCODES", value_name = "LIST")]
    pub cpcodes: Option<String>,
    /// Cpcodes to keep, one a line
    #[arg(long, env = "FD_MAPREDUCE_CPCODES_FILE", value_name = "LOC")]
    pub cpcodes_file: Option<String>,
    /// Drop the listed cpcodes instead
    #[arg(long, env = "FD_MAPREDUCE_EXCLUDE_SPECIFIED_CPCODES")]
    pub exclude_cpcodes: bool,
    /// Vcds to keep
    #[arg(long, env = "FD_MAPREDUCE_VCDS", value_name = "LIST")]
    pub vcds: Option<String>,
    /// Vcds to keep, one a line
    #[arg(long, env = "FD_MAPREDUCE_VCDS_FILE", value_name = "LOC")]
    pub vcds_file: Option<String>,
    /// Drop the listed vcds instead
    #[arg(long, env = "FD_MAPREDUCE_EXCLUDE_SPECIFIED_VCDS")]
    pub exclude_vcds: bool,
    /// Regions to keep
    #[arg(long, env = "FD_MAPREDUCE_REGIONS", value_name = "LIST")]
    pub regions: Option<String>,
    /// Regions to keep, one a line
    #[arg(long, env = "FD_MAPREDUCE_REGIONS_FILE", value_name = "LOC")]
    pub regions_file: Option<String>,
    /// Drop the listed regions instead
    #[arg(long, env = "FD_MAPREDUCE_EXCLUDE_SPECIFIED_REGIONS")]
    pub exclude_regions: bool,
    /// Whether a line must match all of those lists, or one
    #[arg(
        long,
        env = "FD_MAPREDUCE_FILTER_COMBINE",
        value_name = "HOW",
        default_value = "and",
        ignore_case = true
    )]
    pub filter_combine: Combine,
    /// Lines of `arlid vcd`, for requests whose vcd is 0
    #[arg(long, env = "FD_MAPREDUCE_ARL_VCD_TRANSLATION_FILE", value_name = "LOC")]
    pub arl_vcd_file: Option<String>,
    /// Read only the files named fd_storelog_[REGION_]ADDRESS_… for these addresses
    #[arg(long, env = "FD_MAPREDUCE_GHOSTIP", value_name = "LIST")]
    pub servers: Option<String>,
    /// Those addresses, one a line
    #[arg(long, env = "FD_MAPREDUCE_GHOSTIP_FILE", value_name = "LOC")]
    pub servers_file: Option<String>,
    /// Lines of `date metro type:network traffic` that choose folders below the input
    #[arg(long, env = "FD_MAPREDUCE_PATH_FILTER_FILE", value_name = "LOC")]
    pub path_filter_file: Option<String>,
    /// Leave prefetches out of the served stream
    #[arg(long, env = "FD_MAPREDUCE_IGNORE_PREFETCH_LINES")]
    pub ignore_prefetch_lines: bool,
    /// The same for some maps: mapname:network:true|false^…
    #[arg(long, env = "FD_MAPREDUCE_IGNORE_PREFETCH_OVERRIDE", value_name = "LIST")]
    pub ignore_prefetch_override: Option<String>,
    /// Describe the miss stream, which is what a parent tier sees
    #[arg(long, env = "FD_MAPREDUCE_PROCESS_MISSES_ONLY")]
    pub misses_only: bool,
    /// Describe both streams; the miss stream's names end in ^miss
    #[arg(long, env = "FD_MAPREDUCE_COMPUTE_BOTH_SERVED_AND_MISS_FDS")]
    pub served_and_misses: bool,
}

#[derive(Clone, Debug, Args)]
pub struct Routing {
    /// The number of caches that share the traffic, by serial or else by id
    #[arg(long, env = "NUM_REDUCERS", value_name = "N", default_value = "1")]
    pub reducers: NonZeroU64,
    /// A descriptor for each of these
    #[arg(long, value_name = "WHAT")]
    pub split_by: Option<Split>,
    /// Spread each map group over this many caches, by id
    #[arg(long, env = "FD_MAPREDUCE_URL_BUCKET", value_name = "N", default_value = "0")]
    pub url_bucket: u32,
    /// The same as --split-by cpcode
    #[arg(long, env = "FD_MAPREDUCE_SPLIT_BY_CPCODE")]
    pub split_by_cpcode: bool,
    /// The same as --split-by map
    #[arg(long, env = "FD_MAPREDUCE_SPLIT_BY_MAPID")]
    pub split_by_mapid: bool,
    /// A descriptor for each name in --cpcode-map-file
    #[arg(long, env = "FD_MAPREDUCE_SPLIT_BY_ACCOUNT")]
    pub split_by_account: bool,
    /// The same as --split-by-account
    #[arg(long, env = "FD_MAPREDUCE_SPLIT_BY_ARLID")]
    pub split_by_arlid: bool,
    /// Lines of `cpcode name`
    #[arg(long, env = "FD_MAPREDUCE_CPCODE_MAP_FILE", value_name = "LOC")]
    pub cpcode_map_file: Option<String>,
    /// Only these of its names
    #[arg(long, env = "FD_MAPREDUCE_ACCOUNTS", value_name = "LIST")]
    pub accounts: Option<String>,
    /// A descriptor for each name in --vcd-map-network-file
    #[arg(long, env = "FD_MAPREDUCE_SPLIT_BY_VCD_MAP_NETWORK")]
    pub split_by_vcd_map_network: bool,
    /// Lines of `vcd mapname network name`
    #[arg(long, env = "FD_MAPREDUCE_VCD_MAP_NETWORK_FILE", value_name = "LOC")]
    pub vcd_map_network_file: Option<String>,
    /// Hot serials, each spread over spare keys: 7,100-103
    #[arg(long, env = "FD_MAPREDUCE_SERIALS", value_name = "LIST")]
    pub serials: Option<String>,
    /// The spare keys for each hot serial
    #[arg(long, env = "FD_MAPREDUCE_SERIAL_BUCKET", value_name = "N", default_value = "8")]
    pub serial_bucket: std::num::NonZeroU32,
    /// Drop all but the hot serials
    #[arg(long, env = "FD_MAPREDUCE_REHASH_ONLY")]
    pub rehash_only: bool,
    /// How serials fold into keys
    #[arg(long, env = "FD_MAPREDUCE_NETWORK", default_value = "ff", ignore_case = true)]
    pub network: Network,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, serde::Serialize, serde::Deserialize)]
pub enum Combine {
    And,
    Or,
}

fn attempt(text: &str) -> Result<i64, String> {
    let switch = || text.to_lowercase().parse::<bool>().map(i64::from);
    text.parse().or_else(|_| switch()).map_err(|_| "expected a whole number".into())
}

/// Milliseconds since 1970.
fn instant(text: &str) -> Result<u64, String> {
    const YEAR_3000_MS: u64 = 32_503_680_000_000;
    (thousandths(text.trim().as_bytes()).filter(|ms| *ms < YEAR_3000_MS))
        .or_else(|| date(text.trim(), None))
        .ok_or_else(|| {
            "expected Unix seconds, or a date such as 2024-12-31 or 2024-12-31T18:00+01:00".into()
        })
}

/// Parses a period: seconds, or a text such as `6h`.
pub fn seconds(text: &str) -> Result<u64, String> {
    (text.parse().ok())
        .or_else(|| humantime::parse_duration(text).ok().map(|period| period.as_secs()))
        .ok_or_else(|| format!("{} is neither seconds nor a period such as 6h", quoted(text)))
}
