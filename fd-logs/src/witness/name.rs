//! What a field's name says of its role. That only ranks the fields whose values fit the role.

use super::kind::is_among;
use crate::roles::{Role, normalize};

/// How well a name speaks for a role, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// The name is at this index among the role's [usual names](Role::headers).
    Usual(usize),
    Suggests,
    Silent,
    /// The name is for the same thing on the way to the origin.
    Upstream,
    Denies,
}

/// The words that decide a name's rank for one role.
struct Hints {
    suggest: &'static str,
    deny: &'static str,
    /// One of these undoes a denial that comes before it, as in `httpRequest.responseSize`.
    undo: &'static str,
}

const UPSTREAM: &str = "upstream origin backend target parent shield fetch";
/// Stores and shippers put all of an entry's own fields under one of these keys.
const CONTAINERS: &str =
    "_source fields result attributes content data message log_processed jsonPayload json";
const MEASURES: &str = "size bytes length len time duration latency port id count ms age ttl";

fn hints(role: Role) -> Hints {
    let of = |suggest, deny, undo| Hints { suggest, deny, undo };
    match role {
        Role::Time => of(
            "time timestamp ts date datetime epoch start unixtime",
            "modified mtime expires expiry expire ingest ingested ingestion indextime indexed receive id size bytes cert next duration elapsed",
            "",
        ),
        Role::Path | Role::Request => of(
            "path uri url request req original target stem",
            "referer referrer ref redirect location file filename source root script route pattern template filepath",
            "",
        ),
        Role::Host => of(
            "host hostname vhost domain authority site sni fqdn",
            "client remote peer source src user referer referrer agent beat node machine instance proxy isp rdns syslog \
             upstream origin backend target kubernetes container dataset sourcetype logger image observer cert cookie",
            "request req header headers",
        ),
        Role::Query => of(
            "query querystring args qs search params",
            "cookie cookies headers control trace forwarded accept type",
            "",
        ),
        Role::Status => of("status code statuscode response", MEASURES, "status code"),
        Role::Method => of("method verb", "", ""),
        Role::Bytes => of(
            "bytes size length len byte bytessent octets",
            "request req received recv rcvd in input cs upstream origin backend fill header headers overhead uncompressed \
             kb mb gb kib mib time duration url uri memory offset",
            "response resp res sent out sc",
        ),
        Role::Cache => of(
            "cache cached hit cachestatus hitmiss handling",
            "lookup fill bytes key ttl age control hits cacheable waf security firewall validated tiered reserve enabled",
            "",
        ),
        Role::Cacheable => of("cacheable", "not non", ""),
        Role::Uncacheable => {
            of("uncacheable nocache bypass pass", "waf security firewall auth captcha", "")
        }
        Role::Shield => of("shield midgress parent", "hit miss enabled used", ""),
        Role::Edge => of("edge received", "hit miss", ""),
        Role::Site => of("pop colo datacenter", "client country city", ""),
        Role::Range => of("range", "", ""),
        Role::Id
        | Role::Vary
        | Role::Size
        | Role::Map
        | Role::Serial
        | Role::Cpcode
        | Role::Server
        | Role::Ttl
        | Role::Length
        | Role::RangeEnd
        | Role::Agent
        | Role::Order => of("", "", ""),
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Name {
    normalized: String,
    /// `httpRequest.cache_hit` has `http`, `request`, `cache` and `hit`.
    words: Vec<String>,
}

impl Name {
    pub(crate) fn new(name: &str) -> Self {
        let mut name = name;
        while let Some((_, inner)) =
            name.split_once('.').filter(|(outer, _)| is_among(outer.as_bytes(), CONTAINERS))
        {
            name = inner;
        }
        let mut spaced = String::new();
        let mut previous = ' ';
        let mut letters = name.chars().peekable();
        while let Some(letter) = letters.next() {
            // The `Status` of `HTTPStatus` is a word too.
            let is_last_capital = letters.peek().is_some_and(|next| next.is_lowercase());
            if letter.is_uppercase() && (previous.is_lowercase() || is_last_capital) {
                spaced.push(' ');
            }
            spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
            previous = letter;
        }
        Self {
            normalized: normalize(name),
            words: spaced.split_whitespace().map(String::from).collect(),
        }
    }

    /// Whether it has one of these words.
    pub(crate) fn has(&self, words: &str) -> bool {
        self.last_of(words).is_some()
    }

    /// Whether its last word is one of these. An export may add a letter for the type, as in `_b`.
    pub(crate) fn ends_with(&self, words: &str) -> bool {
        let last = self.words.iter().rfind(|word| word.len() > 1);
        last.is_some_and(|word| is_among(word.as_bytes(), words))
    }

    /// Whether it is one of these names, but for case and punctuation.
    pub(crate) fn is(&self, names: &str) -> bool {
        is_among(self.normalized.as_bytes(), names)
    }

    fn last_of(&self, words: &str) -> Option<usize> {
        self.words.iter().rposition(|word| is_among(word.as_bytes(), words))
    }

    /// Whether it names the `Content-Length` that the client was sent.
    pub(crate) fn is_responses_length(&self) -> bool {
        self.normalized.ends_with("contentlength")
            && self.has("res resp response sent")
            && !self.has(UPSTREAM)
    }

    pub(crate) fn rank(&self, role: Role) -> Rank {
        let is_own = |usual: &str| {
            usual.bytes().filter(u8::is_ascii_alphanumeric).eq(self.normalized.bytes())
        };
        if let Some(index) = role.headers().position(is_own) {
            return Rank::Usual(index);
        }
        let Hints { suggest, deny, undo } = hints(role);
        // Whatever nginx fetched, it calls its own cache's status `upstream_cache_status`.
        let is_nginxs = role == Role::Cache && self.has("upstream");
        if role == Role::Bytes && self.is_responses_length() {
            return Rank::Suggests;
        }
        let is_upstreams_size = role == Role::Bytes && self.has(UPSTREAM);
        if self.last_of(deny) > self.last_of(undo) || is_upstreams_size {
            Rank::Denies
        } else if self.has(UPSTREAM) && !is_nginxs && role != Role::Shield {
            Rank::Upstream
        } else if self.has(suggest) {
            Rank::Suggests
        } else {
            Rank::Silent
        }
    }

    /// Whether it says anything of any role, as a header's names do and a title's words seldom do.
    pub(crate) fn is_telling(&self) -> bool {
        self.words.len() <= 6 && Role::ALL.iter().any(|role| self.rank(*role) <= Rank::Suggests)
    }
}

impl Rank {
    pub(crate) fn is_usual(self) -> bool {
        self < Self::Suggests
    }
}

#[test]
fn the_last_word_on_direction_decides() {
    let rank = |name| Name::new(name).rank(Role::Bytes);
    assert_eq!(rank("httpRequest.responseSize"), Rank::Suggests);
    assert_eq!(rank("http.request.body.bytes"), Rank::Denies);
    assert_eq!(rank("upstream_response_length"), Rank::Denies);
    assert_eq!(rank("Bytes Sent"), Rank::Usual(1));
}
