//! Requests to S3, Google Cloud Storage and Azure Blob Storage. One to S3 is under the key that the
//! object's name asks for.

mod answer;
mod as_stored;
mod azure;
mod clients;
mod connection;
mod download;
mod google;
mod list;
mod object;
mod retry;
mod runtime;
mod s3;

pub(crate) use clients::Clients;
pub(crate) use download::Download;
pub(crate) use list::{Depth, list};
pub(crate) use object::Object;
pub(crate) use s3::Role;
