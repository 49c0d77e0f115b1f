//! Real cache servers on loopback, in front of an origin of ours. Each logs into `logs`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use rustix::process::Signal;

use super::{Process, Sandbox, eventually, origin};

pub const NGINX_LAYOUT: &str = r#"log_format full '$msec $host "$request" $status $body_bytes_sent '
    '$upstream_cache_status "$sent_http_content_range"';"#;

pub struct Cache {
    pub sandbox: Sandbox,
    pub port: u16,
    origin: u16,
    /// A query of only this parameter is no part of the key, in nginx and Varnish.
    pub ignored: Option<&'static str>,
}

impl Cache {
    pub fn new() -> Self {
        Self::in_front_of(origin::start())
    }

    pub fn in_front_of(origin: u16) -> Self {
        let sandbox = Sandbox::new();
        // The servers drop their privileges.
        sandbox.ok("mkdir logs state; chmod 755 .; chmod 777 logs state");
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self { sandbox, port, origin, ignored: None }
    }

    pub fn connect(&self) -> Client {
        Client(BufReader::new(TcpStream::connect(("127.0.0.1", self.port)).unwrap()))
    }

    /// Writes a config, with `HERE`, `LISTEN` and `ORIGIN` filled in.
    fn configure(&self, name: &str, text: &str) {
        let text = text.replace("HERE/", &self.sandbox.path("").display().to_string());
        let text = text.replace("LISTEN", &self.port.to_string());
        self.sandbox.write(name, text.replace("ORIGIN", &self.origin.to_string()));
    }

    fn start(&self, line: &str) -> Server {
        let mut server = Server(self.sandbox.start(&format!("env PATH=$PATH:/usr/sbin {line}")));
        eventually("the cache listens", || {
            assert!(!server.0.has_ended(), "{}", server.0.log());
            TcpStream::connect(("127.0.0.1", self.port)).ok()
        });
        server
    }

    pub fn wait_for_lines(&self, log: &str, count: usize) {
        let lines =
            || Some(std::fs::read_to_string(self.sandbox.path(log)).ok()?.matches("GET ").count());
        eventually("every request is logged", || lines().filter(|lines| *lines >= count));
    }

    /// It also logs to `state/full.log`, as [`NGINX_LAYOUT`].
    pub fn nginx(&self, mib: u64, min_uses: u64) -> Server {
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path HERE/state/{kind};"));
        let without_ignored =
            self.ignored.map_or_else(String::new, |name| format!(r"~^(.*)\?{name}=[^&]*$ $1;"));
        let config = format!(
            "daemon off; pid HERE/state/pid; error_log HERE/logs/error.log notice; events {{}}
             http {{
               {}
               {NGINX_LAYOUT}
               access_log HERE/logs/access.log; access_log HERE/state/full.log full;
               keepalive_requests 1000000;
               proxy_cache_path HERE/state/cache keys_zone=zone:16m max_size={mib}m inactive=1d manager_files=100000;
               proxy_cache_min_uses {min_uses};
               map $request_uri $key {{ {without_ignored} default $request_uri; }}
               server {{
                 listen 127.0.0.1:LISTEN;
                 location / {{ proxy_pass http://127.0.0.1:ORIGIN; proxy_cache zone; proxy_cache_key $host$key; }}
               }}
             }}",
            temporary.concat()
        );
        self.configure("nginx.conf", &config);
        self.start("nginx -e stderr -c $PWD/nginx.conf")
    }

    /// A test squeezes hours into seconds, so every hit must move its object. The log stays in
    /// shared memory until [`Cache::save_varnish_log`].
    pub fn varnish(&self, mib: u64) -> Server {
        let rule = |name| format!(r#"set req.url = regsub(req.url, "\?{name}=[^&]*$", "");"#);
        let config = format!(
            r#"vcl 4.1; backend origin {{ .host = "127.0.0.1"; .port = "ORIGIN"; }} sub vcl_recv {{ {} }}"#,
            self.ignored.map_or_else(String::new, rule)
        );
        self.configure("default.vcl", &config);
        let port = self.port;
        self.start(&format!(
            "varnishd -F -j none -T none -n $PWD/state -a 127.0.0.1:{port} -f $PWD/default.vcl \
             -s malloc,{mib}m -p lru_interval=0 -p nuke_limit=10000 -p vsl_space=400m"
        ))
    }

    pub fn save_varnish_log(&self, flags: &str, requests: usize) {
        eventually("every request is logged", || {
            self.sandbox.ok(&format!("varnishncsa -n $PWD/state -d {flags} >logs/varnishncsa.log"));
            (self.sandbox.read("logs/varnishncsa.log").lines().count() == requests).then_some(())
        });
    }

    pub fn squid(&self) -> Server {
        self.configure(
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
        self.start(&format!("squid -N -n test{} -f $PWD/squid.conf", self.port))
    }

    /// It maps every host to the origin's before it looks in its cache, and logs that.
    pub fn traffic_server(&self, mib: u64) -> Server {
        let runroot = "prefix: /usr\nexec_prefix: /usr\nbindir: /usr/bin\nsbindir: /usr/sbin\nlibdir: /usr/lib/trafficserver
libexecdir: /usr/lib/trafficserver/modules\nincludedir: /usr/include\nsysconfdir: HERE/etc\ndatadir: HERE/state
localstatedir: HERE/state\nruntimedir: HERE/state\ncachedir: HERE/state\nlogdir: HERE/logs\n";
        self.configure("runroot.yaml", runroot);
        self.sandbox.ok(
            "cp -r /etc/trafficserver etc; sed -i 's/mode: binary/mode: ascii/' etc/logging.yaml",
        );
        let records = [
            "http.server_ports STRING LISTEN:ip-in=127.0.0.1",
            "admin.user_id STRING trafficserver",
            "dns.nameservers STRING 127.0.0.1",
            "dns.resolv_conf STRING NULL",
            "http.wait_for_cache INT 1",
            "cache.ram_cache.size INT 0",
            "log.max_secs_per_buffer INT 1",
            "log.periodic_tasks_interval INT 1",
            "log.max_space_mb_headroom INT 10",
            "crash_log_helper STRING NULL",
        ];
        self.configure(
            "etc/records.config",
            &records.map(|record| format!("CONFIG proxy.config.{record}\n")).concat(),
        );
        self.configure("etc/remap.config", "map / http://127.0.0.1:ORIGIN/\n");
        self.configure("etc/storage.config", &format!("HERE/state {mib}M\n"));
        self.start("traffic_server --run-root=$PWD/runroot.yaml")
    }
}

/// One connection, with one request at a time.
pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn get(&mut self, target: &str, size: usize) {
        let request = format!("GET {target} HTTP/1.1\r\nHost: h.example\r\n\r\n");
        self.0.get_ref().write_all(request.as_bytes()).unwrap();
        let lines = (&mut self.0).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        assert!(head[0].contains(" 200 "), "{head:?}");
        self.0.read_exact(&mut vec![0; size]).unwrap();
    }
}

/// It is asked to stop when it is dropped, since a kill would leave its workers running.
pub struct Server(Process);

impl Drop for Server {
    fn drop(&mut self) {
        if !self.0.has_ended() {
            self.0.signal(Signal::TERM);
            self.0.wait();
        }
    }
}
