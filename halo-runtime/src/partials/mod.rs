//! Partial results: the values of a run's steps while their replies are still arriving.

mod inbox;
mod run_stream;

use halo_core::partial::{Change, PartialValue};
use halo_core::{ErrorKind, Failure, json};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::inbox::Deltas;
pub(crate) use self::inbox::{Feed, Watchers};
pub use self::run_stream::RunStream;
use crate::deserialize;

/// How the partial value of one call has changed. It serializes to the data of a `partial` event of `halo serve`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Delta {
    /// Unique in the run, so that calls in parallel can be kept apart.
    pub call: String,
    /// The name of the step's binding, or `Agent.method` if it has none.
    pub step: String,
    /// The index in each enclosing `each`, the outermost first.
    pub item: Vec<usize>,
    /// Counts the call's requests from 1, across its turns, retries, corrections and models.
    pub attempt: u32,
    /// The call's value so far is to be forgotten, before `changes` are applied.
    pub reset: bool,
    pub changes: Vec<Change>,
}

/// The value of one call so far.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Partial {
    pub value: PartialValue,
    /// The latest change, which also says what call this is.
    pub delta: Delta,
}

impl Partial {
    /// Reads the value as a type of your own, in which every field is optional. Gives `None` just after a reset.
    ///
    /// This copies the whole value, so for a long reply, call it only as often as you show it.
    pub fn read<T: DeserializeOwned>(&self) -> Result<Option<Unvalidated<T>>, Failure> {
        if matches!(self.value, PartialValue::Missing) {
            return Ok(None);
        }
        let read = json::from_serialize(&self.value)
            .and_then(|value| deserialize::from_value(&value).map_err(|error| error.to_string()));
        read.map(|value| Some(Unvalidated(value))).map_err(|cause| {
            Failure::new(ErrorKind::InputError, format!("the partial value does not fit the Rust type: {cause}"))
        })
    }
}

/// A partial value as your own type. You can look at it, but cannot pass it on as a `T`, as you can a result.
#[derive(Debug)]
pub struct Unvalidated<T>(T);

impl<T> Unvalidated<T> {
    pub fn peek(&self) -> &T {
        &self.0
    }
}
