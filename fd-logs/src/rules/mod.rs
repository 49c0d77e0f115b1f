//! Settings and side files, checked and turned into what a scan needs.

mod error;
mod files;
mod groups;
mod lists;
mod route;
mod sample;
mod select;
mod serials;
mod side;

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use fd_core::Percent;
use fd_core::trace::SIZE_LIMIT;
use fd_settings::Value;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use error::RulesError;
pub(crate) use files::Origin;
pub use groups::{Groups, UNGROUPED};
pub(crate) use route::Key;
pub use route::SqlSplit;

use crate::column::Column;
use crate::findings::Findings;
use crate::formats::{Format, Options};
use crate::key::{IgnoredQuery, SliceSize};
use crate::record::Record;
use crate::roles::{Role, normalize};
use crate::settings::{LogSettings, Reading, Split};
use files::FileFilter;
use route::Router;
pub use sample::sample_hash;
use select::{Selector, Streams};
use side::SideFiles;

/// How to read, select and route. It travels in the plan, so executors open no side file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rules {
    pub format: Format,
    pub options: Options,
    pub max_malformed: Percent,
    pub skip_unreadable: bool,
    pub(crate) files: FileFilter,
    pub(crate) selector: Selector,
    pub(crate) router: Router,
}

impl Rules {
    /// `read` gives the bytes of a side file, or an error that names it.
    ///
    /// A setting that [`LogSettings::unused`] names is not checked, and its side file is not read.
    pub fn new(
        settings: &LogSettings,
        now_ms: u64,
        read: &dyn Fn(&str) -> Result<Vec<u8>, String>,
    ) -> Result<Self, RulesError> {
        let LogSettings { reading, selection, routing } = settings;
        let options = format_options(reading, now_ms)?;
        let side_files = SideFiles::new(read);
        let files = FileFilter::new(selection, &side_files)?;
        let router = Router::new(routing, files.server_count(), &side_files)?;
        let selector = Selector::new(selection, reading.capabilities(), &side_files)?;
        selector.sampling.check_names(router.customers())?;
        Ok(Self {
            format: reading.assumed_format(),
            options,
            max_malformed: reading.max_malformed,
            skip_unreadable: reading.skip_unreadable,
            files,
            selector,
            router,
        })
    }

    /// Whether to read the file at this path below the input.
    pub fn wants_file(&self, relative_path: &str) -> bool {
        self.files.wants(relative_path)
    }

    /// Whether every class is a number that fits in 16 bits, which sorts faster than a name.
    pub fn has_numbered_classes(&self) -> bool {
        let fits = self.router.numbered_classes().is_some_and(|count| count <= 1 << 16);
        fits && !self.has_both_streams()
    }

    /// Every name that a class can have, if the settings alone show that.
    pub fn possible_classes(&self) -> Option<Vec<String>> {
        if let Some(count) = self.router.numbered_classes().filter(|_| self.has_numbered_classes())
        {
            return Some((0..count).map(|number| number.to_string()).collect());
        }
        let groups = self.split_by_sql()?.groups.as_ref().filter(|_| !self.has_both_streams())?;
        Some(
            groups
                .0
                .values()
                .map(String::as_str)
                .chain([UNGROUPED])
                .sorted()
                .dedup()
                .map(String::from)
                .collect(),
        )
    }

    pub fn has_both_streams(&self) -> bool {
        self.selector.streams == Streams::Both
    }

    pub fn is_sampled(&self) -> bool {
        self.selector.sampling.is_on()
    }

    /// What a sampled line that no override names stands for.
    pub fn sample_weight(&self) -> Option<i64> {
        self.selector.sampling.weight(&Record::default())
    }

    /// Makes a scan give the lines outside the sample too, though it still counts them as skipped.
    /// Returns the sample's seed; or `None`, and changes nothing, if that cannot be done.
    pub fn defer_sampling(&mut self) -> Option<u64> {
        self.selector.sampling.defer()
    }

    pub fn has_only_misses(&self) -> bool {
        self.selector.streams == Streams::Misses
    }

    /// What the classes are split by, if by something that the log names.
    pub fn split(&self) -> Option<Split> {
        self.router.split()
    }

    /// Has each record keep the class that it had in its run, which was split by this.
    pub fn keep_classes(&mut self, split: Option<Split>) {
        self.router.keep_classes(split);
    }

    /// The flags that say what one object is, whether the user gave them or the survey found them.
    /// Runs store these, so their form must not change.
    pub fn id_flags(&self) -> BTreeSet<String> {
        let options = &self.options;
        let mut flags = BTreeSet::new();
        match &options.ignore_query {
            IgnoredQuery::Nothing => {}
            IgnoredQuery::All => _ = flags.insert("--ignore-query".into()),
            IgnoredQuery::Parameters(names) => {
                _ = flags.insert(format!("--ignore-query={}", names.iter().sorted().join(",")))
            }
        }
        let has_no_hosts = options.ignore_host || options.findings.lacks_hosts;
        flags.extend(has_no_hosts.then(|| "--ignore-host".into()));
        flags.extend(options.keep_signatures.then(|| "--keep-signatures".into()));
        flags.extend(
            options
                .ignore_path
                .as_ref()
                .map(|pattern| format!("--ignore-path '{}'", pattern.text())),
        );
        flags.extend(options.host_from.map(|source| format!("--host-from {source}")));
        let found = options.findings.shapes.iter().flat_map(|shape| &shape.roles);
        for (role, columns) in options.columns.entries().iter().chain(found) {
            if matches!(role, Role::Id | Role::Vary) {
                flags.insert(format!("--columns {role}={}", columns.join("+")));
            }
        }
        flags
    }

    /// What the files that name the classes say. Runs store its checksum, so its form must not change.
    pub fn routing_tables(&self) -> String {
        self.router.tables()
    }

    pub fn split_by_sql(&self) -> Option<&SqlSplit> {
        self.router.sql()
    }

    /// Whether simultaneous requests are ordered by their text, and not by their place in the logs.
    pub fn ties_as_text(&self) -> bool {
        self.format.capabilities().ties_as_text
    }

    /// The columns that its scan can give.
    pub fn columns(&self) -> Vec<Column> {
        let is_given =
            |column: &Column| self.options.explains || !Column::OF_EXPLANATIONS.contains(column);
        Column::ALL.iter().copied().filter(is_given).collect()
    }

    /// Whether the logs are text as web servers write it, or have nginx's name for the cache's word.
    pub fn may_be_nginx(&self) -> bool {
        let found = self.options.findings.shapes.iter().flat_map(|shape| &shape.roles);
        let of_cache = self
            .options
            .columns
            .entries()
            .iter()
            .chain(found)
            .filter(|(role, _)| *role == Role::Cache);
        let is_nginx_name = |name: &String| normalize(name).contains("upstreamcache");
        self.format == Format::Combined || of_cache.flat_map(|(_, names)| names).any(is_nginx_name)
    }

    /// The fewest columns that a replay of these logs needs, in the order of [`Column::ALL`].
    pub fn replay_columns(&self) -> Vec<Column> {
        Column::ALL.iter().copied().filter(|column| self.replay_needs(*column)).collect()
    }

    fn replay_needs(&self, column: Column) -> bool {
        let has = self.format.capabilities();
        match column {
            Column::Class
            | Column::Time
            | Column::Id
            | Column::Size
            | Column::Hit
            | Column::Serial
            | Column::Cpcode
            | Column::MaxAge => true,
            Column::Bytes => has.bytes_sent,
            Column::Revalidated | Column::SizeIsAPart | Column::IsRange => has.url,
            // A format whose ties go by text has the exact size on every line.
            Column::SizeMayGrow | Column::LogOrder => !has.ties_as_text,
            // A table may be an export of storelog.
            Column::TiesAsText => has.serial && !has.ties_as_text,
            Column::SampleWeight => self.is_sampled(),
            Column::Stream => self.selector.streams != Streams::Served,
            Column::Host
            | Column::Path
            | Column::Status
            | Column::Site
            | Column::Server
            | Column::Map
            | Column::Vcd
            | Column::Mapname
            | Column::Network
            | Column::Md5
            | Column::CacheVerdict
            | Column::KeyQuery
            | Column::KeyStem
            | Column::AgentHeader
            | Column::RoutingKey => false,
        }
    }
}

fn format_options(reading: &Reading, now_ms: u64) -> Result<Options, RulesError> {
    let object_size = reading.object_size.map(|size| size.0);
    let describes_a_table = reading.columns.is_some() || object_size.is_some();
    if describes_a_table && !reading.capabilities().named_columns {
        let cause = "--columns and --object-size are for --format combined, csv, jsonl, labelled, parquet or w3c";
        return Err(RulesError::setting(cause));
    }
    if reading.layout.is_some() && reading.assumed_format() != Format::Combined {
        return Err(RulesError::setting("--layout takes the place of --format; leave that out"));
    }
    let slice = reading.slice.map(|SliceSize(bytes)| bytes);
    if slice.is_some_and(|size| !(1..SIZE_LIMIT).contains(&size)) {
        return Err(RulesError::setting("--slice must be at least 1 byte, and below 1 PiB"));
    }
    if object_size.is_some_and(|size| !(1..SIZE_LIMIT).contains(&size)) {
        return Err(RulesError::setting("--object-size must be at least 1 byte, and below 1 PiB"));
    }
    Ok(Options {
        layout: reading.layout.clone(),
        columns: reading.columns.clone().unwrap_or_default(),
        object_size,
        time_unit: reading.time_unit,
        date_order: reading.date_order,
        ignore_query: reading.ignore_query.clone(),
        ignore_host: reading.ignore_host,
        ignore_path: reading.ignore_path.clone(),
        host_from: reading.host_from,
        file_host: String::new(),
        site_from: reading.site_from,
        keep_signatures: reading.keep_signatures,
        trust_ids: reading.trust_ids,
        allow_overlap: reading.allow_overlap,
        findings: Findings::default(),
        tier: reading.tier,
        slice: slice.and_then(NonZeroU64::new),
        explains: false,
        fields: Vec::new(),
        now_ms,
    })
}
