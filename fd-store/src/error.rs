use std::io;

/// Never holds a secret, or a server's reply, which can echo one.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct StoreError {
    pub place: String,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("no such file or folder")]
    NotFound,
    #[error("it changed while the job ran")]
    Changed,
    /// A fault of this process's settings, which no choice of files would avoid.
    #[error("{0}")]
    Setup(String),
    #[error("{0}")]
    Other(String),
}

impl Cause {
    pub fn at(self, place: &impl ToString) -> StoreError {
        StoreError { place: place.to_string(), cause: self }
    }

    pub fn other(cause: impl ToString) -> Self {
        Self::Other(cause.to_string())
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::NotFound,
            _ => error.downcast().unwrap_or_else(Self::other),
        }
    }
}

pub(crate) trait At<T> {
    fn at(self, place: &impl ToString) -> Result<T, StoreError>;
}

impl<T, E: Into<Cause>> At<T> for Result<T, E> {
    fn at(self, place: &impl ToString) -> Result<T, StoreError> {
        self.map_err(|error| error.into().at(place))
    }
}
