//! Files on a disk or in a bucket, SSE-C keys, and the commit of a list of files.
//!
//! [`Storage`] finds and reads files. There are two ways to write them: [`Outputs`] for files that
//! each stand alone, and [`Commit`] for a set that must be replaced as a whole. A failure has a
//! [`Cause`], which says whether the file itself is at fault.
//!
//! Every call blocks. Requests to a store run on a runtime of this crate's own, so callers need none.

mod checksum;
mod cloud;
mod commit;
mod confinement;
mod error;
mod find;
mod folder;
mod glob;
mod keys;
mod local;
mod location;
mod lock;
mod names;
mod outputs;
mod parallel;
mod read_only;
mod scratch;
mod settings;
mod staging;
mod standard_input;
mod storage;
mod temporary;

pub use checksum::checksum;
pub use commit::Commit;
pub use error::{Cause, StoreError};
pub use find::Found;
pub use folder::Folder;
pub use location::{Location, Provider, StoredFile, without_key};
pub use names::check_name;
pub use outputs::Outputs;
pub use parallel::in_parallel;
pub use read_only::ReadOnlyStore;
pub use scratch::Scratch;
pub use settings::StorageSettings;
pub use storage::Storage;
