//! Changes to a cache, as `--try` takes them: `ttl:/page/=1h,ignore=ref,shield`.

use std::fmt;
use std::str::FromStr;

use fd_settings::{Period, Value};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::names::{ANY, Place};
use super::pattern::Pattern;
use super::stream::Names;
use super::ttl::Expiry;
use crate::base::text::quoted;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    Ttl {
        group: Pattern,
        seconds: u64,
    },
    /// The cache's key leaves out this parameter, or all that start as it does before a `*`.
    Ignore(String),
    /// All sites fetch through one more cache, which evicts nothing. With `None`, the log's kind decides.
    Shield(Option<ShieldAge>),
}

/// What a site makes of the `Age` header of a copy from the shield.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ShieldAge {
    /// The copy expires when the shield's does.
    Obeyed,
    /// The copy's TTL starts anew at the site.
    Ignored,
}

/// Changes that are made together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Changes(pub Vec<Change>);

impl Change {
    /// Whether a stream with these names has an object that it could change. `expiries` has each place's.
    pub(super) fn applies_to_any(&self, names: &Names, expiries: &[Expiry]) -> bool {
        let mut places = names.places.iter().zip(expiries);
        match self {
            Self::Ttl { group, .. } => {
                places.any(|(place, expiry)| group.takes(place) && *expiry != Expiry::NeverCached)
            }
            Self::Ignore(_) => names.parameters.iter().any(|name| self.ignores(name)),
            Self::Shield(_) => true,
        }
    }

    pub fn ignores(&self, parameter: &str) -> bool {
        let Self::Ignore(wanted) = self else { return false };
        wanted.strip_suffix(ANY).map_or(wanted == parameter, |start| parameter.starts_with(start))
    }
}

impl Changes {
    /// The new TTL in seconds. The narrowest group that has the place decides.
    pub(super) fn ttl_of(&self, place: &Place) -> Option<u64> {
        let ttls = self.0.iter().filter_map(|change| match change {
            Change::Ttl { group, seconds } if group.takes(place) => {
                Some((group.narrowness(), *seconds))
            }
            _ => None,
        });
        ttls.max_by_key(|(narrowness, _)| *narrowness).map(|(_, seconds)| seconds)
    }

    pub(super) fn ignores(&self, parameter: &str) -> bool {
        self.0.iter().any(|change| change.ignores(parameter))
    }

    /// `None` if there is to be no shield.
    pub fn shield(&self, usual: ShieldAge) -> Option<ShieldAge> {
        self.0.iter().find_map(|change| match change {
            Change::Shield(age) => Some(age.unwrap_or(usual)),
            Change::Ttl { .. } | Change::Ignore(_) => None,
        })
    }
}

impl FromStr for Change {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let ttl = |group: &str, period: &str| {
            let seconds = Period::parse(period).map(Period::seconds).ok();
            let seconds = seconds.filter(|seconds| (1..=u32::MAX.into()).contains(seconds));
            let cause = || {
                format!("expected a TTL of a second or more, such as 1h, not {}", quoted(period))
            };
            Ok(Self::Ttl { group: group.parse()?, seconds: seconds.ok_or_else(cause)? })
        };
        match text.rsplit_once('=') {
            None if text == "shield" => Ok(Self::Shield(None)),
            Some(("shield", "obey-age")) => Ok(Self::Shield(Some(ShieldAge::Obeyed))),
            Some(("shield", "ignore-age")) => Ok(Self::Shield(Some(ShieldAge::Ignored))),
            Some(("ignore", name)) if !name.is_empty() => Ok(Self::Ignore(name.into())),
            Some(("ttl", period)) => ttl(ANY, period),
            Some((start, period)) if start.len() > 4 && start.starts_with("ttl:") => {
                ttl(&start[4..], period)
            }
            _ => Err(format!(
                "{} is no change; they are like ttl:/page/=1h, ignore=ref and shield",
                quoted(text)
            )),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ttl { group, seconds } => {
                write!(f, "ttl:{group}={}", Period::from_seconds(*seconds).text())
            }
            Self::Ignore(name) => write!(f, "ignore={name}"),
            Self::Shield(None) => f.write_str("shield"),
            Self::Shield(Some(ShieldAge::Obeyed)) => f.write_str("shield=obey-age"),
            Self::Shield(Some(ShieldAge::Ignored)) => f.write_str("shield=ignore-age"),
        }
    }
}

impl FromStr for Changes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split(',').map(|change| change.trim().parse()).try_collect().map(Self)
    }
}

impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.iter().format(","))
    }
}

fd_settings::value_as_text!("CHANGES": Changes);

#[test]
fn changes_read_back_and_a_bad_one_is_named() {
    let text = "ttl:/page/=1h,ttl:*.css=90s,ignore=utm_*,shield,shield=ignore-age";
    assert_eq!(text.parse::<Changes>().unwrap().to_string(), text);
    for (text, phrase) in [
        ("shield,ref", "\"ref\" is no change"),
        ("ttl:/a/=0", "a second or more"),
        ("", "no change"),
    ] {
        assert!(text.parse::<Changes>().unwrap_err().contains(phrase), "{text}");
    }
}
