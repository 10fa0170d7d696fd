//! Finds each field's commonest label, to show what a constant answer would score.

use std::collections::BTreeMap;

use super::compare::{NULL, compare};
use super::shape::{Content, Labelling, Leaf, Node, Shape};

/// How many different values of a field are counted at a time. Past that, the rare ones are forgotten, as in the
/// algorithm of Misra and Gries, so a value that fills more than one slot in this many is still found.
const COUNTERS: usize = 1000;

#[derive(Default)]
pub struct Commonest(BTreeMap<usize, BTreeMap<String, (u64, Leaf)>>);

impl Commonest {
    pub fn see(&mut self, labelling: &Labelling, label: &Node) {
        compare(&labelling.shape, label, &NULL, &mut |slot| {
            let Some(leaf) = slot.expected else { return };
            let counts = self.0.entry(slot.field).or_default();
            counts.entry(leaf.key.text.clone()).or_insert_with(|| (0, leaf.clone())).0 += 1;
            if counts.len() > COUNTERS {
                counts.retain(|_, (count, _)| {
                    *count -= 1;
                    *count > 0
                });
            }
        });
    }

    /// The result that has the commonest value other than `null` in each field, and one item in each list.
    pub fn answer(&self, labelling: &Labelling) -> Node {
        self.fill(&labelling.shape)
    }

    fn fill(&self, shape: &Shape) -> Node {
        Node(match shape {
            Shape::Leaf(field) => {
                let commonest = self.0.get(field).and_then(|counts| counts.values().max_by_key(|(count, _)| *count));
                commonest.map_or(Content::Null, |(_, leaf)| Content::Leaf(leaf.clone()))
            }
            Shape::Object(fields) => Content::Object(fields.iter().map(|(_, shape)| self.fill(shape)).collect()),
            Shape::List(item) => Content::Items(vec![(Default::default(), self.fill(item))]),
            Shape::Map(_) => Content::Null,
        })
    }
}
