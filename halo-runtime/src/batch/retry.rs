//! Lets a retried row reuse the replies of its failed tasks, except those that may have failed it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::FutureExt;
use halo_core::blame::{Blame, Cause};
use halo_core::digest::Digest;
use halo_core::effect::{Answer, ModelReply, ReplySource, Request, Response};

use crate::cache::key;
use crate::host::Next;
use crate::runtime::Runtime;
use crate::store::{PastReply, Result, Store, Try};

/// The replies of a row's earlier tries, by the digests of their requests.
#[derive(Default)]
struct Salvage {
    replies: HashMap<Digest, PastReply>,
    suspects: HashSet<Digest>,
}

impl Salvage {
    /// `program` is the digest of the setup that the row runs on now.
    fn of(store: &Store, task: &str, program: Digest) -> Result<Self> {
        let tries = store.tries(task)?;
        let program_of = |tried: &Try| store.setup(&tried.task).ok().map(|setup| setup.digest);
        let programs: Vec<_> = tries.iter().map(program_of).chain([Some(program)]).collect();
        let (mut salvage, mut last_place) = (Self::default(), None);
        for (Try { blame, replies, .. }, programs) in tries.into_iter().zip(programs.windows(2)) {
            for reply in replies {
                salvage.suspects.remove(&reply.request);
                salvage.replies.insert(reply.request, reply);
            }
            let Some(blame) = blame else { continue };
            salvage.suspect(|key| blame.refuses(key));
            // An edit may be the cure, so it gets one try with the replies that nothing has refused.
            if programs[0] == programs[1] {
                salvage.suspect_causes(&blame, last_place.as_ref() == Some(&blame.place));
            }
            last_place = (blame.cause != Cause::Outage).then_some(blame.place);
        }
        Ok(salvage)
    }

    /// A valid reply can fail a later step. Reusing it every time would fail the row for ever.
    fn suspect_causes(&mut self, blame: &Blame, has_failed_there_before: bool) {
        let is_explained = match blame.cause {
            Cause::Outage => return,
            Cause::Call => true,
            Cause::Unknown => self.suspect(|key| blame.is_in_failed_item(key)),
        };
        if !is_explained || has_failed_there_before {
            self.suspect(|key| !blame.is_beside(key));
        }
    }

    /// Gives up the replies with these effect keys, and says whether there was one.
    fn suspect(&mut self, is_suspect: impl Fn(&str) -> bool) -> bool {
        let before = self.replies.len();
        self.suspects.extend(self.replies.extract_if(|_, past| is_suspect(&past.key.0)).map(|(request, _)| request));
        self.replies.len() < before
    }
}

fn digest(request: &Request, next: &Next) -> Option<Digest> {
    let Request::Model(request) = request else { return None };
    key(next.context(), request, 0).ok()
}

/// Has the journal record which request each reply answers.
async fn label(request: Request, next: Next) -> Response {
    let digest = digest(&request, &next);
    let mut answer = next.run(request).await?;
    if let Answer::Model(reply) = &mut answer {
        reply.request = digest;
    }
    Ok(answer)
}

/// The runtime for one row. `earlier` is the task that the row retries or resumes.
pub(super) fn row_runtime(runtime: &Runtime, store: &Store, earlier: Option<&str>, program: Digest) -> Result<Runtime> {
    let Salvage { replies, suspects } =
        earlier.map(|task| Salvage::of(store, task, program)).transpose()?.unwrap_or_default();
    let mut runtime = runtime.clone();
    let layers = Arc::make_mut(&mut runtime.layers);
    layers.suspects = suspects;
    layers.caches.insert(0, Arc::new(|request, next| label(request, next).boxed()));
    if replies.is_empty() {
        return Ok(runtime);
    }
    // It comes after the reply cache, so that the cache gets these replies too.
    Ok(runtime.with_cache(move |request, next| {
        match digest(&request, &next).and_then(|digest| replies.get(&digest)?.reply.clone()) {
            Some(reply) => {
                let reply = ModelReply { reused: Some(ReplySource::FailedTask), ..reply };
                std::future::ready(Ok(Answer::Model(Box::new(reply)))).boxed()
            }
            None => next.run(request),
        }
    }))
}
