//! When a request is tried again, and what is said when it is not.
//!
//! The client's own retries are off: they do not notice a stall, or a listing that is cut short.

use std::error::Error as _;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use object_store::Error;
use object_store::client::{HttpError, HttpErrorKind};
use tokio::runtime::{Builder, Runtime};

use crate::Cause;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A server that takes no connection is more often a wrong setting than an outage.
const LONGEST_UNREACHABLE: Duration = Duration::from_secs(10);
const FEWEST_TRIES: u32 = 8;

pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .thread_name("s3")
        .enable_all()
        .build()
        .expect("threads can be started")
});

pub(super) fn wait_for<T: Send + 'static>(
    work: impl Future<Output = Result<T, Cause>> + Send + 'static,
) -> Result<T, Cause> {
    let (send, receive) = std::sync::mpsc::channel();
    RUNTIME.spawn(async move { send.send(work.await).is_ok() });
    receive.recv().map_err(Cause::other)?
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Patience {
    pub(super) stall: Duration,
    key: Option<u64>,
}

impl Patience {
    pub(super) fn new(stall: Duration) -> Self {
        Self { stall, key: None }
    }

    pub(super) fn with_key(self, key: Option<u64>) -> Self {
        Self { key, ..self }
    }

    pub(super) fn plus(self, more: Duration) -> Self {
        Self { stall: self.stall + more, ..self }
    }

    pub(super) async fn retry<T, F: Future<Output = Result<T, Error>>>(
        self,
        request: impl Fn() -> F,
    ) -> Result<T, Cause> {
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        let mut tries = 0;
        loop {
            let (cause, limit) = match tokio::time::timeout(self.stall, request()).await {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(error)) => self.judge(&error)?,
                Err(_) => (
                    format!("the store sent nothing for {} s", self.stall.as_secs()),
                    self.stall * 4,
                ),
            };
            tries += 1;
            let waited = start.elapsed();
            if waited > limit && (tries >= FEWEST_TRIES || waited > Duration::from_secs(60)) {
                return Err(Cause::Other(format!(
                    "{cause}; gave up after {tries} tries in {} s",
                    waited.as_secs()
                )));
            }
            tracing::debug!(tries, "trying an S3 request again: {cause}");
            // Spread out, so that tasks that were refused together do not return together.
            let jitter = 0.5 + (RandomState::new().hash_one(tries) % 512) as f64 / 1024.0;
            tokio::time::sleep(pause.mul_f64(jitter)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// The cause and how long to keep trying, or the error if trying is of no use.
    fn judge(self, error: &Error) -> Result<(String, Duration), Cause> {
        let chain = || std::iter::successors(error.source(), |error| (*error).source());
        if let Some(http) = chain().find_map(|error| error.downcast_ref::<HttpError>()) {
            let cause = chain().last().map_or_else(String::new, ToString::to_string);
            return match http.kind() {
                _ if cause.contains("certificate") => {
                    Err(Cause::Setup(format!("{cause}; for a private CA, set AWS_CA_BUNDLE")))
                }
                HttpErrorKind::Connect => {
                    Ok((format!("cannot connect to the store: {cause}"), LONGEST_UNREACHABLE))
                }
                _ => Ok((format!("the connection broke: {cause}"), self.stall * 4)),
            };
        }
        // The reply's body is never shown: some stores echo the request's headers, key and all.
        let text = error.to_string();
        let Some((_, reply)) = text.split_once("status code: ") else {
            return Err(match error {
                Error::NotFound { .. } => Cause::NotFound,
                Error::Precondition { .. } | Error::AlreadyExists { .. } => Cause::Changed,
                Error::InvalidPath { source } => {
                    Cause::Other(format!("rename or avoid this key: {source}"))
                }
                _ => Cause::Other(text.split('<').next().unwrap_or_default().to_owned()),
            });
        };
        let status: u16 = reply.get(..3).and_then(|digits| digits.parse().ok()).unwrap_or(0);
        let code = reply
            .split_once("<Code>")
            .and_then(|(_, rest)| rest.split(|c: char| !c.is_alphanumeric()).next());
        let answer = format!(
            "the store answered {status}{}",
            code.map_or(String::new(), |code| format!(" {code}"))
        );
        match (status, code, self.key) {
            (408 | 429 | 500 | 502..=504, ..) | (_, Some("RequestTimeout"), _) => {
                Ok((answer, self.stall * 4))
            }
            (_, Some("NoSuchBucket"), _) => Err(Cause::other("no such bucket")),
            (404, ..) => Err(Cause::NotFound),
            (304 | 409 | 412 | 416, ..) => Err(Cause::Changed),
            (_, Some("InvalidAccessKeyId" | "SignatureDoesNotMatch"), _) => {
                Err(Cause::Setup(format!("{answer}; check the credentials")))
            }
            (400 | 403, _, Some(index)) => Err(Cause::Other(format!(
                "{answer}; key {index} is not its key, or the credentials may not use it"
            ))),
            (400, _, None) => Err(Cause::Other(format!(
                "{answer}; if it is encrypted, its name must end in .keyN"
            ))),
            _ => Err(Cause::Other(answer)),
        }
    }
}
