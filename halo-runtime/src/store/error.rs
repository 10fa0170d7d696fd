//! Why the store could not do what was asked. A run that fails is no such error: it has an ending.

use crate::failure::{ErrorKind, Failure};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// No task has this id, or several have.
    #[error("{0}")]
    NotFound(String),
    /// The task is in no state for this, or an idempotency key was used for other arguments.
    #[error("{0}")]
    Conflict(String),
    /// An answer that does not fit its question.
    #[error("{}", .0.message)]
    Invalid(Box<Failure>),
    /// A full disk, an unwritable folder, a damaged or newer store, or a journal that this version cannot follow.
    #[error("{0}")]
    Storage(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(failure) => *failure,
            Error::Storage(message) => Self::new(ErrorKind::EvaluationError, message),
            Error::NotFound(message) | Error::Conflict(message) => Self::new(ErrorKind::InputError, message),
        }
    }
}
