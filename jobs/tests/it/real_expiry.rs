//! `explain` against real servers whose objects expire. With `--nocapture`, it prints the figures of
//! `docs/explain.md`.
//!
//! Each design is two sites with an origin of their own, and all get the same requests at the same
//! moments. A design's true hit ratio is counted at its origin.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fd_core::base::scramble;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::Sandbox;
use crate::support::caches::{Cache, NGINX_LAYOUT, Server};
use crate::support::origin::{self, Response};

const SITES: usize = 2;
const REQUESTS: usize = 10_000;
const PAUSE: Duration = Duration::from_millis(8);
const TRACKER: &str = "utm_source";
/// The first is as the logs were written.
const DESIGNS: [Design; 5] = [
    TODAY,
    Design { changes: "ttl:/page/=15s", page_ttl: 15, ..TODAY },
    Design { changes: "ignore=utm_source", ignored: Some(TRACKER), ..TODAY },
    Design { changes: "shield", has_shield: true, ..TODAY },
    Design {
        changes: "ttl:/page/=15s,ignore=utm_source,shield",
        page_ttl: 15,
        ignored: Some(TRACKER),
        has_shield: true,
    },
];
const TODAY: Design = Design { changes: "", page_ttl: 4, ignored: None, has_shield: false };
const LIST_TTL: u64 = 2;

#[derive(Clone, Copy)]
struct Design {
    changes: &'static str,
    page_ttl: u64,
    ignored: Option<&'static str>,
    has_shield: bool,
}

/// Each has a site and a target. A third of the pages are asked for with a tracker.
fn requests() -> Vec<(usize, String)> {
    let mut random = ChaCha8Rng::seed_from_u64(5);
    let request = |_| {
        let popularity = random.random::<f64>().powi(3);
        let among = |count: f64| (popularity * count) as u64;
        let target = match random.random_range(0..20) {
            0..6 => format!("/page/{}", among(300.0)),
            6..9 => format!("/page/{}?{TRACKER}=m{}", among(300.0), random.random_range(0..200)),
            9..12 => format!("/list/all?part={}", among(60.0)),
            12..19 => format!("/img/{}.png", among(2000.0)),
            _ => "/account/me".into(),
        };
        (random.random_range(0..SITES), target)
    };
    (0..REQUESTS).map(request).collect()
}

fn size_of(target: &str) -> usize {
    let content = target.split(&format!("?{TRACKER}")).next().unwrap();
    500 + content.bytes().fold(0, |hash, byte| scramble(hash + u64::from(byte))) as usize % 8000
}

/// A design's servers, while they run.
struct Fleet {
    _servers: Vec<Server>,
    sites: Vec<Cache>,
    _shield: Option<Cache>,
    at_origin: Arc<Mutex<Vec<SystemTime>>>,
}

impl Fleet {
    fn start(design: Design, start_server: fn(&Cache) -> Server) -> Self {
        let at_origin = Arc::<Mutex<Vec<SystemTime>>>::default();
        let times = Arc::clone(&at_origin);
        let origin = origin::start_with(move |target| {
            times.lock().unwrap().push(SystemTime::now());
            let cache_control = match target.split('/').nth(1).unwrap() {
                "page" => format!("max-age={}", design.page_ttl),
                "list" => format!("max-age={LIST_TTL}"),
                "img" => "max-age=86400".into(),
                _ => "private".into(),
            };
            Response { size: size_of(target), cache_control }
        });
        let in_front_of = |port| {
            let mut cache = Cache::in_front_of(port);
            cache.ignored = design.ignored;
            cache
        };
        let shield = design.has_shield.then(|| in_front_of(origin));
        let next_tier = shield.as_ref().map_or(origin, |shield| shield.port);
        let sites: Vec<_> = (0..SITES).map(|_| in_front_of(next_tier)).collect();
        let servers = shield.iter().chain(&sites).map(start_server).collect();
        Self { _servers: servers, sites, _shield: shield, at_origin }
    }

    fn serve(&self, start: SystemTime) {
        let mut clients: Vec<_> = self.sites.iter().map(Cache::connect).collect();
        for (place, (site, target)) in (0..).zip(requests()) {
            thread::sleep(
                (start + PAUSE * place).duration_since(SystemTime::now()).unwrap_or_default(),
            );
            clients[site].get(&target, size_of(&target));
        }
    }

    fn fetches_from(&self, from: SystemTime) -> usize {
        self.at_origin.lock().unwrap().iter().filter(|time| **time >= from).count()
    }
}

fn check(
    name: &str,
    start_server: fn(&Cache) -> Server,
    layout: &str,
    log_of: fn(&Cache, usize) -> String,
) {
    let fleets = DESIGNS.map(|design| Fleet::start(design, start_server));
    let start = SystemTime::now() + Duration::from_secs(1);
    thread::scope(|scope| {
        for fleet in &fleets {
            scope.spawn(move || fleet.serve(start));
        }
    });

    let sandbox = Sandbox::new();
    for (site, cache) in fleets[0].sites.iter().enumerate() {
        let lines = requests().iter().filter(|request| request.0 == site).count();
        sandbox.write(&format!("logs/edge-{site}/access.log"), log_of(cache, lines));
    }
    sandbox.write("layout", layout);
    let explain =
        "footprint explain --input logs --site-from folder --layout \"$(cat layout)\" --json";
    let tries: String =
        DESIGNS[1..].iter().map(|design| format!(" --try {}", design.changes)).collect();
    let found = sandbox.run(&format!("{explain}{tries}")).json();

    let warm_start = UNIX_EPOCH + Duration::from_secs(found["warm"]["start"].as_u64().unwrap());
    let warm_requests =
        (0..REQUESTS as u32).filter(|place| start + PAUSE * *place >= warm_start).count();
    let real = fleets
        .each_ref()
        .map(|fleet| 100.0 * (1.0 - fleet.fetches_from(warm_start) as f64 / warm_requests as f64));
    let answers = [&found["warm"]].into_iter().chain(found["tried"].as_array().unwrap());
    let forecasts: Vec<_> =
        answers.map(|answer| 100.0 * answer["hit_ratio"].as_f64().unwrap_or(f64::NAN)).collect();
    println!("\n{name}: real {real:.2?}, forecast {forecasts:.2?}, TTLs {}", found["ttls"]);
    assert_eq!(found["ttls"]["/page/"], TODAY.page_ttl, "{found:#}");
    assert_eq!(found["ttls"]["/list/"], LIST_TTL);
    assert!(found["ttls"]["/img/"].is_null());
    let private = requests().iter().filter(|request| request.1 == "/account/me").count() as u64;
    assert!(
        found["causes"]["uncacheable"]["requests"].as_u64().unwrap().abs_diff(private)
            <= SITES as u64
    );
    for (design, real_percent) in real.into_iter().enumerate() {
        assert!((forecasts[design] - real_percent).abs() <= 1.0, "{found:#}");
        assert!(
            design == 0 || real_percent - real[0] > 2.0,
            "each change must save more than a forecast may miss by"
        );
    }

    let own = sandbox.run(explain).json();
    let changes =
        own["tried"].as_array().unwrap().iter().map(|tried| tried["changes"].as_str().unwrap());
    let ignored: Vec<_> = changes
        .filter(|changes| changes.starts_with("ignore=") && !changes.contains(','))
        .collect();
    assert_eq!(ignored, ["ignore=utm_*"], "`part` changes the content");
}

#[test]
#[ignore = "needs nginx; see scripts/server-tests"]
fn nginx() {
    check(
        "nginx",
        |cache| cache.nginx(256, 1),
        NGINX_LAYOUT,
        |cache, lines| {
            cache.wait_for_lines("state/full.log", lines);
            cache.sandbox.read("state/full.log")
        },
    );
}

#[test]
#[ignore = "needs Varnish; see scripts/server-tests"]
fn varnish() {
    const LAYOUT: &str = r#"%{msec}t %{Host}i "%m %U%q %H" %s %b %{Varnish:handling}x"#;
    check(
        "varnish",
        |cache| cache.varnish(256),
        LAYOUT,
        |cache, lines| {
            cache.save_varnish_log(&format!("-F '{LAYOUT}'"), lines);
            cache.sandbox.read("logs/varnishncsa.log")
        },
    );
}
