//! Turns labels into what the classifiers and the tagger are to give, and finds the fields that cannot be learned.

use std::collections::BTreeSet;
use std::ops::Range;

use halo_core::Failure;
use halo_core::evidence::{Sought, places};
use halo_core::value::Value;
use halo_infer::heads::Tag;
use serde::Serialize;

use super::rows::Row;
use super::{NotLearned, refusal};
use crate::learned::fields::{Field, Fields, Kind, Role};
use crate::local::DateOrder;

/// A tagger holds a vector for each word in memory, which for the default encoder is 1.6 kB.
const MOST_WORDS: usize = 1_000_000;

/// A label that the tagger cannot be shown.
#[derive(Serialize)]
pub struct Unplaced {
    pub place: String,
    pub field: String,
    pub label: Value,
    /// It is in the text, but only in words that are another label's.
    pub overlaps: bool,
}

#[derive(Default)]
pub(super) struct Targets {
    /// Each field's index and, for each of its classifiers, each row's class if the row has a label for it.
    pub classes: Vec<(usize, Vec<Vec<Option<usize>>>)>,
    /// The index of the field for each kind of span.
    pub slots: Vec<usize>,
    /// For each row, if there are slots.
    pub tags: Vec<Vec<Tag>>,
    /// The order in which all labelled dates such as `03/04/2018` were read.
    pub date_order: Option<DateOrder>,
    pub not_learned: Vec<NotLearned>,
    pub unplaced: Vec<Unplaced>,
    pub notices: Vec<String>,
}

/// A labelled value, and the bytes of each place where its row's text has it.
type Located = (Value, Vec<Range<usize>>);

/// `None` if the label does not say. An optional field that is left out has no value, as in any other data.
pub(super) fn label_of(field: &Field, label: &Value) -> Option<Value> {
    let found =
        field.path.iter().try_fold(label, |value, name| if value.is_null() { Some(value) } else { value.get(name) });
    found.cloned().or_else(|| field.default.clone()).or_else(|| field.is_optional.then_some(Value::Null))
}

fn items(field: &Field, label: Value) -> Vec<Value> {
    match label.as_array() {
        Some(items) if field.is_list => items.into(),
        _ => [label].into_iter().filter(|value| !value.is_null()).collect(),
    }
}

impl Targets {
    pub fn new(fields: &Fields, rows: &[Row]) -> Result<Self, Failure> {
        let (mut targets, mut located) = (Self::default(), Vec::new());
        for (index, field) in fields.all.iter().enumerate() {
            let labels: Vec<_> = rows.iter().map(|row| label_of(field, &row.label)).collect();
            let learned = match &field.role {
                Role::Unlearnable(reason) => Err((*reason).into()),
                Role::Chosen(options) => {
                    let options: Vec<_> = options.iter().map(|(option, _)| option).collect();
                    targets.classify(field, &options, &labels).map(|classes| targets.classes.push((index, classes)))
                }
                Role::Copied(kind) => {
                    let found = locate(field, *kind, labels, rows)?;
                    is_copied(&found).map(|()| {
                        targets.slots.push(index);
                        located.push(found);
                    })
                }
            };
            targets.not_learned.extend(learned.err().map(|reason| NotLearned { field: field.name(), reason }));
        }
        targets.refuse_if_useless(fields)?;
        if !targets.slots.is_empty() {
            let words: usize = rows.iter().map(|row| row.input.words.len()).sum();
            if words > MOST_WORDS {
                return Err(refusal(format!("the rows have {words} words, and a tagger's limit is {MOST_WORDS}"))
                    .with_help("learn from fewer rows, or from the chunks that hold the values"));
            }
            targets.tag(fields, rows, &located);
        }
        Ok(targets)
    }

    fn classify(
        &mut self,
        field: &Field,
        options: &[&Value],
        labels: &[Option<Value>],
    ) -> Result<Vec<Vec<Option<usize>>>, String> {
        let seen: BTreeSet<_> = labels.iter().flatten().map(Value::to_string).collect();
        match seen.first() {
            None => return Err("no row has a label for it".into()),
            Some(only) if seen.len() == 1 && options.len() > 1 => {
                return Err(format!("every row has the one class {only}, and a classifier needs rows of at least two"));
            }
            Some(_) => {}
        }
        let labels: Vec<_> = labels
            .iter()
            .map(|label| label.clone().map(|label| if field.is_list { items(field, label) } else { vec![label] }))
            .collect();
        let unseen = options.iter().filter(|option| !labels.iter().flatten().any(|label| label.contains(option)));
        let unseen: Vec<_> = unseen.filter(|option| !option.is_null()).map(ToString::to_string).collect();
        if !unseen.is_empty() {
            self.notices.push(format!(
                "no row has {} as `{}`, so only the name teaches that",
                unseen.join(" or "),
                field.name()
            ));
        }
        let classes =
            |class_of: &dyn Fn(&[Value]) -> Option<usize>| labels.iter().map(|it| class_of(it.as_ref()?)).collect();
        Ok(match field.is_list {
            true => options.iter().map(|option| classes(&|label| Some(label.contains(option).into()))).collect(),
            false => vec![classes(&|label| options.iter().position(|option| label.contains(option)))],
        })
    }

    /// A model that cannot give a required field could never answer.
    fn refuse_if_useless(&self, fields: &Fields) -> Result<(), Failure> {
        let is_required =
            |it: &NotLearned| fields.all.iter().any(|field| field.name() == it.field && !field.is_optional);
        let has_learned = !self.classes.is_empty() || !self.slots.is_empty();
        if has_learned && !self.not_learned.iter().any(is_required) {
            return Ok(());
        }
        let reasons = self.not_learned.iter().map(|it| format!("\n  `{}` cannot be learned: {}", it.field, it.reason));
        let (what, help) = match has_learned {
            true => {
                ("a required field", Some("make it optional, or ask another agent for it in a step of its own".into()))
            }
            false => ("any field", None),
        };
        Err(refusal(format!("the model could not give {what}{}", reasons.collect::<String>())).with_optional_help(help))
    }

    /// `located` has, for each slot, the values of each row.
    fn tag(&mut self, fields: &Fields, rows: &[Row], located: &[Vec<Option<Vec<Located>>>]) {
        let mut orders = Vec::new();
        for (index, Row { input, place, .. }) in rows.iter().enumerate() {
            let mut unknown: Vec<_> = (0..located.len()).filter(|slot| located[*slot][index].is_none()).collect();
            let values = located.iter().enumerate();
            let mut values: Vec<_> =
                values.flat_map(|(slot, rows)| rows[index].iter().flatten().map(move |value| (slot, value))).collect();
            // A short value often stands inside a longer one too, so those with less choice go first.
            values.sort_by_key(|(_, (_, places))| (places.len(), std::cmp::Reverse(places.first().map(Range::len))));
            let mut tags = vec![Tag::Outside { unless: Vec::new() }; input.words.len()];
            for &(slot, (value, places)) in &values {
                let is_free =
                    |words: &Range<usize>| tags[words.clone()].iter().all(|it| matches!(it, Tag::Outside { .. }));
                let mut free = places.iter().map(|bytes| (bytes, input.words_in(bytes)));
                let field = &fields.all[self.slots[slot]];
                let Some((bytes, words)) = free.find(|(_, words)| !words.is_empty() && is_free(words)) else {
                    let (place, label, overlaps) = (place.clone(), value.clone(), !places.is_empty());
                    self.unplaced.push(Unplaced { place, field: field.name(), label, overlaps });
                    unknown.push(slot);
                    continue;
                };
                tags[words.clone()].fill(Tag::Continues(slot));
                tags[words.start] = Tag::Begins(slot);
                if matches!(field.role, Role::Copied(Kind::Date | Kind::DateTime)) {
                    let day = value.as_str().and_then(|date| date.get(.."2018-04-03".len())?.parse().ok());
                    orders.extend(day.and_then(|day| DateOrder::of(input.passages.text(bytes), day)));
                }
            }
            // The label does not say which mention of a value is meant, so the others may be it as well.
            let mentions =
                values.iter().flat_map(|(slot, (_, places))| places.iter().map(|it| (*slot, input.words_in(it))));
            for (slot, words) in mentions.chain(unknown.into_iter().map(|slot| (slot, 0..input.words.len()))) {
                for tag in &mut tags[words] {
                    if let Tag::Outside { unless } = tag
                        && !unless.contains(&slot)
                    {
                        unless.push(slot);
                    }
                }
            }
            self.tags.push(tags);
        }
        self.date_order = orders.first().copied().filter(|first| orders.iter().all(|order| order == first));
        self.unplaced.sort_by(|one, other| (one.place.len(), &one.place).cmp(&(other.place.len(), &other.place)));
    }
}

fn locate(
    field: &Field,
    kind: Kind,
    labels: Vec<Option<Value>>,
    rows: &[Row],
) -> Result<Vec<Option<Vec<Located>>>, Failure> {
    let (name, is_date) = (field.path.last().map_or("", String::as_str), matches!(kind, Kind::Date | Kind::DateTime));
    let in_row = |label: Value, row: &Row| {
        let is_default = field.default.as_ref() == Some(&label);
        let mut values = items(field, label);
        values.retain(|value| value.as_str().is_none_or(|text| !text.trim().is_empty()));
        if values.is_empty() {
            return Ok(Vec::new());
        }
        let sought: Vec<_> = values.iter().map(|value| Sought { value, field: name, is_date }).collect();
        let found = places(&sought, row.input.passages.whole())?;
        Ok(values.into_iter().zip(found).filter(|(_, places)| !(is_default && places.is_empty())).collect())
    };
    labels.into_iter().zip(rows).map(|(label, row)| label.map(|label| in_row(label, row)).transpose()).collect()
}

/// A field whose labels are mostly not in their texts is written or chosen, and copying would only get it wrong.
fn is_copied(rows: &[Option<Vec<Located>>]) -> Result<(), String> {
    let values: Vec<_> = rows.iter().flatten().flatten().collect();
    let (all, missing) = (values.len(), values.iter().filter(|(_, places)| places.is_empty()).count());
    let distinct: BTreeSet<_> = values.iter().map(|(value, _)| value.to_string()).collect();
    let advice = if 3 * distinct.len() <= all { "; as an enum it would be classified" } else { "" };
    match all {
        0 => Err("no row gives it a value".into()),
        _ if 2 * missing > all => Err(format!("{missing} of its {all} labels are not in their text{advice}")),
        _ => Ok(()),
    }
}
