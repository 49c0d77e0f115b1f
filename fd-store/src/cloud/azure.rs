//! A client for a container in Azure Blob Storage.

use object_store::azure::{AzureConfigKey, MicrosoftAzure, MicrosoftAzureBuilder};
use secrecy::ExposeSecret;

use super::as_stored::AsStoredConnector;
use super::connection::{Endpoint, http_options, no_retries, setup};
use crate::error::Cause;
use crate::settings::StorageSettings;

pub(super) fn client(settings: &StorageSettings, container: &str) -> Result<MicrosoftAzure, Cause> {
    let endpoint = Endpoint::parse(settings.azure_endpoint.as_deref())?;
    let mut builder = builder_with_credentials(settings)?
        .with_account(account(settings)?)
        .with_container_name(container)
        .with_client_options(http_options(settings, endpoint.as_ref())?)
        .with_http_connector(AsStoredConnector)
        .with_retry(no_retries());
    if let Some(endpoint) = &endpoint {
        builder = builder.with_endpoint(endpoint.url().into());
    }
    // The client's own message can quote a part of the key.
    builder.build().map_err(|_| {
        setup("AZURE_STORAGE_KEY is not base64, or AZURE_STORAGE_SAS_TOKEN is not a URL's query")
    })
}

fn account(settings: &StorageSettings) -> Result<&str, Cause> {
    let name = settings.azure_account.as_deref().map(str::trim);
    // It becomes part of a header and of a host name, and the client panics on a bad one.
    let is_name = |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric());
    name.filter(is_name)
        .ok_or_else(|| setup("set AZURE_STORAGE_ACCOUNT to the storage account's name"))
}

fn builder_with_credentials(settings: &StorageSettings) -> Result<MicrosoftAzureBuilder, Cause> {
    let (kind, secret) = match (&settings.azure_key, &settings.azure_sas_token) {
        (Some(key), None) => (AzureConfigKey::AccessKey, key),
        (None, Some(token)) => (AzureConfigKey::SasKey, token),
        (Some(_), Some(_)) => {
            return Err(setup("set only one of AZURE_STORAGE_KEY and AZURE_STORAGE_SAS_TOKEN"));
        }
        // With no secret the client asks the metadata address, so that must have been asked for.
        (None, None) if settings.instance_credentials => {
            return Ok(builder_with_identity());
        }
        (None, None) => {
            return Err(setup(
                "no credentials; set AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN, or pass --instance-credentials",
            ));
        }
    };
    Ok(MicrosoftAzureBuilder::new().with_config(kind, secret.expose_secret().trim()))
}

/// The client's own reading of the environment would take an empty variable for a key.
fn builder_with_identity() -> MicrosoftAzureBuilder {
    let mut builder = MicrosoftAzureBuilder::new();
    for (name, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let name = name.to_string_lossy().to_lowercase();
        if (name.starts_with("azure_") || name == "identity_endpoint")
            && let Ok(key) = name.parse()
        {
            builder = builder.with_config(key, value.to_string_lossy());
        }
    }
    builder
}
