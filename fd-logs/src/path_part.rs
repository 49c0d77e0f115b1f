//! `--host-from` and `--site-from`: what a log does not say, but its path does.

use std::net::Ipv4Addr;
use std::ops::Range;

use fd_settings::choices;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::witness::{is_among, is_host_name};

/// The words in the names of logs and their folders that are no site's.
const COMMON_WORDS: &str = "access accesslog log logs ssl https http txt json jsonl csv gz zst bz2 xz processed \
                            nginx apache apache2 httpd var statistics";
const SEPARATORS: [char; 3] = ['.', '-', '_'];

choices! {
    /// The part of a log's path that names its host or its site.
    #[derive(Serialize, Deserialize)]
    pub enum PathPart as "PART" {
        /// The file's name, less dates, numbers and words such as `access.log`
        File = "file",
        /// The nearest folder that is more than a date or such a word. For a host, one that is named like a host comes first
        Folder = "folder",
    }
}

impl PathPart {
    pub(crate) fn host_in(self, path: &str) -> String {
        let mut parts = path.rsplit('/');
        let file = parts.next().unwrap_or_default();
        let host = match self {
            Self::File => without_common_words(file),
            Self::Folder => {
                let names = parts.map(without_common_words).filter(|name| !name.is_empty());
                names.find_or_first(|name| is_host_name(name.as_bytes())).unwrap_or_default()
            }
        };
        host.to_ascii_lowercase()
    }

    pub(crate) fn site_in(self, path: &str) -> &str {
        let mut names = path.rsplit('/').map(with_its_number);
        let of_file = names.next().unwrap_or_default();
        match self {
            Self::File => of_file,
            Self::Folder => names.find(|name| !name.is_empty()).unwrap_or_default(),
        }
    }
}

/// The name from its first telling word to its last.
fn without_common_words(name: &str) -> &str {
    telling_span(name).map_or("", |span| &name[span])
}

/// The same with any number that follows and is no date, since `edge-1` and `edge-2` are two sites.
fn with_its_number(name: &str) -> &str {
    let Some(span) = telling_span(name) else { return leading_address(name) };
    let mut end = span.end;
    while let Some(rest) = name[end..].strip_prefix(['-', '_']) {
        let mut words = rest.split(SEPARATORS);
        let number = words.next().unwrap_or("");
        let begins_a_date = is_year(number) || words.nth(1).is_some_and(is_year);
        if begins_a_date || number.len() > 4 || number.parse::<u16>().is_err() {
            break;
        }
        end += 1 + number.len();
    }
    &name[span.start..end]
}

fn is_year(word: &str) -> bool {
    word.parse().is_ok_and(|year: u16| (1990..2110).contains(&year))
}

/// It is empty unless the name starts with an IPv4 address.
fn leading_address(name: &str) -> &str {
    let end = name.match_indices(SEPARATORS).nth(3).map_or(name.len(), |(place, _)| place);
    if name[..end].parse::<Ipv4Addr>().is_ok() { &name[..end] } else { "" }
}

fn telling_span(name: &str) -> Option<Range<usize>> {
    let is_common = |word: &str| {
        let is_date_or_number =
            word.bytes().all(|byte| byte.is_ascii_digit() || b"TZ:".contains(&byte));
        is_date_or_number || is_among(word.as_bytes(), COMMON_WORDS)
    };
    // A folder such as `day=05` is a date too.
    let mut start = name.rfind('=').map_or(0, |place| place + 1);
    let mut telling: Option<Range<usize>> = None;
    for word in name[start..].split(SEPARATORS) {
        if !is_common(word) {
            telling = Some(telling.map_or(start, |span| span.start)..start + word.len());
        }
        start += word.len() + 1;
    }
    telling
}

#[test]
fn rotated_logs_of_one_site_have_one_host() {
    for file in [
        "shop-2.example.access.log",
        "logs/shop-2.example-access_log.1.gz",
        "access_Shop-2.example.log-20260301",
    ] {
        assert_eq!(PathPart::File.host_in(file), "shop-2.example", "{file}");
    }
    for path in ["/srv/a.example/web1/logs/access.log", "s3://b/a.example/day=05/x.gz"] {
        assert_eq!(PathPart::Folder.host_in(path), "a.example", "{path}");
    }
    assert_eq!(PathPart::Folder.host_in("/srv/shop/2026-03/log/access.log"), "shop");
}

#[test]
fn numbered_sites_stay_apart_but_their_rotated_logs_do_not() {
    for file in [
        "edge-1.log",
        "logs/access_edge-1.log.2.gz",
        "edge-1-2026-03-01.log",
        "edge-1.3.gz",
        "edge-1-03-01-2026.log",
    ] {
        assert_eq!(PathPart::File.site_in(file), "edge-1", "{file}");
    }
    assert_eq!(PathPart::File.site_in("cache-1001-20260301.log"), "cache-1001");
    assert_eq!(PathPart::File.site_in("192.0.2.1.access.log.2"), "192.0.2.1");
    assert_eq!(PathPart::Folder.site_in("ip/192.0.2.1/access.log"), "192.0.2.1");
    for path in ["/srv/edge_12/nginx/access.log", "s3://b/pop=edge_12/day=05/x.gz"] {
        assert_eq!(PathPart::Folder.site_in(path), "edge_12", "{path}");
    }
}
