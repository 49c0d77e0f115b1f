//! Logs that real caches write in their default formats, read with no flags.

use std::collections::BTreeSet;
use std::net::{TcpListener, TcpStream};

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustix::process::Signal;

use crate::support::{Process, Sandbox, eventually, origin};

const REQUESTS: usize = 400;

struct Cache {
    sandbox: Sandbox,
    port: u16,
    origin: u16,
}

impl Cache {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        // The servers drop their privileges.
        sandbox.ok("mkdir logs state; chmod 755 .; chmod 777 logs state");
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self { sandbox, port, origin: origin::start() }
    }

    /// Writes a config, with `HERE`, `LISTEN` and `ORIGIN` filled in.
    fn configure(&self, name: &str, text: &str) {
        let text = text.replace("HERE/", &self.sandbox.path("").display().to_string());
        let text = text.replace("LISTEN", &self.port.to_string());
        self.sandbox.write(name, text.replace("ORIGIN", &self.origin.to_string()));
    }

    fn start(&self, line: &str) -> Process {
        let mut server = self.sandbox.start(&format!("env PATH=$PATH:/usr/sbin {line}"));
        eventually("the cache listens", || {
            assert!(!server.has_ended(), "{}", server.log());
            TcpStream::connect(("127.0.0.1", self.port)).ok()
        });
        server
    }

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

    fn wait_for_lines(&self, log: &str, count: usize) {
        let lines =
            || Some(std::fs::read_to_string(self.sandbox.path(log)).ok()?.matches("GET ").count());
        eventually("every request is logged", || lines().filter(|lines| *lines >= count));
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

fn stop(mut server: Process) {
    server.signal(Signal::TERM);
    server.wait();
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

const NGINX_LAYOUT: &str = r#"log_format full '$msec $host "$request" $status $body_bytes_sent '
    '$upstream_cache_status "$sent_http_content_range"';"#;

#[test]
#[ignore = "needs nginx; see scripts/server-tests"]
fn nginx() {
    let cache = Cache::new();
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path HERE/state/{kind};"));
    let config = format!(
        "daemon off; master_process off; pid HERE/state/pid; error_log HERE/logs/error.log notice; events {{}}
         http {{
           {}
           {NGINX_LAYOUT}
           access_log HERE/logs/access.log; access_log HERE/state/full.log full;
           proxy_cache_path HERE/state/cache keys_zone=zone:1m;
           server {{
             listen 127.0.0.1:LISTEN;
             location / {{ proxy_pass http://127.0.0.1:ORIGIN; proxy_cache zone; proxy_cache_key $host$request_uri; }}
           }}
         }}",
        temporary.concat()
    );
    cache.configure("nginx.conf", &config);
    let server = cache.start("nginx -e stderr -c $PWD/nginx.conf");
    let whole = cache.send(1, "");
    cache.wait_for_lines("logs/access.log", REQUESTS);
    assert_eq!(
        cache.hit_ratio("--input logs", "combined", 512 << 10),
        lru_hit_ratio(&whole, 512 << 10)
    );

    let ranges = cache.send(2, "--range 10-19");
    let revalidated = cache.send(2, "--header 'If-None-Match: \"1\"'");
    cache.wait_for_lines("state/full.log", 3 * REQUESTS);
    stop(server);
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
    let (port, origin) = (cache.port, cache.origin);
    let server = cache.start(&format!("varnishd -F -j none -T none -n $PWD/state -a 127.0.0.1:{port} -b 127.0.0.1:{origin} -s malloc,64m"));
    let requests = cache.send(2, "");
    eventually("every request is logged", || {
        cache.sandbox.ok("varnishncsa -n $PWD/state -d >logs/varnishncsa.log");
        (cache.sandbox.read("logs/varnishncsa.log").lines().count() == REQUESTS).then_some(())
    });
    stop(server);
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
    cache.configure(
        "squid.conf",
        "http_port 127.0.0.1:LISTEN accel vhost
         cache_peer 127.0.0.1 parent ORIGIN 0 originserver no-query no-digest no-netdb-exchange
         never_direct allow all
         http_access allow all
         pinger_enable off
         icp_port 0
         dns_nameservers 127.0.0.1
         udp_incoming_address 127.0.0.1
         visible_hostname localhost
         pid_filename none
         shutdown_lifetime 0 seconds
         access_log stdio:HERE/logs/access.log
         cache_log HERE/logs/cache.log\n",
    );
    let server = cache.start(&format!("squid -N -n test{} -f $PWD/squid.conf", cache.port));
    let requests = cache.send(2, "");
    cache.wait_for_lines("logs/access.log", REQUESTS);
    stop(server);
    check_squid_format(&cache, &requests);
}

#[test]
#[ignore = "needs Traffic Server; see scripts/server-tests"]
fn traffic_server() {
    let cache = Cache::new();
    let runroot = "prefix: /usr\nexec_prefix: /usr\nbindir: /usr/bin\nsbindir: /usr/sbin\nlibdir: /usr/lib/trafficserver
libexecdir: /usr/lib/trafficserver/modules\nincludedir: /usr/include\nsysconfdir: HERE/etc\ndatadir: HERE/state
localstatedir: HERE/state\nruntimedir: HERE/state\ncachedir: HERE/state\nlogdir: HERE/logs\n";
    cache.configure("runroot.yaml", runroot);
    cache
        .sandbox
        .ok("cp -r /etc/trafficserver etc; sed -i 's/mode: binary/mode: ascii/' etc/logging.yaml");
    let records = [
        "http.server_ports STRING LISTEN:ip-in=127.0.0.1",
        "admin.user_id STRING trafficserver",
        "dns.nameservers STRING 127.0.0.1",
        "dns.resolv_conf STRING NULL",
        "http.wait_for_cache INT 1",
        "log.max_secs_per_buffer INT 1",
        "log.periodic_tasks_interval INT 1",
        "log.max_space_mb_headroom INT 10",
        "crash_log_helper STRING NULL",
    ];
    cache.configure(
        "etc/records.config",
        &records.map(|record| format!("CONFIG proxy.config.{record}\n")).concat(),
    );
    cache.configure("etc/remap.config", "map / http://127.0.0.1:ORIGIN/\n");
    cache.configure("etc/storage.config", "HERE/state 256M\n");
    let server = cache.start("traffic_server --run-root=$PWD/runroot.yaml");
    // It maps every host to the origin's before it looks in its cache, and logs that.
    let requests = cache.send(1, "");
    cache.wait_for_lines("logs/squid.log", REQUESTS);
    stop(server);
    check_squid_format(&cache, &requests);
}
