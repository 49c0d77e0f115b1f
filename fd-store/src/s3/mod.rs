//! S3 requests, each under the key that the object's name asks for.

mod answer;
mod clients;
mod download;
mod list;
mod object;
mod retry;
mod runtime;

pub(crate) use clients::{Clients, Role};
pub(crate) use download::Download;
pub(crate) use list::{Depth, list};
pub(crate) use object::Object;
