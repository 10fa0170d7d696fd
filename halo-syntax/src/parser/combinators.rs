//! The pieces that the grammar is built from, each with its own recovery.
//!
//! A rule either fails without consuming anything or succeeds, reporting what was wrong on the way.
//! So nothing is parsed twice, time is linear, and every text has a tree.

use chumsky::input::InputRef;
use chumsky::inspector::SimpleState;
use chumsky::prelude::*;

use super::cursor::{Cursor, resembles};
use crate::ast::Name;
use crate::lexer::{Kind, Token};
use crate::{MAX_NESTING, Span};

type Tokens<'a> = &'a [Token];
/// A failure only means "not this rule". Mistakes are worded where they are met, and go to the cursor.
type Extra<'a> = extra::Full<EmptyErr, SimpleState<Cursor<'a>>, ()>;
pub(super) type Input<'a, 'parse> = InputRef<'a, 'parse, Tokens<'a>, Extra<'a>>;
pub(super) type Rule<'a, O> = Boxed<'a, 'a, Tokens<'a>, O, Extra<'a>>;

pub(super) trait Grammar<'a, O: 'a>: Parser<'a, Tokens<'a>, O, Extra<'a>> + Clone + 'a {
    /// Builds a node from the output and the place it was read from.
    fn node<N: 'a>(self, build: impl Fn(O, Span) -> N + Clone + 'a) -> Rule<'a, N> {
        self.map_with(move |output, extra| {
            let tokens = extra.span().into_range();
            build(output, extra.state().span_over(tokens))
        })
        .boxed()
    }

    /// As [`Grammar::node`], with the documentation comments as well.
    fn documented<N: 'a>(self, build: fn(O, Span, Option<String>) -> N) -> Rule<'a, N> {
        self.map_with(move |output, extra| {
            let tokens = extra.span().into_range();
            let cursor = extra.state();
            build(output, cursor.span_over(tokens.clone()), cursor.docs(tokens))
        })
        .boxed()
    }

    /// Where this is absent, reports that `what` was expected and goes on with a stand-in.
    fn required(self, what: &'static str, stand_in: fn(Span) -> O) -> Rule<'a, O> {
        self.recover_with(via_parser(absent(what, stand_in))).boxed()
    }
}

impl<'a, O: 'a, P: Parser<'a, Tokens<'a>, O, Extra<'a>> + Clone + 'a> Grammar<'a, O> for P {}

/// Lets `read` move the cursor, and moves the input with it.
pub(super) fn with_cursor<'a, R>(input: &mut Input<'a, '_>, read: impl FnOnce(&mut Cursor<'a>) -> R) -> R {
    let from = *input.cursor().inner();
    let cursor = &mut input.state().0;
    cursor.at = from;
    let result = read(cursor);
    for _ in from..cursor.at {
        input.skip();
    }
    result
}

/// Runs a rule from inside another. `None` means that it does not apply here.
pub(super) fn attempt<'a, O: 'a>(input: &mut Input<'a, '_>, rule: &Rule<'a, O>) -> Option<O> {
    input.parse(rule.or_not()).ok().flatten()
}

/// A rule written as a function that drives other rules.
pub(super) fn driver<'a, O: 'a>(drive: impl Fn(&mut Input<'a, '_>) -> Option<O> + Clone + 'a) -> impl Grammar<'a, O> {
    custom(move |input| drive(input).ok_or_else(EmptyErr::default))
}

/// A rule that reads tokens straight from the cursor.
pub(super) fn terminal<'a, O: 'a>(read: impl Fn(&mut Cursor<'a>) -> Option<O> + Clone + 'a) -> impl Grammar<'a, O> {
    driver(move |input| with_cursor(input, &read))
}

/// Looks ahead, and consumes nothing.
pub(super) fn when<'a>(test: fn(&Cursor<'a>) -> bool) -> impl Grammar<'a, ()> {
    terminal(move |cursor| test(cursor).then_some(()))
}

pub(super) fn absent<'a, O: 'a>(what: &'static str, stand_in: fn(Span) -> O) -> impl Grammar<'a, O> {
    terminal(move |cursor| {
        cursor.expected(what);
        Some(stand_in(cursor.gap()))
    })
}

pub(super) fn token<'a>(kind: Kind) -> impl Grammar<'a, Span> {
    terminal(move |cursor| cursor.eat(kind))
}

pub(super) fn word<'a>(word: &'static str) -> impl Grammar<'a, Span> {
    terminal(move |cursor| cursor.eat_word(word))
}

/// A keyword, or a misspelling of it if one of the tokens in `followers` comes next.
pub(super) fn keyword<'a>(keyword: &'static str, followers: &'static [Kind]) -> impl Grammar<'a, Name> {
    terminal(move |cursor| {
        let span = cursor.eat_word(keyword).or_else(|| {
            let slipped =
                cursor.is_name(0) && followers.contains(&cursor.kind(1)) && resembles(cursor.source(0), keyword);
            slipped.then(|| cursor.misspelt(keyword))
        })?;
        Some(Name { text: keyword.into(), span })
    })
}

/// Marks a sure footing if `test` holds: the next mistake is reported, whatever came before.
pub(super) fn footing<'a>(test: fn(&Cursor<'a>) -> bool) -> impl Grammar<'a, ()> {
    terminal(move |cursor| {
        if test(cursor) {
            cursor.resume();
        }
        Some(())
    })
}

/// A `:`, `=` or `=>` that must be there. One of the others in its place is taken for it.
pub(super) fn separator<'a>(kind: Kind, place: &'static str) -> impl Grammar<'a, ()> {
    terminal(move |cursor| {
        match cursor.kind(0) {
            found if found == kind => _ = cursor.advance(),
            Kind::Colon | Kind::Equals | Kind::Arrow | Kind::FatArrow => _ = cursor.mistaken_for(kind.symbol(), place),
            _ => cursor.lacks(kind.symbol(), place),
        }
        Some(())
    })
}

pub(super) fn no_name(span: Span) -> Name {
    Name { span, ..Name::default() }
}

/// A name that must be there.
pub(super) fn name<'a>(what: &'static str) -> impl Grammar<'a, Name> {
    terminal(move |cursor| Some(cursor.required_name(what)))
}

/// Any number of `item`, up to the next declaration. What is no item is reported and skipped.
pub(super) fn up_to_boundary<'a, O: 'a>(item: Rule<'a, O>, what: &'static str) -> Rule<'a, Vec<O>> {
    let stray = terminal(move |cursor| {
        (!cursor.at_boundary()).then(|| {
            cursor.unexpected(what);
            cursor.skip_tree();
        })
    });
    let items = item.map(Some).or(stray.map(|()| None)).repeated().collect::<Vec<_>>();
    items.map(|items| items.into_iter().flatten().collect()).boxed()
}

/// One level of nesting, entered where `opens` holds. Past the limit `inner` is not run at all.
pub(super) fn nested<'a, O: 'a>(
    opens: fn(&Cursor<'a>) -> bool,
    inner: Rule<'a, O>,
    stand_in: fn(Span) -> O,
) -> Rule<'a, O> {
    driver(move |input| {
        if !with_cursor(input, |cursor| opens(cursor)) {
            return None;
        }
        if input.state().depth >= MAX_NESTING {
            return with_cursor(input, |cursor| {
                let span = cursor.advance();
                cursor.too_deep(span);
                Some(stand_in(span))
            });
        }
        let cursor = input.state();
        cursor.depth += 1;
        cursor.deepest = cursor.deepest.max(cursor.depth);
        let output = attempt(input, &inner);
        input.state().depth -= 1;
        output
    })
    .boxed()
}

/// Something between brackets, and the words for what can go wrong with it.
#[derive(Clone, Copy)]
pub(super) struct Brackets {
    pub open: Kind,
    /// "an argument"
    pub item: &'static str,
    /// "the arguments"
    pub whole: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Commas {
    Required,
    Optional,
}

impl Brackets {
    fn close(self) -> Kind {
        match self.open {
            Kind::OpenParen => Kind::CloseParen,
            Kind::OpenBracket => Kind::CloseBracket,
            Kind::OpenBrace => Kind::CloseBrace,
            _ => Kind::Greater,
        }
    }

    /// The items of a list that opens here. A trailing comma is fine.
    pub fn list<'a, O: 'a>(self, commas: Commas, item: Rule<'a, O>) -> Rule<'a, Vec<O>> {
        driver(move |input| {
            let partner = with_cursor(input, |cursor| self.enter(cursor))?;
            let items = match partner {
                Some(close) => self.paired_items(input, commas, &item, close),
                None => unpaired_items(input, commas, &item),
            };
            with_cursor(input, |cursor| self.leave(cursor, partner));
            Some(items)
        })
        .boxed()
    }

    /// As [`Brackets::list`], but the items are read even if the opening bracket was forgotten.
    pub fn block<'a, O: 'a>(self, commas: Commas, item: Rule<'a, O>) -> Rule<'a, Vec<O>> {
        let list = self.list(commas, item.clone());
        let unopened = driver(move |input| {
            with_cursor(input, |cursor| cursor.expected(&format!("`{}` before {}", self.open.symbol(), self.whole)));
            let items = unpaired_items(input, commas, &item);
            with_cursor(input, |cursor| cursor.eat(self.close()));
            Some(items)
        });
        list.recover_with(via_parser(unopened)).boxed()
    }

    /// One thing between brackets that open here.
    pub fn around<'a, O: 'a>(self, inner: Rule<'a, O>) -> Rule<'a, O> {
        driver(move |input| {
            let partner = with_cursor(input, |cursor| self.enter(cursor))?;
            let output = attempt(input, &inner);
            with_cursor(input, |cursor| self.leave(cursor, partner));
            output
        })
        .boxed()
    }

    /// Passes the opening bracket, and gives the index of its partner if it has one.
    fn enter(self, cursor: &mut Cursor) -> Option<Option<usize>> {
        let partner = cursor.peek(0).partner.map(|index| index as usize);
        cursor.eat(self.open)?;
        cursor.enclosures += usize::from(partner.is_some());
        Some(partner)
    }

    fn leave(self, cursor: &mut Cursor, partner: Option<usize>) {
        let (symbol, next) = (self.close().symbol(), cursor.peek(0));
        let place = || format!("to close {}", self.whole);
        if let Some(close) = partner {
            cursor.enclosures -= 1;
            if cursor.at < close {
                cursor.unexpected(&format!("`{symbol}` {}", place()));
            }
            cursor.at = cursor.at.max(close + 1);
        } else if next.kind == Kind::Greater && self.open == Kind::Less {
            cursor.advance();
        } else if next.kind.is_closer() && next.partner.is_none() && !next.starts_line {
            cursor.mistaken_for(symbol, &place());
        } else {
            cursor.lacks(symbol, &place());
        }
    }

    /// The closing bracket is known, so after a mistake the next item can be found.
    fn paired_items<'a, O: 'a>(
        self,
        input: &mut Input<'a, '_>,
        commas: Commas,
        item: &Rule<'a, O>,
        close: usize,
    ) -> Vec<O> {
        let mut items = Vec::new();
        while *input.cursor().inner() < close {
            let found = attempt(input, item);
            with_cursor(input, |cursor| match found {
                Some(_) => self.after_item(cursor, commas, close),
                None => self.skip_item(cursor, commas, close),
            });
            items.extend(found);
        }
        items
    }

    fn after_item(self, cursor: &mut Cursor, commas: Commas, close: usize) {
        if cursor.at >= close || cursor.eat(Kind::Comma).is_some() {
            return;
        }
        let next = cursor.peek(0);
        let could_be_item = matches!(next.kind, Kind::Word | Kind::String | Kind::Number);
        if commas == Commas::Required && could_be_item {
            cursor.lacks(",", &format!("after {}", self.item));
        } else if commas == Commas::Required {
            cursor.unexpected(&format!("`,` or `{}`", self.close().symbol()));
        }
    }

    fn skip_item(self, cursor: &mut Cursor, commas: Commas, close: usize) {
        cursor.unexpected(self.item);
        while cursor.at < close && cursor.eat(Kind::Comma).is_none() {
            cursor.skip_tree();
            if commas == Commas::Optional && cursor.peek(0).starts_line {
                break;
            }
        }
    }
}

/// With no closing bracket to aim for, the list ends at the first thing that does not continue it.
fn unpaired_items<'a, O: 'a>(input: &mut Input<'a, '_>, commas: Commas, item: &Rule<'a, O>) -> Vec<O> {
    let mut items = Vec::new();
    while let Some(found) = attempt(input, item) {
        items.push(found);
        if with_cursor(input, |cursor| cursor.eat(Kind::Comma)).is_none() && commas == Commas::Required {
            break;
        }
    }
    items
}
