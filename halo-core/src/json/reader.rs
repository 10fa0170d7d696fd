//! Parses lists and objects. Items and fields collect on two shared stacks, so each container is allocated only once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use smol_str::SmolStr;

use super::trace::Trace;
use super::{Changes, SyntaxError, SyntaxErrorKind, Transform, path};
use crate::limits;
use crate::value::Value;

/// Up to this many keys, comparing every pair is quicker than hashing.
const FEW_KEYS: usize = 16;

/// Signals a syntax error. The details stay in the reader, so that a `Result` is no larger than its value.
pub(super) struct Aborted;

/// Where the reader is within one open list or object.
#[derive(Clone, Copy)]
pub(super) enum Position {
    BetweenItems,
    Item(usize),
    BetweenFields,
    /// Indexes the stack of fields.
    Field(usize),
}

pub(crate) struct Reader<'t> {
    pub(super) text: &'t str,
    pub(super) at: usize,
    /// `None` is strict JSON.
    tolerance: Option<u8>,
    /// A model wrote the text, so even valid JSON may hold a backslash that it forgot to escape.
    pub(super) is_reply: bool,
    max_depth: usize,
    pub(super) places: Vec<Position>,
    items: Vec<Value>,
    fields: Vec<(SmolStr, Value)>,
    pub(super) scratch: String,
    cause: SyntaxErrorKind,
    /// A string or a key has been seen, so the text is data rather than a bracket in a sentence.
    pub(super) met_data: bool,
    changes: Changes,
    /// Present only while [`Reader::trace_at`] reads.
    trace: Option<Box<Trace>>,
}

impl<'t> Reader<'t> {
    pub(crate) fn new(text: &'t str, tolerance: Option<u8>) -> Self {
        Self {
            text,
            at: 0,
            tolerance,
            is_reply: tolerance.is_some(),
            max_depth: limits::NESTING,
            places: Vec::new(),
            items: Vec::new(),
            fields: Vec::new(),
            scratch: String::new(),
            cause: SyntaxErrorKind::Empty,
            met_data: false,
            changes: Changes::default(),
            trace: None,
        }
    }

    /// Marks the text as a model's reply. Only strict reading needs this, since a tolerance implies it.
    pub(crate) fn of_reply(self) -> Self {
        Self { is_reply: true, ..self }
    }

    /// Lowers the nesting limit for a value that will be placed `depth` levels inside another.
    pub(crate) fn nested(self, depth: usize) -> Self {
        Self { max_depth: limits::NESTING.saturating_sub(depth), ..self }
    }

    /// Reads the text as one value.
    pub(crate) fn whole(&mut self) -> Result<Value, SyntaxError> {
        self.read_whole().map_err(|Aborted| self.syntax_error())
    }

    /// Reads the value that starts at this offset, and gives the offset of its end.
    pub(crate) fn value_at(&mut self, start: usize) -> Result<(Value, usize), SyntaxError> {
        self.at = start;
        self.places.clear();
        self.items.clear();
        self.fields.clear();
        self.met_data = false;
        self.changes = Changes::default();
        match self.value() {
            Ok(value) => Ok((value, self.at)),
            Err(Aborted) => Err(self.syntax_error()),
        }
    }

    /// Reads the value that starts at this offset, and says where each of its parts and changes lies.
    pub(crate) fn trace_at(&mut self, start: usize) -> Trace {
        self.trace = Some(Box::default());
        // A value that is broken still has the parts that came before the break.
        self.value_at(start).ok();
        self.trace.take().map_or_else(Trace::default, |trace| *trace)
    }

    pub(crate) fn take_changes(&mut self) -> Changes {
        std::mem::take(&mut self.changes)
    }

    pub(crate) fn met_data(&self) -> bool {
        self.met_data
    }

    /// After a syntax error, how many lists and objects were open at the error.
    pub(crate) fn depth(&self) -> usize {
        self.places.len()
    }

    fn syntax_error(&mut self) -> SyntaxError {
        SyntaxError { at: self.at, cause: std::mem::replace(&mut self.cause, SyntaxErrorKind::Empty) }
    }

    fn read_whole(&mut self) -> Result<Value, Aborted> {
        if self.next_token()?.is_none() {
            return self.stop(SyntaxErrorKind::Empty);
        }
        let value = self.value()?;
        match self.next_token()? {
            None => Ok(value),
            Some(_) => self.stop(SyntaxErrorKind::Expected("the end of the text")),
        }
    }

    #[inline]
    pub(super) fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline]
    pub(super) fn rest(&self) -> &'t str {
        &self.text[self.at..]
    }

    #[cold]
    pub(super) fn stop<T>(&mut self, cause: SyntaxErrorKind) -> Result<T, Aborted> {
        self.cause = cause;
        Err(Aborted)
    }

    #[cold]
    pub(super) fn cut_off<T>(&mut self) -> Result<T, Aborted> {
        self.at = self.text.len();
        self.stop(SyntaxErrorKind::CutOff(match self.places.last() {
            Some(Position::BetweenItems | Position::Item(_)) => "a list",
            Some(Position::BetweenFields | Position::Field(_)) => "an object",
            None => "a value",
        }))
    }

    #[cold]
    pub(super) fn expected<T>(&mut self, what: &'static str) -> Result<T, Aborted> {
        match self.rest() {
            "" => self.cut_off(),
            rest if rest.starts_with("...") || rest.starts_with('…') => self.stop(SyntaxErrorKind::Placeholder),
            _ => self.stop(SyntaxErrorKind::Expected(what)),
        }
    }

    #[inline]
    pub(super) fn tolerates(&self, transform: Transform) -> bool {
        self.tolerance.is_some_and(|tolerance| tolerance >= transform.tolerance())
    }

    /// Records a change to the key or scalar that is being read, and returns true if the tolerance allows it.
    pub(super) fn accept(&mut self, transform: Transform) -> bool {
        self.record(transform, None)
    }

    /// The same, for a change to this stretch of the text.
    pub(super) fn accept_at(&mut self, transform: Transform, range: Range<usize>) -> bool {
        self.record(transform, Some(range))
    }

    fn record(&mut self, transform: Transform, range: Option<Range<usize>>) -> bool {
        let tolerated = self.tolerates(transform);
        if tolerated {
            self.changes.note(transform, || spell(&self.places, &self.fields));
            if let Some(trace) = &mut self.trace {
                trace.change(transform, spell(&self.places, &self.fields), range);
            }
        }
        tolerated
    }

    #[inline]
    fn move_to(&mut self, place: Position) {
        if let Some(innermost) = self.places.last_mut() {
            *innermost = place;
        }
    }

    #[inline]
    fn value(&mut self) -> Result<Value, Aborted> {
        if self.trace.is_some() { self.traced_value() } else { self.bare_value() }
    }

    #[cold]
    fn traced_value(&mut self) -> Result<Value, Aborted> {
        let start = self.at;
        let value = self.bare_value()?;
        if let Some(trace) = &mut self.trace {
            trace.token(start..self.at);
            trace.parts.push((spell(&self.places, &self.fields), start..self.at));
        }
        Ok(value)
    }

    #[inline(always)]
    fn bare_value(&mut self) -> Result<Value, Aborted> {
        match self.peek() {
            Some(b'"') => self.double_quoted().map(Value::String),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b'{') => self.object(),
            Some(b'[') => self.list(b']'),
            Some(b'(') if !self.places.is_empty() && self.accept_at(Transform::Tuple, self.at..self.at + 1) => {
                self.list(b')')
            }
            _ => self.other_scalar(),
        }
    }

    fn open(&mut self, place: Position) -> Result<(), Aborted> {
        if self.places.len() >= self.max_depth {
            return self.stop(SyntaxErrorKind::TooDeep);
        }
        self.places.push(place);
        self.at += 1;
        Ok(())
    }

    fn close(&mut self) {
        self.places.pop();
        self.at += 1;
    }

    fn list(&mut self, closer: u8) -> Result<Value, Aborted> {
        self.open(Position::BetweenItems)?;
        let first = self.items.len();
        let mut more = self.next_token()? != Some(closer);
        while more {
            let index = self.items.len() - first;
            self.move_to(Position::Item(index));
            let item = self.value()?;
            self.items.push(item);
            self.move_to(Position::BetweenItems);
            // `(5)` is rejected: it is not a tuple in any language, and in accounting it means minus five.
            if closer == b')' && index == 0 && self.rest().trim_start().starts_with(')') {
                return self.expected("`,`");
            }
            more = self.separator(closer)?;
        }
        self.close();
        Ok(self.items.drain(first..).collect())
    }

    fn object(&mut self) -> Result<Value, Aborted> {
        self.open(Position::BetweenFields)?;
        let first = self.fields.len();
        let mut more = self.next_token()? != Some(b'}');
        while more {
            let start = self.at;
            let (key, spelling) =
                if self.peek() == Some(b'"') { (self.double_quoted()?, None) } else { self.other_key()? };
            let key_range = start..self.at;
            if let Some(trace) = &mut self.trace {
                trace.token(key_range.clone());
            }
            if self.next_token()? == Some(b':') {
                self.at += 1;
            } else if !self.wide_punctuation("：") {
                return self.expected("`:`");
            }
            self.met_data = true;
            let slot = self.fields.len();
            self.fields.push((key, Value::Null));
            self.move_to(Position::Field(slot));
            if let Some(transform) = spelling {
                self.accept_at(transform, key_range);
            }
            self.next_token()?;
            self.fields[slot].1 = self.value()?;
            self.move_to(Position::BetweenFields);
            more = self.separator(b'}')?;
        }
        self.merge_repeated_keys(first)?;
        self.close();
        Ok(Value::Object(self.fields.drain(first..).collect()))
    }

    /// Consumes the separator after an item or field, and returns whether another one follows.
    #[inline]
    fn separator(&mut self, closer: u8) -> Result<bool, Aborted> {
        let end_of_last = self.at;
        let next = self.next_token()?;
        let start = self.at;
        match next {
            Some(b',') => self.at += 1,
            Some(byte) if byte == closer => return Ok(false),
            _ if self.wide_punctuation("，") => {}
            _ if self.lacks_comma(end_of_last, closer)
                && self.accept_at(Transform::MissingComma, end_of_last..end_of_last) =>
            {
                return Ok(true);
            }
            _ => return self.expected(if closer == b'}' { "`,` or `}`" } else { "`,` or `]`" }),
        }
        let comma = start..self.at;
        Ok(self.next_token()? != Some(closer) || !self.accept_at(Transform::TrailingComma, comma))
    }

    #[cold]
    fn wide_punctuation(&mut self, mark: &str) -> bool {
        let found =
            self.rest().starts_with(mark) && self.accept_at(Transform::WidePunctuation, self.at..self.at + mark.len());
        self.at += if found { mark.len() } else { 0 };
        found
    }

    /// Whether what comes next can only be another item or field, and not more of the last one.
    #[cold]
    fn lacks_comma(&self, end_of_last: usize, closer: u8) -> bool {
        let (gap, rest) = (&self.text[end_of_last..self.at], self.rest());
        if closer == b'}' {
            return rest.starts_with(super::quotes::is_quote)
                || (!gap.is_empty() && super::quotes::starts_with_name(rest));
        }
        match self.items.last() {
            Some(Value::Array(_) | Value::Object(_)) if rest.starts_with(['{', '[']) => true,
            _ if gap.is_empty() => false,
            // `1 234` may be one number, and `5 -3` a sum.
            Some(Value::Number(last)) if !gap.contains('\n') => {
                let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
                let whole = !last.as_str().contains('.');
                if digits > 0 { !(whole && digits == 3) } else { !whole && rest.starts_with('-') }
            }
            _ => {
                rest.starts_with(|first: char| {
                    super::quotes::is_quote(first) || matches!(first, '{' | '[' | '-' | '0'..='9')
                }) || ["true", "false", "null"].iter().any(|literal| rest.starts_with(literal))
            }
        }
    }

    /// Merges duplicate keys with equal values. Different values are an error, since keeping either would drop data.
    fn merge_repeated_keys(&mut self, first: usize) -> Result<(), Aborted> {
        let fields = &self.fields[first..];
        let repeats = |(index, (key, _)): (usize, &(SmolStr, Value))| {
            fields[..index].iter().any(|(earlier, _)| earlier.len() == key.len() && earlier == key)
        };
        if fields.len() <= FEW_KEYS && !fields.iter().enumerate().any(repeats) {
            return Ok(());
        }
        let mut seen = HashMap::with_capacity(fields.len());
        let mut repeated = Vec::new();
        for (index, (key, value)) in fields.iter().enumerate() {
            match seen.entry(key.as_str()) {
                Entry::Vacant(entry) => drop(entry.insert(value)),
                Entry::Occupied(entry) if *entry.get() == value => repeated.push(first + index),
                Entry::Occupied(_) => {
                    let mut path = spell(&self.places, &self.fields);
                    path::push_field(&mut path, key);
                    return self.stop(SyntaxErrorKind::ConflictingKey(path.into()));
                }
            }
        }
        if !repeated.is_empty() {
            let mut repeated = repeated.into_iter().peekable();
            let all = self.fields.split_off(first).into_iter().zip(first..);
            self.fields.extend(all.filter(|(_, index)| repeated.next_if_eq(index).is_none()).map(|(field, _)| field));
        }
        Ok(())
    }
}

fn spell(places: &[Position], fields: &[(SmolStr, Value)]) -> String {
    let mut path = path::root();
    for place in places {
        match *place {
            Position::Item(index) => path::push_index(&mut path, index),
            Position::Field(slot) => path::push_field(&mut path, &fields[slot].0),
            Position::BetweenItems | Position::BetweenFields => {}
        }
    }
    path
}
