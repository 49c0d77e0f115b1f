//! How a process reaches its stores. Each process has its own settings: none of them travels with a job.

use std::num::NonZeroU64;
use std::path::PathBuf;

use fd_settings::{Value, settings};
use secrecy::SecretString;

const DEFAULT_KEYS_FILE: &str = "conf/encryption_keys.json";
const DEFAULT_STALL_SECONDS: NonZeroU64 = NonZeroU64::new(30).unwrap();

settings! {
    /// The store, the credentials and the encryption keys.
    #[heading = "Storage"]
    pub struct StorageSettings {
        /// The bucket of bare keys in location variables such as S3_PREFIX
        #[setting(variable = "S3_BUCKET", placeholder = "NAME")]
        s3_bucket: Option<String>,
        /// A URL, or a host for https [default: AWS_ENDPOINT_URL, or else AWS]
        #[setting(variable = "S3_ENDPOINT", placeholder = "URL")]
        s3_endpoint: Option<String>,
        /// The region that requests are signed for [default: AWS_DEFAULT_REGION, or else us-east-1]
        #[setting(variable = "AWS_REGION", placeholder = "NAME")]
        s3_region: Option<String>,
        /// Needs --s3-endpoint [default: AWS_ACCESS_KEY_ID]
        #[setting(variable = "S3_ACCESS_KEY", placeholder = "ID")]
        s3_access_key: Option<SecretString>,
        /// Prefer the variable: other users can see flags [default: AWS_SECRET_ACCESS_KEY]
        #[setting(variable = "S3_SECRET_KEY")]
        s3_secret_key: Option<SecretString>,
        /// Other credentials for outputs
        #[setting(variable = "S3_OUTPUT_ACCESS_KEY", placeholder = "ID")]
        s3_output_access_key: Option<SecretString>,
        /// Their secret
        #[setting(variable = "S3_OUTPUT_SECRET_KEY")]
        s3_output_secret_key: Option<SecretString>,
        /// For gs://: a service account's key, or the credentials that gcloud saves, as JSON
        #[setting(variable = "GOOGLE_APPLICATION_CREDENTIALS")]
        gcs_credentials: Option<PathBuf>,
        /// For gs://: a URL, or a host for https [default: Google's]
        #[setting(variable = "GCS_ENDPOINT", placeholder = "URL")]
        gcs_endpoint: Option<String>,
        /// For az://: the storage account
        #[setting(variable = "AZURE_STORAGE_ACCOUNT", placeholder = "NAME")]
        azure_account: Option<String>,
        /// That account's key
        #[setting(variable = "AZURE_STORAGE_KEY")]
        azure_key: Option<SecretString>,
        /// A shared access signature, in place of that key
        #[setting(variable = "AZURE_STORAGE_SAS_TOKEN")]
        azure_sas_token: Option<SecretString>,
        /// For az://: a URL, or a host for https [default: the account's, in Azure's public cloud]
        #[setting(variable = "AZURE_STORAGE_SERVICE_ENDPOINT", placeholder = "URL")]
        azure_endpoint: Option<String>,
        /// Without keys, get credentials from the instance, the container or a web identity
        #[setting(variable = "FD_INSTANCE_CREDENTIALS")]
        instance_credentials: bool,
        /// More certificate authorities to trust for any store, as PEM
        #[setting(variable = "AWS_CA_BUNDLE")]
        s3_ca_bundle: Option<PathBuf>,
        /// Try a request again after this long with no byte; give up after four times as long
        #[setting(variable = "FD_S3_STALL_SECONDS")]
        s3_stall_seconds: NonZeroU64 = DEFAULT_STALL_SECONDS,
        /// SSE-C keys by index, as JSON [default: conf/encryption_keys.json, if it exists]
        #[setting(variable = "ENCRYPTION_KEYS_FILE")]
        keys_file: Option<PathBuf>,
        /// The key for S3 outputs, or `none` for plain objects [default: the smallest index]
        #[setting(variable = "S3_OUTPUT_KEY_INDEX")]
        output_key_index: Option<OutputKey>,
    }
}

impl StorageSettings {
    /// The keys file that was named, or else the default one if it exists.
    pub(crate) fn keys_file(&self) -> Option<PathBuf> {
        let default = || Some(PathBuf::from(DEFAULT_KEYS_FILE)).filter(|file| file.exists());
        self.keys_file.clone().or_else(default)
    }
}

/// The key that outputs in S3 are encrypted with.
#[derive(Clone, Copy, Debug)]
pub enum OutputKey {
    None,
    Index(u64),
}

impl Value for OutputKey {
    const PLACEHOLDER: &str = "N";

    fn parse(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self::None);
        }
        let index = text.parse().map_err(|_| "expected an index of the keys file, or none")?;
        Ok(Self::Index(index))
    }

    fn text(&self) -> String {
        match self {
            Self::None => "none".into(),
            Self::Index(index) => index.to_string(),
        }
    }
}
