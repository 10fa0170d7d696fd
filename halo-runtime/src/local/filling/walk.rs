//! Writes out a reply from left to right, following its type.

use std::collections::{HashMap, HashSet};

use futures::FutureExt;
use futures::future::BoxFuture;
use halo_check::ir::{Field, SchemaId, Type, TypeId};
use halo_core::eval::validate::validate;
use halo_core::schema::grammar_schema;
use halo_infer::{Error, GenerationOptions, Limits, Sampler};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::chooser::pick;
use super::copier::{Copied, Copier, Question};
use super::layout::{Kind, Layout, Scope, WHOLE, joined, label, with_null};
use super::options::Options;
use super::session::PromptSession;
use crate::local::conversation::ANSWER;
use crate::local::error;
use crate::local::grammar::{self, Form};

/// A copied list continues while the model gives another item at least this probability, and finds another value in the
/// sources. The threshold is low because the second condition is the stricter one, and ending a list early loses data.
const WORTH_TRYING: f32 = 0.1;

pub(super) struct Walk<'a> {
    layout: &'a Layout<'a>,
    /// The call's own conversation, in which the free parts are written.
    writer: PromptSession<'a>,
    limits: Limits,
    sampler: Sampler,
    copier: Option<Copier<'a>>,
    /// The values that were decided before the walk began, by label.
    copied: HashMap<&'a str, Option<Copied>>,
    chosen: HashMap<&'a str, String>,
    reply: String,
    /// The version of the reply that the copier sees: always one object, with numbers spelled as in the sources.
    notes: String,
    /// How many values so far were copied from a part of the sources that no other value uses.
    fresh: usize,
    /// How many of the `fresh` values the model assigns to a different field.
    disowned: usize,
    /// How many required values so far were not found in the sources.
    missing: usize,
    /// The label and the spelling of each required date so far that has several readings.
    ambiguous: Vec<(String, String)>,
    /// The stack of optional types that are being tried, each with the value of `fresh` when it began.
    trying: Vec<(TypeId, usize)>,
}

/// A checkpoint that the walk can backtrack to.
struct Mark {
    reply: usize,
    notes: usize,
    taken: usize,
    fresh: usize,
    disowned: usize,
    missing: usize,
    ambiguous: usize,
}

#[derive(Clone, Copy)]
struct Target<'p> {
    path: &'p str,
    scope: Scope,
    is_required: bool,
}

type Step<'s> = BoxFuture<'s, Result<(), Error>>;

impl<'a> Walk<'a> {
    pub(super) fn new(
        layout: &'a Layout<'a>,
        writer: PromptSession<'a>,
        limits: Limits,
        sampler: Sampler,
        copier: Option<Copier<'a>>,
        copied: HashMap<&'a str, Option<Copied>>,
        chosen: HashMap<&'a str, String>,
    ) -> Self {
        let (reply, notes, fresh, disowned, missing, ambiguous, trying) = Default::default();
        Self {
            layout,
            writer,
            limits,
            sampler,
            copier,
            copied,
            chosen,
            reply,
            notes,
            fresh,
            disowned,
            missing,
            ambiguous,
            trying,
        }
    }

    /// `is_wrapped` is true if the prompt told the model to put its answer in an `{"answer": …}` wrapper.
    pub(super) async fn reply(mut self, is_wrapped: bool) -> Result<String, error::Error> {
        let root = self.layout.root;
        if is_wrapped || self.layout.needs_wrapper() {
            self.reply.push_str(ANSWER);
            self.limits.uncounted = self.writer.model.tokenizer.plain(&format!("{ANSWER}}}")).len();
        }
        if !matches!(self.layout.types[root], Type::Schema(_)) {
            self.notes = format!("{{\"{WHOLE}\": ");
        }
        let start = self.reply.len();
        self.value(root, Target { path: "", scope: Scope::default(), is_required: true }).await?;
        self.check_limits()?;
        match self.ambiguous.into_iter().next() {
            Some((field, written)) => Err(error::Error::AmbiguousDate { field, written }),
            None => Ok(self.reply.split_off(start)),
        }
    }

    fn value<'s>(&'s mut self, ty: TypeId, place: Target<'s>) -> Step<'s> {
        let layout = self.layout;
        let step = async move {
            if let Some(values) = layout.options(ty) {
                return self.choice(&values, place).await;
            }
            if layout.is_free(ty, place.scope) {
                return match (self.draft(ty).await, &layout.types[ty]) {
                    (Err(Error::Repeating), Type::Array(item)) if !place.path.is_empty() => {
                        self.likelier_list(*item, place).await
                    }
                    (text, _) => text.map(|text| self.push(&text)),
                };
            }
            match (layout.kind(ty), &layout.types[ty]) {
                (Some(kind), _) => self.copy(kind, place).await,
                (_, Type::Optional(present)) => self.optional(*present, place).await,
                (_, Type::Schema(id)) => self.object(*id, place).await,
                (_, Type::Array(item)) => self.list(*item, place).await,
                _ => self.after_draft(ty, place).await,
            }
        };
        step.boxed()
    }

    async fn choice(&mut self, values: &[Value], place: Target<'_>) -> Result<(), Error> {
        let text = match (self.chosen.remove(label(place.path)), values) {
            (Some(text), _) => text,
            (None, [only]) => only.to_string(),
            // Choose in the context of the reply so far, since only that shows which list item is being filled.
            (None, _) => {
                let (lead, opening) = split_opening(&self.reply);
                let options = Options::new(self.writer.model, values.iter().map(|value| format!("{opening}{value},")));
                let weights = options.weigh(&mut self.writer, &[lead.into()], None).await?;
                let scores = weights.first().ok_or(Error::NoScores)?.raw();
                pick(values, &scores, &scores, &mut self.sampler)?.to_string()
            }
        };
        self.push(&text);
        Ok(())
    }

    async fn copy(&mut self, kind: Kind, Target { path, is_required, .. }: Target<'_>) -> Result<(), Error> {
        let answer = match (self.copied.remove(label(path)), &mut self.copier) {
            (Some(answer), _) => answer,
            (None, Some(copier)) => {
                let question = Question { label: label(path), lead: self.notes.clone(), kind, is_required };
                copier.answer(&[question]).await?.pop().flatten()
            }
            (None, None) => None,
        };
        match answer {
            Some(Copied { json, written, is_fresh, is_disowned }) => {
                if json.is_none() {
                    self.missing += 1;
                    self.ambiguous.push((label(path).into(), written.clone()));
                }
                self.reply.push_str(json.as_deref().unwrap_or("null"));
                self.notes.push_str(&written);
                self.fresh += usize::from(is_fresh);
                self.disowned += usize::from(is_fresh && is_disowned);
            }
            None => {
                self.push("null");
                self.missing += 1;
            }
        }
        Ok(())
    }

    /// Writes `null` unless the sources give at least one new value for it, and every value that it requires.
    async fn optional(&mut self, present: TypeId, place: Target<'_>) -> Result<(), Error> {
        let is_inside = |known: &str| {
            place.path.is_empty()
                || known
                    .split_at_checked(place.path.len())
                    .is_some_and(|(start, rest)| start == place.path && (rest.is_empty() || rest.starts_with('.')))
        };
        let settled: Vec<_> = self.copied.iter().filter(|(known, _)| is_inside(known)).collect();
        let is_ruled_out = !settled.is_empty() && settled.iter().all(|(_, answer)| answer.is_none());
        // Follow a recursive type only as long as it yields new values.
        let is_going_round = self.trying.contains(&(present, self.fresh));
        let mark = self.mark();
        if !is_ruled_out && !is_going_round {
            self.trying.push((present, self.fresh));
            self.value(present, Target { scope: place.scope.optional(), is_required: false, ..place }).await?;
            self.trying.pop();
        }
        if self.fresh == mark.fresh || self.missing > mark.missing {
            self.go_back(&mark);
            self.push("null");
        }
        Ok(())
    }

    async fn object(&mut self, id: SchemaId, place: Target<'_>) -> Result<(), Error> {
        let types = self.layout.types;
        self.push("{");
        for field in &types[id].fields {
            let path = joined(place.path, field);
            self.field(field, Target { path: &path, scope: place.scope.of(field), is_required: true }).await?;
        }
        self.push("}");
        Ok(())
    }

    /// A field with a default is filled as an optional one is, and is left out where that would be `null`.
    async fn field(&mut self, field: &Field, place: Target<'_>) -> Result<(), Error> {
        let (layout, mark) = (self.layout, self.mark());
        self.key(&field.name)?;
        if field.default.is_none() {
            return self.value(field.ty, place).await;
        }
        let start = self.reply.len();
        match layout.options(field.ty) {
            Some(values) => self.choice(&with_null(values), place).await?,
            None if layout.has_copy(field.ty, place.scope) => {
                self.optional(layout.types.without_null(field.ty), place).await?;
            }
            None => self.value(field.ty, place).await?,
        }
        if self.reply[start..] == *"null" {
            self.go_back(&mark);
        }
        Ok(())
    }

    /// An item that lacks a required value is kept, so that validation reports it.
    async fn list(&mut self, item: TypeId, place: Target<'_>) -> Result<(), Error> {
        let is_copied = self.layout.needs_copy(item, place.scope) || !self.layout.has_prose(item, place.scope);
        let (missing, place) = (self.missing, Target { is_required: true, ..place });
        self.push("[");
        match self.copier.as_ref().filter(|_| is_copied) {
            None => self.written_items(item, place).await?,
            Some(copier) if copier.focus.is_some() => self.copied_items(item, place).await?,
            Some(copier) => {
                let start = self.notes.len();
                for window in 0..copier.window_count() {
                    self.notes.truncate(start);
                    self.copier.iter_mut().for_each(|copier| copier.focus = Some(window));
                    self.copied_items(item, place).await?;
                }
                self.copier.iter_mut().for_each(|copier| copier.focus = None);
            }
        }
        self.push("]");
        self.missing = missing;
        Ok(())
    }

    async fn written_items(&mut self, item: TypeId, place: Target<'_>) -> Result<(), Error> {
        let mut goes_on = self.writer.chance_of(&self.reply, ']').await? < 0.5;
        while goes_on {
            self.item(item, place).await?;
            goes_on = self.writer.chance_of(&self.reply, ',').await? > 0.5;
        }
        Ok(())
    }

    /// Retries a list field for which decoding fell into a loop, although the model more likely than
    /// not would have ended the list.
    ///
    /// At every step a comma can be likelier than the closing bracket, while the whole run of commas is
    /// unlikely. So the commas' probabilities are multiplied, and the list ends before its first
    /// repeated item if the product has fallen below one half. A repeat that the model is confident of,
    /// or that the input also has, may be real data, so it remains an error rather than being dropped.
    async fn likelier_list(&mut self, item: TypeId, place: Target<'_>) -> Result<(), Error> {
        let (mut items, mut chance_so_far) = (HashSet::new(), 1.0);
        self.push("[");
        loop {
            let mark = self.mark();
            self.item(item, place).await?;
            let text = serde_json::from_str::<String>(self.reply[mark.reply..].trim_start_matches(','));
            if let Some(repeat) = items.replace(text.map_err(|_| Error::Repeating)?.to_lowercase()) {
                if chance_so_far >= 0.5 || self.writer.prompt_text().to_lowercase().matches(&repeat).count() > 1 {
                    return Err(Error::Repeating);
                }
                self.go_back(&mark);
                break;
            }
            let chance = self.writer.chance_of(&self.reply, ',').await?;
            if chance <= 0.5 {
                break;
            }
            chance_so_far *= chance;
        }
        self.push("]");
        Ok(())
    }

    /// Writes the list items that are found in the current window.
    async fn copied_items(&mut self, item: TypeId, place: Target<'_>) -> Result<(), Error> {
        let mut passed_over = Vec::new();
        loop {
            let mark = self.mark();
            self.item(item, place).await?;
            if self.fresh == mark.fresh {
                self.go_back(&mark);
                break;
            }
            let Some(copier) = &mut self.copier else { break };
            // Drop an item if all its values belong to other fields, like an invoice's total among its
            // line items. It stays in the notes, so that the model continues after it.
            if self.fresh - mark.fresh == self.disowned - mark.disowned {
                self.reply.truncate(mark.reply);
                self.ambiguous.truncate(mark.ambiguous);
                (self.fresh, self.disowned) = (mark.fresh, mark.disowned);
                passed_over.push(mark.taken..copier.taken.len());
            }
            if copier.chance_of(&self.notes, ',').await? < WORTH_TRYING {
                break;
            }
        }
        for places in passed_over.into_iter().rev() {
            self.copier.iter_mut().for_each(|copier| drop(copier.taken.drain(places.clone())));
        }
        Ok(())
    }

    async fn item(&mut self, item: TypeId, place: Target<'_>) -> Result<(), Error> {
        for text in [&mut self.reply, &mut self.notes] {
            text.push_str(if text.ends_with('[') { "" } else { ", " });
        }
        self.value(item, place).await?;
        self.check_limits()
    }

    /// Has the model write a draft to decide a map's keys or a union's branch, then fills in the values
    /// as usual. The draft's own values are discarded.
    async fn after_draft(&mut self, ty: TypeId, place: Target<'_>) -> Result<(), Error> {
        let types = self.layout.types;
        let text = self.draft(ty).await?;
        match (&types[ty], halo_core::json::read(&text)) {
            (Type::Map(member), Ok(halo_core::value::Value::Object(draft))) => {
                self.push("{");
                for (key, _) in draft.entries() {
                    self.key(key)?;
                    self.value(*member, Target { is_required: true, ..place }).await?;
                }
                self.push("}");
            }
            (Type::Union(branches), Ok(draft))
                if let Some(branch) = branches.iter().find(|branch| validate(types, **branch, &draft).is_ok()) =>
            {
                self.value(*branch, place).await?;
            }
            // Validation will say what is wrong with it.
            _ => self.push(&text),
        }
        Ok(())
    }

    /// The JSON of a value that the model writes freely at this point of the reply.
    async fn draft(&mut self, ty: TypeId) -> Result<String, Error> {
        let (model, schema) = (self.writer.model, grammar_schema(self.layout.types, ty));
        let (lead, opening) = split_opening(&self.reply);
        let is_part = !self.reply.is_empty();
        let grammar = if is_part {
            grammar::part(model, opening, &schema)?
        } else {
            grammar::reply(model, &[Form { before: String::new(), schema: Some(&schema), after: "" }])?
        };
        let order =
            GenerationOptions { limits: self.limits, grammar: Some(grammar), is_part, sampler: self.sampler.fork() };
        let written = self.writer.write(lead, order).await?;
        let written = written.strip_prefix(opening).unwrap_or(&written);
        let mut values = serde_json::Deserializer::from_str(written).into_iter::<IgnoredAny>();
        values.next().transpose().map_err(Error::grammar)?;
        Ok(written[..values.byte_offset()].trim_start().into())
    }

    fn key(&mut self, name: &str) -> Result<(), Error> {
        self.push(&format!("{}{}: ", if self.reply.ends_with('{') { "" } else { ", " }, Value::from(name)));
        self.check_limits()
    }

    fn push(&mut self, text: &str) {
        self.reply.push_str(text);
        self.notes.push_str(text);
    }

    fn check_limits(&self) -> Result<(), Error> {
        self.limits.check(&self.writer.model.tokenizer.plain(&self.reply))
    }

    fn mark(&self) -> Mark {
        let taken = self.copier.as_ref().map_or(0, |copier| copier.taken.len());
        Mark {
            reply: self.reply.len(),
            notes: self.notes.len(),
            taken,
            fresh: self.fresh,
            disowned: self.disowned,
            missing: self.missing,
            ambiguous: self.ambiguous.len(),
        }
    }

    fn go_back(&mut self, mark: &Mark) {
        self.reply.truncate(mark.reply);
        self.notes.truncate(mark.notes);
        self.ambiguous.truncate(mark.ambiguous);
        self.copier.iter_mut().for_each(|copier| copier.taken.truncate(mark.taken));
        (self.fresh, self.disowned, self.missing) = (mark.fresh, mark.disowned, mark.missing);
    }
}

/// Splits off the trailing spaces and `[`, which belong in the first token of the next value. A model
/// that is shown ` [` as a separate token assumes that no string follows, and writes `""`.
fn split_opening(reply: &str) -> (&str, &str) {
    reply.split_at(reply.trim_end_matches([' ', '[']).len())
}
