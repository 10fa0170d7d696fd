//! Asks the reverse question: given a span, which field does it belong to?
//!
//! A small model offers "Togo" as readily when asked for a city as when asked for a country. But when
//! asked what "Togo" is, it answers correctly.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use halo_infer::{Context, Error, log_softmax, log_sum};

use super::layout::{Entry, Role};
use super::model::Model;
use super::options::{Baseline, Options, Weights};
use super::prompts::{BLANKS, CallPrompt, NAME};
use super::session::PromptSession;

/// The answer for a span that belongs to no field.
const NO_FIELD: &str = "other";

/// Generic categories that are listed alongside the call's own fields. Without these alternatives, the
/// model would assign every span to one of the real fields.
static DECOYS: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let kinds = "person organization city state country building date time number money product food activity \
        adjective noun verb";
    kinds.split(' ').map(|kind| Entry { label: kind.into(), doc: String::new(), role: Role::Rival }).collect()
});

pub(super) struct Naming<'a> {
    /// The log-probability that the span belongs to one of the call's fields.
    pub(super) any_field: f32,
    /// For each field, the log of the ratio of its probability to a uniform one, given that the span
    /// belongs to one of the call's fields.
    pub(super) fields: HashMap<&'a str, f32>,
}

pub(super) struct Namer<'a> {
    model: &'a Model,
    call_prompt: &'a CallPrompt,
    fields: Vec<&'a Entry>,
    labels: Vec<&'a str>,
    options: Options,
    /// The range of `labels` that holds the call's own fields, rather than decoys.
    own: Range<usize>,
    baseline: Arc<Baseline>,
    /// The text that was last shown and its thread, kept because the next spans are often in the same text.
    latest: Option<(String, PromptSession<'a>)>,
}

fn lead(span: &str) -> String {
    format!("{} (type:", span.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Splits a label into lowercase words, so that `timeRange` and `time_range` both contain `time`.
pub(super) fn words(label: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in label.chars() {
        spaced.extend((letter.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
        spaced.push(letter);
    }
    spaced
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

impl<'a> Namer<'a> {
    pub(super) async fn new(
        model: &'a Model,
        call_prompt: &'a CallPrompt,
        mut fields: Vec<&'a Entry>,
    ) -> Result<Self, Error> {
        let own_words = fields.iter().flat_map(|entry| words(&entry.label));
        let own_words: Vec<_> = own_words.map(|word| word.trim_matches(char::is_numeric).to_owned()).collect();
        let decoys = Vec::from_iter(DECOYS.iter().filter(|decoy| !own_words.contains(&decoy.label)));
        let first_own = decoys.len();
        // Put the decoys first, so that the call's own fields are nearest to the text and get the most attention.
        fields.splice(..0, decoys);
        let is_value = |entry: &&&Entry| {
            let is_around =
                |inner: &&Entry| inner.label.strip_prefix(&entry.label).is_some_and(|rest| rest.starts_with('.'));
            !matches!(entry.role, Role::List | Role::Group) || !fields.iter().any(is_around)
        };
        let mut labels: Vec<_> = fields.iter().filter(is_value).map(|entry| entry.label.as_str()).collect();
        let own = first_own..labels.len();
        labels.extend((!labels.contains(&NO_FIELD)).then_some(NO_FIELD));
        let options = Options::new(model, labels.iter().map(|label| format!(" {label})")));
        let prompt = |blank: &str| call_prompt.shared(blank).encode(model, &NAME, &fields);
        let measure = async {
            let (mut context, mut weights) = (Context::default(), Vec::new());
            for blank in BLANKS {
                let mut session = PromptSession::new(model, prompt(blank)?, context);
                weights.extend(options.weigh(&mut session, &[lead(blank)], None).await?);
                context = session.into_context();
            }
            Ok(Baseline { context, weights: vec![Weights::blend(&weights, 1.0 / BLANKS.len() as f32)] })
        };
        let baseline = model.baselines.get(&prompt(BLANKS[0])?, measure).await?;
        Ok(Self { model, call_prompt, fields, labels, options, own, baseline, latest: None })
    }

    /// Scores which field each of these spans of `text` belongs to.
    pub(super) async fn name(&mut self, text: &str, spans: &[&str]) -> Result<Vec<Naming<'a>>, Error> {
        let session = match self.latest.take() {
            Some((shown, session)) if shown == text => session,
            _ => {
                let prompt = self.call_prompt.about(text).encode(self.model, &NAME, &self.fields)?;
                PromptSession::new(self.model, prompt, self.baseline.context.clone())
            }
        };
        let (_, session) = self.latest.insert((text.into(), session));
        let (leads, usual) = (Vec::from_iter(spans.iter().map(|span| lead(span))), &self.baseline.weights[0]);
        let weights = self.options.weigh(session, &leads, Some(usual)).await?;
        let naming = |weights: &Weights| {
            let scores = &log_softmax(&weights.calibrated(usual))[self.own.clone()];
            let (any_field, even) = (log_sum(scores.iter().copied()), -(scores.len() as f32).ln());
            let fields = self.labels[self.own.clone()].iter().zip(scores);
            Naming { any_field, fields: fields.map(|(label, score)| (*label, score - any_field - even)).collect() }
        };
        Ok(weights.iter().map(naming).collect())
    }
}
