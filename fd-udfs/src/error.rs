//! Our errors inside DataFusion's, and back out.

use std::error::Error;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use fd_store::StoreError;

/// A bad setting or argument, as opposed to bad data. A command exits with 2 for it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// Wraps one of our errors, so that it can pass through DataFusion.
pub fn failure(cause: impl Into<Box<dyn Error + Send + Sync>>) -> DataFusionError {
    DataFusionError::External(cause.into())
}

pub(crate) fn usage_error(cause: impl ToString) -> DataFusionError {
    failure(UsageError(cause.to_string()))
}

pub fn is_usage_error(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::External(cause) if cause.is::<UsageError>())
}

/// The cause, without the layers that DataFusion wraps it in.
pub fn message(error: &DataFusionError) -> String {
    let mut chain = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    if let Some(cause) = chain.find_map(|error| error.downcast_ref::<StoreError>()) {
        return cause.to_string();
    }
    // Inputs and outputs go through our storage, so any other I/O error is a spill's.
    let in_work_folder =
        |cause: &dyn Error| format!("cannot use the work folder (--work-dir): {cause}");
    match error.find_root() {
        DataFusionError::External(cause) => cause.to_string(),
        DataFusionError::ResourcesExhausted(cause) => cause.clone(),
        DataFusionError::ArrowError(cause, _) if matches!(**cause, ArrowError::IoError(..)) => {
            in_work_folder(cause)
        }
        DataFusionError::IoError(cause) => in_work_folder(cause),
        root => root.strip_backtrace(),
    }
}

#[test]
fn a_usage_error_is_found_below_datafusions_own_layers() {
    let error = usage_error("it needs a location").context("planning");
    assert!(is_usage_error(&error));
    assert_eq!(message(&error), "it needs a location");
    assert!(!is_usage_error(&failure("the file is cut off")));
}
