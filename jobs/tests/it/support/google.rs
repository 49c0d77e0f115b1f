//! A mock of one bucket in Google Cloud Storage's XML API, on loopback.
//!
//! It follows Google's pages on transcoding, preconditions and quotas. That a packed object comes in
//! chunks, with no length, is from a report to object_store about the real service.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::get;
use flate2::read::MultiGzDecoder;
use itertools::Itertools;
use md5::{Digest, Md5};
use tokio::runtime::Runtime;

use super::Sandbox;

/// Every listing of a test then has several pages.
const NAMES_IN_A_PAGE: usize = 3;
const MIN_TIME_BETWEEN_WRITES: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    None,
    Gzip,
    /// Google unpacks it for any client, as it does when the content type is a packed one too.
    AlwaysUnpacked,
}

struct Object {
    content: Vec<u8>,
    encoding: Encoding,
    generation: u64,
    written: Instant,
}

impl Object {
    fn new(content: Vec<u8>, encoding: Encoding) -> Self {
        Self {
            content,
            encoding,
            generation: rand::random::<u32>().into(),
            written: Instant::now(),
        }
    }

    fn e_tag(&self) -> String {
        format!("\"{}\"", hex::encode(Md5::digest(&self.content)))
    }
}

type Objects = Arc<Mutex<BTreeMap<String, Object>>>;

pub struct Google {
    objects: Objects,
    _server: Runtime,
}

impl Google {
    /// Its bucket is `gs://logs`. The sandbox gets its address, and a made-up service account.
    pub fn start(sandbox: &mut Sandbox) -> Self {
        let objects = Objects::default();
        let routes = Router::new()
            .route("/logs", get(list))
            .route("/logs/{*name}", get(download).put(upload).delete(delete))
            .fallback(async || error(404, "NoSuchBucket"))
            .layer(from_fn(authenticate))
            .layer(DefaultBodyLimit::disable())
            .with_state(objects.clone());
        let server = Runtime::new().unwrap();
        let listener = server.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        sandbox.set("GCS_ENDPOINT", format!("http://{}", listener.local_addr().unwrap()));
        server.spawn(axum::serve(listener, routes).into_future());

        let account = serde_json::json!({
            "type": "service_account",
            "client_email": "made-up@project.example",
            "private_key_id": "made-up",
            "private_key": sandbox.ok("openssl genpkey -algorithm RSA").out,
        });
        sandbox.write("account.json", account.to_string());
        sandbox.set("GOOGLE_APPLICATION_CREDENTIALS", "account.json");
        Self { objects, _server: server }
    }

    pub fn put(&self, name: &str, content: Vec<u8>, encoding: Encoding) {
        self.objects.lock().unwrap().insert(name.into(), Object::new(content, encoding));
    }

    pub fn get(&self, name: &str) -> Option<Vec<u8>> {
        self.objects.lock().unwrap().get(name).map(|object| object.content.clone())
    }
}

fn error(status: u16, code: &str) -> Response {
    let body = format!("<?xml version='1.0' encoding='UTF-8'?><Error><Code>{code}</Code></Error>");
    Response::builder().status(status).body(body.into()).unwrap()
}

async fn authenticate(request: Request, next: Next) -> Response {
    let token = request.headers().get("authorization").map(|value| value.to_str().unwrap());
    if token.is_some_and(|token| token.starts_with("Bearer ") && token.split('.').count() == 3) {
        return next.run(request).await;
    }
    error(401, "AuthenticationRequired")
}

async fn list(
    State(objects): State<Objects>,
    Query(query): Query<HashMap<String, String>>,
) -> String {
    let objects = objects.lock().unwrap();
    let prefix = query.get("prefix").map_or("", String::as_str);
    let is_listed = |name: &String| {
        let is_deep = |rest: &str| query.contains_key("delimiter") && rest.contains('/');
        name.strip_prefix(prefix).is_some_and(|rest| !is_deep(rest))
            && Some(name) > query.get("continuation-token")
    };
    let page =
        objects.iter().filter(|(name, _)| is_listed(name)).take(NAMES_IN_A_PAGE).collect_vec();
    let entry = |(name, object): &(&String, &Object)| {
        format!(
            "<Contents><Key>{name}</Key><Size>{}</Size><ETag>{}</ETag>\
             <LastModified>2026-01-01T00:00:00.000Z</LastModified></Contents>",
            object.content.len(),
            object.e_tag()
        )
    };
    let next = page
        .get(NAMES_IN_A_PAGE - 1)
        .map(|(name, _)| format!("<NextContinuationToken>{name}</NextContinuationToken>"));
    format!(
        "<ListBucketResult>{}{}</ListBucketResult>",
        next.unwrap_or_default(),
        page.iter().map(entry).join("")
    )
}

async fn download(
    State(objects): State<Objects>,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Response {
    let objects = objects.lock().unwrap();
    let Some(object) = objects.get(&name) else { return error(404, "NoSuchKey") };
    let in_chunks =
        |bytes: Vec<u8>| Body::from_stream(futures::stream::iter([std::io::Result::Ok(bytes)]));
    let size = object.content.len();
    let mut reply = Response::builder()
        .header("last-modified", "Thu, 01 Jan 2026 00:00:00 GMT")
        .header("x-goog-generation", object.generation)
        .header("x-goog-stored-content-length", size);
    let takes_gzip = headers.get("accept-encoding").is_some_and(|value| value == "gzip");
    if object.encoding == Encoding::AlwaysUnpacked
        || object.encoding == Encoding::Gzip && !takes_gzip
    {
        let mut unpacked = Vec::new();
        MultiGzDecoder::new(&object.content[..]).read_to_end(&mut unpacked).unwrap();
        return reply.body(in_chunks(unpacked)).unwrap();
    }
    reply = reply.header("etag", object.e_tag());
    let mut content = &object.content[..];
    if let Some(range) = headers.get("range") {
        let ends = range.to_str().unwrap().trim_start_matches("bytes=").split('-');
        let (first, last): (usize, usize) =
            ends.map(|end| end.parse().unwrap()).collect_tuple().unwrap();
        let last = last.min(size - 1);
        content = &content[first..=last];
        reply = reply.status(206).header("content-range", format!("bytes {first}-{last}/{size}"));
    }
    if object.encoding == Encoding::Gzip {
        return reply.header("content-encoding", "gzip").body(in_chunks(content.into())).unwrap();
    }
    reply.body(content.to_vec().into()).unwrap()
}

/// It has no use for `If-Match` and `If-None-Match`, which Google takes only on a read.
async fn upload(
    State(objects): State<Objects>,
    Path(name): Path<String>,
    headers: HeaderMap,
    content: Bytes,
) -> Response {
    let mut objects = objects.lock().unwrap();
    let old = objects.get(&name);
    let generation = old.map_or(0, |old| old.generation).to_string();
    if headers.get("x-goog-if-generation-match").is_some_and(|expected| *expected != generation) {
        return error(412, "PreconditionFailed");
    }
    if old.is_some_and(|old| old.written.elapsed() < MIN_TIME_BETWEEN_WRITES) {
        return error(429, "SlowDown");
    }
    let object = Object::new(content.into(), Encoding::None);
    let reply = Response::builder()
        .header("etag", object.e_tag())
        .header("x-goog-generation", object.generation);
    objects.insert(name, object);
    reply.body(Body::empty()).unwrap()
}

async fn delete(State(objects): State<Objects>, Path(name): Path<String>) -> Response {
    match objects.lock().unwrap().remove(&name) {
        Some(_) => Response::builder().status(StatusCode::NO_CONTENT).body(Body::empty()).unwrap(),
        None => error(404, "NoSuchKey"),
    }
}
