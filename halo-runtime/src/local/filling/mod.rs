//! Builds a reply value by value, so that copied values can only come from the sources.
//!
//! `layout` decides how each field is filled. `copier` fills the quoted and optional fields: `spans`
//! finds the source spans that the model would write, and `naming` asks the model which field each span
//! belongs to. `chooser` picks enums and Booleans by scoring their `options`, and many options also by
//! their `meaning`. `walk` assembles the reply, and has the model generate the remaining parts.

mod calendar;
mod chooser;
mod copier;
mod examples;
mod layout;
mod meaning;
mod model;
mod naming;
mod options;
mod passages;
mod prompts;
mod session;
mod spans;
mod walk;

use std::collections::HashMap;
use std::sync::Arc;

use halo_check::ir::AgentCall;
use halo_core::effect::ModelRequest;
use halo_infer::{Context, Limits};
use serde_json::Value;

use super::error::Error;
use super::similarity::Comparer;
pub(crate) use calendar::DateOrder;
use copier::{Copier, Question};
pub(super) use layout::Layout;
use layout::{Entry, Role, Scope};
pub(super) use model::Model;
pub(crate) use passages::Passages;
use prompts::CallPrompt;
use session::PromptSession;
use walk::Walk;

/// Roughly how many tokens of KV cache a call's branches need in addition to its prompt.
const BRANCH_ROOM: usize = 512;

/// Returns the reply as JSON. `prompt` is the conversation used to generate the parts that are not copied or chosen.
pub(super) async fn fill(
    model: &Model,
    comparer: Option<&Arc<Comparer>>,
    layout: &Layout<'_>,
    (request, call): (&ModelRequest, &AgentCall),
    prompt: Vec<u32>,
    limits: Limits,
) -> Result<String, Error> {
    let _room = model.reserve(prompt.len() + BRANCH_ROOM).await?;
    let call_prompt = CallPrompt::of(request, call);
    let mut sampler = super::sampler_for(request);
    let chosen =
        HashMap::from_iter(chooser::choose_all(model, comparer, layout, request, &call_prompt, &mut sampler).await?);

    let (mut copier, mut copied) = (None, HashMap::new());
    if layout.has_copy(layout.root, Scope::default()) {
        let copier = copier.insert(Copier::new(model, layout, &call_prompt, &request.sources).await?);
        let questions: Vec<_> = layout.entries.iter().filter_map(first_question).collect();
        copied.extend(questions.iter().map(|question| question.label).zip(copier.answer(&questions).await?));
    }
    let writer = PromptSession::new(model, prompt, Context::default());
    Walk::new(layout, writer, limits, sampler, copier, copied, chosen).reply(!request.tools.is_empty()).await
}

/// Asks for a field as if it were the first of the reply.
fn first_question(Entry { label, role, .. }: &Entry) -> Option<Question<'_>> {
    let Role::Copied { kind, is_required } = *role else { return None };
    Some(Question { label, lead: format!("{{{}: ", Value::from(label.as_str())), kind, is_required })
}
