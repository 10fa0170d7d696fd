//! Reads what the earlier tries of a batch's row have left for the next one.

use std::borrow::Cow;

use halo_core::blame::Blame;
use halo_core::digest::Digest;
use halo_core::effect::{Answer, EffectKey, ModelReply};

use super::journal::Entry;
use super::{Error, Journal, Result, Sql, Store};

/// One task of a row.
pub(crate) struct Try {
    pub task: String,
    /// `None` unless it has failed.
    pub blame: Option<Blame>,
    pub replies: Vec<PastReply>,
}

pub(crate) struct PastReply {
    pub key: EffectKey,
    pub request: Digest,
    /// `None` if private data was masked in it when its task ended, since it is then not what the model said.
    pub reply: Option<ModelReply>,
}

impl Journal {
    /// Records that this new task is another try of a failed one.
    pub fn retries(&mut self, task: &str) -> Result<()> {
        self.entries.push(&Entry::Retries(task.into()))
    }
}

impl Store {
    /// The task and those that it retries, the oldest first.
    pub(crate) fn tries(&self, task: &str) -> Result<Vec<Try>> {
        let (mut tries, mut next) = (Vec::<Try>::new(), Some(task.to_owned()));
        while let Some(task) = next.take().filter(|task| tries.iter().all(|known| known.task != *task)) {
            let number = match self.find(&task) {
                Err(Error::NotFound(_)) => break,
                found => found?.number,
            };
            let sql = "SELECT entries FROM journal WHERE task = ? ORDER BY part";
            let parts = self.read(|db| db.all(sql, [number], |row| Ok(row.get::<_, String>(0)?)))?;
            let mut found = Try { task, blame: None, replies: Vec::new() };
            let mut follows_reply = false;
            for line in parts.iter().flat_map(|entries| entries.lines()) {
                let before = found.replies.len();
                // What cannot be read is paid for again, so that a damaged journal does not stop a retry.
                match serde_json::from_str(line) {
                    Ok(Entry::Answer(key, Cow::Owned(Ok(Answer::Model(reply))))) => {
                        let key = key.into_owned();
                        found.replies.extend(reply.request.map(|request| PastReply {
                            key,
                            request,
                            reply: Some(*reply),
                        }));
                    }
                    Ok(Entry::Redacted { .. }) if follows_reply => found.replies[before - 1].reply = None,
                    Ok(Entry::Retries(earlier)) => next = Some(earlier),
                    Ok(Entry::Failed(blame)) => found.blame = Some(blame.into_owned()),
                    _ => {}
                }
                follows_reply = found.replies.len() > before;
            }
            tries.push(found);
        }
        tries.reverse();
        Ok(tries)
    }
}
