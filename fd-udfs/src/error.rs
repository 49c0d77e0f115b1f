//! Our errors inside DataFusion's, and back out.

use std::error::Error;

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use fd_store::StoreError;

/// A bad setting or argument, as opposed to bad data.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongCall(pub String);

pub fn failure(cause: impl Into<Box<dyn Error + Send + Sync>>) -> DataFusionError {
    DataFusionError::External(cause.into())
}

pub(crate) fn wrong_call(cause: impl ToString) -> DataFusionError {
    failure(WrongCall(cause.to_string()))
}

pub fn is_wrong_call(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::External(cause) if cause.is::<WrongCall>())
}

/// The cause, without the layers that DataFusion wraps it in.
pub fn message(error: &DataFusionError) -> String {
    let mut chain = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    if let Some(cause) = chain.find_map(|error| error.downcast_ref::<StoreError>()) {
        return cause.to_string();
    }
    match error.find_root() {
        DataFusionError::External(cause) => cause.to_string(),
        DataFusionError::ResourcesExhausted(cause) => cause.clone(),
        DataFusionError::ArrowError(cause, _) if matches!(**cause, ArrowError::IoError(..)) => {
            disk(cause)
        }
        DataFusionError::IoError(cause) => disk(cause),
        root => root.strip_backtrace(),
    }
}

fn disk(cause: &dyn Error) -> String {
    format!("cannot use the work folder (--work-dir): {cause}")
}
