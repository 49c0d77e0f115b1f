//! Which files are read, and what their names say.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::error::RulesError;
use super::side::{SideFiles, parse_list, parsed};
use crate::settings::Selection;

/// Where a file named `fd_storelog_[REGION_]ADDRESS_…` was written. What it lacks is empty.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin<'a> {
    pub(crate) region: &'a str,
    pub(crate) server: &'a str,
}

impl<'a> Origin<'a> {
    pub(crate) fn of_path(path: &'a str) -> Self {
        let name = path.rsplit('/').next().unwrap_or(path);
        let mut parts = name.strip_prefix("fd_storelog_").unwrap_or("").split('_');
        let is_address = |part: &str| parsed::<IpAddr>(part).is_some();
        match (parts.next(), parts.next()) {
            (Some(server), _) if is_address(server) => Self { region: "", server },
            (Some(region), Some(server)) if is_address(server) => Self { region, server },
            _ => Self::default(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileFilter {
    /// Each listed address, and its place in the list. An empty list allows every file.
    servers: BTreeMap<IpAddr, u64>,
    folders: Option<FolderFilter>,
}

impl FileFilter {
    pub(super) fn new(
        settings: &Selection,
        side_files: &SideFiles<'_>,
    ) -> Result<Self, RulesError> {
        let mut addresses =
            parse_list("--servers", settings.servers.as_deref(), &[','], parsed::<IpAddr>)?;
        let file = settings.servers_file.as_deref();
        addresses.extend(side_files.lines(file, "address", parsed::<IpAddr>)?);
        let folders = settings.path_filter_file.as_deref();
        Ok(Self {
            servers: addresses.into_iter().unique().zip(0..).collect(),
            folders: folders.map(|file| FolderFilter::read(file, side_files)).transpose()?,
        })
    }

    pub(super) fn server_count(&self) -> u64 {
        self.servers.len() as u64
    }

    /// The place of the file's server in the list of servers.
    pub(crate) fn server_place(&self, origin: Origin<'_>) -> Option<u64> {
        self.servers.get(&parsed(origin.server)?).copied()
    }

    pub(super) fn wants(&self, relative_path: &str) -> bool {
        let wants_server =
            self.servers.is_empty() || self.server_place(Origin::of_path(relative_path)).is_some();
        wants_server && self.folders.as_ref().is_none_or(|folders| folders.wants(relative_path))
    }
}

/// Chooses among files at `date/metro/type/network/traffic/…`. Each part may come from a different
/// line of `--path-filter-file`.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct FolderFilter {
    dates: BTreeSet<String>,
    metros: BTreeSet<String>,
    /// Each is `type:network`.
    networks: BTreeSet<String>,
    traffics: BTreeSet<String>,
}

impl FolderFilter {
    fn read(file: &str, side_files: &SideFiles<'_>) -> Result<Self, RulesError> {
        let lines = side_files.lines(Some(file), "date metro type:network traffic", |line| {
            let words: [String; 4] = line.split_whitespace().map(String::from).collect_array()?;
            words[2].contains(':').then_some(words)
        })?;
        let column = |place: usize| lines.iter().map(|words| words[place].clone()).collect();
        Ok(Self { dates: column(0), metros: column(1), networks: column(2), traffics: column(3) })
    }

    fn wants(&self, relative_path: &str) -> bool {
        let parts: Vec<_> = relative_path.split('/').collect();
        let [date, metro, kind, network, traffic, _, ..] = parts[..] else { return false };
        self.dates.contains(date)
            && self.metros.contains(metro)
            && self.networks.contains(&format!("{kind}:{network}"))
            && self.traffics.contains(traffic)
    }
}
