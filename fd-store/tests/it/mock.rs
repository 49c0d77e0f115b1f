//! A small S3 server on loopback: one bucket, TLS, SSE-C, and refusals on demand.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::{fs, thread};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fd_settings::Settings;
use fd_store::{Location, Storage, StorageSettings, checksum};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tempfile::TempDir;

/// Every error's body has this in it, as if the store had echoed a header.
pub const ECHO: &str = "ECHOED-SECRET";

pub fn key(index: u8) -> String {
    STANDARD.encode([index; 32])
}

pub fn in_bucket(key: &str) -> Location {
    format!("s3://bucket/{key}").parse().unwrap()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub content: Vec<u8>,
    pub key: Option<String>,
}

impl Object {
    fn e_tag(&self) -> String {
        checksum(&self.content)
    }
}

pub type Objects = BTreeMap<String, Object>;

pub struct Request {
    /// `GET`, `HEAD`, `PUT`, `DELETE` or `LIST`.
    pub verb: String,
    /// The object's name, or the prefix to list.
    pub name: String,
    pub body: Vec<u8>,
    headers: HashMap<String, String>,
}

impl Request {
    pub fn key(&self) -> Option<&String> {
        self.headers.get("x-amz-server-side-encryption-customer-key")
    }
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: String::new(), body: body.into() }
    }

    pub fn error(status: u16, code: &str, message: &str) -> Self {
        let fields = format!("<Code>{code}</Code><Message>{message}</Message><Id>{ECHO}</Id>");
        Self::new(status, format!(r#"<?xml version="1.0"?><Error>{fields}</Error>"#))
    }

    pub fn denied() -> Self {
        Self::error(403, "AccessDenied", "Access Denied.")
    }

    fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }
}

type Fault = Box<dyn FnMut(&Request) -> Option<Reply> + Send>;

#[derive(Default)]
pub struct State {
    pub objects: Objects,
    /// The objects after each write or delete, which is what a kill at that moment would leave.
    pub history: Vec<Objects>,
    pub conditions: Conditions,
    fault: Option<Fault>,
}

/// What a store makes of `If-Match` and `If-None-Match`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Conditions {
    /// As Ceph does.
    #[default]
    WithoutQuotes,
    WithQuotes,
    Ignored,
    NotImplemented,
    NeverMatch,
}

pub struct Mock {
    state: Arc<Mutex<State>>,
    endpoint: String,
    files: TempDir,
}

impl Mock {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("https://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::default());
        let shared = state.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                socket.set_nodelay(true).unwrap();
                let state = shared.clone();
                let tls = ServerConnection::new(TLS.server.clone()).unwrap();
                thread::spawn(move || serve(StreamOwned::new(tls, socket), &state));
            }
        });
        let files = tempfile::tempdir().unwrap();
        fs::write(files.path().join("ca.crt"), &TLS.authority).unwrap();
        let keys = format!(r#"{{"1": "{}", "2": "{}"}}"#, key(1), key(2));
        fs::write(files.path().join("keys.json"), keys).unwrap();
        Self { state, endpoint, files }
    }

    /// Those of a client that has keys 1 and 2, and writes with the first.
    pub fn settings(&self) -> [(&'static str, String); 7] {
        let path = |name| self.files.path().join(name).display().to_string();
        [
            ("s3-endpoint", self.endpoint.clone()),
            ("s3-region", "us-east-1".into()),
            ("s3-access-key", "made-up".into()),
            ("s3-secret-key", "made-up".into()),
            ("s3-stall-seconds", "1".into()),
            ("s3-ca-bundle", path("ca.crt")),
            ("keys-file", path("keys.json")),
        ]
    }

    pub fn storage(&self) -> Storage {
        let settings = self.settings();
        let pairs = settings.iter().map(|(name, value)| (*name, value.as_str()));
        Storage::new(StorageSettings::from_pairs(pairs).unwrap())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn put(&self, name: &str, content: &str, key_index: Option<u8>) {
        let object = Object { content: content.into(), key: key_index.map(key) };
        self.state().objects.insert(name.into(), object);
    }

    /// From here on, a request gets the reply that `fault` gives for it, if any.
    pub fn fail(&self, fault: impl FnMut(&Request) -> Option<Reply> + Send + 'static) {
        self.state().fault = Some(Box::new(fault));
    }
}

fn serve(stream: impl io::Read + Write, state: &Mutex<State>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let request = read_request(&mut stream)?;
        let Reply { status, headers, body } = state.lock().unwrap().answer(&request);
        let length = body.len();
        let head = format!("HTTP/1.1 {status} X\r\nContent-Length: {length}\r\n{headers}\r\n");
        let body = if request.verb == "HEAD" { &[] } else { &body[..] };
        stream.get_mut().write_all(&[head.as_bytes(), body].concat()).ok()?;
        stream.get_mut().flush().ok()?;
    }
}

fn read_request(stream: &mut impl BufRead) -> Option<Request> {
    let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let header = |line: String| line.split_once(": ").map(|(a, b)| (a.into(), b.into()));
    let headers: HashMap<String, String> = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |text| text.parse().unwrap())];
    stream.read_exact(&mut body).ok()?;

    let mut words = first.split(' ');
    let method = words.next()?;
    let url = url::Url::parse(&format!("https://127.0.0.1{}", words.next()?)).ok()?;
    let prefix = url.query_pairs().find(|(name, _)| name == "prefix");
    let (verb, name) = match (method, prefix) {
        (_, Some((_, prefix))) => ("LIST", prefix.into_owned()),
        ("POST", None) => {
            let (_, rest) = str::from_utf8(&body).ok()?.split_once("<Key>")?;
            ("DELETE", rest.split_once('<')?.0.into())
        }
        (_, None) => (method, url.path().strip_prefix("/bucket/")?.into()),
    };
    Some(Request { verb: verb.into(), name, body, headers })
}

impl State {
    fn answer(&mut self, request: &Request) -> Reply {
        if let Some(reply) = self.fault.as_mut().and_then(|fault| fault(request)) {
            return reply;
        }
        let reply = match request.verb.as_str() {
            "LIST" => return self.list(&request.name),
            "GET" | "HEAD" => return self.get(request),
            "PUT" => self.put(request),
            _ => {
                self.objects.remove(&request.name);
                Reply::new(200, "<DeleteResult><Deleted><Key>x</Key></Deleted></DeleteResult>")
            }
        };
        self.history.push(self.objects.clone());
        reply
    }

    fn list(&self, prefix: &str) -> Reply {
        let mut entries = String::new();
        for (name, object) in self.objects.iter().filter(|(name, _)| name.starts_with(prefix)) {
            entries += &format!(
                "<Contents><Key>{name}</Key><Size>{}</Size><ETag>\"{}\"</ETag>\
                 <LastModified>2026-01-01T00:00:00Z</LastModified></Contents>",
                object.content.len(),
                object.e_tag()
            );
        }
        Reply::new(200, format!("<ListBucketResult>{entries}</ListBucketResult>"))
    }

    /// A wrong key is refused as MinIO refuses it, with no word of encryption.
    fn get(&self, request: &Request) -> Reply {
        let Some(object) = self.objects.get(&request.name) else {
            return Reply::error(404, "NoSuchKey", "The specified key does not exist.");
        };
        if object.key.is_some() && request.key().is_none() {
            let message = "The object was stored using a form of Server Side Encryption.";
            return Reply::error(400, "InvalidRequest", message);
        }
        if object.key.as_ref() != request.key() {
            return Reply::denied();
        }
        let size = object.content.len();
        let reply = match request.headers.get("range") {
            None => Reply::new(200, object.content.clone()),
            Some(range) => {
                let (first, last) = range.trim_start_matches("bytes=").split_once('-').unwrap();
                let first: usize = first.parse().unwrap();
                let last = last.parse::<usize>().unwrap().min(size - 1);
                Reply::new(206, &object.content[first..=last])
                    .with_header("Content-Range", &format!("bytes {first}-{last}/{size}"))
            }
        };
        reply.with_header("ETag", &object.e_tag())
    }

    fn put(&mut self, request: &Request) -> Reply {
        let current = self.objects.get(&request.name).map(Object::e_tag);
        let must_be_new = request.headers.contains_key("if-none-match");
        let must_match = request.headers.get("if-match");
        let is_met = match self.conditions {
            _ if !must_be_new && must_match.is_none() => true,
            Conditions::WithoutQuotes => must_match == current.as_ref(),
            Conditions::WithQuotes => {
                must_match == current.map(|tag| format!("\"{tag}\"")).as_ref()
            }
            Conditions::Ignored => true,
            Conditions::NotImplemented => return Reply::error(501, "NotImplemented", ""),
            Conditions::NeverMatch => must_be_new && current.is_none(),
        };
        if !is_met {
            return Reply::error(412, "PreconditionFailed", "");
        }
        let object = Object { content: request.body.clone(), key: request.key().cloned() };
        let reply = Reply::new(200, "").with_header("ETag", &object.e_tag());
        self.objects.insert(request.name.clone(), object);
        reply
    }
}

struct Tls {
    authority: Vec<u8>,
    server: Arc<ServerConfig>,
}

/// Keys never go over plain HTTP, so the server needs a certificate.
static TLS: LazyLock<Tls> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    for arguments in [
        "-subj /CN=test-ca -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.crt",
        "-subj /CN=mock -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
         -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt",
    ] {
        let made = Command::new("openssl")
            .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(' '))
            .args(arguments.split(' '))
            .current_dir(&folder)
            .output();
        assert!(made.expect("openssl is installed").status.success());
    }
    let certificate = CertificateDer::from_pem_file(folder.path().join("tls.crt")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.path().join("tls.key")).unwrap();
    #[expect(deprecated, reason = "only one provider is built in")]
    let provider = rustls::crypto::ring::default_provider();
    let server = ServerConfig::builder_with_provider(provider.into());
    let server = server.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let server = server.with_single_cert(vec![certificate], key).unwrap();
    Tls { authority: fs::read(folder.path().join("ca.crt")).unwrap(), server: server.into() }
});
