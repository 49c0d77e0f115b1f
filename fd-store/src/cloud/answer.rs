//! What a store's refusal means. This is the only code that looks at a reply's status and body.
//!
//! The codes are those of AWS's list of error responses, which MinIO, Ceph and Google follow, and of
//! Azure's.

use std::error::Error;
use std::fmt;

use crate::error::Cause;

/// The longest of AWS's codes has under 50 letters.
const MAX_CODE_LENGTH: usize = 50;

/// What was asked of the store, and with which SSE-C key.
#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    List,
    Read { key: Option<u64> },
    Write { key: Option<u64> },
    Delete,
}

/// All that is kept of a refusal. Its body is dropped, since some stores echo secrets in it.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Answer {
    status: u16,
    /// Such as `NoSuchKey`. The answer to a HEAD has no body and so no code; a proxy's has none.
    code: Option<String>,
    topic: Topic,
}

/// What the reply's message speaks of. Stores use the same few codes for many faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Topic {
    Encryption,
    Region,
    Other,
}

impl Answer {
    /// Returns `None` if the error is not a refusal.
    ///
    /// The types in which object_store keeps a reply are private, so this reads their text. It reads
    /// only the innermost error, since the outer ones also quote the object's name.
    pub(super) fn of(error: &object_store::Error) -> Option<Self> {
        Self::parse(&sources(error).last()?.to_string())
    }

    fn parse(text: &str) -> Option<Self> {
        if let Some(reply) = text.strip_prefix("Server returned non-2xx status code: ") {
            let status = reply.get(..3)?.parse().ok()?;
            let message = element(reply, "Message").unwrap_or_default();
            return Some(Self::new(status, element(reply, "Code"), message));
        }
        // AWS's 301 names no Location, and object_store then drops its body.
        if text.starts_with("Received redirect without LOCATION") {
            return Some(Self::new(301, Some("PermanentRedirect"), ""));
        }
        // A delete is sent as a batch, whose refusals come inside a 200.
        let code = || text.rsplit_once("(code: ")?.1.strip_suffix(')');
        if text.starts_with("DeleteObjects request failed for key ") {
            return Some(Self::new(200, code(), ""));
        }
        // Of a refusal in Azure's batch, object_store keeps only the status.
        text.strip_prefix("Bulk delete request failed for key ")?;
        let status = code()?.parse().ok()?;
        Some(Self::new(status, (status == 404).then_some("BlobNotFound"), ""))
    }

    fn new(status: u16, code: Option<&str>, message: &str) -> Self {
        let is_word = |code: &&str| {
            (1..=MAX_CODE_LENGTH).contains(&code.len())
                && code.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        let topic =
            if says(&["Side Encryption", "encryption param", "SSE-C", "MD5 hash of the key"]) {
                Topic::Encryption
            } else if says(&["region"]) {
                Topic::Region
            } else {
                Topic::Other
            };
        Self { status, code: code.filter(is_word).map(String::from), topic }
    }

    /// Whether the same request may succeed a little later.
    pub(super) fn is_transient(&self) -> bool {
        let code = self.code.as_deref().unwrap_or_default();
        matches!(self.status, 408 | 429 | 500 | 502..=504)
            || matches!(code, "RequestTimeout" | "OperationAborted" | "InternalError" | "SlowDown")
    }

    pub(super) fn cause(&self, operation: Operation) -> Cause {
        let known = self.cause_for_any_request().or_else(|| self.cause_for(operation));
        known.unwrap_or_else(|| {
            if self.status == 403 || self.code.as_deref() == Some("AccessDenied") {
                let cause = format!("the store answered {self}; the credentials may not do this");
                return Cause::AccessDenied(cause);
            }
            Cause::Refused { answer: self.to_string() }
        })
    }

    /// The codes that mean the same whatever was asked.
    fn cause_for_any_request(&self) -> Option<Cause> {
        Some(match self.code.as_deref()? {
            "NoSuchBucket" | "ContainerNotFound" => Cause::NoSuchBucket,
            "ExpiredToken" | "TokenRefreshRequired" => Cause::TokenExpired,
            "InvalidObjectState" | "BlobArchived" | "BlobBeingRehydrated" => Cause::Archived,
            "PermanentRedirect" | "IllegalLocationConstraintException" | "InvalidRegion" => {
                Cause::WrongRegion
            }
            "AuthorizationHeaderMalformed" if self.topic == Topic::Region => Cause::WrongRegion,
            "AuthorizationHeaderMalformed"
            | "AuthenticationFailed"
            | "AuthenticationRequired"
            | "InvalidAuthenticationInfo"
            | "InvalidAccessKeyId"
            | "InvalidToken"
            | "InvalidTokenId"
            | "SignatureDoesNotMatch" => Cause::CredentialsRefused { answer: self.to_string() },
            "RequestTimeTooSkewed" => {
                Cause::Setup("this machine's clock is too far from the store's; set it".into())
            }
            // These come as a 403, but are no matter of permissions.
            "QuotaExceeded" | "UserSuspended" => Cause::Refused { answer: self.to_string() },
            // These come as a 409 or a 412, but are no matter of versions.
            "BlobImmutableDueToLegalHold" | "BlobImmutableDueToPolicy" | "LeaseIdMissing" => {
                Cause::Refused { answer: self.to_string() }
            }
            _ => return None,
        })
    }

    fn cause_for(&self, operation: Operation) -> Option<Cause> {
        // Any other 404 may come from a wrong endpoint or a proxy, and says nothing of the object.
        let is_gone = matches!(self.code.as_deref(), Some("NoSuchKey" | "BlobNotFound"));
        let is_about_key = self.topic == Topic::Encryption;
        match operation {
            Operation::Read { .. } | Operation::Write { .. } | Operation::Delete if is_gone => {
                Some(Cause::NotFound)
            }
            Operation::Read { key: Some(index) } if is_about_key => Some(Cause::WrongKey { index }),
            Operation::Read { key: None } if is_about_key => Some(Cause::KeyRequired),
            Operation::Write { key: Some(_) } if is_about_key => Some(Cause::EncryptionRefused),
            // The range lies past the end, so the object has shrunk.
            Operation::Read { .. } => (self.status == 416).then_some(Cause::Changed),
            Operation::Write { key: None } if self.status == 501 => {
                Some(Cause::NoConditionalWrites)
            }
            // A conditional write met another version.
            Operation::Write { .. } => {
                matches!(self.status, 304 | 409 | 412).then_some(Cause::Changed)
            }
            Operation::List | Operation::Delete => None,
        }
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.code {
            Some(code) if self.status == 200 => f.write_str(code),
            Some(code) => write!(f, "{} {code}", self.status),
            None => write!(f, "{}", self.status),
        }
    }
}

/// The errors that led to this one, from the outermost to the innermost.
pub(super) fn sources(error: &object_store::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(error.source(), |&error| error.source())
}

/// The text of the first XML element of this name.
fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    rest.split_once(&format!("</{name}>")).map(|(text, _)| text)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYED_READ: Operation = Operation::Read { key: Some(2) };
    const PLAIN_READ: Operation = Operation::Read { key: None };

    fn answer(status: u16, code: &str, message: &str) -> Answer {
        let body = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
        Answer::parse(&format!("Server returned non-2xx status code: {status} Reason: {body}"))
            .unwrap()
    }

    #[test]
    fn encryption_is_blamed_only_when_the_message_points_to_it() {
        let on_ceph =
            "The calculated MD5 hash of the key did not match the hash that was provided.";
        let wrong_key = answer(400, "InvalidArgument", on_ceph);
        assert!(matches!(wrong_key.cause(KEYED_READ), Cause::WrongKey { index: 2 }));
        let on_aws = "The object was stored using a form of Server Side Encryption.";
        let no_key = answer(400, "InvalidRequest", on_aws);
        assert!(matches!(no_key.cause(PLAIN_READ), Cause::KeyRequired));
        for operation in [KEYED_READ, PLAIN_READ] {
            let unrelated = answer(400, "InvalidArgument", "Invalid version id specified");
            assert!(matches!(unrelated.cause(operation), Cause::Refused { .. }));
        }
    }

    #[test]
    fn a_malformed_authorization_is_a_wrong_region_only_if_it_says_so() {
        let cause =
            |message| answer(400, "AuthorizationHeaderMalformed", message).cause(KEYED_READ);
        assert!(matches!(cause("the region 'us-east-1' is wrong"), Cause::WrongRegion));
        assert!(matches!(cause("the Credential is mal-formed"), Cause::CredentialsRefused { .. }));
    }

    #[test]
    fn only_a_missing_key_means_that_a_file_is_gone() {
        assert!(answer(404, "NoSuchKey", "").cause(PLAIN_READ).is_file_fault());
        assert!(!answer(404, "NoSuchKey", "").cause(Operation::List).is_file_fault());
        assert!(!answer(404, "NoSuchBucket", "").cause(PLAIN_READ).is_file_fault());
        assert!(!answer(404, "", "").cause(PLAIN_READ).is_file_fault());
        assert!(!answer(409, "", "").cause(PLAIN_READ).is_file_fault());
    }

    #[test]
    fn overload_is_transient_and_a_refusal_is_not() {
        assert!(answer(503, "SlowDown", "").is_transient());
        assert!(answer(400, "RequestTimeout", "").is_transient());
        assert!(!answer(400, "ExpiredToken", "").is_transient());
        assert!(!answer(501, "NotImplemented", "").is_transient());
    }

    #[test]
    fn a_code_that_is_no_word_is_dropped() {
        assert_eq!(answer(400, "c2VjcmV0+/=", "").to_string(), "400");
    }
}
