//! A run is what `compute` leaves in a folder: a descriptor for each class, the tables that the
//! analyses measured, and a manifest that says how they were made.
//!
//! This crate alone knows the names and formats of those files, in every released version. A
//! [`RunSpec`] says what to compute, a [`RunWriter`] commits the results, and a [`Run`] reads them
//! back, refusing any file that is not as it was written.

mod class;
mod curves;
mod descriptors;
mod fault;
pub mod kept;
mod machines;
mod manifest;
mod mix_record;
pub mod names;
mod old_run;
mod prices;
mod run;
mod spec;
mod stored;
pub mod tables;
mod toml_text;
mod version_1;
mod version_2;
mod writer;

pub use class::{Class, Stream, natural_order};
pub use curves::{ClassCurves, RunCurves};
pub use descriptors::{DescriptorFile, Descriptors};
pub use fault::RunFault;
pub use machines::read_machines;
pub use manifest::{FORMAT_VERSION, Manifest, Output};
pub use mix_record::{Baseline, MixLine, MixRecord, SourceRun};
pub use prices::read_prices;
pub use run::{Run, files_of_run};
pub use spec::{Layer, RunSpec};
pub use stored::estimate::EstimateRecord;
pub use stored::plan::PlanRecord;
pub use writer::{ClassResult, RunWriter, ScanSummary, StagedRun};
