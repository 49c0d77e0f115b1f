//! A CDN whose sites never evict, with the log that it writes and the cause of each miss.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub const START: u64 = 1_700_000_000;
pub const PAGE_TTL: u64 = 60;
/// Every value of the tracker `ref` starts with this, and so does every signature.
pub const SECRET: &str = "hush";
const REQUESTS_A_SECOND: u64 = 4;

#[derive(Clone, Copy)]
pub struct Cdn {
    pub requests: u64,
    /// Each folder has so many.
    pub objects: u32,
    pub page_ttl: u64,
    pub ignores_ref: bool,
}

pub struct Served {
    pub second: u64,
    pub bytes: u64,
    /// It is `None` for a hit.
    pub cause: Option<&'static str>,
}

impl Cdn {
    pub const TODAY: Self =
        Self { requests: 30_000, objects: 300, page_ttl: PAGE_TTL, ignores_ref: false };

    /// The log is CSV, with each line's place among the requests as `line`.
    pub fn serve(self) -> (String, Vec<Served>) {
        let mut random = ChaCha8Rng::seed_from_u64(3);
        let mut log = String::from("time,pop,host,url,status,bytes,cache_status,user_agent,line\n");
        let mut served = Vec::new();
        let mut fetched_ms = HashMap::new();
        let (mut keys, mut paths) = (HashSet::new(), HashSet::new());
        for line in 0..self.requests {
            let ms = 1000 * START + line * 1000 / REQUESTS_A_SECOND + random.random_range(0..200);
            let site = ["FRA", "LHR", "AMS"][random.random_range(0..3)];
            let object = (random.random::<f64>().powi(3) * f64::from(self.objects)) as u64;
            let value: u16 = random.random();
            let (path, query, ttl) = match random.random_range(0..20) {
                0..8 => (format!("/page/{object}"), String::new(), self.page_ttl),
                8..10 => {
                    (format!("/page/{object}"), format!("?ref={SECRET}{value}"), self.page_ttl)
                }
                10..19 => (format!("/<b>img/{object}.png"), String::new(), u64::from(u32::MAX)),
                _ => (
                    "/account/me".into(),
                    format!("?Signature={SECRET}{value}&Expires=1&Key-Pair-Id=K"),
                    0,
                ),
            };
            let key = if self.ignores_ref { path.clone() } else { format!("{path}{query}") };
            let cause = match fetched_ms.get(&(site, key.clone())) {
                _ if ttl == 0 => Some("uncacheable"),
                Some(fetched) if ms - fetched <= 1000 * ttl => None,
                Some(_) => Some("expired"),
                None if keys.contains(&key) => Some("other_site"),
                None if paths.contains(&path) => Some("other_key"),
                None => Some("first"),
            };
            let bytes = 1000 + (object * 7919 + path.len() as u64) % 50_000;
            let verdict =
                cause.map_or("HIT", |cause| if cause == "uncacheable" { "BYPASS" } else { "MISS" });
            let agent = if query.contains("ref") {
                "Mozilla/5.0 (compatible; Googlebot/2.1)"
            } else {
                "curl/8.1"
            };
            let time = ms as f64 / 1000.0;
            writeln!(
                log,
                "{time:.3},{site},h.example,{path}{query},200,{bytes},{verdict},{agent},{line}"
            )
            .unwrap();
            if cause.is_some() {
                fetched_ms.insert((site, key.clone()), ms);
            }
            keys.insert(key);
            paths.insert(path);
            served.push(Served { second: ms / 1000, bytes, cause });
        }
        (log, served)
    }
}
