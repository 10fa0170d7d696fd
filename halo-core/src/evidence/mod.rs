//! Finds quoted values in a call's sources. This module does no I/O and calls no model.

mod absent;
mod altered;
mod choose;
mod dates;
mod fold;
mod leaves;
mod link;
mod number_words;
mod numbers;
mod search;
mod sources;
mod words;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use halo_check::ir::{AgentCall, TypeId, Types};
use serde::{Deserialize, Serialize};

use crate::effect::{Citation, Source};
use crate::failure::{ErrorKind, Failure, Issue};
use crate::json::path;
use crate::limits;
use crate::value::Value;
pub(crate) use absent::{declined, may_be_declined, not_given};
pub(crate) use altered::altered;
pub use dates::{DateMention, dates};
pub(crate) use fold::comparable_spellings;
use leaves::Leaf;
pub use link::link;
pub use numbers::{Mention, numbers};
use sources::Passage;
pub(crate) use sources::{Part, Sources};
pub(crate) use words::is_unspaced;
pub use words::{is_quotable, is_word_boundary};

/// Where one quoted value stands in a source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The step's `as` name, or `Agent.method` if it has none.
    pub step: String,
    /// The item's index in every `each` that encloses the step, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub item: Vec<usize>,
    /// The path within the step's value, such as `$.lines[2].price`.
    pub path: String,
    /// What the pipeline calls the source, such as `scan` or `ticket.messages[0].body`.
    pub source: String,
    /// The zero-based offset of the match in code points, in the source as it was before `Redact`.
    pub start: usize,
    /// The offset of the first code point after the match.
    pub end: usize,
    /// The source text from `start` to `end`, or `None` if `Redact` hides any of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// For a document, the page on which the match starts, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<usize>,
    /// How often the value occurs in the sources, if more than once. The likeliest match is the one reported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matches: Option<usize>,
}

/// The evidence for each quoted part of a call's valid reply, or an error that lists those that have none.
pub(crate) fn check(
    (types, ty): (&Types, TypeId),
    call: &AgentCall,
    reply: &Value,
    sources: &Sources,
) -> Result<Vec<Evidence>, Failure> {
    let leaves = leaves::leaves(types, ty, call.quoting, reply);
    let (mut values, mut known) = (Vec::new(), HashMap::new());
    let id_of = |leaf| id_of(leaf, &mut values, &mut known);
    let ids: Vec<_> = leaves.iter().map(id_of).collect();
    let found = search::search(&values, &sources.texts)
        .map_err(|error| refusal(format!("the reply quotes more than can be looked for: {error}")))?;

    let missed: Vec<_> =
        leaves.iter().zip(&ids).filter(|(leaf, id)| found[**id].count == 0 && !leaf.is_default).collect();
    if !missed.is_empty() {
        let issues = missed.iter().take(limits::ISSUES).map(|(leaf, _)| Issue {
            path: leaf.path.clone(),
            expected: "a value that is found in the input".into(),
            found: leaf.value.describe(),
        });
        let what =
            if missed.len() == 1 { "a value that is".into() } else { format!("{} values that are", missed.len()) };
        return Err(refusal(format!("the reply has {what} `@quoted`, but not in the input"))
            .with_issues(issues.collect())
            .with_help("`@correct(n)` on the agent sends this back, and `@derived` lets the model work a field out"));
    }

    let chosen = choose::choose(&leaves, &ids, &found, &sources.texts);
    let places: Vec<_> = chosen.into_iter().flatten().map(|one| (one.source, one.range.clone())).collect();
    let passages = places.iter().zip(sources.passages(&places));
    let evidence = leaves.iter().zip(ids).filter(|(_, id)| found[*id].count > 0).zip(passages);
    let evidence = evidence.map(|((leaf, id), ((source, _), Passage { start, end, text, page }))| Evidence {
        step: call.step.clone(),
        item: Vec::new(),
        path: leaf.path.clone(),
        source: sources.texts[*source].name.clone(),
        start,
        end,
        text,
        page,
        matches: Some(found[id].count).filter(|count| *count > 1),
    });
    Ok(evidence.collect())
}

/// The evidence for the places that a model has cited, and then for the `quoted` values that it gave no place for.
pub(crate) fn cited(
    quoted: Vec<Evidence>,
    citations: &[Citation],
    call: &AgentCall,
    sources: &Sources,
) -> Vec<Evidence> {
    let exists =
        |it: &&Citation| sources.texts.get(it.source).is_some_and(|source| source.text.get(it.range.clone()).is_some());
    let citations: Vec<_> = citations.iter().filter(exists).collect();
    if citations.is_empty() {
        return quoted;
    }
    let places: Vec<_> = citations.iter().map(|citation| (citation.source, citation.range.clone())).collect();
    let mut matches: HashMap<_, _> = quoted.iter().map(|it| (it.path.clone(), it.matches)).collect();
    let mut all = Vec::new();
    for (citation, Passage { start, end, text, page }) in citations.into_iter().zip(sources.passages(&places)) {
        let mut path = path::root();
        citation.fields.iter().for_each(|name| path::push_field(&mut path, name));
        citation.item.into_iter().for_each(|index| path::push_index(&mut path, index));
        let (source, matches) = (sources.texts[citation.source].name.clone(), matches.remove(&path).flatten());
        all.push(Evidence { step: call.step.clone(), item: Vec::new(), path, source, start, end, text, page, matches });
    }
    all.extend(quoted.into_iter().filter(|it| matches.contains_key(&it.path)));
    all
}

/// A string, number or date to look for, and the name of its field.
pub struct Sought<'v> {
    pub value: &'v Value,
    pub field: &'v str,
    pub is_date: bool,
}

/// For each value, the byte ranges at which the text would be evidence for it, with the likeliest first.
pub fn places(sought: &[Sought], text: &str) -> Result<Vec<Vec<Range<usize>>>, Failure> {
    let leaf = |&Sought { value, field, is_date }| Leaf {
        path: String::new(),
        value,
        field,
        item: None,
        is_date,
        is_default: false,
    };
    let (leaves, sources) =
        (sought.iter().map(leaf).collect::<Vec<_>>(), [Source { name: String::new(), text: text.into() }]);
    let found = search::search(&leaves.iter().collect::<Vec<_>>(), &sources)
        .map_err(|error| refusal(format!("there are more values than can be looked for: {error}")))?;
    let ranked = leaves.iter().zip(found).map(|(leaf, mut matches)| {
        let words = choose::name_words(leaf.field);
        matches.kept.sort_by_cached_key(|one| (!one.is_plain, Reverse(choose::label_score(&words, &sources[0], one))));
        matches.kept.into_iter().map(|one| one.range).collect()
    });
    Ok(ranked.collect())
}

/// How many strings and numbers in a valid value are `@quoted` according to its type.
pub fn count_quoted(types: &Types, ty: TypeId, value: &Value) -> usize {
    if types.quotes(ty, None) {
        leaves::leaves(types, ty, None, value).iter().filter(|leaf| !leaf.is_default).count()
    } else {
        0
    }
}

/// The leaf's index in `values`. It is appended unless an equal value is already there.
fn id_of<'l>(leaf: &'l Leaf<'l>, values: &mut Vec<&'l Leaf<'l>>, known: &mut HashMap<(bool, String), usize>) -> usize {
    let number = leaf.value.as_number().and_then(|number| numbers::canonical(&number.to_decimal()));
    let key = number.map_or_else(|| (leaf.is_date, leaf.value.to_text()), |number| (true, number.to_string()));
    *known.entry(key).or_insert_with(|| {
        values.push(leaf);
        values.len() - 1
    })
}

fn refusal(message: String) -> Failure {
    Failure::new(ErrorKind::SchemaValidationError, message)
}
