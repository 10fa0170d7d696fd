//! The keywords of a text. They are stored, so a change here needs a new version of the index's format.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::evidence::is_unspaced;

/// Databases limit the length of what they index, so a longer word is known by its start.
const LONGEST: usize = 64;

/// The words of a text in order, in lower case and without accents. They hold only letters, digits and marks, so none
/// can be read as a query's syntax. A script without spaces gives each character and each pair of characters.
pub fn keywords(text: &str) -> Vec<String> {
    let is_accent = |character: &char| ('\u{300}'..='\u{36f}').contains(character);
    let folded: Vec<char> = match text.is_ascii() {
        true => text.chars().map(|character| character.to_ascii_lowercase()).collect(),
        // By way of upper case, `ß` becomes `ss`, and both of the Greek sigmas become one.
        false => (text.nfkd().flat_map(char::to_uppercase).flat_map(char::to_lowercase))
            .filter(|character| !is_accent(character))
            .nfc()
            .collect(),
    };
    let mut found = Vec::new();
    let words = folded.split(|character| !character.is_alphanumeric() && !is_combining_mark(*character));
    for run in words.flat_map(|word| word.chunk_by(|one, next| is_unspaced(*one) == is_unspaced(*next))) {
        match run.first().copied().is_some_and(is_unspaced) {
            true => found.extend(run.windows(1).chain(run.windows(2)).map(String::from_iter)),
            false => found.push(run.iter().take(LONGEST).collect()),
        }
    }
    found
}
