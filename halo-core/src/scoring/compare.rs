//! Walks a label and a result together, and says what each has in each field.

use std::collections::HashMap;

use super::pairing::{MOST_ITEMS, best_pairing};
use super::shape::{Content, Leaf, Node, Shape};

/// One place in a field. `None` is `null`.
#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    pub field: usize,
    pub expected: Option<&'a Leaf>,
    pub given: Option<&'a Leaf>,
    /// It is in an item that the label does not have, so `expected` is not a labelled `null`.
    pub is_extra: bool,
    /// Its key in the innermost map that it is in.
    pub entry: Option<&'a str>,
}

impl Slot<'_> {
    pub fn is_right(&self) -> bool {
        self.expected.zip(self.given).is_some_and(|(expected, given)| expected.key.matches(&given.key))
    }

    pub fn differs(&self) -> bool {
        (self.expected.is_some() || self.given.is_some()) && !self.is_right()
    }
}

pub(super) static NULL: Node = Node(Content::Null);

pub(super) fn compare<'a>(shape: &Shape, label: &'a Node, result: &'a Node, visit: &mut dyn FnMut(Slot<'a>)) {
    match shape {
        _ if matches!(label.0, Content::Absent) => {}
        Shape::Leaf(field) => {
            visit(Slot { field: *field, expected: label.leaf(), given: result.leaf(), is_extra: false, entry: None })
        }
        Shape::Object(fields) => {
            for (index, (_, shape)) in fields.iter().enumerate() {
                compare(shape, label.field(index), result.field(index), visit);
            }
        }
        Shape::List(item) | Shape::Map(item) => {
            let (expected, given) = (label.items(), result.items());
            let pairing = if let Shape::Map(_) = shape { pair_keys(label, result) } else { pair(item, label, result) };
            let mut is_paired = vec![false; given.len()];
            let is_map = matches!(shape, Shape::Map(_));
            let mut visit_at =
                |key: &'a str, slot: Slot<'a>| visit(Slot { entry: slot.entry.or(is_map.then_some(key)), ..slot });
            for ((key, expected), partner) in expected.iter().zip(pairing) {
                partner.into_iter().for_each(|index| is_paired[index] = true);
                compare(item, expected, partner.map_or(&NULL, |index| &given[index].1), &mut |slot| {
                    visit_at(key, slot)
                });
            }
            let mut unpaired = given.iter().zip(is_paired).filter(|(_, is_paired)| !is_paired).map(|(it, _)| it);
            // An empty list counts as one `null`, which any item fills.
            if expected.is_empty() {
                let (key, first) = unpaired.next().map_or(("", &NULL), |(key, first)| (key, first));
                compare(item, &NULL, first, &mut |slot| visit_at(key, slot));
            }
            let pattern = expected.first().map_or(&NULL, |(_, first)| first);
            unpaired.for_each(|(key, unpaired)| extra(item, pattern, unpaired, &mut |slot| visit_at(key, slot)));
        }
    }
}

/// Visits the values of an item that has no partner, in the fields that a labelled item, `pattern`, has.
fn extra<'a>(shape: &Shape, pattern: &Node, result: &'a Node, visit: &mut dyn FnMut(Slot<'a>)) {
    match shape {
        _ if matches!(pattern.0, Content::Absent) => {}
        Shape::Leaf(field) if result.leaf().is_some() => {
            visit(Slot { field: *field, expected: None, given: result.leaf(), is_extra: true, entry: None });
        }
        Shape::Leaf(_) => {}
        Shape::Object(fields) => {
            for (index, (_, shape)) in fields.iter().enumerate() {
                extra(shape, pattern.field(index), result.field(index), visit);
            }
        }
        Shape::List(item) | Shape::Map(item) => {
            let pattern = pattern.items().first().map_or(&NULL, |(_, first)| first);
            result.items().iter().for_each(|(_, given)| extra(item, pattern, given, visit));
        }
    }
}

fn pair(item: &Shape, label: &Node, result: &Node) -> Vec<Option<usize>> {
    let (expected, given) = (label.items(), result.items());
    best_pairing(expected.len(), given.len().min(MOST_ITEMS), |row, column| {
        let mut right = 0;
        compare(item, &expected[row].1, &given[column].1, &mut |slot| right += i64::from(slot.is_right()));
        right
    })
}

fn pair_keys(label: &Node, result: &Node) -> Vec<Option<usize>> {
    let places: HashMap<_, _> = result.items().iter().enumerate().map(|(index, (key, _))| (key, index)).collect();
    label.items().iter().map(|(key, _)| places.get(key).copied()).collect()
}
