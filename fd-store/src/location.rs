//! Where a file or folder is.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Location {
    /// An absolute path.
    Local(String),
    S3 {
        bucket: String,
        key: String,
    },
    /// Standard input or output.
    Standard,
}

/// A file as it was when it was listed. Reading it fails if it has changed since.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StoredFile {
    pub location: Location,
    pub size: u64,
    /// The ETag, or the time of the last change in nanoseconds.
    pub version: String,
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let local = |path| std::path::absolute(path).map_err(|error| format!("{text:?}: {error}"));
        let path = match text.split_once("://") {
            _ if text == "-" => return Ok(Self::Standard),
            Some(("s3" | "s3a", rest)) => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                let is_allowed =
                    |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
                if !bucket.starts_with(char::is_alphanumeric) || !bucket.chars().all(is_allowed) {
                    return Err(
                        "an S3 location is s3://BUCKET/KEY, with no credentials in it".into()
                    );
                }
                return Ok(Self::S3 { bucket: bucket.into(), key: key.trim_matches('/').into() });
            }
            Some(("file", path)) => local(path)?,
            Some((scheme, _)) if !scheme.contains('/') => {
                return Err(format!(
                    "{scheme}:// is not supported; give a path or s3://BUCKET/KEY"
                ));
            }
            _ => local(text)?,
        };
        let path = path.components().as_path();
        path.to_str()
            .map(|path| Self::Local(path.into()))
            .ok_or_else(|| format!("{path:?} is not UTF-8"))
    }
}

impl TryFrom<String> for Location {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Location> for String {
    fn from(location: Location) -> Self {
        if location == Location::Standard { "-".into() } else { location.to_string() }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => f.write_str(path),
            Self::S3 { bucket, key } => write!(f, "s3://{bucket}/{key}"),
            Self::Standard => f.write_str("standard input"),
        }
    }
}

impl Location {
    /// The path, or the key within the bucket.
    pub fn path(&self) -> &str {
        match self {
            Self::Local(path) | Self::S3 { key: path, .. } => path,
            Self::Standard => "-",
        }
    }

    pub(crate) fn with_path(&self, path: &str) -> Self {
        match self {
            Self::Local(_) => Self::Local(if path.is_empty() { "/" } else { path }.into()),
            Self::S3 { bucket, .. } => Self::S3 { bucket: bucket.clone(), key: path.into() },
            Self::Standard => Self::Standard,
        }
    }

    /// What the path of everything below it starts with.
    pub(crate) fn prefix(&self) -> String {
        match self.path() {
            _ if *self == Self::Standard => String::new(),
            "" | "/" => self.path().into(),
            path => format!("{path}/"),
        }
    }

    pub fn join(&self, name: &str) -> Self {
        self.with_path(&(self.prefix() + name))
    }

    pub fn parent(&self) -> Self {
        self.with_path(self.path().rsplit_once('/').map_or("", |(parent, _)| parent))
    }

    pub fn name(&self) -> &str {
        self.path().rsplit('/').next().unwrap_or_default()
    }

    /// The name less any `.keyN`.
    pub fn plain_name(&self) -> &str {
        without_key(self.name())
    }

    /// The N of an S3 object's `.keyN`.
    pub fn key_index(&self) -> Option<u64> {
        match self {
            Self::S3 { key, .. } => split_key(key).map(|(_, index)| index),
            _ => None,
        }
    }
}

fn split_key(name: &str) -> Option<(&str, u64)> {
    let (plain, ending) = name.rsplit_once('.')?;
    let (word, digits) = ending.split_at_checked(3)?;
    let is_key =
        word.eq_ignore_ascii_case("key") && digits.bytes().all(|byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|_| is_key).map(|index| (plain, index))
}

pub fn without_key(name: &str) -> &str {
    split_key(name).map_or(name, |(plain, _)| plain)
}
