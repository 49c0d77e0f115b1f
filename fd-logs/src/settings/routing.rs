//! The routing table: which of the routing settings wins when several are given.

use super::declared::Routing;
use super::values::{Split, SplitBy};

/// A row of the routing table, which says what gives a request its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// A field of the log, as a name.
    Field(Split),
    /// SQL on the request's columns, or a field with `--groups`. Whoever takes the rows applies it.
    Sql,
    /// The map's group, the server and a bucket of the id, as a number.
    UrlBucket,
    /// The cpcode's name in `--cpcode-map-file`.
    Account,
    /// The name in `--vcd-map-network-file`.
    Customer,
    /// The folded serial, or a hash of the id for a line with no serial.
    Serial,
}

impl Routing {
    /// The rows that are asked for, the winner first, each with the setting that asks for it.
    pub(super) fn requested_routes(&self) -> impl Iterator<Item = (&'static str, Route)> {
        let split_by = self.split_by.as_ref().map(|split_by| match (split_by, &self.groups) {
            (SplitBy::Field(split), None) => Route::Field(*split),
            (SplitBy::Field(_), Some(_)) | (SplitBy::Sql(_), _) => Route::Sql,
        });
        let table = [
            ("split-by", split_by),
            ("url-bucket", (self.url_bucket > 0).then_some(Route::UrlBucket)),
            ("split-by-cpcode", self.split_by_cpcode.then_some(Route::Field(Split::Cpcode))),
            ("split-by-mapid", self.split_by_mapid.then_some(Route::Field(Split::Map))),
            ("split-by-account", self.split_by_account.then_some(Route::Account)),
            ("split-by-arlid", self.split_by_arlid.then_some(Route::Account)),
            ("split-by-vcd-map-network", self.split_by_vcd_map_network.then_some(Route::Customer)),
        ];
        table.into_iter().filter_map(|(setting, route)| Some((setting, route?)))
    }

    pub(crate) fn route(&self) -> Route {
        self.requested_routes().next().map_or(Route::Serial, |(_, route)| route)
    }
}
