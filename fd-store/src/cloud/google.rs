//! A client for a bucket in Google Cloud Storage.

use std::fs::File;

use object_store::gcp::{GoogleCloudStorage, GoogleCloudStorageBuilder};

use super::as_stored::AsStoredConnector;
use super::connection::{Endpoint, http_options, no_retries, setup};
use crate::error::Cause;
use crate::settings::StorageSettings;

pub(super) fn client(
    settings: &StorageSettings,
    bucket: &str,
) -> Result<GoogleCloudStorage, Cause> {
    let endpoint = Endpoint::parse(settings.gcs_endpoint.as_deref())?;
    let mut builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(bucket)
        .with_client_options(http_options(settings, endpoint.as_ref())?)
        .with_http_connector(AsStoredConnector)
        .with_retry(no_retries());
    if let Some(endpoint) = &endpoint {
        builder = builder.with_base_url(endpoint.url());
    }
    let source = match &settings.gcs_credentials {
        Some(file) => {
            let name = format!("the credentials file {}", file.display());
            File::open(file).map_err(|error| setup(format!("{name}: {error}")))?;
            builder = builder.with_application_credentials(file.to_string_lossy());
            name
        }
        None if settings.instance_credentials => "gcloud's credentials file".into(),
        // With no file the client asks the metadata address, so that must have been asked for.
        None => {
            return Err(setup(
                "no credentials; set GOOGLE_APPLICATION_CREDENTIALS, or pass --instance-credentials",
            ));
        }
    };
    // The client's own message can quote the file.
    builder.build().map_err(|_| {
        setup(format!("{source}: expected JSON whose type is service_account or authorized_user"))
    })
}
