//! Which requests are for one object.

use md5::{Digest, Md5};

use super::signatures::{Signature, parameters};
use super::url::Url;
use crate::formats::Options;
use crate::key::IgnoredQuery;
use crate::record::Reject;

/// Writes the parts of a URL that a cache's key has, and gives their id.
pub(crate) struct Identity {
    pub(crate) ignored_query: IgnoredQuery,
    pub(crate) ignores_host: bool,
    /// A buffer for the text that is hashed.
    name: Vec<u8>,
}

impl Identity {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            ignored_query: options.ignore_query.clone(),
            ignores_host: options.ignore_host,
            name: Vec::new(),
        }
    }

    /// Hashes `host/path?query`.
    #[inline]
    pub(crate) fn of_url(&mut self, url: Url<'_>) -> Result<u64, Reject> {
        if url.path.is_empty() && url.host.is_empty() {
            return Err(Reject::missing("the URL"));
        }
        let mut name = std::mem::take(&mut self.name);
        name.clear();
        if !self.ignores_host {
            name.extend(url.host.iter().map(u8::to_ascii_lowercase));
        }
        if !url.path.starts_with(b"/") {
            name.push(b'/');
        }
        name.extend_from_slice(url.path);
        self.write_query(b'?', url.query, &mut name);
        let id = digest(&name);
        self.name = name;
        Ok(id)
    }

    /// Appends `separator` and the parameters that choose the content, if there are any.
    #[inline]
    pub(crate) fn write_query(&self, mut separator: u8, query: &[u8], out: &mut Vec<u8>) {
        if query.is_empty() || self.ignored_query == IgnoredQuery::All {
            return;
        }
        let signature = Signature::of(query);
        for parameter in parameters(query) {
            if !signature.includes(parameter) && !self.ignored_query.includes(parameter) {
                out.push(separator);
                out.extend_from_slice(parameter);
                separator = b'&';
            }
        }
    }
}

/// The first 64 bits of the MD5.
pub(crate) fn digest(name: &[u8]) -> u64 {
    (u128::from_be_bytes(Md5::digest(name).into()) >> 64) as u64
}
