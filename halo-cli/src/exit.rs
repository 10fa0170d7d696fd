//! How a command ends.

use halo_runtime::Failure;

use crate::console;

/// The exit code, or why the command could not do its work.
pub type Exit = Result<u8, Stop>;

#[derive(Debug)]
pub struct Stop {
    pub code: u8,
    pub message: String,
    pub help: Option<String>,
}

impl Stop {
    /// Exit 1.
    pub fn failed(message: impl Into<String>) -> Self {
        Self { code: 1, message: message.into(), help: None }
    }

    /// Exit 2: a missing file, flag or argument.
    pub fn usage(message: impl Into<String>) -> Self {
        Self { code: 2, ..Self::failed(message) }
    }

    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub fn report(self) -> u8 {
        console::labelled("error", &self.message);
        if let Some(help) = &self.help {
            console::labelled("help", help);
        }
        self.code
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        let issues: String = failure.issues.iter().map(|issue| format!("\n  {issue}")).collect();
        Self { code: 1, message: failure.message + &issues, help: failure.help }
    }
}
