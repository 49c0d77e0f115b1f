//! The presets and `calibrate` against real servers that evict. With `--nocapture`, it prints the
//! figures of `docs/caches.md`.
//!
//! The presets were fitted to other traffic than this: log-normal sizes, and another popularity.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::thread;
use std::time::{Duration, Instant};

use fd_core::base::scramble;
use md5::{Digest, Md5};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::caches::{Cache, NGINX_LAYOUT};

const REQUESTS: usize = 60_000;
const SIZES_MIB: [u64; 2] = [256, 640];
const VARNISH_LAYOUT: &str = r#"%h %l %u %t "%r" %s %b %{Varnish:hitmiss}x"#;

/// Objects of 1 to 256 KiB, about 1.2 GiB in all. A quarter of the requests repeat a recent one.
fn targets() -> Vec<(u64, u64)> {
    let mut random = ChaCha8Rng::seed_from_u64(11);
    let mut ids: Vec<u64> = Vec::new();
    while ids.len() < REQUESTS {
        let back = random.random_range(1..5000);
        let recent = ids.len().checked_sub(back).filter(|_| random.random_ratio(1, 4));
        ids.push(recent.map_or_else(
            || (random.random::<f64>().powi(4) * 70_000.0) as u64,
            |place| ids[place],
        ));
    }
    let size = |id: u64| 2_f64.powf(10.0 + 8.0 * (scramble(id) % 1000) as f64 / 1000.0) as u64;
    ids.into_iter().map(|id| (id, size(id))).collect()
}

/// One request at a time, on one connection, and at least `pause` apart on average. `answered` gets each
/// target once the server has gone on to the next, and so has finished with it.
fn replay(cache: &Cache, pause: Duration, mut answered: impl FnMut(&str)) {
    let mut previous: Option<String> = None;
    let mut client = cache.connect();
    let start = Instant::now();
    for (place, (id, size)) in (0..).zip(targets()) {
        thread::sleep((pause * place).saturating_sub(start.elapsed()));
        let target = format!("/{size}?{id}");
        client.get(&target, size as usize);
        previous.replace(target).as_deref().map(&mut answered);
    }
}

/// Gives the bytes of the disk blocks of every file that nginx made in its cache.
fn replay_to_nginx(cache: &Cache, pause: Duration) -> u64 {
    let mut files = HashMap::new();
    replay(cache, pause, |target| {
        let name = hex::encode(Md5::digest(format!("h.example{target}")));
        if let Ok(file) = std::fs::metadata(cache.sandbox.path(&format!("state/cache/{name}"))) {
            files.insert((name, file.modified().unwrap()), 512 * file.blocks());
        }
    });
    cache.wait_for_lines("state/full.log", REQUESTS);
    files.values().sum()
}

fn check_writes(logged: &Logged, preset: &str, mib: u64, written: u64) {
    let Logged { cache: Cache { sandbox, .. }, flags, .. } = logged;
    sandbox.ok(&format!(
        "footprint compute {flags} --output writes --cache {preset} --sizes {mib}MiB"
    ));
    let rows = sandbox.run(&format!("footprint size writes --cache {preset} --json")).json();
    let simulated = rows[0]["written_bytes"].as_f64().unwrap();
    println!("\n{preset} at {mib} MiB wrote {written} bytes, and the model {simulated}");
    assert!((simulated / written as f64 - 1.0).abs() <= 0.03);
}

/// A server's log, and how to read it.
struct Logged {
    cache: Cache,
    flags: String,
    /// Counted in the log's text, apart from our parsers.
    hit_percent: f64,
}

impl Logged {
    fn new(cache: Cache, log: &str, layout: Option<&str>, hit_mark: &str) -> Self {
        let hits = cache.sandbox.read(log).matches(hit_mark).count();
        cache.sandbox.write("layout", layout.unwrap_or(""));
        let flags =
            format!("--input {log} {}", layout.map_or("", |_| "--layout \"$(cat layout)\""));
        Self { cache, flags, hit_percent: 100.0 * hits as f64 / REQUESTS as f64 }
    }
}

/// Runs the server at both sizes. All that it forecasts is from the log of the smaller.
fn check(preset: &str, policy: &str, run_server: impl Fn(u64) -> Logged + Sync) {
    let [small, large] = thread::scope(|scope| {
        let run_server = &run_server;
        SIZES_MIB.map(|mib| scope.spawn(move || run_server(mib))).map(|run| run.join().unwrap())
    });
    let Logged { cache: Cache { sandbox, .. }, flags, .. } = &small;
    let found = sandbox
        .run(&format!("footprint calibrate {flags} --size {}MiB --json", SIZES_MIB[0]))
        .json();
    let fitted = found["cache"].as_str().unwrap_or_else(|| panic!("{found:#}"));
    let sizes = SIZES_MIB.map(|mib| format!("{mib}MiB")).join(",");
    sandbox.ok(&format!(
        "footprint compute {flags} --output run --cache {fitted} --cache {preset} --sizes {sizes}"
    ));
    let forecast = |spec: &str| {
        let rows = sandbox.run(&format!("footprint size run --cache {spec} --json")).json();
        [0, 1].map(|row| 100.0 * rows[row]["hit_ratio"].as_f64().unwrap())
    };
    let real = [small.hit_percent, large.hit_percent];
    let [of_lru, of_preset, of_fitted] = ["lru", preset, fitted].map(forecast);
    let agreement = 100.0 * found["models"][0]["agreement"].as_f64().unwrap();
    println!(
        "\n{preset}: real {real:.2?}, plain LRU {of_lru:.2?}, preset {of_preset:.2?}, \
         {fitted} {of_fitted:.2?} with {agreement:.1}% of the verdicts"
    );
    assert!(fitted.starts_with(policy));
    assert!((of_fitted[1] - real[1]).abs() <= 0.5);
    assert!((0..2).all(|size| (of_preset[size] - real[size]).abs() <= 1.5));
    assert!(real[1] - real[0] > 1.5, "the sizes must differ by more than a forecast may");
}

#[test]
#[ignore = "needs Varnish; see scripts/server-tests"]
fn varnish() {
    check("varnish", "lru", |mib| {
        let cache = Cache::new();
        let _server = cache.varnish(mib);
        replay(&cache, Duration::ZERO, |_| {});
        cache.save_varnish_log(&format!("-F '{VARNISH_LAYOUT}'"), REQUESTS);
        Logged::new(cache, "logs/varnishncsa.log", Some(VARNISH_LAYOUT), " hit\n")
    });
}

#[test]
#[ignore = "needs Traffic Server; see scripts/server-tests"]
fn traffic_server() {
    check("trafficserver", "fifo", |mib| {
        let cache = Cache::new();
        let _server = cache.traffic_server(mib);
        replay(&cache, Duration::ZERO, |_| {});
        cache.wait_for_lines("logs/squid.log", REQUESTS);
        Logged::new(cache, "logs/squid.log", None, "_HIT/")
    });
}

/// nginx evicts only about every ten seconds, so the cache's age must be many times that.
fn check_nginx(preset: &str, min_uses: u64) {
    check(preset, "lru", |mib| {
        let cache = Cache::new();
        let _server = cache.nginx(mib, min_uses);
        let written = replay_to_nginx(&cache, Duration::from_millis(10));
        let logged = Logged::new(cache, "state/full.log", Some(NGINX_LAYOUT), " HIT ");
        check_writes(&logged, preset, mib, written);
        logged
    });
}

/// This cache never fills, so it needs no pauses. The slow tests check the writes of caches that evict.
#[test]
#[ignore = "needs nginx; see scripts/server-tests"]
fn nginx_writes_what_its_preset_says() {
    let cache = Cache::new();
    let server = cache.nginx(4096, 2);
    let written = replay_to_nginx(&cache, Duration::ZERO);
    drop(server);
    let logged = Logged::new(cache, "state/full.log", Some(NGINX_LAYOUT), " HIT ");
    check_writes(&logged, "nginx,idle=1d,min-uses=2", 4096, written);
}

#[test]
#[ignore = "needs nginx and ten minutes; see docs/caches.md"]
fn slow_nginx() {
    check_nginx("nginx,idle=1d", 1);
}

#[test]
#[ignore = "needs nginx and ten minutes; see docs/caches.md"]
fn slow_nginx_with_min_uses() {
    check_nginx("nginx,idle=1d,min-uses=2", 2);
}
