//! Every setting that decides how logs are read, selected and routed.
//!
//! Each is declared here once. Its flag's name is also its key in a settings file and its argument
//! to `cdn_logs`.

use std::num::{NonZeroU32, NonZeroU64};

use bytesize::ByteSize;
use fd_core::Percent;
use fd_settings::settings;

use super::values::{Attempt, Combine, Network, SplitBy, UnixTime};
use crate::clock::TimeUnit;
use crate::date::DateOrder;
use crate::formats::{Capabilities, Format, Layout};
use crate::key::{IgnoredPath, IgnoredQuery, SliceSize, Tier};
use crate::path_part::PathPart;
use crate::roles::ColumnChoice;

const BY_STORELOG: &str = "Selection by storelog's fields";
const FOR_STORELOG: &str = "Routing by storelog's fields";

settings! {
    /// What the user says about the logs. [`Rules`](crate::Rules) is the checked form.
    #[heading = "Logs"]
    pub struct LogSettings {}
    and {
        reading: Reading,
        selection: Selection,
        routing: Routing,
    }
}

settings! {
    /// How the bytes of a log become requests.
    #[heading = "Reading"]
    pub struct Reading {
        /// The logs' format [default: found from their content]
        #[setting(variable = "FD_FORMAT")]
        format: Option<Format>,
        /// An nginx log_format, or an Apache or varnishncsa LogFormat, as it stands in the config
        layout: Option<Layout>,
        /// Where a table keeps things, by name or number: time=ts,id=host+url,size=5
        columns: Option<ColumnChoice>,
        /// Give every object this size, for a table with no sizes
        object_size: Option<ByteSize>,
        /// The unit of times that are plain numbers [default: by their magnitude]
        time_unit: Option<TimeUnit>,
        /// How to read dates like 01/02/2024
        date_order: Option<DateOrder>,
        /// Leave the query out of an object's id, or only these parameters: utm_*,session
        ignore_query: IgnoredQuery,
        /// Leave the host out of an object's id, for hosts that are aliases
        ignore_host: bool,
        /// Leave what this matches, or its first group, out of the path in an object's id: '^/hls(/[^/]+)/'
        ignore_path: Option<IgnoredPath>,
        /// Take the host from each file's name or folder, for logs that name none
        host_from: Option<PathPart>,
        /// Take the site from each file's name or folder, where each cache has logs of its own
        site_from: Option<PathPart>,
        /// Keep what looks like a URL's signature in its id, where that names the content
        keep_signatures: bool,
        /// Do not audit the ids against the sizes
        trust_ids: bool,
        /// Read files that have the same requests, since those are different servers' own
        allow_overlap: bool,
        /// Whose lines to read, where one request is logged at several tiers
        tier: Tier = Tier::Edge,
        /// Keep objects in slices of this size, as nginx's slice module does
        slice: Option<SliceSize>,
        /// Fail if more than this share of the lines, and more than 10, are malformed; 0 allows none
        max_malformed: Percent = "1".parse().expect("1 is a percentage"),
        /// Leave out, whole, the files that are truncated, corrupt or gone
        skip_unreadable: bool,
    }
}

settings! {
    /// Which files and lines are kept, and in which streams.
    #[heading = "Selection"]
    pub struct Selection {
        /// Keep one object in N, and scale the results up by N
        sample: Option<NonZeroU64>,
        /// Draw another sample
        sample_seed: u64,
        /// 0 turns sampling on, by --sample-buckets
        #[setting(variable = "FD_MAPREDUCE_SAMPLE_ON_ATTEMPT", heading = BY_STORELOG)]
        sample_on_attempt: Option<Attempt>,
        /// Keep one object in N, if sampling is on
        #[setting(variable = "FD_MAPREDUCE_SAMPLE_BUCKETS", heading = BY_STORELOG)]
        sample_buckets: Option<NonZeroU64>,
        /// Other sampling rates for some maps: mapname:network:keep:scale^…
        #[setting(variable = "FD_MAPREDUCE_SAMPLE_BUCKETS_OVERRIDE", placeholder = "LIST", heading = BY_STORELOG)]
        sample_buckets_override: Option<String>,
        /// Drop requests from peers
        #[setting(variable = "FD_MAPREDUCE_IGNORE_ICP_LINES", heading = BY_STORELOG)]
        ignore_icp_lines: bool = true,
        /// The earliest time to keep: Unix seconds or a date, UTC unless it says otherwise
        #[setting(variable = "FD_MAPREDUCE_START_TIME")]
        start_time: Option<UnixTime>,
        /// The latest time to keep; a date alone means its first instant
        #[setting(variable = "FD_MAPREDUCE_END_TIME")]
        end_time: Option<UnixTime>,
        /// Maps to keep, in groups: mm1,h,200-210 or (mm1,w143)(h)
        #[setting(variable = "FD_MAPREDUCE_MAPRULES", placeholder = "LIST", heading = BY_STORELOG)]
        maprules: Option<String>,
        /// Cpcodes to keep
        #[setting(variable = "FD_MAPREDUCE_CPCODES", placeholder = "LIST", heading = BY_STORELOG)]
        cpcodes: Option<String>,
        /// Cpcodes to keep, one a line
        #[setting(variable = "FD_MAPREDUCE_CPCODES_FILE", placeholder = "LOC", heading = BY_STORELOG)]
        cpcodes_file: Option<String>,
        /// Drop the listed cpcodes instead
        #[setting(variable = "FD_MAPREDUCE_EXCLUDE_SPECIFIED_CPCODES", heading = BY_STORELOG)]
        exclude_cpcodes: bool,
        /// Vcds to keep
        #[setting(variable = "FD_MAPREDUCE_VCDS", placeholder = "LIST", heading = BY_STORELOG)]
        vcds: Option<String>,
        /// Vcds to keep, one a line
        #[setting(variable = "FD_MAPREDUCE_VCDS_FILE", placeholder = "LOC", heading = BY_STORELOG)]
        vcds_file: Option<String>,
        /// Drop the listed vcds instead
        #[setting(variable = "FD_MAPREDUCE_EXCLUDE_SPECIFIED_VCDS", heading = BY_STORELOG)]
        exclude_vcds: bool,
        /// Regions to keep
        #[setting(variable = "FD_MAPREDUCE_REGIONS", placeholder = "LIST", heading = BY_STORELOG)]
        regions: Option<String>,
        /// Regions to keep, one a line
        #[setting(variable = "FD_MAPREDUCE_REGIONS_FILE", placeholder = "LOC", heading = BY_STORELOG)]
        regions_file: Option<String>,
        /// Drop the listed regions instead
        #[setting(variable = "FD_MAPREDUCE_EXCLUDE_SPECIFIED_REGIONS", heading = BY_STORELOG)]
        exclude_regions: bool,
        /// Whether a line must match all of those lists, or one
        #[setting(variable = "FD_MAPREDUCE_FILTER_COMBINE", heading = BY_STORELOG)]
        filter_combine: Combine = Combine::And,
        /// Lines of `arlid vcd`, for requests whose vcd is 0
        #[setting(variable = "FD_MAPREDUCE_ARL_VCD_TRANSLATION_FILE", placeholder = "LOC", heading = BY_STORELOG)]
        arl_vcd_file: Option<String>,
        /// Read only the files named fd_storelog_[REGION_]ADDRESS_… for these addresses
        #[setting(variable = "FD_MAPREDUCE_GHOSTIP", placeholder = "LIST", heading = BY_STORELOG)]
        servers: Option<String>,
        /// Those addresses, one a line
        #[setting(variable = "FD_MAPREDUCE_GHOSTIP_FILE", placeholder = "LOC", heading = BY_STORELOG)]
        servers_file: Option<String>,
        /// Lines of `date metro type:network traffic` that choose folders below the input
        #[setting(variable = "FD_MAPREDUCE_PATH_FILTER_FILE", placeholder = "LOC", heading = BY_STORELOG)]
        path_filter_file: Option<String>,
        /// Leave prefetches out of the served stream
        #[setting(variable = "FD_MAPREDUCE_IGNORE_PREFETCH_LINES", heading = BY_STORELOG)]
        ignore_prefetch_lines: bool,
        /// The same for some maps: mapname:network:true|false^…
        #[setting(variable = "FD_MAPREDUCE_IGNORE_PREFETCH_OVERRIDE", placeholder = "LIST", heading = BY_STORELOG)]
        ignore_prefetch_override: Option<String>,
        /// Describe the miss stream, which is what a parent tier sees
        #[setting(variable = "FD_MAPREDUCE_PROCESS_MISSES_ONLY")]
        misses_only: bool,
        /// Describe both streams; the miss stream's names end in ^miss
        #[setting(variable = "FD_MAPREDUCE_COMPUTE_BOTH_SERVED_AND_MISS_FDS")]
        served_and_misses: bool,
    }
}

settings! {
    /// Which descriptor each request goes to.
    #[heading = "Routing"]
    pub struct Routing {
        /// The number of caches that share the traffic, by serial or else by id
        #[setting(variable = "NUM_REDUCERS")]
        reducers: NonZeroU64 = NonZeroU64::MIN,
        /// A descriptor for each site, server, host, map or cpcode; or for each value of some columns, fields or SQL expressions
        split_by: Option<SplitBy>,
        /// Lines of `value,group`, which join the values of --split-by into classes
        #[setting(placeholder = "LOC")]
        groups: Option<String>,
        /// Spread each map group over this many caches, by id
        #[setting(variable = "FD_MAPREDUCE_URL_BUCKET", heading = FOR_STORELOG)]
        url_bucket: u32,
        /// The same as --split-by cpcode
        #[setting(variable = "FD_MAPREDUCE_SPLIT_BY_CPCODE", heading = FOR_STORELOG)]
        split_by_cpcode: bool,
        /// The same as --split-by map
        #[setting(variable = "FD_MAPREDUCE_SPLIT_BY_MAPID", heading = FOR_STORELOG)]
        split_by_mapid: bool,
        /// A descriptor for each name in --cpcode-map-file
        #[setting(variable = "FD_MAPREDUCE_SPLIT_BY_ACCOUNT", heading = FOR_STORELOG)]
        split_by_account: bool,
        /// The same as --split-by-account
        #[setting(variable = "FD_MAPREDUCE_SPLIT_BY_ARLID", heading = FOR_STORELOG)]
        split_by_arlid: bool,
        /// Lines of `cpcode name`
        #[setting(variable = "FD_MAPREDUCE_CPCODE_MAP_FILE", placeholder = "LOC", heading = FOR_STORELOG)]
        cpcode_map_file: Option<String>,
        /// Only these of its names
        #[setting(variable = "FD_MAPREDUCE_ACCOUNTS", placeholder = "LIST", heading = FOR_STORELOG)]
        accounts: Option<String>,
        /// A descriptor for each name in --vcd-map-network-file
        #[setting(variable = "FD_MAPREDUCE_SPLIT_BY_VCD_MAP_NETWORK", heading = FOR_STORELOG)]
        split_by_vcd_map_network: bool,
        /// Lines of `vcd mapname network name`
        #[setting(variable = "FD_MAPREDUCE_VCD_MAP_NETWORK_FILE", placeholder = "LOC", heading = FOR_STORELOG)]
        vcd_map_network_file: Option<String>,
        /// Hot serials, each spread over spare keys: 7,100-103
        #[setting(variable = "FD_MAPREDUCE_SERIALS", placeholder = "LIST", heading = FOR_STORELOG)]
        serials: Option<String>,
        /// The spare keys for each hot serial
        #[setting(variable = "FD_MAPREDUCE_SERIAL_BUCKET", heading = FOR_STORELOG)]
        serial_bucket: NonZeroU32 = NonZeroU32::new(8).expect("8 is not zero"),
        /// Drop all but the hot serials
        #[setting(variable = "FD_MAPREDUCE_REHASH_ONLY", heading = FOR_STORELOG)]
        rehash_only: bool,
        /// How serials fold into keys
        #[setting(variable = "FD_MAPREDUCE_NETWORK", heading = FOR_STORELOG)]
        network: Network = Network::Ff,
    }
}

impl Reading {
    /// `None` if the logs' content must tell.
    pub fn known_format(&self) -> Option<Format> {
        self.format.or(self.layout.as_ref().map(|_| Format::Combined))
    }

    /// Until the format is known, the settings are taken to be for a table, which accepts them all.
    pub(crate) fn assumed_format(&self) -> Format {
        self.known_format().unwrap_or(Format::Csv)
    }

    pub(crate) fn capabilities(&self) -> Capabilities {
        if self.layout.is_some() {
            Capabilities::LAYOUT
        } else {
            self.assumed_format().capabilities()
        }
    }

    /// Whether the lines can say how long an object stays fresh.
    pub fn has_ttl(&self) -> bool {
        self.capabilities().ttl
    }

    /// Whether the lines have named fields, besides those that make a request.
    pub fn has_fields(&self) -> bool {
        self.capabilities().fields
    }
}

impl Selection {
    pub(crate) fn is_sampling_on(&self) -> bool {
        self.sample.is_some() || self.sample_on_attempt == Some(Attempt::SAMPLED)
    }
}
