//! What can go wrong with a file or a store, as a type that callers can decide on.

use std::error::Error;
use std::io;

use rustix::io::Errno;

/// A failure, and the file or folder that it concerns.
///
/// It never holds a secret, or the body of a store's reply, which can echo one.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct StoreError {
    pub place: String,
    pub cause: Cause,
}

/// Why an operation failed. An `answer` is a store's status and error code, as `403 AccessDenied`.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("no such file or folder")]
    NotFound,
    /// The file is not the one that was listed.
    #[error("it changed while the job ran")]
    Changed,
    /// A setting, or a key in the keys file, is missing or cannot be used.
    #[error("{0}")]
    Setup(String),
    #[error("the store answered {answer}; check the credentials")]
    CredentialsRefused { answer: String },
    #[error("the session token has expired; renew the credentials")]
    TokenExpired,
    /// The store or the file system knows who is asking, and does not allow it.
    #[error("{0}")]
    AccessDenied(String),
    #[error("the bucket is in another region; set AWS_REGION, or S3_ENDPOINT, to the bucket's own")]
    WrongRegion,
    #[error("no such bucket")]
    NoSuchBucket,
    #[error("it is archived, in Glacier or a like storage class; restore it first")]
    Archived,
    #[error(
        "the store sends all of it when asked for a part, as one does when it unpacks an object; \
         give the object `Cache-Control: no-transform`, or remove its Content-Encoding"
    )]
    RangeIgnored,
    #[error("key {index} is not its key")]
    WrongKey { index: u64 },
    #[error("it is encrypted, so its name must end in .keyN")]
    KeyRequired,
    #[error(
        "the bucket refuses uploads that are encrypted with your own key (SSE-C), as AWS does by \
         default; allow SSE-C in the bucket's encryption settings and policy, or set \
         S3_OUTPUT_KEY_INDEX=none to write without your key"
    )]
    EncryptionRefused,
    #[error(
        "the store has no conditional writes (If-None-Match and If-Match), so two runs could write to one \
         folder at once; write the run to a disk, and copy it there"
    )]
    NoConditionalWrites,
    /// The store stayed unreachable, stalled or overloaded for as long as it was tried.
    #[error("{last_failure}; gave up after {tries} tries in {seconds} s")]
    Unavailable { last_failure: String, tries: u32, seconds: u64 },
    /// The store refused the request for a reason that has no variant of its own.
    #[error("the store answered {answer}")]
    Refused { answer: String },
    #[error("too many files are open; raise the limit with ulimit -n")]
    OutOfFileHandles,
    /// Any other error of the operating system, such as a full disk.
    #[error("{0}")]
    Io(io::Error),
    /// A commit failed, and so did its rollback.
    #[error(
        "{cause}; the old files could not be put back ({rollback}), so the folder may hold \
         _incomplete until the job is run again"
    )]
    RollbackFailed { cause: Box<Cause>, rollback: Box<StoreError> },
    /// A caller read the file, and found its content wrong.
    #[error("{0}")]
    Invalid(Box<dyn Error + Send + Sync>),
    #[error("{0}")]
    Other(String),
}

impl Cause {
    pub fn at(self, place: &impl ToString) -> StoreError {
        StoreError { place: place.to_string(), cause: self }
    }

    pub fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }

    /// Whether the file itself is gone, or has changed since it was listed.
    ///
    /// Only then may a job leave it out: any other cause can strike a good file.
    pub fn is_file_fault(&self) -> bool {
        match self {
            Self::NotFound | Self::Changed => true,
            Self::Setup(_)
            | Self::CredentialsRefused { .. }
            | Self::TokenExpired
            | Self::AccessDenied(_)
            | Self::WrongRegion
            | Self::NoSuchBucket
            | Self::Archived
            | Self::RangeIgnored
            | Self::WrongKey { .. }
            | Self::KeyRequired
            | Self::EncryptionRefused
            | Self::NoConditionalWrites
            | Self::Unavailable { .. }
            | Self::Refused { .. }
            | Self::OutOfFileHandles
            | Self::Io(_)
            | Self::RollbackFailed { .. }
            | Self::Invalid(_)
            | Self::Other(_) => false,
        }
    }
}

/// Unwraps the cause that a reader of this crate put in the error, or else classifies the error.
impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        let error = match error.downcast::<Self>() {
            Ok(cause) => return cause,
            Err(error) => error,
        };
        if is_out_of_file_handles(&error) {
            return Self::OutOfFileHandles;
        }
        match error.kind() {
            io::ErrorKind::NotFound => Self::NotFound,
            io::ErrorKind::PermissionDenied => Self::AccessDenied(error.to_string()),
            _ => Self::Io(error),
        }
    }
}

pub(crate) fn is_out_of_file_handles(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

/// Adds the place to a result's error.
pub(crate) trait At<T> {
    fn at(self, place: &impl ToString) -> Result<T, StoreError>;
}

impl<T, E: Into<Cause>> At<T> for Result<T, E> {
    fn at(self, place: &impl ToString) -> Result<T, StoreError> {
        self.map_err(|error| error.into().at(place))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause_of(errno: Errno) -> Cause {
        io::Error::from(errno).into()
    }

    #[test]
    fn of_the_systems_errors_only_a_missing_file_is_a_file_fault() {
        assert!(cause_of(Errno::NOENT).is_file_fault());
        for errno in [Errno::ACCESS, Errno::MFILE, Errno::NOMEM, Errno::IO, Errno::STALE] {
            assert!(!cause_of(errno).is_file_fault(), "{errno}");
        }
        assert!(matches!(cause_of(Errno::ACCESS), Cause::AccessDenied(_)));
        assert!(matches!(cause_of(Errno::NFILE), Cause::OutOfFileHandles));
    }

    #[test]
    fn a_wrapped_cause_outranks_the_kind_of_its_wrapper() {
        let wrapped = io::Error::new(io::ErrorKind::NotFound, Cause::NoSuchBucket);
        assert!(matches!(Cause::from(wrapped), Cause::NoSuchBucket));
    }
}
