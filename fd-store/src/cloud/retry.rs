//! When a request is tried again, and when it is given up.
//!
//! The client's own retries are off: they notice neither a stall nor a listing that is cut short.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use object_store::Error;
use object_store::client::{HttpError, HttpErrorKind};

use super::answer::{Answer, Operation, sources};
use super::as_stored::RangeIgnored;
use crate::error::{Cause, is_out_of_file_handles};

const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// A request is given up after this many stall timeouts without progress.
const MAX_STALLS: u32 = 4;
/// A store that takes no connection is more often a wrong setting than an outage.
const MAX_TIME_UNREACHABLE: Duration = Duration::from_secs(10);
/// Even with a short stall timeout, a request gets this many tries, if they fit in the time below.
const MIN_TRIES: u32 = 8;
const MAX_TIME_FOR_MIN_TRIES: Duration = Duration::from_secs(60);

/// Exponential backoff with jitter, and a timeout on each try.
#[derive(Clone, Copy, Debug)]
pub(super) struct RetryPolicy {
    /// How long a try may wait for its next byte.
    pub(super) stall_timeout: Duration,
}

/// Why one try failed.
enum Failure {
    /// Another try would fail in the same way.
    Permanent(Cause),
    Unreachable(String),
    Transient(String),
}

impl RetryPolicy {
    pub(super) async fn run<T, F: Future<Output = Result<T, Error>>>(
        self,
        operation: Operation,
        request: impl Fn() -> F,
    ) -> Result<T, Cause> {
        let start = Instant::now();
        let mut backoff = FIRST_BACKOFF;
        let mut tries = 0;
        loop {
            let failure = match tokio::time::timeout(self.stall_timeout, request()).await {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(error)) => Failure::of(&error, operation),
                Err(_) => {
                    let seconds = self.stall_timeout.as_secs();
                    Failure::Transient(format!("the store sent nothing for {seconds} s"))
                }
            };
            let (last_failure, time_limit) = match failure {
                Failure::Permanent(cause) => return Err(cause),
                Failure::Unreachable(reason) => (reason, MAX_TIME_UNREACHABLE),
                Failure::Transient(reason) => (reason, self.stall_timeout * MAX_STALLS),
            };
            tries += 1;
            let waited = start.elapsed();
            let has_tried_enough = tries >= MIN_TRIES || waited > MAX_TIME_FOR_MIN_TRIES;
            if waited > time_limit && has_tried_enough {
                return Err(Cause::Unavailable { last_failure, tries, seconds: waited.as_secs() });
            }
            tracing::debug!(tries, "trying a request to the store again: {last_failure}");
            tokio::time::sleep(with_jitter(backoff)).await;
            backoff = MAX_BACKOFF.min(backoff * 2);
        }
    }
}

/// Between half and all of the pause, so that tasks refused together do not return together.
fn with_jitter(pause: Duration) -> Duration {
    let random = RandomState::new().hash_one(pause) as f64 / u64::MAX as f64;
    pause.mul_f64(0.5 + random / 2.0)
}

impl Failure {
    fn of(error: &Error, operation: Operation) -> Self {
        if let Some(http) = sources(error).find_map(|source| source.downcast_ref::<HttpError>()) {
            return Self::of_connection(error, http.kind());
        }
        match Answer::of(error) {
            Some(answer) if answer.is_transient() => {
                Self::Transient(format!("the store answered {answer}"))
            }
            Some(answer) => Self::Permanent(answer.cause(operation)),
            None => Self::Permanent(unexpected(error)),
        }
    }

    fn of_connection(error: &Error, kind: HttpErrorKind) -> Self {
        if sources(error).filter_map(|source| source.downcast_ref()).any(is_out_of_file_handles) {
            return Self::Permanent(Cause::OutOfFileHandles);
        }
        if sources(error).any(|source| source.is::<RangeIgnored>()) {
            return Self::Permanent(Cause::RangeIgnored);
        }
        let reason = sources(error).last().map(ToString::to_string).unwrap_or_default();
        // The TLS library's error type is not reachable from here, so its text has to do.
        if reason.contains("certificate") {
            Self::Permanent(Cause::Setup(format!("{reason}; for a private CA, set AWS_CA_BUNDLE")))
        } else if kind == HttpErrorKind::Connect {
            Self::Unreachable(format!("cannot connect to the store: {reason}"))
        } else {
            Self::Transient(format!("the connection broke: {reason}"))
        }
    }
}

/// Describes an error that is neither a refusal nor a fault of the connection.
fn unexpected(error: &Error) -> Cause {
    if let Error::InvalidPath { source } = error {
        return Cause::Other(format!("rename or avoid this key: {source}"));
    }
    // Only its first words are shown, since the rest may quote the reply.
    let text = sources(error).next().map(ToString::to_string).unwrap_or_default();
    let summary = text.split([':', '<', '"', '`']).next().unwrap_or_default();
    Cause::Other(format!("the request to the store failed: {summary}"))
}
