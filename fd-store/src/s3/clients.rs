//! One client for each bucket, key and set of credentials.
//!
//! A builder's `Debug` prints its secrets, so no builder leaves this file.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{Certificate, ClientOptions, RetryConfig};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::retry::RetryPolicy;
use crate::error::Cause;
use crate::keys::Keys;
use crate::location::Location;
use crate::settings::{OutputKey, StorageSettings};

/// A longer timeout is of no use, and could overflow when deadlines are computed from it.
const MAX_STALL_SECONDS: u64 = 86_400;

/// Chooses the credentials, since outputs may have their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Input,
    Output,
}

#[derive(PartialEq, Eq, Hash)]
struct ClientId {
    bucket: String,
    key: Option<u64>,
    role: Role,
}

pub(crate) struct Clients {
    pub(crate) settings: StorageSettings,
    cache: Mutex<HashMap<ClientId, Arc<AmazonS3>>>,
}

impl Clients {
    pub(crate) fn new(settings: StorageSettings) -> Self {
        Self { settings, cache: Mutex::default() }
    }

    pub(super) fn retry_policy(&self) -> RetryPolicy {
        let seconds = self.settings.s3_stall_seconds.get().min(MAX_STALL_SECONDS);
        RetryPolicy { stall_timeout: Duration::from_secs(seconds) }
    }

    /// The index of the key that outputs get.
    pub(crate) fn output_key(&self) -> Result<Option<u64>, Cause> {
        match (self.settings.output_key_index, self.settings.keys_file()) {
            (Some(OutputKey::Index(index)), _) => Ok(Some(index)),
            (None, Some(file)) => Ok(Keys::read(&file)?.smallest_index()),
            (Some(OutputKey::None), _) | (None, None) => Ok(None),
        }
    }

    /// The client for the location's bucket, made on first use.
    pub(super) fn get(
        &self,
        location: &Location,
        key: Option<u64>,
        role: Role,
    ) -> Result<Arc<AmazonS3>, Cause> {
        let Location::S3 { bucket, .. } = location else {
            return Err(Cause::other("it is not in S3"));
        };
        let id = ClientId { bucket: bucket.clone(), key, role };
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = cache.get(&id) {
            return Ok(client.clone());
        }
        let client = Arc::new(self.build(&id)?);
        cache.insert(id, client.clone());
        Ok(client)
    }

    fn build(&self, id: &ClientId) -> Result<AmazonS3, Cause> {
        let endpoint = self.endpoint()?;
        let is_plain_http = endpoint.as_ref().is_some_and(|url| !url.starts_with("https://"));
        let mut builder = self
            .builder_with_credentials(id.role)?
            .with_bucket_name(&id.bucket)
            .with_region(self.region()?)
            .with_client_options(self.http_options()?.with_allow_http(is_plain_http))
            .with_retry(RetryConfig { max_retries: 0, ..Default::default() });
        if let Some(endpoint) = endpoint {
            builder = builder.with_endpoint(endpoint);
        }
        if let Some(index) = id.key {
            if is_plain_http {
                return Err(setup(format!(
                    "key {index} would go over plain HTTP; use an https endpoint"
                )));
            }
            // Only this call turns encryption on: the key as a plain option writes plain objects.
            builder = builder.with_ssec_encryption(self.key(index)?.expose_secret());
        }
        builder.build().map_err(setup)
    }

    fn key(&self, index: u64) -> Result<SecretString, Cause> {
        let Some(file) = self.settings.keys_file() else {
            return Err(setup(format!(
                "it needs key {index}, but there is no keys file; set ENCRYPTION_KEYS_FILE"
            )));
        };
        Keys::read(&file)?.key(index)
    }

    fn region(&self) -> Result<String, Cause> {
        let named = self.settings.s3_region.clone().or_else(|| variable("AWS_DEFAULT_REGION"));
        let region = named.as_deref().map_or("us-east-1", str::trim);
        // It becomes part of a header and of a host name, and the client panics on a bad one.
        if !region.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter)) {
            return Err(setup("the S3 region is not a name such as us-east-1"));
        }
        Ok(region.into())
    }

    /// The store's URL, or `None` for AWS itself.
    fn endpoint(&self) -> Result<Option<String>, Cause> {
        let variables = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
        let from_aws_variables = || variables.into_iter().find_map(variable);
        let named = self.settings.s3_endpoint.clone().or_else(from_aws_variables);
        named.as_deref().map(parse_endpoint).transpose()
    }

    /// Takes the first credentials that are set: the output's, `S3_*`, `AWS_*`, or the instance's.
    fn builder_with_credentials(&self, role: Role) -> Result<AmazonS3Builder, Cause> {
        let settings = &self.settings;
        let for_output = static_credentials(
            "S3_OUTPUT_ACCESS_KEY and S3_OUTPUT_SECRET_KEY",
            settings.s3_output_access_key.as_ref(),
            settings.s3_output_secret_key.as_ref(),
        )?;
        let general = static_credentials(
            "S3_ACCESS_KEY and S3_SECRET_KEY",
            settings.s3_access_key.as_ref(),
            settings.s3_secret_key.as_ref(),
        )?;
        if general.is_some() && settings.s3_endpoint.is_none() {
            return Err(setup(
                "S3_ACCESS_KEY needs S3_ENDPOINT, so that it goes only to the store that it is for",
            ));
        }
        let from_settings = match role {
            Role::Input => general,
            Role::Output => for_output.or(general),
        };
        if let Some(builder) = from_settings {
            return Ok(builder);
        }
        if let Some(builder) = aws_credentials()? {
            return Ok(builder);
        }
        // With no keys the client asks the metadata address, so it must have been asked for.
        if settings.instance_credentials {
            return Ok(AmazonS3Builder::from_env());
        }
        Err(setup(
            "no credentials; set S3_ENDPOINT, S3_ACCESS_KEY and S3_SECRET_KEY, or \
             AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or pass --instance-credentials",
        ))
    }

    fn http_options(&self) -> Result<ClientOptions, Cause> {
        // A long download is fine for as long as it moves; the retry policy notices a stall.
        let options = ClientOptions::new().with_timeout_disabled();
        let Some(file) = &self.settings.s3_ca_bundle else { return Ok(options) };
        let invalid = |reason: &str| setup(format!("the CA bundle {}: {reason}", file.display()));
        let pem = std::fs::read(file).map_err(|error| invalid(&error.to_string()))?;
        let certificates = Certificate::from_pem_bundle(&pem).unwrap_or_default();
        if certificates.is_empty() {
            return Err(invalid("it has no PEM certificate"));
        }
        Ok(certificates.into_iter().fold(options, ClientOptions::with_root_certificate))
    }
}

/// A bare host means https.
fn parse_endpoint(text: &str) -> Result<String, Cause> {
    let text = text.trim();
    let scheme = if text.contains("://") { "" } else { "https://" };
    let is_usable =
        |url: &Url| ["http", "https"].contains(&url.scheme()) && !url.authority().contains('@');
    match Url::parse(&format!("{scheme}{text}")).ok().filter(is_usable) {
        Some(url) => Ok(url.as_str().trim_end_matches('/').to_owned()),
        None => {
            Err(setup("the S3 endpoint is neither a host nor an http(s) URL without credentials"))
        }
    }
}

fn aws_credentials() -> Result<Option<AmazonS3Builder>, Cause> {
    let id = variable("AWS_ACCESS_KEY_ID").map(SecretString::from);
    let secret = variable("AWS_SECRET_ACCESS_KEY").map(SecretString::from);
    let names = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
    let Some(mut builder) = static_credentials(names, id.as_ref(), secret.as_ref())? else {
        return Ok(None);
    };
    if let Some(token) = variable("AWS_SESSION_TOKEN") {
        builder = builder.with_token(header_value("AWS_SESSION_TOKEN", &token)?);
    }
    Ok(Some(builder))
}

/// A builder with this access key, if it is set. `names` are its two variables, for errors.
fn static_credentials(
    names: &str,
    id: Option<&SecretString>,
    secret: Option<&SecretString>,
) -> Result<Option<AmazonS3Builder>, Cause> {
    match (id, secret) {
        (None, None) => Ok(None),
        (Some(id), Some(secret)) => {
            let builder = AmazonS3Builder::new()
                .with_access_key_id(header_value(names, id.expose_secret())?)
                .with_secret_access_key(secret.expose_secret().trim());
            Ok(Some(builder))
        }
        (Some(_), None) | (None, Some(_)) => Err(setup(format!("set both {names}, or neither"))),
    }
}

/// Checks a value that goes in a header, since the client panics on one that cannot.
fn header_value<'a>(name: &str, value: &'a str) -> Result<&'a str, Cause> {
    let value = value.trim();
    if !value.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(setup(format!("{name}: only printable ASCII is allowed")));
    }
    Ok(value)
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn setup(reason: impl ToString) -> Cause {
    Cause::Setup(reason.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_a_host_or_a_url_without_credentials() {
        assert_eq!(parse_endpoint(" store.test:9000 ").unwrap(), "https://store.test:9000");
        assert_eq!(parse_endpoint("http://store.test/").unwrap(), "http://store.test");
        for text in ["ftp://store.test", "https://id:SECRET@store.test", "a b"] {
            assert!(!parse_endpoint(text).unwrap_err().to_string().contains("SECRET"));
        }
    }

    #[test]
    fn a_region_that_cannot_be_sent_is_refused() {
        let settings = StorageSettings { s3_region: Some("us\neast".into()), ..Default::default() };
        assert!(matches!(Clients::new(settings).region(), Err(Cause::Setup(_))));
    }
}
