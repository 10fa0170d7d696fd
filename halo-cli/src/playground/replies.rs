//! A model's reply beside what became of it, with the place of each repair and each issue.

use axum::extract::{Path, State};
use halo_check::ir::{self, Coercion, OutputRules, PipelineId, Repair, TypeId};
use halo_runtime::Failure;
use halo_runtime::data::{Decoded, Decoder, Layout, reachable_calls};
use halo_runtime::event::{Change, Event, Record, RepairStage, Site};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::block_in_place;

use super::analysis::target_types;
use super::library::Draft;
use super::offsets::Offsets;
use super::{Answer, Playground, Shared, parse, reply};
use crate::serve::body::JsonBody;
use crate::serve::refusal::HttpError;

/// A reply, and what the events that followed it say.
#[derive(Default)]
pub struct Reply {
    pub seq: u64,
    pub site: Site,
    pub text: String,
    pub changes: Vec<Change>,
    pub unlisted_changes: usize,
    pub error: Option<Failure>,
}

/// The program and the pipeline of a run.
type Origin<'a> = (&'a ir::Program, PipelineId);

impl Reply {
    fn hear(&mut self, event: Event) {
        if let Event::CoercionSuccess { changes, unlisted_changes, .. } = event {
            (self.changes, self.unlisted_changes) = (changes, unlisted_changes);
        }
    }

    /// The decoder of the call that gave this reply. Events name a call by its step, which several calls may share.
    fn decoder<'a>(&self, (program, pipeline): Origin<'a>) -> Option<Decoder<'a>> {
        let calls = reachable_calls(program, pipeline).map(|(call, _)| call).filter(|call| call.step == self.site.step);
        let decoders = calls.map(|call| decoder(program, &call.rules.output, call.expected));
        let nulls_either_way =
            |decoder| [false, true].map(|null_means_absent| Decoder { null_means_absent, ..decoder });
        let decoders: Vec<_> = decoders.flat_map(nulls_either_way).collect();
        let issues = |reply: &Self| reply.error.as_ref().map(|error| error.issues.clone());
        let agrees = |decoder: &&Decoder| {
            let again = Self::decoded(&self.text, decoder);
            again.changes == self.changes && issues(&again) == issues(self)
        };
        decoders.iter().find(agrees).or(decoders.first()).copied()
    }

    /// What a decoder alone makes of a text.
    fn decoded(text: &str, decoder: &Decoder) -> Self {
        let Decoded { value, events } = decoder.decode(text, &Site::default());
        let mut reply = Self { text: text.into(), error: value.err(), ..Self::default() };
        events.into_iter().for_each(|event| reply.hear(event));
        reply
    }

    fn value(&self, decoder: &Decoder) -> Result<halo_runtime::Value, Failure> {
        decoder.decode(&self.text, &self.site).value
    }

    /// Whether `value` is what this reply was read as.
    pub fn gave(&self, origin: Origin, value: &halo_runtime::Value) -> bool {
        self.decoder(origin).is_some_and(|decoder| self.value(&decoder).as_ref() == Ok(value))
    }

    fn marked(&self, decoder: Option<Decoder>) -> Value {
        let mut layout = decoder.map(|decoder| decoder.layout(&self.text)).unwrap_or_default();
        let value = decoder.filter(|_| self.error.is_none()).and_then(|decoder| self.value(&decoder).ok());
        // Brackets in a reply that was taken as text, or that could not be read at all, are not its answer.
        let is_text = value.as_ref().is_some_and(|value| value.as_str().is_some());
        layout.answer.take_if(|_| is_text || self.error.as_ref().is_some_and(|error| error.issues.is_empty()));
        let value = value.map(|value| value.to_pretty_text());
        let shown = value.as_deref().unwrap_or_default();
        let (offsets, value_offsets, value_layout) =
            (Offsets::of_bytes(&self.text), Offsets::of_bytes(shown), Layout::of_json(shown));
        let change = |change: &Change| {
            let is_conversion = change.stage == RepairStage::Semantic;
            json!({
                "path": change.path,
                "transform": change.transform,
                "range": layout.take_place_of(change).map(|range| offsets.range(range)),
                "value_range": value_layout.place_of(&change.path).filter(|_| is_conversion).map(|it| value_offsets.range(it)),
            })
        };
        let changes: Vec<_> = self.changes.iter().map(change).collect();
        let issues = self.error.iter().flat_map(|error| &error.issues);
        json!({
            "text": self.text,
            "answer": layout.answer.clone().map(|range| offsets.range(range)),
            "changes": changes,
            "unlisted_changes": self.unlisted_changes,
            "error": self.error,
            "issue_ranges": issues.map(|issue| layout.place_of(&issue.path).map(|it| offsets.range(it))).collect::<Vec<_>>(),
            "value": value,
            "type": decoder.and_then(|decoder| Some(decoder.types.display(decoder.expected?))),
        })
    }
}

fn decoder<'a>(program: &'a ir::Program, rules: &'a OutputRules, expected: Option<TypeId>) -> Decoder<'a> {
    let types = &program.types;
    Decoder { types, rules, expected, validates: true, null_means_absent: false, shape_only: false, tokens: None }
}

/// The replies among a run's events, in order.
pub fn of_run(records: impl Iterator<Item = Record>, origin: Option<Origin>) -> Vec<Reply> {
    let mut replies = Vec::<Reply>::new();
    for Record { event, seq, .. } in records {
        match event {
            Event::ModelReplied { site, text, .. } => replies.push(Reply { seq, site, text, ..Reply::default() }),
            Event::ReplyRejected { site, error, .. } => {
                if let Some(index) = rejected(&replies, &site, &error, origin) {
                    replies[index].error = Some(error);
                }
            }
            event => {
                if let Some(latest) = replies.last_mut() {
                    latest.hear(event);
                }
            }
        }
    }
    replies.retain(|reply| !reply.text.is_empty() || reply.error.is_some());
    replies
}

/// Which reply a rejection is about. It is the step's latest, unless the call left validation to a later stage, which
/// may have collected many replies by then.
fn rejected(replies: &[Reply], site: &Site, error: &Failure, origin: Option<Origin>) -> Option<usize> {
    let mut open =
        (0..replies.len()).rev().filter(|at| replies[*at].site.step == site.step && replies[*at].error.is_none());
    let latest = open.clone().next();
    let late = origin.and_then(|(program, pipeline)| {
        let (call, _) =
            reachable_calls(program, pipeline).find(|(call, _)| call.step == site.step && !call.validates)?;
        let decoder = decoder(program, &call.rules.output, call.expected);
        open.find(|at| replies[*at].value(&decoder).is_err_and(|own| own.issues == error.issues))
    });
    late.or(latest)
}

impl Playground {
    /// Calls `look` with one reply of a stored run, and its call's decoder if this version can still read the program.
    fn with_reply<T>(
        &self,
        run: &str,
        seq: u64,
        look: impl FnOnce(&Reply, Option<Decoder>) -> T,
    ) -> Result<T, HttpError> {
        let program = self.store.program_of(run).ok();
        let origin = program.as_ref().map(|(program, pipeline)| (&**program, *pipeline));
        let replies = of_run(self.store.events(run, 0)?.iter().filter_map(|event| event.record()), origin);
        let reply = replies.iter().find(|reply| reply.seq == seq);
        let reply = reply.ok_or_else(|| HttpError::bad_request("the run has no such reply"))?;
        Ok(look(reply, origin.and_then(|origin| reply.decoder(origin))))
    }
}

pub async fn read(State(playground): Shared, Path((run, seq)): Path<(String, u64)>) -> Answer {
    reply(block_in_place(|| playground.with_reply(&run, seq, Reply::marked))?)
}

#[derive(Deserialize)]
struct Trial {
    reply: String,
    expected: Expected,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Expected {
    /// The type that a stored reply was held to.
    Stored {
        run: String,
        seq: u64,
    },
    Named {
        draft: Draft,
        name: String,
    },
}

/// Puts one reply through every `Repair` setting, from the smallest.
pub async fn try_settings(State(playground): Shared, body: JsonBody) -> Answer {
    let trial: Trial = parse(&body)?;
    let (program, ty) = match trial.expected {
        Expected::Stored { run, seq } => {
            let ty = block_in_place(|| playground.with_reply(&run, seq, |_, decoder| decoder?.expected))?;
            (playground.store.program_of(&run)?.0, ty.unwrap_or(TypeId::ANY))
        }
        Expected::Named { draft, name } => {
            let program = playground.compile(&draft)?.ir().clone();
            let named = target_types(&program).into_iter().find(|(own, _)| *own == name);
            (program, named.ok_or_else(|| HttpError::bad_request(format!("there is no type `{name}`")))?.1)
        }
    };
    let settings =
        (0..=2).flat_map(|tolerance| [vec![], Coercion::ALL.to_vec()].map(|allow| Repair { tolerance, allow }));
    let attempts = std::iter::once(None).chain(settings.map(Some)).map(|repair| {
        let rule = repair.as_ref().map_or_else(|| "Repair(off)".into(), Repair::to_string);
        let rules = OutputRules { repair, ..OutputRules::default() };
        let decoder = decoder(&program, &rules, Some(ty));
        json!({ "rule": rule, "reply": Reply::decoded(&trial.reply, &decoder).marked(Some(decoder)) })
    });
    reply(block_in_place(|| attempts.collect::<Vec<_>>()))
}
