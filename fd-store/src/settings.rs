//! How a process reaches S3. Each process has its own: none of this travels with a job.

use std::num::NonZeroU64;
use std::path::PathBuf;

use clap::Args;
use secrecy::SecretString;

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Storage")]
pub struct StorageSettings {
    /// The bucket of bare keys in location variables such as S3_PREFIX
    #[arg(long, env = "S3_BUCKET", value_name = "NAME")]
    pub s3_bucket: Option<String>,
    /// A URL, or a host for https [default: AWS_ENDPOINT_URL, or else AWS]
    #[arg(long, env = "S3_ENDPOINT", value_name = "URL")]
    pub s3_endpoint: Option<String>,
    /// The region that requests are signed for [default: AWS_DEFAULT_REGION, or else us-east-1]
    #[arg(long, env = "AWS_REGION", value_name = "NAME")]
    pub s3_region: Option<String>,
    /// Needs --s3-endpoint [default: AWS_ACCESS_KEY_ID]
    #[arg(long, env = "S3_ACCESS_KEY", value_name = "ID")]
    pub s3_access_key: Option<SecretString>,
    /// Prefer the variable: other users can see flags [default: AWS_SECRET_ACCESS_KEY]
    #[arg(long, env = "S3_SECRET_KEY", value_name = "SECRET")]
    pub s3_secret_key: Option<SecretString>,
    /// Other credentials for outputs
    #[arg(long, env = "S3_OUTPUT_ACCESS_KEY", value_name = "ID")]
    pub s3_output_access_key: Option<SecretString>,
    /// Their secret
    #[arg(long, env = "S3_OUTPUT_SECRET_KEY", value_name = "SECRET")]
    pub s3_output_secret_key: Option<SecretString>,
    /// Without keys, get credentials from the instance, the container or a web identity
    #[arg(long, env = "FD_INSTANCE_CREDENTIALS")]
    pub instance_credentials: bool,
    /// More certificate authorities to trust for S3, as PEM
    #[arg(long, env = "AWS_CA_BUNDLE", value_name = "FILE")]
    pub s3_ca_bundle: Option<PathBuf>,
    /// Try a request again after this long with no byte; give up after four times as long
    #[arg(long, env = "FD_S3_STALL_SECONDS", value_name = "N", default_value = "30")]
    pub s3_stall_seconds: NonZeroU64,
    /// SSE-C keys by index, as JSON [default: conf/encryption_keys.json, if it exists]
    #[arg(long, env = "ENCRYPTION_KEYS_FILE", value_name = "FILE")]
    pub keys_file: Option<PathBuf>,
    /// The key for S3 outputs, or `none` for plain objects [default: the smallest index]
    #[arg(long, env = "S3_OUTPUT_KEY_INDEX", value_name = "N", value_parser = output_key)]
    pub output_key_index: Option<OutputKey>,
}

#[derive(Clone, Copy, Debug)]
pub enum OutputKey {
    None,
    Index(u64),
}

fn output_key(text: &str) -> Result<OutputKey, &'static str> {
    match text.parse() {
        Ok(index) => Ok(OutputKey::Index(index)),
        Err(_) if text.eq_ignore_ascii_case("none") => Ok(OutputKey::None),
        Err(_) => Err("expected an index of the keys file, or none"),
    }
}

impl StorageSettings {
    /// No credentials, keys or endpoint.
    pub fn none() -> Self {
        Self {
            s3_bucket: None,
            s3_endpoint: None,
            s3_region: None,
            s3_access_key: None,
            s3_secret_key: None,
            s3_output_access_key: None,
            s3_output_secret_key: None,
            instance_credentials: false,
            s3_ca_bundle: None,
            s3_stall_seconds: NonZeroU64::MIN,
            keys_file: None,
            output_key_index: None,
        }
    }

    pub(crate) fn keys_file(&self) -> Option<PathBuf> {
        let usual =
            || Some(PathBuf::from("conf/encryption_keys.json")).filter(|file| file.exists());
        self.keys_file.clone().or_else(usual)
    }
}
