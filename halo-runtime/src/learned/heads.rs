//! The classifiers and the tagger of one model, and the answer that they give together.

use std::collections::HashSet;
use std::ops::Range;

use halo_core::effect::Citation;
use halo_core::value::Value;
use halo_infer::heads::{Classifier, Span, Tagger};

use super::fields::{Field, Fields, Kind, Role};
use super::input::{Features, Input, Reading};

/// A span has to be at least this likely. It is below a half because a value's probability is often shared between
/// spans that differ by a word.
const LEAST_PROBABILITY: f32 = 0.25;
/// The same for a field that every input is meant to have.
const LEAST_PROBABILITY_IF_REQUIRED: f32 = 0.05;

pub(crate) struct Heads {
    /// Each has its field's index. A list has one for each option, which says whether the list holds it.
    pub classifiers: Vec<(usize, Vec<Classifier>)>,
    /// With the index of the field for each kind of span.
    pub tagger: Option<(Vec<usize>, Tagger)>,
}

pub(crate) struct Prediction {
    /// The reply, or why there is none.
    pub value: Result<Value, String>,
    pub citations: Vec<Citation>,
    /// From 0 to 1. It ranks inputs by how likely the whole reply is to be right, and is not itself that probability.
    pub confidence: f32,
}

/// A value, and the place that it was copied from.
struct Found {
    value: Value,
    source: usize,
    bytes: Range<usize>,
}

impl Heads {
    pub fn predict(&self, fields: &Fields, input: &Input, features: &Features) -> Prediction {
        let (mut values, mut citations, mut confidence) = (vec![None; fields.all.len()], Vec::new(), 1.0);
        for (index, classifiers) in &self.classifiers {
            values[*index] = choose(&fields.all[*index], classifiers, &features.sentence, &mut confidence);
        }
        if let (Some((tagged, tagger)), Some(words)) = (&self.tagger, &features.words) {
            let slots: Vec<_> = tagged.iter().map(|index| &fields.all[*index]).collect();
            let found = match copy(&slots, tagger.spans(words), input, &mut confidence) {
                Ok(found) => found,
                Err(reason) => return Prediction { value: Err(reason), citations, confidence: 0.0 },
            };
            for ((index, field), found) in tagged.iter().zip(slots).zip(found) {
                citations.extend(found.iter().enumerate().map(|(item, found)| Citation {
                    fields: field.path.clone(),
                    item: field.is_list.then_some(item),
                    source: found.source,
                    range: found.bytes.clone(),
                }));
                let mut found = found.into_iter().map(|found| found.value);
                values[*index] = if field.is_list { listed(field, found.collect()) } else { found.next() };
            }
        }
        let value = fields.assemble(&values).map_err(|name| format!("it found no `{name}` in the input"));
        // An optional object that lacks a required field is `null`, whatever else was found for it.
        citations.retain(|citation| {
            let whole = value.as_ref().ok();
            citation.fields.iter().fold(whole, |value, name| value?.get(name)).is_some_and(|value| !value.is_null())
        });
        Prediction { value, citations, confidence }
    }
}

fn listed(field: &Field, items: Vec<Value>) -> Option<Value> {
    (!items.is_empty() || field.default.is_none()).then(|| items.into_iter().collect())
}

fn choose(field: &Field, classifiers: &[Classifier], sentence: &[f32], confidence: &mut f32) -> Option<Value> {
    let Role::Chosen(options) = &field.role else { return None };
    let mut classes = classifiers.iter().map(|classifier| {
        let mut ranked: Vec<_> = classifier.probabilities(sentence).into_iter().enumerate().collect();
        ranked.sort_by(|one, other| other.1.total_cmp(&one.1));
        *confidence *= ranked[0].1 - ranked.get(1).map_or(0.0, |(_, second)| *second);
        ranked[0].0
    });
    if field.is_list {
        return Some(
            classes.zip(options).filter(|(class, _)| *class == 1).map(|(_, (option, _))| option.clone()).collect(),
        );
    }
    classes.next().map(|class| options[class].0.clone())
}

/// Places the likeliest spans first. Gives each slot's values in the order of the text.
fn copy(
    slots: &[&Field],
    mut spans: Vec<Span>,
    input: &Input,
    confidence: &mut f32,
) -> Result<Vec<Vec<Found>>, String> {
    spans.sort_by(|one, other| other.probability.total_cmp(&one.probability));
    let mut found: Vec<Vec<Found>> = slots.iter().map(|_| Vec::new()).collect();
    let (mut is_taken, mut given) = (vec![false; input.words.len()], HashSet::new());
    // For each slot, how likely the best span is that was passed over.
    let mut doubts = vec![0.0_f32; slots.len()];
    let mut is_unreadable = vec![false; slots.len()];
    for Span { kind: slot, words, probability } in spans {
        let (field, Role::Copied(kind)) = (slots[slot], &slots[slot].role) else { continue };
        let least = if field.is_optional || field.is_list { LEAST_PROBABILITY } else { LEAST_PROBABILITY_IF_REQUIRED };
        let is_free = !is_taken[words.clone()].contains(&true);
        let is_wanted = probability >= least && is_free && (field.is_list || found[slot].is_empty());
        let reading = match input.read(*kind, &words) {
            Some(Reading::Ambiguous) if is_wanted => {
                return Err(format!("the date that it found for `{}` can be read in two ways", field.name()));
            }
            Some(Reading::Value(value, bytes)) => {
                input.passages.in_source(&bytes).map(|(source, bytes)| Found { value, source, bytes })
            }
            // `null` or a default would pass for an answer, where the input does give a figure.
            None if is_wanted && *kind != Kind::Text => {
                is_unreadable[slot] |= input.passages.text(&input.bytes_of(&words)).contains(char::is_numeric);
                None
            }
            _ => None,
        };
        // A text may well name one thing twice. Two equal numbers in a list are more likely two items.
        let may_repeat = field.is_list && is_free && matches!(kind, Kind::Number | Kind::Integer);
        match reading.map(|reading| ((slot, reading.value.to_text()), reading)) {
            Some((key, _)) if given.contains(&key) && !(may_repeat && is_wanted) => {}
            Some((key, reading)) if is_wanted => {
                *confidence *= probability;
                is_taken[words].fill(true);
                given.insert(key);
                found[slot].push(reading);
            }
            _ => doubts[slot] = doubts[slot].max(probability),
        }
    }
    if let Some(slot) = (0..slots.len()).find(|slot| is_unreadable[*slot] && found[*slot].is_empty()) {
        return Err(format!("what it found for `{}` is not a value of that type", slots[slot].name()));
    }
    *confidence *= doubts.iter().map(|doubt| (1.0 - doubt).max(0.0)).product::<f32>();
    found.iter_mut().for_each(|found| found.sort_by_key(|one| (one.source, one.bytes.start)));
    Ok(found)
}
