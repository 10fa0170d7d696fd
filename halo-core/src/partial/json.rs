//! Reads a JSON list or object a piece at a time. It stops at the first thing that is not plain JSON.

use std::collections::BTreeSet;

use halo_check::ir::Types;
use smol_str::SmolStr;

use super::shape::Shape;
use super::value::{Change, Key};
use crate::value::Value;
use crate::{json, limits};

/// Each change repeats its path, so nothing is shown under a longer one than this, in bytes. That keeps the changes of
/// a reply linear in its length.
const LONGEST_PATH: usize = 512;
/// A surrogate pair, as in `\ud83d\ude00`.
const LONGEST_ESCAPE: usize = 12;

pub(super) struct JsonReader {
    state: State,
    open: Vec<Container>,
    /// The key of the present member of each open container.
    path: Vec<Key>,
    /// Of the value that is being read, or that comes next.
    shape: Shape,
    /// The key, number or word so far, or the part of a string that has not been shown.
    token: String,
    /// An escape that is not whole yet.
    escape: String,
    /// A number is shown only once what follows it is plain JSON too, so that `1,200` is never shown as `1`.
    unconfirmed: Option<Change>,
    /// The shape of a list that comes as `{"value": […]}`, which a server that takes only objects is asked for.
    wrapped: Option<Shape>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    BeforeValue,
    BeforeKey,
    BeforeColon,
    AfterValue,
    Word,
    Quoted(Text),
}

#[derive(Clone, Copy, PartialEq)]
enum Text {
    Key,
    ShownWhole,
    Growing { is_set: bool },
}

struct Container {
    shape: Shape,
    is_list: bool,
    /// How many members have been shown.
    shown: usize,
    keys: BTreeSet<SmolStr>,
    path_bytes: usize,
}

impl JsonReader {
    pub fn new(shape: Shape) -> Self {
        let (open, path, token, escape, unconfirmed, wrapped) = Default::default();
        Self { state: State::BeforeValue, open, path, shape, token, escape, unconfirmed, wrapped }
    }

    /// If the value ends or goes wrong in this text, gives the length up to there.
    pub fn read(&mut self, types: &Types, text: &str, changes: &mut Vec<Change>) -> Option<usize> {
        let stop = text.char_indices().find(|(_, next)| self.take(types, *next, changes).is_none());
        self.show_growth(changes);
        stop.map(|(at, _)| at)
    }

    /// `None` if nothing can be read after this character.
    fn take(&mut self, types: &Types, next: char, changes: &mut Vec<Change>) -> Option<()> {
        let is_in_word = next.is_ascii_alphanumeric() || matches!(next, '.' | '+' | '-');
        let is_in_list = self.open.last().is_some_and(|container| container.is_list);
        match (self.state, next) {
            (State::Quoted(_), _) if !self.escape.is_empty() || next == '\\' => self.take_escaped(next)?,
            (State::Quoted(text), '"') => self.end_string(types, text, changes),
            (State::Quoted(_), _) => self.token.push(next),
            (State::Word, _) if is_in_word => self.token.push(next),
            (State::Word, _) => {
                let word = json::read(&std::mem::take(&mut self.token)).ok()?;
                self.unconfirmed = self.shape.fit(types, &word).map(|value| self.set(value));
                self.state = State::AfterValue;
                return self.take(types, next, changes);
            }
            (_, ' ' | '\t' | '\r' | '\n') => {}
            (State::BeforeValue | State::AfterValue, ']') if is_in_list => self.close(changes)?,
            (State::BeforeKey | State::AfterValue, '}') if !is_in_list => self.close(changes)?,
            (State::BeforeValue, _) => self.start_value(types, next, changes)?,
            (State::BeforeKey, '"') => {
                changes.extend(self.unconfirmed.take());
                self.state = State::Quoted(Text::Key);
            }
            (State::BeforeColon, ':') => self.state = State::BeforeValue,
            (State::AfterValue, ',') if is_in_list => {
                changes.extend(self.unconfirmed.take());
                self.next_item(types);
            }
            (State::AfterValue, ',') => self.state = State::BeforeKey,
            _ => return None,
        }
        Some(())
    }

    fn take_escaped(&mut self, next: char) -> Option<()> {
        self.escape.push(next);
        let is_whole = match self.escape.as_bytes() {
            [_] => false,
            [_, b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => self.escape.len() >= LONGEST_ESCAPE,
            [_, b'u', digits @ ..] => digits.len() >= 4,
            _ => true,
        };
        if is_whole {
            self.token.push(serde_json::from_str(&format!("\"{}\"", self.escape)).ok()?);
            self.escape.clear();
        }
        Some(())
    }

    fn start_value(&mut self, types: &Types, first: char, changes: &mut Vec<Change>) -> Option<()> {
        match first {
            '"' if self.shape.grows(types) => self.state = State::Quoted(Text::Growing { is_set: false }),
            '"' => self.state = State::Quoted(Text::ShownWhole),
            '[' | '{' if self.open.len() < limits::NESTING => self.open(types, first == '[', changes),
            '-' | '0'..='9' | 't' | 'f' | 'n' => {
                self.token.push(first);
                self.state = State::Word;
            }
            _ => return None,
        }
        Some(())
    }

    fn open(&mut self, types: &Types, is_list: bool, changes: &mut Vec<Change>) {
        let shape = self.shape.containers(types, is_list);
        if self.open.is_empty() && !is_list && shape.is_hidden() {
            self.wrapped = Some(self.shape.containers(types, true));
        }
        if !shape.is_hidden() {
            changes.push(self.set(if is_list { Value::from_iter([]) } else { Value::object([]) }));
        }
        let path_bytes = self.path_bytes();
        self.open.push(Container { shape, is_list, shown: 0, keys: BTreeSet::new(), path_bytes });
        self.state = State::BeforeKey;
        if is_list {
            self.enter(Key::Index(0), |container| container.shape.item(types));
            self.state = State::BeforeValue;
        }
    }

    /// `None` if that was the end of the whole value.
    fn close(&mut self, changes: &mut Vec<Change>) -> Option<()> {
        changes.extend(self.unconfirmed.take());
        self.open.pop();
        self.path.truncate(self.open.len());
        self.state = State::AfterValue;
        self.open.last().map(drop)
    }

    fn next_item(&mut self, types: &Types) {
        let Some(Key::Index(before)) = self.path.last() else { return };
        let index = before + 1;
        // After an item that does not fit, the others would be shown in the wrong places.
        self.enter(
            Key::Index(index),
            |list| if list.shown == index { list.shape.item(types) } else { Shape::default() },
        );
        self.state = State::BeforeValue;
    }

    /// Moves on to a member of the innermost container.
    fn enter(&mut self, key: Key, shape: impl FnOnce(&mut Container) -> Shape) {
        self.path.truncate(self.open.len().saturating_sub(1));
        self.path.push(key);
        let is_near = self.path_bytes() <= LONGEST_PATH;
        self.shape = self.open.last_mut().map(shape).filter(|_| is_near).unwrap_or_default();
    }

    fn path_bytes(&self) -> usize {
        let own = if let Some(Key::Field(name)) = self.path.last() { name.len() } else { 0 };
        self.open.last().map_or(0, |container| container.path_bytes + own + r#""","#.len())
    }

    fn end_string(&mut self, types: &Types, text: Text, changes: &mut Vec<Change>) {
        self.show_growth(changes);
        let token = SmolStr::from(std::mem::take(&mut self.token));
        self.state = State::AfterValue;
        match text {
            Text::Key => {
                let wrapped = self.wrapped.clone().filter(|_| self.open.len() == 1 && token == "value");
                self.enter(Key::Field(token.clone()), |object| match object.keys.insert(token.clone()) {
                    true => wrapped.unwrap_or_else(|| object.shape.field(types, &token)),
                    false => Shape::default(),
                });
                self.state = State::BeforeColon;
            }
            Text::ShownWhole => changes.extend(self.shape.fit(types, &Value::String(token)).map(|it| self.set(it))),
            Text::Growing { .. } => {}
        }
    }

    fn show_growth(&mut self, changes: &mut Vec<Change>) {
        let State::Quoted(Text::Growing { is_set }) = self.state else { return };
        let text = std::mem::take(&mut self.token);
        self.state = State::Quoted(Text::Growing { is_set: true });
        if !is_set {
            changes.push(self.set(text.into()));
        } else if !text.is_empty() {
            changes.push(Change::Append { path: self.shown_path(), text });
        }
    }

    fn shown_path(&self) -> Vec<Key> {
        self.path.iter().skip(usize::from(self.wrapped.is_some())).cloned().collect()
    }

    fn set(&mut self, value: Value) -> Change {
        if let Some(container) = self.open.last_mut() {
            container.shown += 1;
        }
        Change::Set { path: self.shown_path(), value }
    }
}
