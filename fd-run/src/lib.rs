//! A run is what `compute` leaves in a folder: a descriptor for each class, the tables that the
//! analyses measured, and a manifest that says how they were made.
//!
//! This crate alone knows the names and formats of those files, in every released version. A
//! [`RunSpec`] says what to compute, a [`RunWriter`] commits the results, and a [`Run`] reads them
//! back, refusing any file that is not as it was written.

mod class;
mod descriptors;
mod fault;
mod forecasts;
mod manifest;
mod mix_record;
pub mod names;
mod prices;
mod profiles;
mod run;
mod spec;
pub mod tables;
mod version_1;
mod writer;

pub use class::{Class, Stream, natural_order};
pub use descriptors::{DescriptorFile, Descriptors};
pub use fault::RunFault;
pub use forecasts::LRU;
pub use manifest::{FORMAT_VERSION, Manifest, Output};
pub use mix_record::{Baseline, MixLine, MixRecord, SourceRun};
pub use prices::read_prices;
pub use run::{Run, files_of_run};
pub use spec::{Layer, RunSpec};
pub use writer::{ClassResult, RunWriter, ScanSummary};
