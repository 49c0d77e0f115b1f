//! A cache model, and its text: a policy or a server, then options, as in `lru,admit=2`.

use std::fmt;
use std::num::NonZeroU8;
use std::str::FromStr;

use bytesize::ByteSize;
use fd_settings::{Period, Value, choices, nearest};
use serde::{Deserialize, Serialize};

use crate::base::percent::Percent;
use crate::base::text::quoted;
use crate::cache::policy::PolicyName;
use crate::cache::servers::SERVERS;
use crate::trace::Use;
use crate::trace::request::SIZE_LIMIT;

const OPTIONS: [&str; 15] = [
    "admit",
    "min-uses",
    "chance",
    "max-object",
    "max-objects",
    "overhead",
    "block",
    "idle",
    "usable",
    "ttl",
    "ttl-clock",
    "stale",
    "ranges",
    "age-header",
    "ram",
];
/// `usable` is kept in these parts of the whole, so that 85% of a size is the same everywhere.
const PARTS: u64 = 1_000_000;

choices! {
    /// What a cache does about a copy that is past its TTL.
    pub enum Stale as "STALE" {
        /// It asks the origin whether the object has changed, which costs no bytes
        Revalidate = "revalidate",
        /// It fetches the object again
        Refetch = "refetch",
    }
}

choices! {
    /// What a cache does about a range that misses.
    pub enum Ranges as "RANGES" {
        /// It fetches and stores the whole object
        Fill = "fill",
        /// It fetches the range and stores nothing
        Pass = "pass",
    }
}

choices! {
    /// How finely a cache tells the time when it checks a TTL.
    pub enum TtlClock as "CLOCK" {
        Exact = "exact",
        /// A copy stays fresh to the end of the second in which its TTL ends
        Seconds = "seconds",
    }
}

choices! {
    /// Whether a cache sends and obeys the `Age` header.
    pub enum AgeHeader as "SWITCH" {
        On = "on",
        Off = "off",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Model {
    /// As it was given, which is its name in every answer.
    spec: String,
    pub(crate) policy: PolicyName,
    /// An object may enter from this request on.
    pub(crate) admit: NonZeroU8,
    /// The same, but the count lives in the cache, and is evicted as an object is.
    pub(crate) min_uses: NonZeroU8,
    pub(crate) chance: Option<Percent>,
    pub(crate) max_object: u64,
    /// How many objects one server can index.
    pub(crate) max_objects: u64,
    overhead: u64,
    block: u64,
    pub(crate) idle_ms: Option<u64>,
    usable_parts: u64,
    /// The TTL of an object that has none from the log.
    pub(crate) ttl_ms: Option<u64>,
    ttl_clock: TtlClock,
    pub(crate) stale: Stale,
    pub(crate) ranges: Ranges,
    /// A model that does not say sends the header, as RFC 9111 asks, and starts each TTL anew.
    age_header: Option<AgeHeader>,
    /// The size of the LRU cache in front of one server's disk, or 0 if it has none.
    pub(crate) ram: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadModel {
    #[error("{} is no policy or server; a cache starts with one of {}", quoted(.0), first_words())]
    UnknownStart(String),
    #[error("{} is no option of a cache; did you mean {}?", quoted(.0), nearest(.0, OPTIONS))]
    UnknownOption(String),
    #[error("expected OPTION=VALUE after a comma, not {}; give --cache once for each cache", quoted(.0))]
    NoValue(String),
    #[error("{0} is given twice")]
    Repeated(String),
    #[error("{option}: {cause}")]
    BadValue { option: String, cause: String },
    #[error("min-uses is for lru and nginx; for another policy, use admit")]
    MinUsesWithoutLru,
}

fn first_words() -> String {
    let policies = PolicyName::ALL.iter().map(|policy| policy.name());
    policies.chain(SERVERS.iter().map(|server| server.name)).collect::<Vec<_>>().join(", ")
}

impl Model {
    /// The policy with no options.
    pub fn plain(policy: PolicyName) -> Self {
        Self {
            spec: policy.name().into(),
            policy,
            admit: NonZeroU8::MIN,
            min_uses: NonZeroU8::MIN,
            chance: None,
            max_object: u64::MAX,
            max_objects: u64::MAX,
            overhead: 0,
            block: 1,
            idle_ms: None,
            usable_parts: PARTS,
            ttl_ms: None,
            ttl_clock: TtlClock::Exact,
            stale: Stale::Revalidate,
            ranges: Ranges::Fill,
            age_header: None,
            ram: 0,
        }
    }

    pub fn spec(&self) -> &str {
        &self.spec
    }

    pub fn idle_seconds(&self) -> Option<u64> {
        self.idle_ms.map(|ms| ms / 1000)
    }

    /// Whether the two do the same, however they are spelled.
    pub fn is_like(&self, other: &Self) -> bool {
        *self == Self { spec: self.spec.clone(), ..other.clone() }
    }

    /// The same model with this option, in its spec too. The value must be one that the option takes.
    pub(crate) fn with(&self, option: &str, value: impl fmt::Display) -> Self {
        let is_replaced =
            |word: &&str| word.split_once('=').is_some_and(|(name, _)| option_name(name) == option);
        let others: Vec<_> = self.spec.split(',').filter(|word| !is_replaced(word)).collect();
        format!("{},{option}={value}", others.join(","))
            .parse()
            .expect("the value suits the option")
    }

    /// The model of one cache that stands for so many servers, or for a part of one. Its spec stays the same.
    pub(crate) fn of_servers(&self, servers: f64) -> Self {
        let scaled =
            |each: u64| if each == u64::MAX { each } else { (each as f64 * servers) as u64 };
        Self { max_objects: scaled(self.max_objects).max(1), ram: scaled(self.ram), ..self.clone() }
    }

    /// Whether an object may be asked for several times before it enters.
    pub(crate) fn delays_admission(&self) -> bool {
        self.admit.get() > 1 || self.min_uses.get() > 1 || self.chance.is_some()
    }

    /// Whether its spec itself sets this option.
    pub(crate) fn names(&self, option: &str) -> bool {
        let mut options = self.spec.split(',').filter_map(|word| word.split_once('='));
        options.any(|(name, _)| option_name(name) == option)
    }

    /// A copy is fresh for this use if it was fetched at this time or later. `has_logged_ttls` says
    /// whether the line's own TTL counts.
    #[inline(always)]
    pub(crate) fn fresh_since_ms(&self, one: &Use, has_logged_ttls: bool) -> u64 {
        let is_logged = has_logged_ttls && one.max_age < u32::MAX;
        let logged_ms = is_logged.then(|| u64::from(one.max_age) * 1000);
        let Some(ttl_ms) = logged_ms.or(self.ttl_ms) else { return 0 };
        let now_ms = match self.ttl_clock {
            TtlClock::Exact => one.time_ms,
            TtlClock::Seconds => one.time_ms - one.time_ms % 1000,
        };
        now_ms.saturating_sub(ttl_ms)
    }

    /// Whether a miss would fetch only what the client took, and store nothing.
    #[inline(always)]
    pub(crate) fn passes(&self, one: &Use) -> bool {
        one.is_range & (self.ranges == Ranges::Pass)
    }

    /// Whether this use makes a stale copy fresh. A range that is fetched as it is brings no new copy.
    #[inline(always)]
    pub(crate) fn renews(&self, one: &Use) -> bool {
        !(self.passes(one) & (self.stale == Stale::Refetch))
    }

    /// With no storage there is no use for the rest of an object, whatever the model.
    #[inline(always)]
    pub(crate) fn passes_ranges_at(&self, cache_bytes: u64) -> bool {
        (cache_bytes == 0) | (self.ranges == Ranges::Pass)
    }

    #[inline(always)]
    pub(crate) fn miss_bytes(&self, one: &Use) -> u64 {
        if self.passes(one) { one.sent_bytes } else { one.miss_bytes() }
    }

    /// Whether the TTL of a copy that it gets from this parent began when the parent fetched that.
    pub(crate) fn inherits_age_from(&self, parent: &Self, has_logged_ttls: bool) -> bool {
        let expires = has_logged_ttls || self.ttl_ms.is_some();
        expires
            && self.age_header == Some(AgeHeader::On)
            && parent.age_header != Some(AgeHeader::Off)
    }

    /// What an object of this size takes of the cache.
    #[inline]
    pub(crate) fn room_for(&self, size: u64) -> u64 {
        let unrounded = size + self.overhead;
        // Dividing is slow, even by 1.
        if self.block == 1 { unrounded } else { unrounded.next_multiple_of(self.block) }
    }

    /// How much more an object takes for having grown to this size. All of a new one is growth.
    #[inline]
    pub(crate) fn room_added(&self, size: u64, growth: u64) -> u64 {
        let old_room = if size == growth { 0 } else { self.room_for(size - growth) };
        self.room_for(size) - old_room
    }

    /// The bytes of a configured size that hold objects.
    pub(crate) fn capacity(&self, cache_bytes: u64) -> u64 {
        (u128::from(cache_bytes) * u128::from(self.usable_parts) / u128::from(PARTS)) as u64
    }

    fn starting_with(word: &str) -> Result<Self, BadModel> {
        if let Some(server) = SERVERS.iter().find(|server| server.name == word) {
            return server.spec().parse();
        }
        PolicyName::parse(word).map(Self::plain).map_err(|_| BadModel::UnknownStart(word.into()))
    }

    fn set(&mut self, option: &str, text: &str) -> Result<(), BadModel> {
        let bad = |cause| BadModel::BadValue { option: option.into(), cause };
        match option {
            "admit" => self.admit = count(text).map_err(bad)?,
            "min-uses" => self.min_uses = count(text).map_err(bad)?,
            "chance" => self.chance = Some(share(text).map_err(bad)?),
            "max-object" => self.max_object = size(text, 1).map_err(bad)?,
            "max-objects" => self.max_objects = objects(text).map_err(bad)?,
            "overhead" => self.overhead = size(text, 0).map_err(bad)?,
            "block" => self.block = size(text, 1).map_err(bad)?,
            "idle" => self.idle_ms = period_ms(text).map_err(bad)?,
            "usable" => self.usable_parts = usable_parts(text).map_err(bad)?,
            "ttl" => self.ttl_ms = ttl_ms(text).map_err(bad)?,
            "ttl-clock" => self.ttl_clock = TtlClock::parse(text).map_err(bad)?,
            "stale" => self.stale = Stale::parse(text).map_err(bad)?,
            "ranges" => self.ranges = Ranges::parse(text).map_err(bad)?,
            "age-header" => self.age_header = Some(AgeHeader::parse(text).map_err(bad)?),
            "ram" => self.ram = size(text, 0).map_err(bad)?,
            _ => return Err(BadModel::UnknownOption(option.into())),
        }
        Ok(())
    }
}

impl FromStr for Model {
    type Err = BadModel;

    fn from_str(spec: &str) -> Result<Self, BadModel> {
        let mut words = spec.split(',').map(str::trim);
        let mut model = Self::starting_with(&words.next().unwrap_or("").to_ascii_lowercase())?;
        let mut given = Vec::new();
        for word in words {
            let (option, text) =
                word.split_once('=').ok_or_else(|| BadModel::NoValue(word.into()))?;
            let option = option_name(option);
            model.set(&option, text.trim())?;
            if given.contains(&option) {
                return Err(BadModel::Repeated(option));
            }
            given.push(option);
        }
        if model.min_uses.get() > 1 && model.policy != PolicyName::Lru {
            return Err(BadModel::MinUsesWithoutLru);
        }
        Ok(Self { spec: spec.trim().into(), ..model })
    }
}

fn option_name(written: &str) -> String {
    written.trim().to_ascii_lowercase().replace('_', "-")
}

fn objects(text: &str) -> Result<u64, String> {
    let count = text.parse().ok().filter(|count| *count > 0);
    count.ok_or_else(|| {
        "expected a whole number of objects from 1; the largest object's size is max-object".into()
    })
}

fn count(text: &str) -> Result<NonZeroU8, String> {
    text.parse().map_err(|_| "expected a whole number from 1 to 255".into())
}

/// `0.85` with no sign is refused, since it may well mean 85%.
fn share(text: &str) -> Result<Percent, String> {
    let percent: Percent = text.parse()?;
    if percent.0 > 0.0 && percent.0 <= 1.0 && !text.ends_with('%') {
        return Err(format!("{text} could be a ratio or a percentage; write it with a % sign"));
    }
    Ok(percent)
}

fn usable_parts(text: &str) -> Result<u64, String> {
    match (share(text)?.ratio() * PARTS as f64).round() as u64 {
        0 => Err("it must be above 0%".into()),
        parts => Ok(parts),
    }
}

fn size(text: &str, least: u64) -> Result<u64, String> {
    match ByteSize::parse(text) {
        Ok(ByteSize(bytes)) if (least..SIZE_LIMIT).contains(&bytes) => Ok(bytes),
        Ok(_) | Err(_) => {
            Err(format!("expected a size such as 4KiB, from {least} B to under 1 PiB"))
        }
    }
}

fn period_ms(text: &str) -> Result<Option<u64>, String> {
    if text.eq_ignore_ascii_case("never") {
        return Ok(None);
    }
    match Period::parse(text).map(Period::seconds) {
        Ok(0) | Err(_) => Err("expected a period of a second or more, such as 6h, or never".into()),
        Ok(seconds) => Ok(Some(seconds.saturating_mul(1000))),
    }
}

fn ttl_ms(text: &str) -> Result<Option<u64>, String> {
    if text == "0" || text == "0s" { Ok(Some(0)) } else { period_ms(text) }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spec)
    }
}

impl From<Model> for String {
    fn from(model: Model) -> Self {
        model.spec
    }
}

impl TryFrom<String> for Model {
    type Error = BadModel;

    fn try_from(spec: String) -> Result<Self, BadModel> {
        spec.parse()
    }
}

fd_settings::value_as_text!("SPEC": Model);

#[cfg(test)]
mod tests {
    use super::*;

    fn model(spec: &str) -> Model {
        spec.parse().unwrap()
    }

    #[test]
    fn an_object_takes_its_overhead_and_then_whole_blocks() {
        let model = model("fifo,overhead=100,block=1KiB");
        assert_eq!([924, 925].map(|size| model.room_for(size)), [1024, 2048]);
    }

    #[test]
    fn a_usable_share_is_not_rounded_down_by_floats() {
        assert_eq!(model("lru,usable=57%").capacity(100), 57);
    }

    #[test]
    fn an_option_replaces_a_servers_and_the_spec_stays_as_given() {
        assert_eq!(model("nginx").idle_ms, Some(600_000));
        let longer = model("NGINX, idle=1d");
        assert_eq!((longer.idle_ms, longer.spec()), (Some(86_400_000), "NGINX, idle=1d"));
        assert_eq!(model("nginx,idle=never").idle_ms, None);
    }

    #[test]
    fn a_bad_spec_names_its_fault() {
        for (spec, phrase) in [
            ("", "one of lru, fifo, sieve, s3fifo, nginx"),
            ("arc", "\"arc\" is no policy"),
            ("lru,fifo", "once for each cache"),
            ("lru,admitt=2", "did you mean admit?"),
            ("lru,admit=0", "admit: expected a whole number"),
            ("lru,admit=2,admit=3", "twice"),
            ("lru,usable=0.85", "% sign"),
            ("lru,usable=0%", "above 0%"),
            ("lru,chance=101%", "from 0 to 100"),
            ("lru,block=0", "from 1 B"),
            ("lru,overhead=-1", "overhead: expected a size"),
            ("lru,overhead=2PiB", "under 1 PiB"),
            ("lru,idle=0", "a second or more"),
            ("fifo,min-uses=2", "use admit"),
            ("lru,ttl=500ms", "a second or more"),
            ("lru,stale=serve", "refetch"),
            ("lru,ranges=slice", "pass"),
            ("lru,max-objects=5MB", "size is max-object"),
        ] {
            let error = spec.parse::<Model>().unwrap_err().to_string();
            assert!(error.contains(phrase), "{spec}: {error}");
        }
    }
}
