//! Local and S3 storage, SSE-C keys, and the commit of results.
//!
//! Every call blocks. S3 requests run on a runtime of this crate's own, so callers need none.

mod error;
mod find;
mod folder;
mod keys;
mod local;
mod location;
mod lock;
pub mod manifest;
mod outputs;
mod read_only;
mod run;
mod s3;
mod scratch;
mod settings;
mod staging;
mod storage;

pub use error::{Cause, StoreError};
pub use find::Found;
pub use folder::{DESCRIPTOR_PREFIX, Descriptors, Folder};
pub use location::{Location, StoredFile, without_key};
pub use outputs::{Outputs, check_name};
pub use read_only::ReadOnlyStore;
pub use run::RunWriter;
pub use scratch::Scratch;
pub use settings::StorageSettings;
pub use staging::in_parallel;
pub use storage::Storage;
