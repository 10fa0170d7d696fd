//! Finds the evidence for each part of a run's result.
//!
//! Evidence has a path in its own step's value, which later stages may have wrapped, filtered or sorted. So a part gets
//! evidence only if the quoted text gives its value, and the path decides only among those that do.

use std::collections::HashMap;

use super::numbers::canonical;
use super::{Evidence, comparable_spellings, dates, numbers};
use crate::json::path;
use crate::value::Value;

/// For the path of each string and number that has evidence, the index of that evidence.
pub fn link(result: &Value, evidence: &[Evidence]) -> HashMap<String, usize> {
    let mut leaves = Vec::new();
    collect(result, &mut path::root(), &mut leaves);
    let readings: Vec<_> = evidence.iter().map(|it| it.text.as_deref().map(readings).unwrap_or_default()).collect();

    let (mut links, mut is_taken) = (HashMap::new(), vec![false; evidence.len()]);
    let likenesses: [fn(&str) -> &str; 3] = [|path| path, last_field, |_| ""];
    for likeness in likenesses {
        let mut waiting = HashMap::<_, Vec<_>>::new();
        for (index, (entry, readings)) in evidence.iter().zip(&readings).enumerate().rev() {
            readings
                .iter()
                .for_each(|reading| waiting.entry((likeness(&entry.path), reading)).or_default().push(index));
        }
        for (path, reading) in &leaves {
            let Some(candidates) = waiting.get_mut(&(likeness(path), reading)).filter(|_| !links.contains_key(path))
            else {
                continue;
            };
            if let Some(index) = std::iter::from_fn(|| candidates.pop()).find(|index| !is_taken[*index]) {
                is_taken[index] = true;
                links.insert(path.clone(), index);
            }
        }
    }
    links
}

fn last_field(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

/// A form that is equal for a value and for a text that gives it.
#[derive(PartialEq, Eq, Hash)]
enum Reading {
    Text(String),
    Number(String),
    Day(jiff::civil::Date),
}

fn readings(text: &str) -> Vec<Reading> {
    let (plain, hyphenated) = comparable_spellings(text);
    let numbers = numbers(text).flat_map(|mention| mention.readings).map(|number| Reading::Number(number.to_string()));
    let days = dates(text).flat_map(|mention| mention.readings).map(Reading::Day);
    std::iter::once(plain).chain(hyphenated).map(Reading::Text).chain(numbers).chain(days).collect()
}

fn collect(value: &Value, at: &mut String, leaves: &mut Vec<(String, Reading)>) {
    let length = at.len();
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::Number(number) => {
            leaves.extend(canonical(&number.to_decimal()).map(|it| (at.clone(), Reading::Number(it.to_string()))));
        }
        Value::String(text) => {
            leaves.push((at.clone(), Reading::Text(comparable_spellings(text).0)));
            leaves.extend(text.get(..10).and_then(|day| day.parse().ok()).map(|day| (at.clone(), Reading::Day(day))));
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                path::push_index(at, index);
                collect(item, at, leaves);
                at.truncate(length);
            }
        }
        Value::Object(object) => {
            for (name, field) in object.entries() {
                path::push_field(at, name);
                collect(field, at, leaves);
                at.truncate(length);
            }
        }
    }
}
