//! A simulated CDN, which knows why each of its requests missed. It shares no code with `explain`.

use std::collections::{BTreeMap, HashMap, HashSet};

use fd_core::base::scramble;
use fd_core::explain::{CacheStatus, Cause, Line};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub const START_MS: u64 = 1_700_006_400_000;
pub const SITES: [&str; 6] = ["ams", "fra", "iad", "nrt", "sin", "syd"];
const REFS: [&str; 6] = ["ref=a", "ref=b", "ref=c", "ref=d", "ref=e", "ref=f"];
const WIDTHS: [&str; 3] = ["w=1", "w=2", "w=3"];

pub struct Folder {
    pub path: &'static str,
    share: f64,
    objects: u64,
    pub ttl_seconds: Option<u64>,
}

pub const PRIVATE: &str = "/account/x";
pub const FOLDERS: [Folder; 5] = [
    Folder { path: "/api/x", share: 0.2, objects: 100, ttl_seconds: Some(60) },
    Folder { path: "/page/x", share: 0.3, objects: 1500, ttl_seconds: Some(600) },
    Folder { path: "/js/x.js", share: 0.12, objects: 600, ttl_seconds: Some(3600) },
    Folder { path: "/img/x.jpg", share: 0.33, objects: 20_000, ttl_seconds: None },
    Folder { path: PRIVATE, share: 0.05, objects: 20, ttl_seconds: None },
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Policy {
    #[default]
    Lru,
    Fifo,
    /// A copy that has had a hit gets one more turn.
    SecondChance,
}

#[derive(Clone, Debug, Default)]
pub struct Cdn {
    pub seed: u64,
    pub requests: u64,
    pub hours: u64,
    /// It has run for so long before its log begins.
    pub hours_before: u64,
    pub has_daily_cycle: bool,
    pub policy: Policy,
    pub site_bytes: u64,
    /// A request goes to any one of its site's servers, if it has several, or to the one that its hash gives.
    pub more_servers: u64,
    pub hashes_to_servers: bool,
    pub has_one_site: bool,
    /// It takes the place of every folder's own.
    pub one_ttl_seconds: Option<u64>,
    pub fetch_ms: u64,
    pub grace_seconds: u64,
    pub says_expired: bool,
    pub says_private: bool,
    pub logs_whole_seconds: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Design {
    pub ttl: Option<(&'static str, u64)>,
    pub ignores_ref: bool,
    /// It says whether the sites obey the shield's `Age`.
    pub shield: Option<bool>,
}

#[derive(Clone, Copy)]
struct Request {
    time_ms: u64,
    site: usize,
    server: u64,
    folder: usize,
    object: u64,
    query: &'static str,
    size: u64,
}

type Key = (usize, u64, &'static str);

struct Copy {
    order: u64,
    size: u64,
    arrives_ms: u64,
    fetched_ms: u64,
    is_used: bool,
}

#[derive(Default)]
struct Server {
    copies: HashMap<Key, Copy>,
    by_order: BTreeMap<u64, Key>,
    bytes: u64,
    next_order: u64,
}

impl Server {
    fn remove(&mut self, key: Key) -> Option<Copy> {
        let copy = self.copies.remove(&key)?;
        self.by_order.remove(&copy.order);
        self.bytes -= copy.size;
        Some(copy)
    }

    fn push(&mut self, key: Key, copy: Copy) {
        self.remove(key);
        self.next_order += 1;
        self.bytes += copy.size;
        self.by_order.insert(self.next_order, key);
        self.copies.insert(key, Copy { order: self.next_order, ..copy });
    }

    fn evict_to(&mut self, capacity: u64, policy: Policy) {
        while self.bytes > capacity {
            let key = *self.by_order.values().next().unwrap();
            let copy = self.remove(key).unwrap();
            if policy == Policy::SecondChance && copy.is_used {
                self.push(key, Copy { is_used: false, ..copy });
            }
        }
    }
}

/// What a CDN logged, and the truth behind that.
pub struct Run {
    pub lines: Vec<Line<'static>>,
    pub causes: Vec<Option<Cause>>,
}

impl Run {
    pub fn hit_ratio_from(&self, second: u64) -> f64 {
        let later = &self.causes[self.lines.partition_point(|line| line.time_ms / 1000 < second)..];
        later.iter().filter(|cause| cause.is_none()).count() as f64 / later.len() as f64
    }
}

impl Cdn {
    fn traffic(&self) -> Vec<Request> {
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let mean_ms = (self.hours * 3_600_000) as f64 / self.requests as f64;
        let mut time_ms = (START_MS - self.hours_before * 3_600_000) as f64;
        let sites = if self.has_one_site { 1 } else { SITES.len() };
        let mut requests = Vec::new();
        while time_ms < (START_MS + self.hours * 3_600_000) as f64 {
            let swing = if self.has_daily_cycle { 0.6 } else { 0.0 };
            let rate = 1.0 + swing * (std::f64::consts::TAU * time_ms / 86_400_000.0).sin();
            let mut left = random.random::<f64>();
            let folder = FOLDERS.iter().position(|folder| {
                left -= folder.share;
                left < 0.0
            });
            let folder = folder.unwrap_or(0);
            let object = (random.random::<f64>().powi(4) * FOLDERS[folder].objects as f64) as u64;
            let width = if folder == 3 { random.random_range(0..3) } else { 0 };
            let query = match folder {
                1 | 3 if random.random_ratio(1, 4) && width == 0 => REFS[random.random_range(0..6)],
                3 => WIDTHS[width],
                _ => "",
            };
            let variant = query.strip_prefix("w=").map_or(0, |width| width.parse().unwrap());
            requests.push(Request {
                time_ms: time_ms as u64,
                site: (random.random::<f64>().powf(1.5) * sites as f64) as usize,
                server: random.random(),
                folder,
                object,
                query,
                size: 1000 + scramble(object * 20 + folder as u64 * 4 + variant) % 60_000,
            });
            time_ms -= mean_ms / rate * (1.0 - random.random::<f64>()).ln();
        }
        requests
    }

    pub fn run(&self, design: &Design) -> Run {
        let mut servers: HashMap<(usize, u64), Server> = HashMap::new();
        let mut shield: HashMap<Key, u64> = HashMap::new();
        let mut seen = Seen::default();
        let mut run = Run { lines: Vec::new(), causes: Vec::new() };
        for request in self.traffic() {
            let Request { time_ms: now, folder, object, size, .. } = request;
            let Folder { path, ttl_seconds, .. } = FOLDERS[folder];
            let changed =
                design.ttl.filter(|(start, _)| path.starts_with(start)).map(|(_, seconds)| seconds);
            let ttl_ms = changed.or(self.one_ttl_seconds).or(ttl_seconds).unwrap_or(1 << 40) * 1000;
            let query = if design.ignores_ref && request.query.starts_with("ref") {
                ""
            } else {
                request.query
            };
            let key = (folder, object, query);
            let stem = scramble(object * 8 + folder as u64);
            let id = stem ^ fd_core::base::name_hash(query);
            let server =
                if self.hashes_to_servers { id } else { request.server } % (1 + self.more_servers);
            let server = servers.entry((request.site, server)).or_default();

            let copy = server.copies.get(&key);
            let is_on_its_way = copy.is_some_and(|copy| now < copy.arrives_ms);
            let age_ms = copy.map(|copy| now - copy.fetched_ms);
            let is_fresh = !is_on_its_way && age_ms.is_some_and(|age| age <= ttl_ms);
            let is_in_grace = !is_on_its_way
                && age_ms.is_some_and(|age| age <= ttl_ms + 1000 * self.grace_seconds);
            let mut reaches_origin = !is_fresh;
            if is_fresh {
                server.copies.get_mut(&key).unwrap().is_used = true;
                if self.policy == Policy::Lru {
                    let copy = server.remove(key).unwrap();
                    server.push(key, copy);
                }
            } else if path != PRIVATE && !is_on_its_way {
                let in_shield = shield
                    .get(&key)
                    .copied()
                    .filter(|fetched| design.shield.is_some() && now - fetched <= ttl_ms);
                reaches_origin = in_shield.is_none();
                shield.insert(key, in_shield.unwrap_or(now));
                let fetched_ms = in_shield.filter(|_| design.shield == Some(true)).unwrap_or(now);
                server.push(
                    key,
                    Copy {
                        order: 0,
                        size,
                        arrives_ms: now + self.fetch_ms,
                        fetched_ms,
                        is_used: false,
                    },
                );
                server.evict_to(self.site_bytes / (1 + self.more_servers), self.policy);
            } else if design.shield.is_some() && path != PRIVATE {
                reaches_origin =
                    shield.get(&key).is_none_or(|fetched| now < fetched + self.fetch_ms);
            }
            if now < START_MS {
                continue;
            }
            let status = match age_ms {
                _ if path == PRIVATE && self.says_private => CacheStatus::Uncacheable,
                _ if is_in_grace => CacheStatus::Hit,
                Some(_) if self.says_expired && !is_on_its_way => CacheStatus::Expired,
                _ => CacheStatus::Miss,
            };
            let cause = seen.cause(&request, key, ttl_ms, !is_fresh);
            let cause = match status {
                _ if path == PRIVATE => Cause::Uncacheable,
                _ if is_on_its_way => Cause::Simultaneous,
                CacheStatus::Expired | CacheStatus::Hit => Cause::Expired,
                _ => cause,
            };
            run.causes.push(reaches_origin.then_some(cause));
            let time_ms = if self.logs_whole_seconds { now / 1000 * 1000 } else { now };
            let site = SITES[request.site];
            run.lines.push(Line {
                time_ms,
                status,
                id,
                stem,
                size,
                bytes: size,
                site,
                path,
                query,
                ..Line::default()
            });
        }
        run
    }
}

/// What the log has shown so far.
#[derive(Default)]
struct Seen {
    /// Each has the time of its last fetch in the log.
    at_sites: HashMap<(usize, Key), Option<u64>>,
    keys: HashSet<Key>,
    sizes: HashSet<(usize, u64, u64)>,
}

impl Seen {
    /// The cause that the request has if it is a plain miss.
    fn cause(&mut self, request: &Request, key: Key, ttl_ms: u64, fetches: bool) -> Cause {
        let earlier = self.at_sites.get(&(request.site, key)).copied();
        self.at_sites
            .insert((request.site, key), fetches.then_some(request.time_ms).or(earlier.flatten()));
        let is_new_key = self.keys.insert(key);
        let is_new_size = self.sizes.insert((request.folder, request.object, request.size));
        match earlier {
            Some(fetched_ms) if request.time_ms - fetched_ms.unwrap_or(START_MS) > ttl_ms => {
                Cause::Expired
            }
            Some(_) => Cause::Evicted,
            None if !is_new_key => Cause::OtherSite,
            None if !is_new_size => Cause::OtherKey,
            None => Cause::First,
        }
    }
}
