//! A client for a bucket in S3.
//!
//! A builder's `Debug` prints its secrets, so no builder leaves this file.

use object_store::aws::{AmazonS3, AmazonS3Builder};
use secrecy::{ExposeSecret, SecretString};

use super::as_stored::AsStoredConnector;
use super::connection::{Endpoint, http_options, no_retries, setup};
use crate::error::Cause;
use crate::keys::Keys;
use crate::settings::StorageSettings;

/// Chooses the credentials, since outputs may have their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Input,
    Output,
}

pub(super) fn client(
    settings: &StorageSettings,
    bucket: &str,
    key_index: Option<u64>,
    role: Role,
) -> Result<AmazonS3, Cause> {
    let endpoint = endpoint(settings)?;
    let mut builder = builder_with_credentials(settings, role)?
        .with_bucket_name(bucket)
        .with_region(region(settings)?)
        .with_client_options(http_options(settings, endpoint.as_ref())?)
        .with_http_connector(AsStoredConnector)
        .with_retry(no_retries());
    if let Some(endpoint) = &endpoint {
        builder = builder.with_endpoint(endpoint.url());
    }
    if let Some(index) = key_index {
        if endpoint.as_ref().is_some_and(Endpoint::is_plain_http) {
            return Err(setup(format!(
                "key {index} would go over plain HTTP; use an https endpoint"
            )));
        }
        // Only this call turns encryption on: the key as a plain option writes plain objects.
        builder = builder.with_ssec_encryption(key(settings, index)?.expose_secret());
    }
    builder.build().map_err(setup)
}

fn key(settings: &StorageSettings, index: u64) -> Result<SecretString, Cause> {
    let Some(file) = settings.keys_file() else {
        return Err(setup(format!(
            "it needs key {index}, but there is no keys file; set ENCRYPTION_KEYS_FILE"
        )));
    };
    Keys::read(&file)?.key(index)
}

fn region(settings: &StorageSettings) -> Result<String, Cause> {
    let named = settings.s3_region.clone().or_else(|| variable("AWS_DEFAULT_REGION"));
    let region = named.as_deref().map_or("us-east-1", str::trim);
    // It becomes part of a header and of a host name, and the client panics on a bad one.
    if !region.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter)) {
        return Err(setup("the S3 region is not a name such as us-east-1"));
    }
    Ok(region.into())
}

/// It is `None` for AWS itself.
fn endpoint(settings: &StorageSettings) -> Result<Option<Endpoint>, Cause> {
    let variables = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
    let from_aws_variables = || variables.into_iter().find_map(variable);
    let named = settings.s3_endpoint.clone().or_else(from_aws_variables);
    Endpoint::parse(named.as_deref())
}

/// Takes the first credentials that are set: the output's, `S3_*`, `AWS_*`, or the instance's.
fn builder_with_credentials(
    settings: &StorageSettings,
    role: Role,
) -> Result<AmazonS3Builder, Cause> {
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

#[test]
fn a_region_that_cannot_be_sent_is_refused() {
    let settings = StorageSettings { s3_region: Some("us\neast".into()), ..Default::default() };
    assert!(matches!(region(&settings), Err(Cause::Setup(_))));
}
