#![allow(unused)]
use halo_runtime::{host::Asker, store};

use crate::Stop;

#[derive(clap::Args)]
pub struct Args {}

pub fn main(args: Args) -> crate::Exit {
    todo!()
}

/// Asks on the terminal, if there is one.
pub fn asker() -> Option<Asker> {
    None
}

/// After a pause, says on stderr which command resumes the task. Any other ending prints nothing.
pub fn explain_pause(id: &str, ending: &halo_runtime::plan::Ending) {}

impl From<store::Error> for Stop {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::NotFound(message) => Self::usage(message),
            store::Error::Invalid(failure) => Self { code: 2, ..Self::from(*failure) },
            store::Error::Conflict(message) | store::Error::Storage(message) => Self::failed(message),
        }
    }
}
