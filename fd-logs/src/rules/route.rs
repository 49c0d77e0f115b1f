//! Which descriptor a request goes to.

use std::num::NonZeroU64;

use fd_core::config::{Customer, first_word, parse_customers};
use fd_core::replay::scramble;
use fd_core::text::quoted;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::serials::Serials;
use super::side::{SideFiles, list, parsed};
use super::{RulesError, wrong};
use crate::record::{Record, Reject, Skip};
use crate::settings::Routing;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    Site,
    Server,
    Host,
    Map,
    Cpcode,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Key<'a> {
    /// The class is `key` modulo the reducers.
    Number {
        key: u64,
        class: u64,
    },
    Cpcode(i64),
    Name(&'a [u8]),
    /// A name whose letter case does not matter.
    Host(&'a [u8]),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Router {
    reducers: NonZeroU64,
    by: By,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum By {
    UrlBucket {
        buckets: u64,
        servers: u64,
    },
    Field(Split),
    Account(HashMap<i64, String>),
    /// By rising vcd, then in the file's order.
    Customer(Vec<Customer>),
    Serial(Serials),
}

impl Router {
    pub(super) fn new(s: &Routing, servers: u64, side: &SideFiles<'_>) -> Result<Self, RulesError> {
        let by = if let Some(split) = s.split_by {
            By::Field(split)
        } else if s.url_bucket > 0 {
            By::UrlBucket { buckets: s.url_bucket.into(), servers }
        } else if s.split_by_cpcode {
            By::Field(Split::Cpcode)
        } else if s.split_by_mapid {
            By::Field(Split::Map)
        } else if s.split_by_account || s.split_by_arlid {
            By::Account(accounts(s, side)?)
        } else if s.split_by_vcd_map_network {
            let Some(file) = &s.vcd_map_network_file else {
                return wrong("--split-by-vcd-map-network needs --vcd-map-network-file");
            };
            let mut customers = side.parse(file, parse_customers)?;
            customers.sort_by_key(|customer| customer.vcd);
            By::Customer(customers)
        } else {
            By::Serial(Serials::new(s)?)
        };
        Ok(Self { reducers: s.reducers, by })
    }

    /// `server_place` is the place of the file's server in the list of servers.
    #[inline(always)]
    pub(crate) fn key<'a>(
        &'a self,
        record: &Record<'a>,
        map_group: u64,
        server_place: u64,
    ) -> Result<Key<'a>, Reject> {
        let named = |name: &'a [u8]| {
            Some(name).filter(|name| !name.is_empty()).ok_or(Skip::NothingToSplitBy)
        };
        Ok(match &self.by {
            By::Serial(serials) => self.numbered(match record.serial {
                Some(serial) => {
                    serials.key(serial.unsigned_abs(), record.id).ok_or(Skip::NotRehashed)?
                }
                None if serials.has_hot() => {
                    return Err(Reject::Fatal(
                        "--serials is set, but the line has no serial".into(),
                    ));
                }
                // The low half, since the stack's table places objects by the high one.
                None => u64::from(scramble(record.id) as u32) % self.reducers,
            }),
            By::UrlBucket { buckets, servers } => self.numbered(
                (map_group * servers.max(&1) + server_place) * buckets
                    + (record.id >> 48) % buckets,
            ),
            By::Field(Split::Site) => Key::Name(named(record.site)?),
            By::Field(Split::Server) => Key::Name(named(record.server)?),
            By::Field(Split::Host) => Key::Host(named(record.host)?),
            By::Field(Split::Map) => Key::Name(named(record.map)?),
            By::Field(Split::Cpcode) => Key::Cpcode(record.cpcode.ok_or(Skip::NothingToSplitBy)?),
            By::Account(names) => Key::Name(
                record
                    .cpcode
                    .and_then(|cpcode| names.get(&cpcode))
                    .ok_or(Skip::Unlisted)?
                    .as_bytes(),
            ),
            By::Customer(customers) => {
                let first = customers.partition_point(|one| Some(one.vcd) < record.vcd);
                let mut of_vcd =
                    customers[first..].iter().take_while(|one| Some(one.vcd) == record.vcd);
                let found = of_vcd.find(|one| {
                    one.mapname.as_bytes() == record.mapname
                        && one.network.as_bytes() == record.network
                });
                Key::Name(found.ok_or(Skip::Unlisted)?.name.as_bytes())
            }
        })
    }

    #[inline(always)]
    fn numbered(&self, key: u64) -> Key<'static> {
        // Most keys need no division.
        let class = match self.reducers.get() {
            1 => 0,
            reducers if key < reducers => key,
            _ => key % self.reducers,
        };
        Key::Number { key, class }
    }

    pub(super) fn numbers_below(&self) -> Option<u64> {
        matches!(self.by, By::Serial(_) | By::UrlBucket { .. }).then_some(self.reducers.get())
    }

    pub(super) fn split(&self) -> Option<Split> {
        match self.by {
            By::Field(split) => Some(split),
            By::UrlBucket { servers: 2.., buckets }
                if !buckets.is_multiple_of(self.reducers.get()) =>
            {
                Some(Split::Server)
            }
            _ => None,
        }
    }

    pub(super) fn customers(&self) -> Option<&[Customer]> {
        if let By::Customer(customers) = &self.by { Some(customers) } else { None }
    }
}

/// Of a cpcode's several names, the one that the file mentions first.
fn accounts(settings: &Routing, side: &SideFiles<'_>) -> Result<HashMap<i64, String>, RulesError> {
    if settings.cpcode_map_file.is_none() {
        return wrong("--split-by-account needs --cpcode-map-file");
    }
    let mut lines = side.lines(settings.cpcode_map_file.as_deref(), "cpcode name", |line| {
        let (cpcode, name) = first_word(line)?;
        Some((parsed::<i64>(cpcode)?, name.to_owned()))
    })?;
    let first_mention: HashMap<String, usize> =
        lines.iter().enumerate().rev().map(|(line, (_, name))| (name.clone(), line)).collect();
    let wanted = list("--accounts", settings.accounts.as_deref(), &[','], parsed::<String>)?;
    if let Some(unknown) = wanted.iter().find(|name| !first_mention.contains_key(*name)) {
        return wrong(format!("--accounts has {}, which --cpcode-map-file lacks", quoted(unknown)));
    }
    lines.retain(|(_, name)| wanted.is_empty() || wanted.contains(name));
    lines.sort_by_key(|(_, name)| std::cmp::Reverse(first_mention[name]));
    Ok(lines.into_iter().collect())
}
