//! One client for each bucket, key and set of credentials.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{Certificate, ClientOptions, RetryConfig};
use secrecy::{ExposeSecret, SecretString};

use super::retry::Patience;
use crate::keys::Keys;
use crate::settings::OutputKey;
use crate::{Cause, Location, StorageSettings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Input,
    Output,
}

type ClientId = (String, Option<u64>, Role);

pub(crate) struct Clients {
    pub(crate) settings: StorageSettings,
    made: Mutex<HashMap<ClientId, Arc<AmazonS3>>>,
}

impl Clients {
    pub(crate) fn new(settings: StorageSettings) -> Self {
        Self { settings, made: Mutex::default() }
    }

    pub(super) fn patience(&self) -> Patience {
        Patience::new(Duration::from_secs(self.settings.s3_stall_seconds.get().min(86_400)))
    }

    /// The index of the key that outputs get.
    pub(crate) fn output_key(&self) -> Result<Option<u64>, Cause> {
        match (self.settings.output_key_index, self.settings.keys_file()) {
            (Some(OutputKey::Index(index)), _) => Ok(Some(index)),
            (None, Some(file)) => Ok(Keys::read(&file)?.smallest_index()),
            (Some(OutputKey::None), _) | (None, None) => Ok(None),
        }
    }

    pub(super) fn get(
        &self,
        location: &Location,
        key: Option<u64>,
        role: Role,
    ) -> Result<Arc<AmazonS3>, Cause> {
        let Location::S3 { bucket, .. } = location else {
            return Err(Cause::other("it is not in S3"));
        };
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        let id = (bucket.clone(), key, role);
        if let Some(client) = made.get(&id) {
            return Ok(client.clone());
        }
        let client = Arc::new(self.build(bucket, key, role)?);
        made.insert(id, client.clone());
        Ok(client)
    }

    // A builder's `Debug` prints its secrets, so none leaves this file.
    fn build(&self, bucket: &str, key: Option<u64>, role: Role) -> Result<AmazonS3, Cause> {
        let endpoint = self.endpoint()?;
        let is_plain_http = endpoint.as_ref().is_some_and(|url| !url.starts_with("https://"));
        let region = self.settings.s3_region.clone().or_else(|| variable("AWS_DEFAULT_REGION"));
        let mut builder = (self.signed(role)?.with_bucket_name(bucket))
            .with_region(region.unwrap_or_else(|| "us-east-1".into()))
            .with_client_options(self.http()?.with_allow_http(is_plain_http))
            .with_retry(RetryConfig { max_retries: 0, ..Default::default() });
        if let Some(endpoint) = endpoint {
            builder = builder.with_endpoint(endpoint);
        }
        if let Some(index) = key {
            if is_plain_http {
                return setup(format!(
                    "key {index} would go over plain HTTP; use an https endpoint"
                ));
            }
            let Some(file) = self.settings.keys_file() else {
                return setup(format!(
                    "it needs key {index}, but there is no keys file; set ENCRYPTION_KEYS_FILE"
                ));
            };
            // Only this call turns encryption on: the key as a plain option writes plain objects.
            builder = builder.with_ssec_encryption(Keys::read(&file)?.key(index)?.expose_secret());
        }
        builder.build().or_else(setup)
    }

    fn endpoint(&self) -> Result<Option<String>, Cause> {
        let usual = || {
            ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]
                .into_iter()
                .find_map(variable)
        };
        let Some(text) = self.settings.s3_endpoint.clone().or_else(usual) else { return Ok(None) };
        let text = if text.contains("://") { text } else { format!("https://{}", text.trim()) };
        match url::Url::parse(&text) {
            Ok(url)
                if ["http", "https"].contains(&url.scheme()) && !url.authority().contains('@') =>
            {
                Ok(Some(url.as_str().trim_end_matches('/').to_owned()))
            }
            _ => setup("the S3 endpoint is neither a host nor an http(s) URL without credentials"),
        }
    }

    fn signed(&self, role: Role) -> Result<AmazonS3Builder, Cause> {
        let s = &self.settings;
        let output = pair(
            "S3_OUTPUT_ACCESS_KEY and S3_OUTPUT_SECRET_KEY",
            &s.s3_output_access_key,
            &s.s3_output_secret_key,
        )?;
        let input = pair("S3_ACCESS_KEY and S3_SECRET_KEY", &s.s3_access_key, &s.s3_secret_key)?;
        if input.is_some() && s.s3_endpoint.is_none() {
            return setup(
                "S3_ACCESS_KEY needs S3_ENDPOINT, so that it goes only to the store that it is for",
            );
        }
        if let Some(builder) = output.filter(|_| role == Role::Output).or(input) {
            return Ok(builder);
        }
        let [id, secret] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
            .map(|name| variable(name).map(Into::into));
        match (
            pair("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", &id, &secret)?,
            variable("AWS_SESSION_TOKEN"),
        ) {
            (Some(builder), Some(token)) => {
                Ok(builder.with_token(header_safe("AWS_SESSION_TOKEN", &token)?))
            }
            (Some(builder), None) => Ok(builder),
            (None, _) if s.instance_credentials => Ok(AmazonS3Builder::from_env()),
            (None, _) => setup(
                "no credentials; set S3_ENDPOINT, S3_ACCESS_KEY and S3_SECRET_KEY, or AWS_ACCESS_KEY_ID and \
                 AWS_SECRET_ACCESS_KEY, or pass --instance-credentials",
            ),
        }
    }

    fn http(&self) -> Result<ClientOptions, Cause> {
        let options = ClientOptions::new().with_timeout_disabled();
        let Some(file) = &self.settings.s3_ca_bundle else { return Ok(options) };
        let wrong =
            |cause: String| Cause::Setup(format!("the CA bundle {}: {cause}", file.display()));
        let pem = std::fs::read(file).map_err(|error| wrong(error.to_string()))?;
        let certificates =
            Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
        let certificates = certificates.ok_or_else(|| wrong("it has no PEM certificate".into()))?;
        Ok(certificates.into_iter().fold(options, ClientOptions::with_root_certificate))
    }
}

fn pair(
    names: &str,
    id: &Option<SecretString>,
    secret: &Option<SecretString>,
) -> Result<Option<AmazonS3Builder>, Cause> {
    match (id, secret) {
        (None, None) => Ok(None),
        (Some(id), Some(secret)) => Ok(Some(
            AmazonS3Builder::new()
                .with_access_key_id(header_safe(names, id.expose_secret())?)
                .with_secret_access_key(secret.expose_secret().trim()),
        )),
        _ => setup(format!("set both {names}, or neither")),
    }
}

/// The client panics on a value that cannot be a header.
fn header_safe<'a>(name: &str, value: &'a str) -> Result<&'a str, Cause> {
    let is_safe = value.trim().bytes().all(|byte| byte.is_ascii_graphic());
    if is_safe {
        Ok(value.trim())
    } else {
        setup(format!("{name}: only printable ASCII is allowed"))
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn setup<T>(cause: impl ToString) -> Result<T, Cause> {
    Err(Cause::Setup(cause.to_string()))
}
