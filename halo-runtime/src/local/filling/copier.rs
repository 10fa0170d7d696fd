//! Fills fields with values copied from the sources, and leaves a field empty when the model is not confident.

use std::collections::BTreeMap;
use std::ops::Range;

use halo_core::effect::Source;
use halo_infer::{Context, Error, log_sum};
use serde_json::Value;

use super::layout::{Entry, Kind, Layout, Role};
use super::model::Model;
use super::naming::Namer;
use super::options::Baseline;
use super::passages::{Passages, overlaps};
use super::prompts::{BLANKS, COPY, COPY_LISTS, CallPrompt};
use super::session::PromptSession;
use super::spans::{self, Spans};

/// The minimum score for accepting a value. A score is the sum of two log-scale terms: how likely the
/// span is given the field, and how likely the field is given the span.
const SURE: f32 = -2.6;
/// A lower minimum for required fields, since a field is usually required because the input is known to contain it.
const SURE_IF_REQUIRED: f32 = -3.0;
/// Where a value is expected, this caps the penalty for the model labelling a span with a generic
/// category instead of the field. For example, a guest is also a `person`.
const MOST_DOUBT: f32 = -1.5;
/// If a field's score in `Naming::fields` is below this, the span is taken to belong to another of the call's fields.
const ANOTHER_FIELDS: f32 = -2.0;
/// Examples that resemble the text make the model much surer of a span's field than it is right, so that counts less.
const NAMING_WITH_NEAREST: f32 = 0.5;
/// How many bytes of the sources the model is shown at once. In a longer text it overlooks short values.
const WINDOW: usize = 1500;
/// When asked which field a span belongs to, the model sees the whole text if it has at most this many
/// bytes. Otherwise it sees half this many bytes around the span.
const SHORT_TEXT: usize = 600;

pub(super) struct Question<'a> {
    pub(super) label: &'a str,
    /// The text of the reply up to where the value starts.
    pub(super) lead: String,
    pub(super) kind: Kind,
    pub(super) is_required: bool,
}

#[derive(Clone)]
pub(super) struct Copied {
    /// `None` for a date that has several readings.
    pub(super) json: Option<String>,
    /// The matched source text, as a JSON string. The model is shown this, so it sees numbers as the
    /// source spells them.
    pub(super) written: String,
    /// Whether the value comes from a part of the sources that no other value has used.
    pub(super) is_fresh: bool,
    /// Whether the model, when shown the span, assigns it to a different field of the call.
    pub(super) is_disowned: bool,
}

struct Candidate {
    question: usize,
    score: f32,
    is_disowned: bool,
    /// The first occurrence of the span that the model wrote.
    span: Range<usize>,
    /// Each occurrence of the value in the window, with the JSON that it yields there.
    places: Vec<(Range<usize>, Option<String>)>,
}

pub(super) struct Copier<'a> {
    /// Each window of the sources, with the prompt that shows it to the model.
    windows: Vec<(Range<usize>, PromptSession<'a>)>,
    /// The window that a list is being read from.
    pub(super) focus: Option<usize>,
    namer: Namer<'a>,
    call_prompt: &'a CallPrompt,
    passages: Passages,
    /// The source ranges used by the values copied so far.
    pub(super) taken: Vec<Range<usize>>,
}

impl<'a> Copier<'a> {
    pub(super) async fn new(
        model: &'a Model,
        layout: &'a Layout<'_>,
        call_prompt: &'a CallPrompt,
        sources: &[Source],
    ) -> Result<Self, Error> {
        let fields: Vec<&Entry> =
            layout.entries.iter().filter(|entry| !matches!(entry.role, Role::Chosen { .. })).collect();
        let few_shot = if fields.iter().any(|entry| matches!(entry.role, Role::List)) { &COPY_LISTS } else { &COPY };
        let blank = call_prompt.shared(BLANKS[0]).encode(model, few_shot, &fields)?;
        let measure = async {
            let mut session = PromptSession::new(model, blank.clone(), Context::default());
            session.after(&[Vec::new()]).await?;
            Ok(Baseline { context: session.into_context(), weights: Vec::new() })
        };
        let start = model.baselines.get(&blank, measure).await?;
        let passages = Passages::new(sources);
        let parts = passages.windows(WINDOW);
        let mut windows = Vec::new();
        for part in &parts {
            let prompt = match parts.len() {
                1 => call_prompt.encode(model, few_shot, &fields)?,
                _ => call_prompt.narrowed(passages.around(part, 0)).encode(model, few_shot, &fields)?,
            };
            windows.push((part.clone(), PromptSession::new(model, prompt, start.context.clone())));
        }
        let namer = Namer::new(model, call_prompt, fields).await?;
        Ok(Self { windows, focus: None, namer, call_prompt, passages, taken: Vec::new() })
    }

    pub(super) fn window_count(&self) -> usize {
        self.windows.len()
    }

    /// The probability that `mark` follows `lead`, in the window that a list is being read from.
    pub(super) async fn chance_of(&mut self, lead: &str, mark: char) -> Result<f32, Error> {
        self.windows[self.focus.unwrap_or(0)].1.chance_of(lead, mark).await
    }

    /// Answers each question independently, then assigns source ranges to the values in order of confidence.
    pub(super) async fn answer(&mut self, questions: &[Question<'_>]) -> Result<Vec<Option<Copied>>, Error> {
        let leads: Vec<_> = questions.iter().map(|question| question.lead.as_str()).collect();
        let mut candidates = Vec::new();
        for number in self.focus.map_or(0..self.windows.len(), |focus| focus..focus + 1) {
            let (window, session) = &mut self.windows[number];
            let found = spans::search(session, &self.passages, window, &leads).await?;
            for (index, (question, spans)) in questions.iter().zip(found).enumerate() {
                candidates.extend(self.candidates(index, question.kind, spans, &self.windows[number].0));
            }
        }
        self.add_naming_scores(questions, &mut candidates).await?;
        candidates.sort_by(|a, b| b.score.total_cmp(&a.score));

        let mut answers = vec![None; questions.len()];
        for is_fresh in [true, false] {
            for &Candidate { question, score, is_disowned, ref places, .. } in &candidates {
                let is_sure = match (is_fresh, questions[question].is_required) {
                    (true, true) => score >= SURE_IF_REQUIRED,
                    // Only a required field may share words with another field's value.
                    (true, false) | (false, true) => score >= SURE,
                    (false, false) => false,
                };
                let is_free = |place: &Range<usize>| !self.taken.iter().any(|taken| overlaps(taken, place));
                if is_sure
                    && answers[question].is_none()
                    && let Some((place, json)) = places.iter().find(|(place, _)| !is_fresh || is_free(place))
                {
                    let written = Value::from(self.passages.text(place)).to_string();
                    answers[question] = Some(Copied { json: json.clone(), written, is_fresh, is_disowned });
                    self.taken.push(place.clone());
                }
            }
        }
        Ok(answers)
    }

    /// Turns spans into candidates. Spans with the same value, such as `$25`, `25` and `25 kg` for a
    /// number, are merged into one candidate with the sum of their probabilities.
    fn candidates(&self, question: usize, kind: Kind, spans: Spans, window: &Range<usize>) -> Vec<Candidate> {
        let passages = &self.passages;
        let mut spans = Vec::from_iter(spans);
        spans.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let mut candidates: Vec<Candidate> = Vec::new();
        for (folded, score) in spans {
            let value_at = |span: &Range<usize>| match kind {
                Kind::Text => passages
                    .is_quotable(span)
                    .then(|| (span.clone(), Some(Value::from(passages.text(span)).to_string()))),
                Kind::Number => {
                    passages.number_in(span).map(|(number, place)| (place, Some(number.as_str().to_owned())))
                }
                Kind::Date | Kind::DateTime => {
                    let (place, iso) = passages.date_in(span, kind == Kind::DateTime)?;
                    Some((place, iso.map(|iso| Value::from(iso).to_string())))
                }
            };
            let (spans, places): (Vec<_>, Vec<_>) =
                passages.places(&folded, window).filter_map(|span| Some((span.clone(), value_at(&span)?))).unzip();
            let (Some(span), Some((place, json))) = (spans.into_iter().next(), places.first()) else { continue };
            let is_twin = |(at, value): &(Range<usize>, _)| value == json && (json.is_some() || at == place);
            match candidates.iter_mut().find(|other| is_twin(&other.places[0])) {
                Some(twin) => twin.score = log_sum([twin.score, score].into_iter()),
                None => candidates.push(Candidate { question, score, is_disowned: false, span, places }),
            }
        }
        candidates
    }

    async fn add_naming_scores(
        &mut self,
        questions: &[Question<'_>],
        candidates: &mut [Candidate],
    ) -> Result<(), Error> {
        let mut by_text = BTreeMap::<String, BTreeMap<&str, Vec<&mut Candidate>>>::new();
        for candidate in candidates {
            let is_short = self.call_prompt.text.len() <= SHORT_TEXT;
            let text = if is_short {
                self.call_prompt.text.clone()
            } else {
                self.passages.around(&candidate.span, SHORT_TEXT / 4)
            };
            by_text.entry(text).or_default().entry(self.passages.text(&candidate.span)).or_default().push(candidate);
        }
        let weight = if self.call_prompt.has_own_examples { NAMING_WITH_NEAREST } else { 1.0 };
        for (text, by_span) in by_text {
            let spans: Vec<_> = by_span.keys().copied().collect();
            for (candidates, naming) in by_span.into_values().zip(self.namer.name(&text, &spans).await?) {
                for candidate in candidates {
                    let question = &questions[candidate.question];
                    let own = naming.fields.get(question.label).copied().unwrap_or(0.0);
                    candidate.is_disowned = own < ANOTHER_FIELDS;
                    candidate.score += weight
                        * match (self.focus, question.is_required) {
                            // In a list, the naming score cannot tell items apart and is less informative
                            // than the reply so far, so it can only be a limited penalty.
                            (Some(_), _) => (own + naming.any_field).clamp(MOST_DOUBT, 0.0),
                            (None, true) => own + naming.any_field.max(MOST_DOUBT),
                            (None, false) => own + naming.any_field,
                        };
                }
            }
        }
        Ok(())
    }
}
