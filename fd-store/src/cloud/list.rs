//! Listings of a bucket.

use object_store::list::PaginatedListOptions;

use super::answer::Operation;
use super::clients::Clients;
use super::object::stored_file;
use super::runtime::wait_for;
use super::s3::Role;
use crate::error::Cause;
use crate::location::{Location, Provider, StoredFile};

#[derive(Clone, Copy)]
pub(crate) enum Depth {
    /// Leaves out the keys that have a `/` after the prefix.
    Shallow,
    Recursive,
    /// Only the first key, at any depth.
    First,
}

/// The objects in the bucket of `place` whose keys start with `prefix`.
pub(crate) fn list(
    clients: &Clients,
    place: &Location,
    prefix: String,
    depth: Depth,
    role: Role,
) -> Result<Vec<StoredFile>, Cause> {
    let client = clients.get(place, None, role)?;
    let retry = clients.retry_policy();
    let place = place.clone();
    let delimiter = match depth {
        Depth::Shallow => Some("/".into()),
        Depth::Recursive | Depth::First => None,
    };
    // The first may be the folder's own marker.
    let max_keys = matches!(depth, Depth::First).then_some(2);
    let mut asked = prefix.clone();
    // Azure's client drops the object whose name is the very prefix, so it is asked for a shorter one.
    if matches!(place, Location::Cloud { provider: Provider::Azure, .. }) && !asked.ends_with('/') {
        asked.pop();
    }
    wait_for(async move {
        let mut options = PaginatedListOptions { delimiter, max_keys, ..Default::default() };
        let mut files = Vec::new();
        loop {
            let request = || client.list_paginated(Some(&asked), options.clone());
            let page = retry.run(Operation::List, request).await?;
            for meta in page.result.objects {
                // The folder's own marker object comes without its last slash, and is no file.
                if meta.location.as_ref().starts_with(&prefix) {
                    files.push(stored_file(place.with_path(meta.location.as_ref()), &meta));
                }
            }
            options.page_token = page.page_token;
            if options.page_token.is_none() || max_keys.is_some() {
                return Ok(files);
            }
        }
    })
}
