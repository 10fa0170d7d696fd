//! The errors of store operations. A run that fails is not one of them: its failure is reported in its `Ending`.

use halo_core::{ErrorKind, Failure};

/// The reason that a store, batch or Temporal operation could not be done.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// No task has this id, or the id is a prefix or suffix that matches several tasks.
    #[error("{0}")]
    NotFound(String),
    /// The task's state does not allow the operation, or an idempotency key was reused with other arguments.
    #[error("{0}")]
    Conflict(String),
    /// An answer that does not fit its question, or files that a batch cannot use.
    #[error("{}", .0.message)]
    Invalid(Box<Failure>),
    /// A full disk, an unwritable folder, or a damaged or newer store.
    #[error("{0}")]
    Storage(String),
}

/// The result of a store, batch or Temporal operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The error for an attempt to resume a task that is already running.
    pub fn taken(id: &str) -> Self {
        Self::Conflict(format!("task {id} is already running"))
    }

    pub(crate) fn invalid(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Invalid(Box::new(Failure::new(ErrorKind::InputError, message).with_help(help)))
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let hint = match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::SystemIoFailure) => "; is the disk full?",
            _ => "",
        };
        Self::Storage(format!("{error}{hint}"))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Storage(format!("a stored record is damaged: {error}"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(failure) => *failure,
            Error::Storage(message) => Self::new(ErrorKind::EvaluationError, message),
            Error::NotFound(message) | Error::Conflict(message) => Self::new(ErrorKind::InputError, message),
        }
    }
}
