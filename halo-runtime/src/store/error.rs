//! Why the store could not do what was asked. A run that fails is no such error: it has an ending.

use halo_core::{ErrorKind, Failure};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// No task has this id, or several have.
    #[error("{0}")]
    NotFound(String),
    /// The task is in no state for this, or an idempotency key was used for other arguments.
    #[error("{0}")]
    Conflict(String),
    /// An answer that does not fit its question, or files that a batch cannot use.
    #[error("{}", .0.message)]
    Invalid(Box<Failure>),
    /// A full disk, an unwritable folder, or a damaged or newer store.
    #[error("{0}")]
    Storage(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The conflict of resuming a task that another run has.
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
