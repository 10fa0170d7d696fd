//! Scores a field's options by how near they are in meaning to the text.
//!
//! A small model cannot keep dozens of options apart, but a sentence encoder compares the text with each on its own.

use std::collections::HashMap;
use std::sync::Arc;

use super::layout::{Entry, Role};
use super::naming::words;
use super::prompts::CallPrompt;
use crate::local::blocking;
use crate::local::error::Error;
use crate::local::similarity::Comparer;

/// Adds to each option's score if there are many. An option counts as near as the nearest of its name with its
/// description, and the examples that chose it.
pub(super) async fn add_scores(
    comparer: &Arc<Comparer>,
    entry: &Entry,
    call: &CallPrompt,
    scores: &mut [f32],
) -> Result<(), Error> {
    let Role::Chosen { options, descriptions } = &entry.role else { return Ok(()) };
    if !entry.has_many_options() || call.text.trim().is_empty() {
        return Ok(());
    }
    let descriptions: HashMap<_, _> = descriptions.iter().map(|(option, text)| (option, text)).collect();
    let mut examples = HashMap::<_, Vec<_>>::new();
    for example in call.examples.iter() {
        examples.entry(example.choice(entry)).or_default().push(example.input.clone());
    }
    let (mut owners, mut texts) = (Vec::new(), Vec::new());
    for (index, option) in options.iter().enumerate() {
        let name = words(&option.as_str().map_or_else(|| option.to_string(), String::from)).join(" ");
        texts.push(
            descriptions.get(option).map_or_else(|| name.clone(), |description| format!("{name}: {description}")),
        );
        texts.extend(examples.remove(&option.to_string()).unwrap_or_default());
        owners.resize(texts.len(), index);
    }
    let (comparer, text) = (comparer.clone(), call.text.clone());
    let mut best = vec![f32::NEG_INFINITY; options.len()];
    for (owner, nearness) in owners.into_iter().zip(blocking(move || comparer.contrasts(&text, &texts)).await?) {
        best[owner] = best[owner].max(nearness);
    }
    let weight = weight(options.len());
    scores.iter_mut().zip(best).for_each(|(score, nearness)| *score += weight * nearness);
    Ok(())
}

/// What nearness is worth in log-probability. The more options there are, the less the model's own scores mean: the
/// best weight was about 10 for a dozen options, and over 100 for 77.
fn weight(options: usize) -> f32 {
    (options as f32).powf(1.5) / 4.0
}
