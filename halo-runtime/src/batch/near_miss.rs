//! Catches misspelled column names. An input is rejected if an optional or defaulted parameter has no column while an
//! unused column has almost the same name.

use std::collections::BTreeMap;

use super::columns::{Binder, Columns, letters};
use super::input::listed;
use crate::store::{Error, Result};

/// The shortest prefix of a word that counts as an abbreviation, as in `curr` for `currency`.
const ABBREVIATION: usize = 4;
/// A name longer than this is prose or data, and is not compared.
const NAME_BYTES: usize = 100;

/// Maps a parameter's index and a similar unused name to the first line that has the name but not the parameter. The
/// value becomes `None` once a row has both, which shows that they mean different things.
#[derive(Default)]
pub(super) struct NearMisses(BTreeMap<(usize, String), Option<u64>>);

impl NearMisses {
    pub fn see(&mut self, binder: &Binder, line: u64, names: &[&str], columns: &Columns) {
        for (index, param) in binder.params().iter().enumerate() {
            let can_be_left_out = param.default.is_some() || binder.program.types.is_optional(param.ty);
            if !can_be_left_out || binder.shared.get(&param.name).is_some() {
                continue;
            }
            let unused = names.iter().enumerate().filter(|(column, _)| !columns.contains(&Some(*column)));
            for (_, name) in unused.filter(|(_, name)| name.len() <= NAME_BYTES && is_near(name, &param.name)) {
                let first = self.0.entry((index, (*name).into())).or_insert(Some(line));
                *first = first.filter(|_| columns[index].is_none());
            }
        }
    }

    /// Fails if a near miss was found. `place` describes a line number for the error message.
    pub fn check(&self, binder: &Binder, place: impl Fn(u64) -> String) -> Result<()> {
        let Some(((index, name), line)) = self.0.iter().find_map(|(key, line)| Some((key, (*line)?))) else {
            return Ok(());
        };
        let (param, name) = (&binder.params()[*index], listed([name].iter()));
        let (fate, flag) = match param.default {
            Some(_) => ("take its default", format!("--arg {}=VALUE", param.name)),
            None => ("be null", format!("--args '{{\"{}\": null}}'", param.name)),
        };
        Err(Error::invalid(
            format!("{} has {name}, which no parameter takes, while `{}` would {fate}", place(line), param.name),
            format!("rename it to `{}` or, if it means something else, pass `{flag}`", param.name),
        ))
    }
}

/// Splits a name into lower-case words, so that `currencyCode` and `Currency (code)` give the same result.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for character in name.chars() {
        if character.is_uppercase() && previous.is_lowercase() || character.is_numeric() && previous.is_alphabetic() {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphanumeric() { character } else { ' ' });
        previous = character;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether one name is a misspelling or a prefix of the other, or contains all of its words.
fn is_near(name: &str, param: &str) -> bool {
    let is_alike = |one: &str, other: &str| {
        let (short, long) = if one.len() <= other.len() { (one, other) } else { (other, one) };
        // Short words with different first letters are different words, such as `date` and `rate`.
        let may_be_misspelt = long.len() > 5 || long.len() > 2 && one.chars().next() == other.chars().next();
        one == other
            || short.len() >= ABBREVIATION && long.starts_with(short)
            || may_be_misspelt && halo_check::nearest(long, [short]).is_some()
    };
    let has_all = |all: &[String], some: &[String]| {
        !some.is_empty() && some.iter().all(|word| all.iter().any(|other| is_alike(word, other)))
    };
    let (ours, theirs) = (words(name), words(param));
    is_alike(&letters(name).collect::<String>(), &letters(param).collect::<String>())
        || has_all(&ours, &theirs)
        || has_all(&theirs, &ours)
}
