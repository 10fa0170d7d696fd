//! How a command ends.

use halo_runtime::{Failure, exit_code, store};

/// The exit code, or why the command could not do its work.
pub type Exit = Result<u8, CliError>;

#[derive(Debug)]
pub struct CliError {
    pub code: u8,
    pub message: String,
    pub help: Option<String>,
}

impl CliError {
    /// Exit 1.
    pub fn failed(message: impl Into<String>) -> Self {
        Self { code: exit_code::FAILED, message: message.into(), help: None }
    }

    /// Exit 2: a missing file, flag or argument.
    pub fn usage(message: impl Into<String>) -> Self {
        Self { code: exit_code::USAGE, ..Self::failed(message) }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl From<Failure> for CliError {
    fn from(failure: Failure) -> Self {
        let issues: String = failure.issues.iter().map(|issue| format!("\n  {issue}")).collect();
        Self { code: exit_code::FAILED, message: failure.message + &issues, help: failure.help }
    }
}

impl From<store::Error> for CliError {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::NotFound(message) => Self::usage(message).with_help("`halo task list` shows the ids"),
            store::Error::Invalid(failure) => Self { code: exit_code::USAGE, ..Self::from(*failure) },
            store::Error::Conflict(message) | store::Error::Storage(message) => Self::failed(message),
        }
    }
}
