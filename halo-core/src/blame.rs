//! Which of a failed run's replies may have caused its failure, so that another try can reuse the others.
//!
//! A place is the start of the keys of the effects inside it. A [`Blame`] is stored in journals.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Blame {
    pub cause: Cause,
    /// The innermost call, item or stage that failed. It is empty if the run's own result did.
    pub place: String,
    /// The conversations that gave no acceptable reply, even if the run went on after them.
    pub refused: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// An expression or a rule failed, and any earlier reply may be why.
    #[default]
    Unknown,
    /// A reply was refused, or a tool failed.
    Call,
    /// A provider, a connection or a limit on time or cost failed the run, and no reply did.
    Outage,
}

impl Blame {
    /// Whether the effect is a turn of a refused conversation, or inside one. The later models of a `@cascade` are not.
    pub fn refuses(&self, key: &str) -> bool {
        self.refused.iter().any(|place| key.strip_prefix(place).is_some_and(|rest| rest.starts_with("/turn")))
    }

    /// Whether the effect is inside the innermost item of an `each` that failed.
    pub fn is_in_failed_item(&self, key: &str) -> bool {
        let place: Vec<_> = self.place.split('/').collect();
        let item = place.iter().rposition(|part| is_numbered(part, "item"));
        item.is_some_and(|last| key.split('/').take(last + 1).eq(place[..=last].iter().copied()))
    }

    /// Whether the effect ran beside the failure, in another item or branch, so that it cannot have led to it.
    pub fn is_beside(&self, key: &str) -> bool {
        let fork = self.place.split('/').zip(key.split('/')).find(|(failed, other)| failed != other);
        fork.is_some_and(|(failed, _)| is_numbered(failed, "item") || is_numbered(failed, "branch"))
    }
}

fn is_numbered(part: &str, name: &str) -> bool {
    part.strip_prefix(name).is_some_and(|number| number.parse::<usize>().is_ok())
}
