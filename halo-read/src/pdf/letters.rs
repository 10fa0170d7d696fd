//! Turns the forms that fonts draw into the characters that people type.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

use crate::layout;

/// Each accent that stands alone, and the one that combines with a letter.
const ACCENTS: [(char, char); 13] = [
    ('`', '\u{300}'),
    ('´', '\u{301}'),
    ('ˆ', '\u{302}'),
    ('˜', '\u{303}'),
    ('¯', '\u{304}'),
    ('˘', '\u{306}'),
    ('˙', '\u{307}'),
    ('¨', '\u{308}'),
    ('˚', '\u{30a}'),
    ('˝', '\u{30b}'),
    ('ˇ', '\u{30c}'),
    ('¸', '\u{327}'),
    ('˛', '\u{328}'),
];

/// Spells out ligatures and the joined forms of Arabic letters, from left to right like the glyphs around them.
pub fn plain(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let is_presentation_form = |character| matches!(character, '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}');
    let text: Cow<str> = if text.contains(is_presentation_form) { text.nfkc().collect() } else { text.into() };
    if layout::is_right_to_left(&text) { text.chars().rev().collect() } else { text }
}

/// If the text's last character and `next` are a letter and an accent, in either order, takes it off and gives them as one.
pub fn pop_accented(text: &mut String, next: &str) -> Option<char> {
    let (last, next) = (text.chars().next_back()?, next.parse().ok()?);
    let accented = |letter: char, accent: char| {
        let (_, combining) = ACCENTS.iter().find(|(alone, _)| *alone == accent)?;
        unicode_normalization::char::compose(if letter == 'ı' { 'i' } else { letter }, *combining)
    };
    let letter = accented(last, next).or_else(|| accented(next, last))?;
    text.pop();
    Some(letter)
}

/// The printable character that a font means, or `None` if it does not say.
pub fn known(character: char) -> Option<char> {
    match character {
        // Word's bullets and tick boxes are these codes of the Symbol and Wingdings fonts.
        '\u{f0b7}' | '\u{f0a7}' => Some('•'),
        '\u{f06f}' | '\u{f0a8}' => Some('☐'),
        '\u{f0fd}' | '\u{f0fe}' => Some('☒'),
        '\u{e000}'..='\u{f8ff}' | '\u{fffd}' => None,
        _ => Some(character).filter(|it| it.is_whitespace() || !it.is_control()),
    }
}

/// Without a byte order mark, PDF's own encoding is Latin-1 with its own use of the codes from 0x80 to 0xA0.
pub fn text_string(bytes: &[u8]) -> String {
    const FROM_0X80: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";
    let own = |byte: u8| FROM_0X80.chars().nth(byte.checked_sub(0x80)?.into());
    match encoding_rs::Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding.decode(bytes).0.into_owned(),
        None => bytes.iter().map(|byte| own(*byte).unwrap_or((*byte).into())).collect(),
    }
}
