//! Where a file or folder is, and the `.keyN` suffix that names an object's encryption key.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use fd_settings::Value;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Location {
    /// An absolute path.
    Local(String),
    /// An object, or a folder of them. The key has no slash at either end.
    Cloud { provider: Provider, bucket: String, key: String },
    /// Standard input or output.
    Standard,
}

/// Whose interface a bucket has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Provider {
    S3,
    Google,
    Azure,
}

impl Provider {
    pub fn scheme(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Google => "gs",
            Self::Azure => "az",
        }
    }
}

/// A file as it was when it was listed. Reading it fails if it has changed since.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StoredFile {
    pub location: Location,
    pub size: u64,
    /// The ETag, or the time of the last change in nanoseconds.
    pub version: String,
    /// Of a local file. It tells a log that has grown from a larger one that took its name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inode: Option<u64>,
}

impl Location {
    /// The path, or the key within the bucket.
    pub fn path(&self) -> &str {
        match self {
            Self::Local(path) | Self::Cloud { key: path, .. } => path,
            Self::Standard => "-",
        }
    }

    pub fn join(&self, name: &str) -> Self {
        self.with_path(&(self.prefix() + name))
    }

    pub fn parent(&self) -> Self {
        self.with_path(self.path().rsplit_once('/').map_or("", |(parent, _)| parent))
    }

    /// The last part of the path.
    pub fn name(&self) -> &str {
        self.path().rsplit('/').next().unwrap_or_default()
    }

    /// The name less any `.keyN`.
    pub fn plain_name(&self) -> &str {
        without_key(self.name())
    }

    /// The N of an S3 object's `.keyN`. Anywhere else, that ending is only part of the name.
    pub fn key_index(&self) -> Option<u64> {
        match self {
            Self::Cloud { provider: Provider::S3, key, .. } => {
                split_key(key).map(|(_, index)| index)
            }
            Self::Cloud { .. } | Self::Local(_) | Self::Standard => None,
        }
    }

    pub(crate) fn as_local(&self) -> Option<&Path> {
        match self {
            Self::Local(path) => Some(Path::new(path)),
            Self::Cloud { .. } | Self::Standard => None,
        }
    }

    /// Another path on the same machine, or another key in the same bucket.
    pub(crate) fn with_path(&self, path: &str) -> Self {
        match self {
            Self::Local(_) if path.is_empty() => Self::Local("/".into()),
            Self::Local(_) => Self::Local(path.into()),
            Self::Cloud { provider, bucket, .. } => {
                Self::Cloud { provider: *provider, bucket: bucket.clone(), key: path.into() }
            }
            Self::Standard => Self::Standard,
        }
    }

    /// What the path of everything below this folder starts with.
    pub(crate) fn prefix(&self) -> String {
        if *self == Self::Standard {
            return String::new();
        }
        match self.path() {
            root @ ("" | "/") => root.into(),
            path => format!("{path}/"),
        }
    }

    fn parse_local(text: &str) -> Result<Self, String> {
        let absolute = std::path::absolute(text).map_err(|error| format!("{text:?}: {error}"))?;
        // Going through the components drops a trailing slash.
        let path = absolute.components().as_path();
        let path = path.to_str().ok_or_else(|| format!("{path:?} is not UTF-8"))?;
        Ok(Self::Local(path.into()))
    }

    fn parse_cloud(provider: Provider, text: &str) -> Result<Self, String> {
        let (bucket, key) = text.split_once('/').unwrap_or((text, ""));
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
        if !bucket.starts_with(char::is_alphanumeric) || !bucket.chars().all(is_allowed) {
            let scheme = provider.scheme();
            return Err(format!("expected {scheme}://BUCKET/KEY, with no credentials in it"));
        }
        Ok(Self::Cloud { provider, bucket: bucket.into(), key: key.trim_matches('/').into() })
    }
}

impl FromStr for Location {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "-" {
            return Ok(Self::Standard);
        }
        match text.split_once("://") {
            Some(("s3" | "s3a", rest)) => Self::parse_cloud(Provider::S3, rest),
            Some(("gs", rest)) => Self::parse_cloud(Provider::Google, rest),
            Some(("az", rest)) => Self::parse_cloud(Provider::Azure, rest),
            Some(("file", path)) => Self::parse_local(path),
            Some((scheme, _)) if !scheme.contains('/') => Err(format!(
                "{scheme}:// is not supported; give a path, s3://BUCKET/KEY, gs://BUCKET/KEY or az://CONTAINER/KEY"
            )),
            Some(_) | None => Self::parse_local(text),
        }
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
        location.text()
    }
}

impl Value for Location {
    const PLACEHOLDER: &str = "LOC";

    fn parse(text: &str) -> Result<Self, String> {
        text.parse()
    }

    fn text(&self) -> String {
        match self {
            Self::Local(_) | Self::Cloud { .. } => self.to_string(),
            Self::Standard => "-".into(),
        }
    }
}

/// This form is for messages. The one that reads back is [`Value::text`].
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => f.write_str(path),
            Self::Cloud { provider, bucket, key } => {
                write!(f, "{}://{bucket}/{key}", provider.scheme())
            }
            Self::Standard => f.write_str("standard input"),
        }
    }
}

/// The name less any `.keyN`, in any letter case.
pub fn without_key(name: &str) -> &str {
    split_key(name).map_or(name, |(plain, _)| plain)
}

/// Splits `a.gz.key2` into `a.gz` and 2.
fn split_key(name: &str) -> Option<(&str, u64)> {
    let (plain, ending) = name.rsplit_once('.')?;
    let (word, digits) = ending.split_at_checked("key".len())?;
    if !word.eq_ignore_ascii_case("key") || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    Some((plain, digits.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str) -> Location {
        text.parse().unwrap()
    }

    #[test]
    fn each_spelling_has_one_text_that_reads_back() {
        for (given, text) in [
            ("-", "-"),
            ("/a/b/", "/a/b"),
            ("file:///a", "/a"),
            ("s3a://bucket/a^b/", "s3://bucket/a^b"),
            ("s3://bucket", "s3://bucket/"),
            ("gs://bucket/a/", "gs://bucket/a"),
            ("az://container/a", "az://container/a"),
        ] {
            assert_eq!(at(given).text(), text);
            assert_eq!(Location::parse(text), Ok(at(given)));
        }
    }

    #[test]
    fn a_refusal_does_not_repeat_credentials() {
        for text in ["s3://id:SECRET@bucket/a", "https://id:SECRET@host/a", "s3://", ""] {
            assert!(!Location::parse(text).unwrap_err().contains("SECRET"));
        }
    }

    #[test]
    fn a_file_can_be_right_in_a_root() {
        for (root, file) in [("/", "/a"), ("s3://bucket", "s3://bucket/a")] {
            assert_eq!(at(root).join("a"), at(file));
            assert_eq!(at(file).parent(), at(root));
        }
    }

    #[test]
    fn a_key_suffix_is_the_word_and_only_digits() {
        assert_eq!(split_key("a.gz.KEY12"), Some(("a.gz", 12)));
        for name in ["a.key", "a.key+1", "a.key1.gz", "key1", "a.keé1", "a.key99999999999999999999"]
        {
            assert_eq!(without_key(name), name);
        }
    }

    #[test]
    fn only_an_object_in_s3_has_a_key() {
        assert_eq!(at("s3://bucket/a.key2").key_index(), Some(2));
        assert_eq!(at("gs://bucket/a.key2").key_index(), None);
        assert_eq!(at("/a.key2").key_index(), None);
    }
}
