//! Chooses the answer among the values in a reply. It must be the only one that fits the type.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::mem::discriminant;
use std::ops::Range;

use halo_check::ir::TypeId;

use super::attempt::TypeShape;
use super::placement::{Misplaced, is_flat_list};
use super::scan::{Candidate, Found};
use crate::eval::validate::Validator;
use crate::json::{SyntaxError, Transform};
use crate::value::Value;

/// How many items or fields are inspected when comparing values, for example to decide whether a list that does not fit
/// the type is an attempt at the answer.
const ITEMS_SEEN: usize = 8;

/// Why a reply has no answer among its lists and objects.
pub(super) enum NoAnswer {
    Nothing,
    /// Brackets that may be prose, and do not hold a value.
    OnlyBrackets(SyntaxError),
    Broken(SyntaxError),
    /// The largest value, which does not fit.
    Mismatch(Value),
    /// The offsets of two values that both could be the answer.
    Two(usize, usize),
    /// A value fits, but the reply also has a malformed one that may be the intended answer.
    BrokenRival(SyntaxError),
    /// A value fits, but this one beside it, which does not, may be the answer.
    MismatchedRival(Value),
    /// A list fits, but the item at this offset is outside it and would be lost.
    StrayItem(usize),
    /// The value at this offset fits, but is not given as the answer.
    Misplaced(usize, Misplaced),
    UnfinishedReasoning,
}

/// The reply to search, and the type to search for.
pub(super) struct Search<'a> {
    text: &'a str,
    validator: Validator<'a>,
    /// With no type, or `Any`, every value fits.
    ty: Option<TypeId>,
    type_shape: OnceCell<TypeShape<'a>>,
}

impl<'a> Search<'a> {
    pub(super) fn new(text: &'a str, validator: Validator<'a>, ty: Option<TypeId>) -> Self {
        Self { text, validator, ty, type_shape: OnceCell::new() }
    }

    fn type_shape(&self) -> &TypeShape<'a> {
        self.type_shape
            .get_or_init(|| self.ty.map_or_else(TypeShape::of_anything, |ty| TypeShape::of(self.validator.types, ty)))
    }

    /// Whether an object is meant as an item of the list that is looked for.
    fn is_item(&self, ty: TypeId, mismatched: &Candidate) -> bool {
        let fits_as_item = || self.validator.fit(ty, &Value::from_iter([mismatched.value.clone()]), None).is_some();
        mismatched.value.as_object().is_some()
            && if self.type_shape().has_its_keys(&mismatched.value) {
                self.is_attempt(ty, mismatched)
            } else {
                fits_as_item()
            }
    }

    fn is_attempt(&self, ty: TypeId, mismatched: &Candidate) -> bool {
        let type_shape = self.type_shape();
        let items = mismatched.value.as_array().map(|items| &items[..items.len().min(ITEMS_SEEN)]);
        let fits_alone = |item: &Value| self.validator.fit(ty, &Value::from_iter([item.clone()]), None).is_some();
        let has_keys =
            items.unwrap_or(std::slice::from_ref(&mismatched.value)).iter().any(|it| type_shape.has_its_keys(it));
        (has_keys && type_shape.is_attempt(&self.text[mismatched.span.clone()]))
            || items.is_some_and(|items| items.iter().any(fits_alone))
    }
}

#[derive(Default)]
pub(super) struct Choice {
    best: Option<Candidate>,
    /// A different value that is as good as the best.
    rival: Option<usize>,
    /// A value that fits but is `doubtful`. It is never chosen, but it can make the choice ambiguous.
    shadow: Option<Candidate>,
    mismatched: Option<Candidate>,
    /// Attempts at the answer that do not fit the type: one set apart from the prose before the best
    /// value, and one anywhere after it.
    earlier_try: Option<Value>,
    later_try: Option<Value>,
    /// Objects that look like items of the expected list, with their offsets.
    items: Vec<(usize, Value)>,
    /// The first few objects after the best value. They may be stray items of a list in one of its fields.
    later_objects: Vec<(usize, Value)>,
    /// The malformed value to report, with its rank: data ranks above possible prose, and then longer above shorter.
    broken: Option<((bool, usize), SyntaxError)>,
    /// Every broken value that is not prose.
    broken_data: Vec<(Range<usize>, SyntaxError)>,
    fatal: Option<NoAnswer>,
    /// The last block of reasoning.
    pub(super) reasoning: Option<Range<usize>>,
    /// The last repeat of the best value.
    pub(super) last_repeat: Option<Range<usize>>,
}

impl Choice {
    pub(super) fn consider(&mut self, found: Found, search: &Search) {
        match found {
            Found::Value(candidate) => self.value(candidate, search),
            Found::Broken { syntax_error, span, is_data } => {
                let length = span.len();
                if is_data {
                    self.broken_data.push((span, syntax_error.clone()));
                }
                if self.broken.as_ref().is_none_or(|(rank, _)| *rank < (is_data, length)) {
                    self.broken = Some(((is_data, length), syntax_error));
                }
            }
            Found::Unbounded(syntax_error) => self.fatal = Some(NoAnswer::Broken(syntax_error)),
            Found::Closed(depth) => {
                if let Some(enclosed) = self.best.take_if(|best| best.depth > depth) {
                    self.shadow = Some(enclosed);
                }
            }
            Found::Reasoning { span, from_the_start } => {
                if from_the_start {
                    *self = Self::default();
                }
                self.reasoning = Some(span);
            }
            Found::UnfinishedReasoning => self.fatal = Some(NoAnswer::UnfinishedReasoning),
        }
    }

    fn value(&mut self, mut candidate: Candidate, search: &Search) {
        let Search { validator, ty, .. } = *search;
        if let Some(ty) = ty {
            let Some(valid) = validator.fit(ty, &candidate.value, Some(&mut candidate.changes)) else {
                if !candidate.doubtful {
                    self.note_mismatch(candidate, search, ty);
                }
                return;
            };
            candidate.value = valid;
        }
        match &mut self.best {
            _ if candidate.doubtful => self.shadow = Some(candidate),
            None => self.best = Some(candidate),
            Some(best) if best.value == candidate.value => {
                best.changes.note_once(Transform::RepeatedValue);
                best.depth = best.depth.min(candidate.depth);
                self.last_repeat = Some(candidate.span);
            }
            Some(best) if ty.is_none() && is_citation_beside(&candidate, best) => {}
            Some(best) if ty.is_none() && is_citation_beside(best, &candidate) => {
                (*best, self.last_repeat) = (candidate, None);
            }
            Some(_) => self.rival = self.rival.or(Some(candidate.span.start)),
        }
    }

    fn note_mismatch(&mut self, candidate: Candidate, search: &Search, ty: TypeId) {
        let (slot, counts) = match &self.best {
            None => (&mut self.earlier_try, candidate.set_apart),
            Some(best) => (&mut self.later_try, competes_with(&candidate.value, &best.value)),
        };
        if slot.is_none() && counts && search.is_attempt(ty, &candidate) {
            *slot = Some(candidate.value.clone());
        }
        let may_be_item = self.items.len() <= ITEMS_SEEN && (self.best.is_some() || candidate.set_apart);
        if may_be_item && search.is_item(ty, &candidate) {
            self.items.push((candidate.span.start, candidate.value.clone()));
        }
        if self.best.is_some() && self.later_objects.len() < ITEMS_SEEN && candidate.value.as_object().is_some() {
            self.later_objects.push((candidate.span.start, candidate.value.clone()));
        }
        if self.mismatched.as_ref().is_none_or(|mismatched| mismatched.span.len() < candidate.span.len()) {
            self.mismatched = Some(candidate);
        }
    }

    /// Where the value lies that fits, or else the one whose mismatch would be reported, and whether it fits.
    pub(super) fn subject(&self) -> Option<(Range<usize>, bool)> {
        let fitting = self.best.as_ref().map(|best| (best.span.clone(), true));
        fitting.or_else(|| Some((self.mismatched.as_ref()?.span.clone(), false)))
    }

    pub(super) fn decide(&mut self, search: &Search) -> Result<Candidate, NoAnswer> {
        let Search { text, ty, .. } = *search;
        let typed = ty.is_some();
        if let Some(refusal) = self.fatal.take() {
            return Err(refusal);
        }
        let broken = self.broken.take();
        let data_length = broken.as_ref().map_or(0, |((is_data, length), _)| if *is_data { *length } else { 0 });
        let Some(best) = self.best.take().filter(|best| typed || best.span.len() > data_length) else {
            return Err(match (self.mismatched.take(), broken) {
                (Some(mismatched), _) if mismatched.span.len() >= data_length => NoAnswer::Mismatch(mismatched.value),
                (_, Some(((true, _), syntax_error))) => NoAnswer::Broken(syntax_error),
                (_, Some((_, syntax_error))) => NoAnswer::OnlyBrackets(syntax_error),
                (_, None) => NoAnswer::Nothing,
            });
        };
        let is_attempt = |span: &Range<usize>| search.type_shape().is_attempt(&text[span.clone()]);
        if let Some((_, syntax_error)) = self.broken_data.iter().find(|(span, _)| is_attempt(span)) {
            return Err(NoAnswer::BrokenRival(syntax_error.clone()));
        }
        // The prose may quote a few of the list's items. Any other item would be lost.
        if let Some(list) = best.value.as_array()
            && let Some((_, (at, _))) =
                self.items.iter().enumerate().find(|(index, (_, item))| {
                    *index == ITEMS_SEEN || !list.iter().any(|listed| is_quote(item, listed))
                })
        {
            return Err(NoAnswer::StrayItem(*at));
        }
        if let Some((at, _)) = self.later_objects.iter().find(|(_, object)| is_lost_item(object, &best.value)) {
            return Err(NoAnswer::StrayItem(*at));
        }
        // An earlier invalid attempt is dismissed as a draft only if the valid value is set apart from the prose.
        let earlier_try =
            self.earlier_try.take().filter(|earlier| !best.set_apart && competes_with(earlier, &best.value));
        if let Some(mismatched) = self.later_try.take().or(earlier_try) {
            return Err(NoAnswer::MismatchedRival(mismatched));
        }
        let shadow = self.shadow.as_ref().filter(|shadow| match typed {
            true => {
                shadow.value != best.value
                    && (!best.set_apart || shadow.value.as_object().is_some_and(|object| !object.entries().is_empty()))
            }
            false => shadow.span.len() > best.span.len() && !shadow.changes.has(Transform::BareWord),
        });
        match self.rival.or(shadow.map(|shadow| shadow.span.start)) {
            Some(rival) => Err(NoAnswer::Two(rival.min(best.span.start), rival.max(best.span.start))),
            None => Ok(best),
        }
    }
}

/// With no expected type, a flat list in a sentence, such as `[1, 2]`, is taken for a citation if
/// there is an object too.
fn is_citation_beside(list: &Candidate, other: &Candidate) -> bool {
    !list.set_apart && other.value.as_object().is_some() && is_flat_list(&list.value)
}

/// Whether the object is missing from a list field of the answer whose first item has exactly the same keys.
fn is_lost_item(object: &Value, answer: &Value) -> bool {
    fn keys(value: &Value) -> Option<BTreeSet<&str>> {
        Some(value.as_object()?.entries().iter().map(|(key, _)| key.as_str()).collect())
    }
    let (Some(answer), own_keys) = (answer.as_object(), keys(object)) else { return false };
    let lists = answer.entries().iter().filter_map(|(_, field)| field.as_array());
    let mut homes = lists.filter(|list| list.first().is_some_and(|first| keys(first) == own_keys)).peekable();
    homes.peek().is_some() && !homes.any(|list| list.contains(object))
}

/// Whether an invalid value competes with the answer: it is the same kind of JSON value, and does not merely quote a
/// few of the answer's fields.
fn competes_with(mismatched: &Value, answer: &Value) -> bool {
    discriminant(mismatched) == discriminant(answer) && !is_quote(mismatched, answer)
}

fn is_quote(part: &Value, whole: &Value) -> bool {
    part == whole
        || part.as_object().map(|object| object.entries()).is_some_and(|entries| {
            entries.len() <= ITEMS_SEEN && entries.iter().all(|(key, value)| whole.get(key) == Some(value))
        })
}
