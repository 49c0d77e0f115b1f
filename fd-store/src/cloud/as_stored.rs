//! Gets an object's bytes as they are stored, whatever its `Content-Encoding`.
//!
//! Google unpacks a gzip object, and then ignores `Range`, unless the request accepts gzip. If it
//! does, a large reply comes in chunks, with no `Content-Length`, and object_store insists on one.

use async_trait::async_trait;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, RANGE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};

#[derive(Debug, thiserror::Error)]
#[error("the store ignored a range")]
pub(super) struct RangeIgnored;

#[derive(Debug)]
pub(super) struct AsStoredConnector;

impl HttpConnector for AsStoredConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(AsStored(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct AsStored(HttpClient);

#[async_trait]
impl HttpService for AsStored {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // Each of our downloads has a range. A listing or a token must not come packed.
        let is_download = request.headers().contains_key(RANGE);
        if !is_download && request.method() != Method::HEAD {
            return self.0.execute(request).await;
        }
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        let mut reply = self.0.execute(request).await?;
        if is_download && reply.status() == StatusCode::OK {
            return Err(HttpError::new(HttpErrorKind::Unknown, RangeIgnored));
        }
        if let Some(length) = body_length(reply.headers()) {
            reply.headers_mut().entry(CONTENT_LENGTH).or_insert(length.into());
        }
        Ok(reply)
    }
}

/// What the other headers say of it.
fn body_length(headers: &HeaderMap) -> Option<u64> {
    let Some(range) = headers.get(CONTENT_RANGE) else {
        return headers.get("x-goog-stored-content-length")?.to_str().ok()?.parse().ok();
    };
    let (range, _) = range.to_str().ok()?.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    last.parse::<u64>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1)
}
