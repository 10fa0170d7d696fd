//! When a task ends, masks the data in its journal that its `Redact` and `Block` rules hide.
//!
//! Until then the journal must keep the original arguments and answers, so that the task can be resumed.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use halo_check::ir::{Call, Category, FirstTool, PipelineId, Program, Screen, StageKind, Step};
use halo_core::effect::Answer;
use halo_core::plan::{Completion, Ending, reachable, reachable_calls};
use halo_core::value::Value;
use halo_core::{json, screen};
use regex::{Captures, Regex};
use rusqlite::params;

use super::erasure::{Erasure, is_padded};
use super::journal::{Entry, digest_of};
use super::writer::Transaction;
use super::{Result, Sql, documents};

/// Matches a JSON string or number. The colon after a string is captured too, which identifies an object key.
static JSON_TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r#"("(?:[^"\\]|\\.)*")(:)?|-?[0-9][0-9.eE+-]*"#));
/// Matches a run of digits, which counts as private only after a word such as "SSN".
static PLAIN_DIGITS: LazyLock<Regex> = LazyLock::new(|| pattern("[0-9]{7,}"));

#[expect(clippy::expect_used, reason = "the patterns are constants")]
fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// The categories of private data that any step of a run hides from its model or tool.
#[derive(Clone)]
pub(super) struct Private(Screen);

impl Private {
    /// Returns `None` if the pipeline hides no private data.
    pub fn of(program: &Program, pipeline: PipelineId) -> Option<Self> {
        let agents = reachable_calls(program, pipeline).flat_map(|(call, _)| {
            let first_tool = if let Some(FirstTool::Tool(tool)) = &call.first_tool { Some(&tool.screen) } else { None };
            [Some(&call.rules.screen), first_tool].into_iter().flatten()
        });
        let stages = reachable(program, pipeline).into_iter().flat_map(|pipeline| &program[pipeline].stages);
        let tools = stages
            .flat_map(|stage| steps(&stage.kind))
            .flat_map(|step| std::iter::once(&step.call).chain(step.catch.as_ref().map(|catch| &catch.call)))
            .filter_map(|call| if let Call::Tool(call) = call { Some(&call.screen) } else { None });
        let mut redact: Vec<_> =
            agents.chain(tools).flat_map(|screen| screen.block.iter().chain(&screen.redact)).copied().collect();
        redact.retain(|category| {
            !matches!(category, Category::PromptInjection | Category::DestructiveOps | Category::Profanity)
        });
        redact.sort();
        redact.dedup();
        (!redact.is_empty()).then(|| Self(Screen { block: Vec::new(), redact }))
    }

    /// Masks the task's journal. Call it in the transaction that ends the task. The task's output is not masked,
    /// because it is what the task was run for.
    pub fn remove_from(&self, transaction: &mut Transaction, task: i64) -> Result<()> {
        let db = transaction.db;
        let sql = "SELECT part, events, entries FROM journal WHERE task = ? ORDER BY part";
        let parts = db.all(sql, [task], |row| Ok(<(i64, String, String)>::try_from(row)?))?;
        let sql = "SELECT batch IS NOT NULL, idempotency IS NOT NULL, coalesce(ending, '') FROM tasks WHERE number = ?";
        let found = db.one(sql, [task], |row| Ok(<(bool, bool, String)>::try_from(row)?))?;
        let (is_row, has_key, ending) = found.unwrap_or_default();
        let mut masker = Masker::new(&self.0, parts.iter().flat_map(|(.., entries)| entries.lines()));

        for (part, events, entries) in &parts {
            let events: String = events.trim_start().lines().map(|line| masker.event(line) + "\n").collect();
            let entries = entries.trim_start().lines().map(|line| Ok(masker.entry(line, has_key)? + "\n"));
            let values = params![events, entries.collect::<Result<String>>()?, task, part];
            db.change("UPDATE journal SET events = ?, entries = ? WHERE task = ? AND part = ?", values)?;
        }
        if let Some(ending) = masker.ending(&ending)? {
            db.change("UPDATE tasks SET ending = ? WHERE number = ?", params![ending, task])?;
        }
        // A file's bytes cannot be masked, so they go whole.
        if documents::forget(db, task)? {
            transaction.eraser.owe(Erasure::Log, !is_row)?;
        }
        let erasure = match parts.first().is_some_and(|(_, events, entries)| is_padded(events) || is_padded(entries)) {
            _ if !masker.has_masked => return Ok(()),
            true => Erasure::Log,
            false => Erasure::WholeFile,
        };
        transaction.eraser.owe(erasure, !is_row)
    }
}

fn steps(stage: &StageKind) -> Vec<&Step> {
    match stage {
        StageKind::Call(step) => vec![step],
        StageKind::Branch(arms) => arms.iter().map(|(_, step)| step).collect(),
        StageKind::Parallel(steps) => steps.iter().collect(),
        StageKind::Each(each) => vec![&each.step],
        StageKind::Gate(_) | StageKind::Loop(_) | StageKind::Yield(_) | StageKind::Listen(_) => Vec::new(),
    }
}

/// Masks private data by editing JSON text directly, so that everything else stays byte for byte the same.
struct Masker<'a> {
    rules: &'a Screen,
    /// Numbers that are known to be private only from the words around them in a prompt, each with its replacement.
    given_away: HashMap<&'a str, String>,
    has_masked: bool,
}

impl<'a> Masker<'a> {
    /// The prompt `"SSN: {{n}}"` hides `n` from the model, although `n` on its own is only digits. So a number is
    /// treated as private if no prompt contains it, and some prompt has the redaction marker of a category that the
    /// number could belong to.
    fn new(rules: &'a Screen, entries: impl Iterator<Item = &'a str>) -> Self {
        let (mut prompts, mut data) = (Vec::new(), Vec::new());
        for line in entries.map(str::trim_start) {
            match split_request(line) {
                Some((_, prompt)) => prompts.push(prompt),
                None if holds_data(line) => data.push(line),
                None => {}
            }
        }
        let numbers = |texts: &[&'a str]| -> HashSet<&'a str> {
            texts.iter().copied().flat_map(|text| PLAIN_DIGITS.find_iter(text)).map(|found| found.as_str()).collect()
        };
        let mut masker = Self { rules, given_away: HashMap::new(), has_masked: false };
        for label in ["SSN", "Phone"] {
            let mark = format!("[REDACTED:{label}]");
            if prompts.iter().any(|prompt| prompt.contains(&mark)) {
                for number in &numbers(&data) - &numbers(&prompts) {
                    if masker.finds(&format!("{label}: {number}")) {
                        masker.given_away.entry(number).or_insert_with(|| mark.clone());
                    }
                }
            }
        }
        masker
    }

    fn finds(&self, text: &str) -> bool {
        screen::text(self.rules, "", text.into()).is_ok_and(|redacted| redacted != text)
    }

    /// Masks a stored ending, or returns `None` if it needs no change. Evidence is masked too, because one step may
    /// have quoted text that another step hides and that the output leaves out.
    fn ending(&mut self, stored: &str) -> Result<Option<String>> {
        Ok(match serde_json::from_str(stored) {
            Ok(Ending::Failed(_)) => Some(self.json(stored, false)),
            Ok(Ending::Completed(Completion { output, mut evidence, remarks })) if !evidence.is_empty() => {
                for entry in &mut evidence {
                    entry.text.take_if(|text| self.finds(text) || self.given_away.contains_key(text.as_str()));
                    [entry.path, entry.source] =
                        [&entry.path, &entry.source].map(|path| screen::redacted(self.rules, path.clone()));
                }
                Some(serde_json::to_string(&Ending::Completed(Completion { output, evidence, remarks }))?)
            }
            _ => None,
        })
    }

    fn event(&mut self, line: &str) -> String {
        let (event, stamp) = line.split_at(line.rfind(r#","run":"#).unwrap_or(line.len()));
        let has_values =
            [r#"{"event":"answered""#, r#"{"event":"driver_tool_use""#].iter().any(|it| line.starts_with(it));
        self.json(event, has_values) + stamp
    }

    fn entry(&mut self, line: &str, has_key: bool) -> Result<String> {
        if let Some((head, prompt)) = split_request(line) {
            return Ok(head.to_owned() + &self.json(prompt, false));
        }
        if !holds_data(line) {
            let masked = self.json(line, false);
            // A masked reply is not what the model said, so a retry of the row must be able to tell.
            if masked != line && line.contains(r#"",{"Ok":{"model":"#) {
                return Ok(masked + "\n" + &serde_json::to_string(&Entry::Redacted { arguments: None })?);
            }
            return Ok(masked);
        }
        let (entry, arguments) = match serde_json::from_str(line)? {
            Entry::Arguments(args) => (Entry::Arguments(self.value(args.clone())), has_key.then(|| digest_of(&args))),
            Entry::Answer(key, Cow::Owned(Ok(Answer::Value(value)))) => {
                (Entry::Answer(key, Cow::Owned(Ok(Answer::Value(self.value(value))))), None)
            }
            Entry::Answer(key, Cow::Owned(Ok(Answer::Masked(value)))) => {
                (Entry::Answer(key, Cow::Owned(Ok(Answer::Masked(self.value(value))))), None)
            }
            Entry::Answer(key, Cow::Owned(Ok(Answer::Billed { value, is_masked, usage }))) => {
                let answer = Answer::Billed { value: self.value(value), is_masked, usage };
                (Entry::Answer(key, Cow::Owned(Ok(answer))), None)
            }
            other => (other, None),
        };
        let masked = self.json(&serde_json::to_string(&entry)?, true);
        if masked == line {
            return Ok(masked);
        }
        self.has_masked = true;
        Ok(masked + "\n" + &serde_json::to_string(&Entry::Redacted { arguments })?)
    }

    fn value(&self, value: Value) -> Value {
        // Only a `Block` rule makes screening fail, and these rules have none.
        screen::value(self.rules, "", value).unwrap_or_default()
    }

    /// Masks a JSON text. Masking turns a number into a string, so numbers are masked only if `has_values` says that
    /// the text holds values of any type.
    fn json(&mut self, text: &str, has_values: bool) -> String {
        if self.given_away.is_empty() && !self.finds(text) {
            return text.into();
        }
        let mut key = "";
        let masked = JSON_TOKEN.replace_all(text, |token: &Captures| {
            let written = &text[token.get_match().range()];
            match (token.get(1), token.get(2)) {
                (Some(name), Some(_)) => {
                    key = text[name.range()].trim_matches('"');
                    screen::text(self.rules, "", written.into()).unwrap_or_default()
                }
                (None, _) if !has_values => written.into(),
                _ => self.scalar(key, written).unwrap_or_else(|| written.into()),
            }
        });
        self.has_masked |= masked != text;
        masked.into()
    }

    /// `None` if there is nothing to mask.
    fn scalar(&self, key: &str, written: &str) -> Option<String> {
        let plain = json::read(written).ok()?;
        let member = self.value(Value::object([(key, plain.clone())]));
        let text = member.as_object()?.entries().first()?.1.to_text();
        let masked = PLAIN_DIGITS.replace_all(&text, |number: &Captures| {
            self.given_away.get(&number[0]).map_or(&number[0], String::as_str).to_owned()
        });
        (masked != plain.to_text()).then(|| Value::from(&*masked).to_string())
    }
}

/// Splits a request entry into its key and hash, and the rest with the prompt. Returns `None` for other entries.
fn split_request(line: &str) -> Option<(&str, &str)> {
    line.starts_with(r#"{"request":"#).then(|| line.split_at(line.find(r#","prompt":"#).unwrap_or(line.len())))
}

/// Whether the entry holds the arguments, a tool's result or a person's answer.
fn holds_data(line: &str) -> bool {
    line.starts_with(r#"{"arguments":"#)
        || [r#"",{"Ok":{"value":"#, r#"",{"Ok":{"masked":"#, r#"",{"Ok":{"billed":"#].iter().any(|it| line.contains(it))
}
