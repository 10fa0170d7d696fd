//! Picks the values of enum and Boolean fields by comparing the probabilities of their options.

use std::sync::Arc;

use halo_core::effect::ModelRequest;
use halo_infer::{Context, Error, Sampler, TokenSet};
use serde_json::Value;

use super::layout::{Entry, Layout, Role};
use super::meaning;
use super::model::Model;
use super::options::{Baseline, Options, Weights};
use super::prompts::{BLANKS, CHOOSE, CallPrompt};
use super::session::PromptSession;
use crate::local::similarity::Comparer;

/// The fraction of the baseline that is subtracted. It is below 1 so that the instructions, which the
/// baseline prompt also contains, can still influence the choice.
const CALIBRATION: f32 = 0.9;

struct Question<'a> {
    entry: &'a Entry,
    values: &'a [Value],
    options: Options,
    lead: [String; 1],
}

/// Returns the label and the JSON value of each enum or Boolean field outside a list. Each field is
/// chosen independently, without seeing the others' values.
pub(super) async fn choose_all<'a>(
    model: &Model,
    comparer: Option<&Arc<Comparer>>,
    layout: &'a Layout<'_>,
    request: &ModelRequest,
    call_prompt: &CallPrompt,
    sampler: &mut Sampler,
) -> Result<Vec<(&'a str, String)>, crate::local::Error> {
    let fields: Vec<_> = layout.entries.iter().filter(|entry| matches!(entry.role, Role::Chosen { .. })).collect();
    // The closing character only matters when one option is a prefix of another.
    let closing = if fields.len() > 1 { ',' } else { '}' };
    let questions = fields.iter().filter_map(|entry| {
        let Role::Chosen { options: values, .. } = &entry.role else { return None };
        let options = Options::new(model, values.iter().map(|value| format!(" {value}{closing}")));
        Some(Question { entry, values, options, lead: [format!("{{{}:", Value::from(entry.label.as_str()))] })
    });
    let questions: Vec<_> = questions.collect();
    if questions.is_empty() {
        return Ok(Vec::new());
    }

    let latest = call_prompt.latest();
    let prompt = latest.encode(model, &CHOOSE, &fields)?;
    let blank_prompt = |blank: &str| call_prompt.blanked(request, blank).encode(model, &CHOOSE, &fields);
    let measure = async {
        let (mut context, mut weights) = (Context::default(), vec![Vec::new(); questions.len()]);
        for blank in BLANKS {
            let mut session = PromptSession::new(model, blank_prompt(blank)?, context);
            for (question, weights) in questions.iter().zip(&mut weights) {
                weights.extend(question.options.weigh(&mut session, &question.lead, None).await?);
            }
            context = session.into_context();
        }
        let factor = CALIBRATION / BLANKS.len() as f32;
        Ok(Baseline { context, weights: weights.iter().map(|weights| Weights::blend(weights, factor)).collect() })
    };
    let baseline = model.baselines.get(&blank_prompt(BLANKS[0])?, measure).await?;

    let mut session = PromptSession::new(model, prompt, baseline.context.clone());
    let mut chosen = Vec::new();
    for (Question { entry, values, options, lead }, usual) in questions.iter().zip(&baseline.weights) {
        let weights = options.weigh(&mut session, lead, Some(usual)).await?.pop().ok_or(Error::NoScores)?;
        let mut scores = weights.calibrated(usual);
        if let Some(comparer) = comparer {
            meaning::add_scores(comparer, entry, &latest, &mut scores).await?;
        }
        chosen.push((entry.label.as_str(), pick(values, &weights.raw(), &scores, sampler)?.to_string()));
    }
    Ok(chosen)
}

/// Returns `null` if it has the highest raw score, and otherwise samples the other values by calibrated score. `null`
/// is not calibrated, because it is the correct answer for the blank inputs that the baseline is measured on.
pub(super) fn pick<'v>(
    values: &'v [Value],
    raw: &[f32],
    calibrated: &[f32],
    sampler: &mut Sampler,
) -> Result<&'v Value, Error> {
    let null = values.iter().position(Value::is_null);
    if let Some(null) = null.filter(|null| raw.iter().all(|other| raw[*null] >= *other)) {
        return Ok(&values[null]);
    }
    let others = TokenSet::from_slice(&values.iter().map(|value| !value.is_null()).collect::<Vec<_>>());
    sampler.choose(calibrated, &others).map(|index| &values[index as usize]).ok_or(Error::NoScores)
}
