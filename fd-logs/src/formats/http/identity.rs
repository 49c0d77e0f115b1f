//! Which requests are for one object.

use std::net::IpAddr;

use super::signatures::{Signature, parameters};
use super::url::Url;
use crate::field::text;
use crate::formats::Options;
use crate::id::Id;
use crate::key::IgnoredQuery;
use crate::record::{Record, Reject};
use crate::simd::has_upper_case;
use crate::tally::Tally;
use crate::trial::{Fault, Rivals};

/// Writes the parts of a URL that a cache's key has, and gives their id.
#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) ignored_query: IgnoredQuery,
    pub(crate) ignores_host: bool,
    keeps_signatures: bool,
    /// A buffer for the text that is hashed.
    name: Vec<u8>,
    /// Tries a host that is only a guess against the URL without it.
    host: Option<Rivals>,
    query: Rivals,
    /// Tries the ids from which a doubtful signature was removed against their sizes.
    signature: Rivals,
    has_had_host: bool,
}

impl Identity {
    pub(crate) fn new(options: &Options) -> Self {
        let remedy = "If the query has a token or a tracking code that the cache ignores, name it in --ignore-query";
        Self {
            ignored_query: options.ignore_query.clone(),
            ignores_host: options.ignore_host,
            keeps_signatures: options.keep_signatures,
            name: Vec::new(),
            host: None,
            query: Rivals::new(Fault::UniqueQueries, "The whole URL", "the path alone", remedy),
            signature: Rivals::new(
                Fault::Merges,
                "leaving out what looks like a signature",
                "telling sizes apart",
                "If those parameters name the content, pass --keep-signatures; if not, name them in --ignore-query",
            ),
            has_had_host: false,
        }
    }

    /// `guess` says where the host is taken from, and `to_confirm` how the user can insist on that.
    pub(crate) fn doubting_the_host(self, guess: &str, to_confirm: &str) -> Self {
        let remedy =
            format!("If that host is the client, pass --ignore-host; if it is not, {to_confirm}");
        let rivals =
            Rivals::new(Fault::Splits, &format!("the guess {guess}"), "the path alone", &remedy);
        Self { host: (!self.ignores_host).then_some(rivals), ..self }
    }

    /// Adds what it has learnt of its file.
    pub(crate) fn report(&self, tally: &mut Tally) {
        for rivals in self.host.iter().chain([&self.query, &self.signature]) {
            rivals.trial.clone().add_to(&mut tally.trials);
        }
        tally.lacks_hosts |= !self.name.is_empty() && !self.has_had_host && !self.ignores_host;
    }

    /// Gives the id of `host/path?query` to a record that has all else.
    #[inline(always)]
    pub(crate) fn fill_id<'a>(
        &'a mut self,
        url: Url<'_>,
        record: &mut Record<'a>,
    ) -> Result<(), Reject> {
        if url.path.is_empty() && url.host.is_empty() {
            return Err(Reject::missing("the URL"));
        }
        let mut name = std::mem::take(&mut self.name);
        name.clear();
        if !self.ignores_host {
            name.extend_from_slice(url.host);
            if has_upper_case(url.host) {
                name.make_ascii_lowercase();
            }
        }
        let host_length = name.len();
        if !url.path.starts_with(b"/") {
            name.push(b'/');
        }
        name.extend_from_slice(url.path);
        let path_end = name.len();
        let is_doubtful = self.write_query(b'?', url.query, &mut name);
        self.name = name;
        let name = &self.name;
        record.id = Id::of_name(name);
        let id = &record.id;
        self.has_had_host |= host_length > 0;
        if self.query.wants_more() {
            self.query.add(id.get(), &name[..path_end]).map_err(Reject::Fatal)?;
        }
        if let Some(rivals) = self.host.as_mut().filter(|rivals| rivals.wants_more()) {
            if text(url.host).parse::<IpAddr>().is_ok() {
                rivals.note_address();
            }
            rivals.add(id.get(), &name[host_length..]).map_err(Reject::Fatal)?;
        }
        if is_doubtful
            && record.status != Some(206)
            && record.size > 0
            && self.signature.wants_more()
        {
            // Headers make one object's bytes differ a little, so only their magnitude counts.
            self.signature.add(id.get(), (id.get(), record.size.ilog2())).map_err(Reject::Fatal)?;
        }
        Ok(())
    }

    /// Appends `separator` and the parameters that choose the content, if there are any. It returns
    /// whether it left out a signature that may be none.
    #[inline]
    pub(crate) fn write_query(&self, mut separator: u8, query: &[u8], out: &mut Vec<u8>) -> bool {
        if query.is_empty() || self.ignored_query == IgnoredQuery::All {
            return false;
        }
        let signature = Signature::of(query);
        let mut is_doubtful = false;
        for parameter in
            parameters(query).filter(|parameter| !self.ignored_query.includes(parameter))
        {
            if !self.keeps_signatures && signature.includes(parameter) {
                is_doubtful = signature.is_doubtful();
                continue;
            }
            out.push(separator);
            out.extend_from_slice(parameter);
            separator = b'&';
        }
        is_doubtful
    }
}
