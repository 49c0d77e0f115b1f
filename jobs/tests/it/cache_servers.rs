//! Logs that real caches write in their default formats, read with no flags.

use std::collections::BTreeSet;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::caches::{Cache, NGINX_LAYOUT};

const REQUESTS: usize = 400;

impl Cache {
    /// Sends seeded requests, one at a time, and returns each one's host and size.
    fn send(&self, hosts: usize, curl_flags: &str) -> Vec<(usize, u64)> {
        let mut random = ChaCha8Rng::seed_from_u64(7);
        let request = |_| {
            let rank = (random.random::<f64>().powi(2) * 60.0) as u64;
            (random.random_range(0..hosts), 1000 + rank * 7919 % 50_000)
        };
        let requests: Vec<_> = (0..REQUESTS).map(request).collect();
        let url = |(host, size): &(usize, u64)| {
            format!("url = http://h{host}.example/{size}\noutput = /dev/null\n")
        };
        self.sandbox.write("urls", requests.iter().map(url).collect::<String>());
        self.sandbox.ok(&format!(
            "curl -sS --fail --fail-early --connect-to ::127.0.0.1:{} {curl_flags} --config urls",
            self.port
        ));
        requests
    }

    /// The hit ratio at a size, from the logs alone.
    fn hit_ratio(&self, flags: &str, format: &str, size: u64) -> f64 {
        self.sandbox
            .ok(&format!("footprint compute --output run --overwrite {flags}"))
            .says(&[format, " 0 malformed"]);
        let answer = &self.sandbox.run(&format!("footprint size run --at {size} --json")).json()[0];
        assert_eq!(answer["basis"], "exact");
        answer["hit_ratio"].as_f64().unwrap()
    }

    fn observed_hits(&self) -> f64 {
        self.sandbox.manifest("run")["descriptors"][0]["observed"]["hits"].as_f64().unwrap()
    }
}

fn lru_hit_ratio(requests: &[(usize, u64)], capacity: u64) -> f64 {
    let mut held = Vec::new();
    let mut hits = 0;
    for request in requests {
        hits += held.extract_if(.., |object| *object == request).count();
        held.push(request);
        while held.iter().map(|(_, size)| size).sum::<u64>() > capacity {
            held.remove(0);
        }
    }
    hits as f64 / requests.len() as f64
}

fn repeats(requests: &[(usize, u64)]) -> f64 {
    (requests.len() - requests.iter().collect::<BTreeSet<_>>().len()) as f64
}

#[test]
#[ignore = "needs nginx; see scripts/server-tests"]
fn nginx() {
    let cache = Cache::new();
    let server = cache.nginx(256, 1);
    let whole = cache.send(1, "");
    cache.wait_for_lines("logs/access.log", REQUESTS);
    assert_eq!(
        cache.hit_ratio("--input logs", "combined", 512 << 10),
        lru_hit_ratio(&whole, 512 << 10)
    );

    let ranges = cache.send(2, "--range 10-19");
    let revalidated = cache.send(2, "--header 'If-None-Match: \"1\"'");
    cache.wait_for_lines("state/full.log", 3 * REQUESTS);
    drop(server);
    let log = cache.sandbox.read("state/full.log");
    assert!(log.contains(" 206 10 ") && log.contains(" 304 0 "));
    let all = [whole, ranges, revalidated].concat();
    cache.sandbox.write("layout", NGINX_LAYOUT);
    let ratio =
        cache.hit_ratio("--input state/full.log --layout \"$(cat layout)\"", "layout", 512 << 10);
    assert_eq!((ratio, cache.observed_hits()), (lru_hit_ratio(&all, 512 << 10), repeats(&all)));
}

#[test]
#[ignore = "needs Varnish; see scripts/server-tests"]
fn varnish() {
    let cache = Cache::new();
    let _server = cache.varnish(64);
    let requests = cache.send(2, "");
    cache.save_varnish_log("", REQUESTS);
    let ratio = cache.hit_ratio("--input logs", "combined", 1 << 30);
    assert_eq!(ratio, repeats(&requests) / REQUESTS as f64);
}

/// These logs count headers among the bytes, so only the ceiling is known in advance.
fn check_squid_format(cache: &Cache, requests: &[(usize, u64)]) {
    let ratio = cache.hit_ratio("--input logs", "squid", 1 << 30);
    assert_eq!(ratio, repeats(requests) / REQUESTS as f64);
    assert_eq!(cache.observed_hits(), repeats(requests));
}

#[test]
#[ignore = "needs Squid; see scripts/server-tests"]
fn squid() {
    let cache = Cache::new();
    let server = cache.squid();
    let requests = cache.send(2, "");
    cache.wait_for_lines("logs/access.log", REQUESTS);
    drop(server);
    check_squid_format(&cache, &requests);
}

#[test]
#[ignore = "needs Traffic Server; see scripts/server-tests"]
fn traffic_server() {
    let cache = Cache::new();
    let server = cache.traffic_server(256);
    let requests = cache.send(1, "");
    cache.wait_for_lines("logs/squid.log", REQUESTS);
    drop(server);
    check_squid_format(&cache, &requests);
}
