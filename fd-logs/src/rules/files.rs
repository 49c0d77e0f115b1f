//! Which files are read, and what their names say.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::RulesError;
use super::side::{SideFiles, list, parsed};
use crate::settings::Selection;

/// From a name like `fd_storelog_[REGION_]ADDRESS_…`.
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
    /// Each address, and its place in the list.
    servers: BTreeMap<IpAddr, u64>,
    /// The dates, metros, `type:network`s and traffics.
    folders: Option<[BTreeSet<String>; 4]>,
}

impl FileFilter {
    pub(super) fn new(settings: &Selection, side: &SideFiles<'_>) -> Result<Self, RulesError> {
        let listed = list("--servers", settings.servers.as_deref(), &[','], parsed::<IpAddr>)?;
        let mut servers = BTreeMap::new();
        for address in
            [listed, side.lines(settings.servers_file.as_deref(), "address", parsed)?].concat()
        {
            let place = servers.len() as u64;
            servers.entry(address).or_insert(place);
        }
        let lines = side.lines(
            settings.path_filter_file.as_deref(),
            "date metro type:network traffic",
            |line| {
                let words: Vec<String> = line.split_whitespace().map(String::from).collect();
                <[String; 4]>::try_from(words).ok().filter(|words| words[2].contains(':'))
            },
        )?;
        let column = |place: usize| lines.iter().map(|words| words[place].clone()).collect();
        Ok(Self { servers, folders: (!lines.is_empty()).then(|| std::array::from_fn(column)) })
    }

    pub(super) fn server_count(&self) -> u64 {
        self.servers.len() as u64
    }

    pub(crate) fn place_of(&self, origin: Origin<'_>) -> Option<u64> {
        self.servers.get(&parsed(origin.server)?).copied()
    }

    pub(super) fn wants(&self, relative_path: &str) -> bool {
        let in_folders = |[dates, metros, networks, traffics]: &[BTreeSet<String>; 4]| {
            matches!(relative_path.split('/').collect::<Vec<_>>()[..], [date, metro, kind, network, traffic, _, ..]
                if dates.contains(date)
                    && metros.contains(metro)
                    && networks.contains(&format!("{kind}:{network}"))
                    && traffics.contains(traffic))
        };
        (self.servers.is_empty() || self.place_of(Origin::of_path(relative_path)).is_some())
            && self.folders.as_ref().is_none_or(in_folders)
    }
}
