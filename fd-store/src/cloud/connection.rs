//! What the clients of all stores are set up with.

use object_store::{Certificate, ClientOptions, RetryConfig};
use url::Url;

use crate::error::Cause;
use crate::settings::StorageSettings;

/// The address of a store that is not at its provider's usual one.
#[derive(Debug)]
pub(super) struct Endpoint(Url);

impl Endpoint {
    /// A bare host means https.
    pub(super) fn parse(text: Option<&str>) -> Result<Option<Self>, Cause> {
        let Some(text) = text.map(str::trim) else { return Ok(None) };
        let scheme = if text.contains("://") { "" } else { "https://" };
        let has_credentials = |url: &Url| url.authority().contains('@') || url.query().is_some();
        match Url::parse(&format!("{scheme}{text}")) {
            Ok(url) if ["http", "https"].contains(&url.scheme()) && !has_credentials(&url) => {
                Ok(Some(Self(url)))
            }
            _ => Err(setup(
                "the store's endpoint is neither a host nor an http(s) URL without credentials",
            )),
        }
    }

    pub(super) fn url(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }

    pub(super) fn is_plain_http(&self) -> bool {
        self.0.scheme() == "http"
    }
}

pub(super) fn http_options(
    settings: &StorageSettings,
    endpoint: Option<&Endpoint>,
) -> Result<ClientOptions, Cause> {
    let is_plain_http = endpoint.is_some_and(Endpoint::is_plain_http);
    // A long download is fine for as long as it moves; the retry policy notices a stall.
    let options = ClientOptions::new().with_timeout_disabled().with_allow_http(is_plain_http);
    let Some(file) = &settings.s3_ca_bundle else { return Ok(options) };
    let invalid = |reason: &str| setup(format!("the CA bundle {}: {reason}", file.display()));
    let pem = std::fs::read(file).map_err(|error| invalid(&error.to_string()))?;
    let certificates = Certificate::from_pem_bundle(&pem).unwrap_or_default();
    if certificates.is_empty() {
        return Err(invalid("it has no PEM certificate"));
    }
    Ok(certificates.into_iter().fold(options, ClientOptions::with_root_certificate))
}

/// Our own policy takes their place.
pub(super) fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..Default::default() }
}

pub(super) fn setup(reason: impl ToString) -> Cause {
    Cause::Setup(reason.to_string())
}

#[test]
fn an_endpoint_is_a_host_or_a_url_without_credentials() {
    let url = |text| Endpoint::parse(Some(text)).unwrap().unwrap().url().to_owned();
    assert_eq!(url(" store.test:9000 "), "https://store.test:9000");
    assert_eq!(url("http://store.test/"), "http://store.test");
    for text in
        ["ftp://store.test", "https://id:SECRET@store.test", "store.test/?sig=SECRET", "a b"]
    {
        assert!(!Endpoint::parse(Some(text)).unwrap_err().to_string().contains("SECRET"));
    }
}
