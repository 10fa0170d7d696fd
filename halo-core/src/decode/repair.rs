//! `Repair`: finds the answer in a reply, parses it tolerantly, converts values to the expected type, and reports what
//! it changed. It never invents, drops or alters data, so it rejects anything ambiguous.

use std::ops::Range;

use halo_check::ir::{Repair, TypeId};

use super::choose::{Choice, NoAnswer, Search};
use super::lines::Lines;
use super::markup::{note_surroundings, split_label, strip_wrappers, undecorated, without_blockquote};
use super::placement::{Misplaced, check_place, check_whole};
use super::scan::Scan;
use super::strict::{admits_containers, admits_list, admits_text};
use super::{Decoder, remarks, violation};
use crate::Failure;
use crate::eval::validate::Validator;
use crate::event::{Event, Site};
use crate::json::{
    Changes, MAX_ENCODINGS, Reader, SyntaxError, SyntaxErrorKind, Transform, is_blank, read_reply, unfenced,
};
use crate::value::Value;

/// The most layers of emphasis, full stops and labels that are stripped from a one-word answer.
const MOST_DECORATIONS: usize = 5;

type Recovered = Result<(Value, Changes), Failure>;

impl Decoder<'_> {
    pub(super) fn read_with_repair(
        &self,
        reply: &str,
        repair: &Repair,
        site: &Site,
        events: &mut Vec<Event>,
    ) -> Result<Value, Failure> {
        let recovery = Recovery {
            decoder: self,
            validator: Validator { repair: Some(repair), ..self.validator() },
            ty: self.expected.filter(|ty| self.types.base(*ty) != TypeId::ANY),
            tolerance: repair.tolerance,
            encodings: 0,
        };
        let (value, changes) = recovery.of_reply(reply).inspect_err(|failure| {
            let reason = failure.issues.first().map_or_else(|| failure.message.clone(), ToString::to_string);
            events.push(Event::CoercionFail { site: site.clone(), reason });
        })?;
        // A value that was parsed as JSON satisfies `Require(JSON)`. One that was taken as plain text must be checked.
        if changes.is_plain_text {
            self.require_json(|| read_reply(reply).err())?;
        }
        let (changes, unlisted_changes) = changes.finish();
        let mut transforms: Vec<String> = Vec::new();
        for change in &changes {
            if !transforms.iter().any(|name| *name == change.transform) {
                transforms.push(change.transform.to_string());
            }
        }
        if let Some(stage) = changes.last().map(|change| change.stage) {
            events.push(Event::CoercionSuccess { site: site.clone(), stage, transforms, changes, unlisted_changes });
        }
        Ok(value)
    }
}

#[derive(Clone, Copy)]
struct Recovery<'a> {
    decoder: &'a Decoder<'a>,
    validator: Validator<'a>,
    /// `None` where any value will do.
    ty: Option<TypeId>,
    tolerance: u8,
    /// How many layers of string encoding have been undone.
    encodings: usize,
}

impl Recovery<'_> {
    fn of_reply(self, reply: &str) -> Recovered {
        match without_blockquote(reply).map(|text| self.of(&text)) {
            // If the result is a string, the original reply is read instead, so that it keeps its `>` marks.
            Some(Ok((value, changes))) if value.as_str().is_none() => Ok((value, changes)),
            Some(Err(failure)) => Err(failure),
            _ => self.of(reply),
        }
    }

    fn of(self, text: &str) -> Recovered {
        // A string may hold brackets, so a reply that is one string is not searched for them.
        let body = unfenced(text.trim_matches(is_blank));
        if let Ok(found) = self.read_scalar(body) {
            return self.scalar(found, text, |changes| note_around(text, body, changes));
        }
        let (mut choice, search) = (Choice::default(), Search::new(text, self.validator, self.ty));
        let mut lines = self.ty.is_some_and(|ty| admits_list(self.validator.types, ty)).then(Lines::default);
        for found in Scan::new(text, self.tolerance) {
            if let Some(lines) = &mut lines {
                lines.consider(&found, text);
            }
            choice.consider(found, &search);
        }
        let refusal = match choice.decide(&search) {
            // If the type accepts the reply as text, a value in the middle of a sentence is just part of that text.
            Ok(answer)
                if !answer.set_apart
                    && choice.reasoning.is_none()
                    && text[answer.span.end..].contains(char::is_alphanumeric)
                    && let Some(whole) = self.as_text(text, None) =>
            {
                return Ok(whole);
            }
            Ok(answer) => match in_place(answer.value, answer.changes, answer.span, &choice, text) {
                Ok(found) => return Ok(found),
                Err(refusal) => refusal,
            },
            Err(NoAnswer::Mismatch(_)) if let Some((list, span)) = lines.and_then(|lines| lines.as_list(text)) => {
                let (value, changes) = self.read_lines(&list)?;
                match in_place(value, changes, span, &choice, text) {
                    Ok(found) => return Ok(found),
                    Err(refusal) => refusal,
                }
            }
            Err(refusal) => refusal,
        };
        let wants_container = self.ty.is_none_or(|ty| admits_containers(self.validator.types, ty));
        match refusal {
            NoAnswer::UnfinishedReasoning => Err(unreadable("its reasoning never ends, so it is cut off")),
            NoAnswer::Two(first, second) => {
                let [first, second] = [first, second].map(|at| place(text, at));
                let both = self
                    .ty
                    .map_or("could be the answer".into(), |ty| format!("fit `{}`", self.validator.types.display(ty)));
                Err(unreadable(&format!("it holds two different values that both {both} ({first} and {second})")))
            }
            NoAnswer::StrayItem(at) => {
                Err(unreadable(&format!("an item stands outside the list, and would be lost ({})", place(text, at))))
            }
            NoAnswer::Misplaced(at, why @ (Misplaced::Continued | Misplaced::Incomplete)) => {
                Err(misplaced(text, at, why))
            }
            NoAnswer::Misplaced(at, why) => self.as_text(text, None).ok_or_else(|| misplaced(text, at, why)),
            NoAnswer::BrokenRival(syntax_error) => {
                Err(unreadable(&format!("it holds a second answer, which is broken: {}", syntax_error.locate(text))))
            }
            NoAnswer::MismatchedRival(value) => {
                let failure = self.mismatched(&value);
                Err(Failure {
                    message: format!("{}: it holds a second answer, with faults", failure.message),
                    ..failure
                })
            }
            NoAnswer::Broken(syntax_error) if wants_container => {
                Err(unreadable(&syntax_error.locate(text).to_string()))
            }
            NoAnswer::Mismatch(value) if wants_container => Err(self.mismatched(&value)),
            refusal => self.without_brackets(text, &choice, refusal),
        }
    }

    fn read_lines(self, list: &str) -> Recovered {
        let mut reader = Reader::new(list, Some(self.tolerance));
        let value = reader.whole().map_err(|_| unreadable("its records cannot be read as one list"))?;
        let mut changes = reader.take_changes();
        changes.note_once(Transform::JsonLines);
        let valid = self.validator.fit(self.ty.unwrap_or(TypeId::ANY), &value, Some(&mut changes));
        Ok((valid.ok_or_else(|| self.mismatched(&value))?, changes))
    }

    /// Handles a reply in which no list or object was chosen: the answer is a scalar or a bare word, or there is none.
    fn without_brackets(self, text: &str, choice: &Choice, refusal: NoAnswer) -> Recovered {
        let after_reasoning = &text[choice.reasoning.as_ref().map_or(0, |reasoning| reasoning.end)..];
        let answer = strip_wrappers(after_reasoning, &mut Changes::default());
        let note = |changes: &mut Changes| {
            if choice.reasoning.is_some() {
                changes.note_once(Transform::Reasoning);
            }
            strip_wrappers(after_reasoning, changes);
        };
        let (before, after) = around(after_reasoning, answer);
        if remarks::offer_an_example(before, after, false) {
            let at = text.len() - after.len() - answer.len();
            return self.as_text(text, None).ok_or_else(|| misplaced(text, at, Misplaced::Example));
        }
        let syntax_error = match self.read_scalar(answer) {
            Ok(found) => return self.scalar(found, answer, note),
            Err(syntax_error) => syntax_error,
        };
        if let Some(found) = self.as_text(text, None).or_else(|| self.as_text(answer, Some(&note))) {
            return Ok(found);
        }
        if let Some(found) = self.decorated(answer, &note) {
            return Ok(found);
        }
        Err(match (refusal, syntax_error) {
            (NoAnswer::Mismatch(value), _) => self.mismatched(&value),
            (NoAnswer::Broken(syntax_error), _) => unreadable(&syntax_error.locate(text).to_string()),
            (NoAnswer::OnlyBrackets(syntax_error), _) if answer.starts_with(['{', '[']) => {
                unreadable(&syntax_error.locate(text).to_string())
            }
            (_, Some(syntax_error))
                if !matches!(syntax_error.cause, SyntaxErrorKind::Expected(_) | SyntaxErrorKind::Empty) =>
            {
                unreadable(&syntax_error.locate(answer).to_string())
            }
            _ if self.ty.is_some_and(|ty| admits_text(self.validator.types, ty)) => self.mismatched(&answer.into()),
            _ if choice.reasoning.is_some() => unreadable("it holds no JSON value outside its reasoning"),
            _ if text.trim().is_empty() => unreadable("it is empty"),
            _ => unreadable("it holds no JSON value"),
        })
    }

    /// Reads a word, number or literal that is the whole reply apart from emphasis, a full stop and one label.
    fn decorated(self, mut text: &str, note: &dyn Fn(&mut Changes)) -> Option<(Value, Changes)> {
        let ty = self.ty?;
        let read = |text: &str| {
            self.as_text(text, Some(note)).or_else(|| {
                let (value, mut changes) = self.read_scalar(text).ok()?;
                let valid = self.validator.fit(ty, &value, Some(&mut changes))?;
                note(&mut changes);
                Some((valid, changes))
            })
        };
        let mut has_label = false;
        for _ in 0..MOST_DECORATIONS {
            text = undecorated(text).or_else(|| {
                let (label, rest) = split_label(text).filter(|_| !std::mem::replace(&mut has_label, true))?;
                // In `approve: false` or `Approve or decline: approve`, the label carries meaning
                // and cannot be dropped.
                let is_neutral = !remarks::disowns(label) && !label.split(' ').any(|word| read(word).is_some());
                is_neutral.then_some(rest)
            })?;
            if let Some((value, mut changes)) = read(text) {
                changes.note_once(Transform::Decoration);
                return Some((value, changes));
            }
        }
        None
    }

    fn read_scalar(self, text: &str) -> Result<(Value, Changes), Option<SyntaxError>> {
        if text.starts_with(['{', '[']) {
            return Err(None);
        }
        let mut reader = Reader::new(text, Some(self.tolerance));
        match reader.whole()? {
            Value::Array(_) | Value::Object(_) => Err(None),
            scalar => Ok((scalar, reader.take_changes())),
        }
    }

    fn scalar(self, (value, mut changes): (Value, Changes), source: &str, note: impl Fn(&mut Changes)) -> Recovered {
        let fits_as_it_is = |ty| self.decoder.validator().fit(ty, &value, None).is_some();
        if let Some(inner) = value.as_str().filter(|inner| inner.contains(['{', '[']))
            && !self.decoder.expected.is_some_and(fits_as_it_is)
        {
            let unwrapped = match self.encodings {
                MAX_ENCODINGS => Err(unreadable(&format!("it is encoded as a string more than {MAX_ENCODINGS} times"))),
                encodings => Self { encodings: encodings + 1, ..self }.of(inner),
            };
            match unwrapped {
                // With no expected type, a quoted sentence that contains JSON stays a string.
                Ok((_, changes)) if self.ty.is_none() && changes.has(Transform::Prose) => {}
                Err(_) if self.ty.is_none() => {}
                unwrapped => {
                    let (value, mut changes) = unwrapped?;
                    note(&mut changes);
                    changes.note(Transform::StringEncoding, || "$".into());
                    return Ok((value, changes));
                }
            }
        }
        // `None` is read as Python's null only if the type does not accept it as text, as an enum
        // with that member does.
        if value == Value::Null
            && changes.has(Transform::PythonLiteral)
            && let Some(member) = self.as_text(unfenced(source), Some(&note))
        {
            return Ok(member);
        }
        let valid = self.ty.map_or(Some(value.clone()), |ty| self.validator.fit(ty, &value, Some(&mut changes)));
        match valid {
            Some(valid) => {
                note(&mut changes);
                Ok((valid, changes))
            }
            None => {
                let text = self.as_text(source, None).or_else(|| self.as_text(unfenced(source), Some(&note)));
                text.ok_or_else(|| self.mismatched(&value))
            }
        }
    }

    /// Takes the text itself as the value if the type accepts strings, so that `high` needs no quotes. Coercions apply
    /// only if `note` is given.
    fn as_text(self, text: &str, note: Option<&dyn Fn(&mut Changes)>) -> Option<(Value, Changes)> {
        let ty = self.ty.filter(|ty| admits_text(self.validator.types, *ty))?;
        let mut changes = Changes::default();
        changes.is_plain_text = true;
        let Some(note) = note else { return Some((self.decoder.validator().fit(ty, &text.into(), None)?, changes)) };
        let value = self.validator.fit(ty, &text.into(), Some(&mut changes))?;
        note(&mut changes);
        Some((value, changes))
    }

    fn mismatched(self, value: &Value) -> Failure {
        let ty = self.ty.unwrap_or(TypeId::ANY);
        self.decoder.mismatched(ty, self.validator.issues(ty, value))
    }
}

/// Accepts the value at `span` if the surrounding text presents it as the answer, and records what was stripped.
fn in_place(
    value: Value,
    mut changes: Changes,
    span: Range<usize>,
    choice: &Choice,
    text: &str,
) -> Result<(Value, Changes), NoAnswer> {
    let prose_around = |span: Range<usize>| match &choice.reasoning {
        Some(reasoning) if reasoning.end <= span.start => (&text[reasoning.end..span.start], &text[span.end..]),
        Some(reasoning) => (&text[..span.start], &text[span.end..reasoning.start.max(span.end)]),
        None => (&text[..span.start], &text[span.end..]),
    };
    let check = |span| {
        let (before, after) = prose_around(span);
        check_place(&value, before, after)
    };
    let (before, after) = prose_around(span.start..choice.last_repeat.as_ref().map_or(span.end, |last| last.end));
    check(span.clone())
        // A model may mention a value in a sentence and then give it as the answer, so try the last repeat too.
        .or_else(|why| choice.last_repeat.clone().map_or(Err(why), check))
        .and_then(|()| check_whole(&value, before, after))
        .map_err(|why| NoAnswer::Misplaced(span.start, why))?;
    if choice.reasoning.is_some() {
        changes.note_once(Transform::Reasoning);
    }
    note_surroundings(before, &mut changes);
    note_surroundings(after, &mut changes);
    Ok((value, changes))
}

/// The text before and after `part`, which is a slice of `text`.
fn around<'t>(text: &'t str, part: &str) -> (&'t str, &'t str) {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    (&text[..start], &text[start + part.len()..])
}

fn note_around(text: &str, part: &str, changes: &mut Changes) {
    let (before, after) = around(text, part);
    note_surroundings(before, changes);
    note_surroundings(after, changes);
}

fn place(text: &str, at: usize) -> String {
    SyntaxError { at, cause: SyntaxErrorKind::Empty }.locate(text).place()
}

fn misplaced(text: &str, at: usize, why: Misplaced) -> Failure {
    unreadable(&format!("the value at {} {why}", place(text, at)))
}

fn unreadable(cause: &str) -> Failure {
    violation(format!("`Repair` cannot recover the reply: {cause}"))
}
