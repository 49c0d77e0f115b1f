//! Why settings and side files do not make rules.

use fd_core::text::LineError;

#[derive(Debug, thiserror::Error)]
pub enum RulesError {
    /// A setting has a bad value, or contradicts another.
    #[error("{0}")]
    Setting(String),
    /// A side file cannot be read, or lists nothing.
    #[error("{0}")]
    Unreadable(String),
    /// A line of a side file is malformed.
    #[error("{file}: {error}")]
    SideFile { file: String, error: LineError },
}

impl RulesError {
    pub(super) fn setting(cause: impl Into<String>) -> Self {
        Self::Setting(cause.into())
    }
}
