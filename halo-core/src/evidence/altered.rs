//! Catches a correction that has made a reply consistent by changing what its source says.
//!
//! If an invoice's printed total is wrong, a model that is told that the lines must add up will change the total.

use std::collections::HashMap;

use halo_check::ir::{Quoting, TypeId, Types};

use super::choose::is_labelled;
use super::leaves::leaves;
use super::{Sources, refusal, search};
use crate::failure::{Failure, Issue};
use crate::limits;
use crate::value::Value;

/// An error if the sources give a number of the reply `before`, and do not give the one that `after` has in its place.
pub(crate) fn altered(
    types: &Types,
    ty: TypeId,
    (before, after): (&Value, &Value),
    sources: &Sources,
) -> Option<Failure> {
    let numbers = |value| {
        leaves(types, ty, Some(Quoting::Quoted), value).into_iter().filter(|leaf| leaf.value.as_number().is_some())
    };
    let earlier: HashMap<_, _> = numbers(before).map(|leaf| (leaf.path.clone(), leaf)).collect();
    let later: Vec<_> = numbers(after).collect();
    let pairs =
        later.iter().filter_map(|new| Some([earlier.get(&new.path).filter(|old| old.value != new.value)?, new]));
    let pairs: Vec<_> = pairs.take(limits::ISSUES).collect();
    let found = search::search(pairs.as_flattened(), &sources.texts).ok()?;
    let changed = pairs.iter().zip(found.chunks(2)).filter(|([old, new], found)| {
        // A wrong figure is often a copy of another in the reply. Outside a list, it needs a place of its own in the sources.
        let copies = || earlier.values().filter(|leaf| leaf.path != old.path && leaf.value == old.value).count();
        match is_labelled(old, &found[0], &sources.texts) {
            true => !is_labelled(new, &found[1], &sources.texts),
            false => found[1].count == 0 && found[0].count > if old.item.is_some() { 0 } else { copies() },
        }
    });
    let issue = |([old, new], _): (&[&super::leaves::Leaf; 2], _)| Issue {
        path: new.path.clone(),
        expected: format!("{}, as the input gives it", old.value),
        found: new.value.describe(),
    };
    let issues: Vec<_> = changed.map(issue).collect();
    (!issues.is_empty()).then(|| {
        refusal("the corrected reply meets `@expect` only by changing a figure that the input gives".into())
            .with_issues(issues)
            .with_help(
                "if the input itself may be wrong, write the rule as `@check`, which keeps the value and flags it",
            )
    })
}
