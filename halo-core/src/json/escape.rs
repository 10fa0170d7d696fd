//! What a backslash in a string stands for.

use super::SyntaxErrorKind;

const CUT_OFF: SyntaxErrorKind = SyntaxErrorKind::CutOff("a string");

pub(super) enum Escape {
    Json(char),
    /// `None` continues the string on the next line.
    Json5(Option<char>),
    /// The backslash is part of the text, as in `\d+`. JSON5 would drop it, and so alter the data.
    Unknown,
}

/// The escape at the start of `text`, and its length.
pub(super) fn read(text: &str) -> Result<(Escape, usize), SyntaxErrorKind> {
    let json = |character| Ok((Escape::Json(character), 2));
    let json5 = |character, length| Ok((Escape::Json5(character), length));
    match &text.as_bytes()[1..] {
        [] => Err(CUT_OFF),
        [byte @ (b'"' | b'\\' | b'/'), ..] => json(char::from(*byte)),
        [b'n', ..] => json('\n'),
        [b't', ..] => json('\t'),
        [b'r', ..] => json('\r'),
        [b'b', ..] => json('\u{8}'),
        [b'f', ..] => json('\u{c}'),
        [b'u', ..] => unicode(text),
        [b'\'', ..] => json5(Some('\''), 2),
        [b'\r', b'\n', ..] => json5(None, 3),
        [b'\n' | b'\r', ..] => json5(None, 2),
        [0xe2, 0x80, 0xa8 | 0xa9, ..] => json5(None, 4),
        [b'v', next, ..] if !next.is_ascii_alphanumeric() => json5(Some('\u{b}'), 2),
        [b'0', next, ..] if !next.is_ascii_alphanumeric() => json5(Some('\0'), 2),
        [b'x', ..] if let Some(code) = hex(text, 2, 2) => json5(char::from_u32(code), 4),
        [b'U', ..] if let Some(character) = hex(text, 2, 8).and_then(char::from_u32) => json5(Some(character), 10),
        _ => Ok((Escape::Unknown, 1)),
    }
}

fn hex(text: &str, start: usize, digits: usize) -> Option<u32> {
    let digits = text.as_bytes().get(start..start + digits)?;
    digits.iter().try_fold(0, |code, digit| Some(code << 4 | char::from(*digit).to_digit(16)?))
}

fn unicode(text: &str) -> Result<(Escape, usize), SyntaxErrorKind> {
    let ends_within = |length: usize| text.len() < length && !text.contains(['"', '\'']);
    let Some(code) = hex(text, 2, 4) else {
        return match text.as_bytes().get(2) {
            _ if ends_within(6) => Err(CUT_OFF),
            // `\u00e` has lost a digit, while `\users` never was an escape.
            Some(b'0'..=b'9' | b'{') => Err(SyntaxErrorKind::UnknownEscape),
            _ => Ok((Escape::Unknown, 1)),
        };
    };
    if let Some(character) = char::from_u32(code) {
        return Ok((Escape::Json(character), 6));
    }
    let second = hex(text, 8, 4).filter(|_| text[6..].starts_with("\\u"));
    match second.and_then(|second| char::decode_utf16([code as u16, second as u16]).next()?.ok()) {
        Some(character) => Ok((Escape::Json(character), 12)),
        None if ends_within(12) => Err(CUT_OFF),
        None => Err(SyntaxErrorKind::LoneSurrogate),
    }
}

/// TeX commands that are implausible as a `\t`, `\n` or `\r` escape followed by the rest of the word.
#[rustfmt::skip]
const TEX_COMMANDS: &[&str] = &[
    "times", "theta", "tilde", "tfrac", "tanh", "triangle", "therefore", "textbf", "textit", "textrm", "texttt",
    "textsf", "textstyle", "nabla", "notin", "nleq", "ngeq", "newline", "newcommand", "nonumber", "noindent",
    "right", "rightarrow", "rho", "rangle", "rfloor", "rceil", "rbrace", "rvert",
];

/// These count as TeX commands only in a formula or before `{`, because `\tan` may also be a tab followed by `an`.
const SHORT_TEX_COMMANDS: &[&str] =
    &["text", "tan", "tau", "to", "top", "tag", "nu", "ne", "neq", "neg", "ni", "nmid", "not", "ref", "rm"];

/// How many bytes to search for a formula's `$`. The limit keeps parsing linear.
const FORMULA_REACH: usize = 60;
/// How many bytes to search for the ends of a file path, limited for the same reason.
const NAME_REACH: usize = 60;

/// Whether the `\b`, `\f`, `\n`, `\r` or `\t` at the start of `source` is more likely a backslash and the first letter
/// of a word, as in `\frac` and `C:\temp`. `before` is the string's text so far.
pub(super) fn starts_word(before: &str, source: &str) -> bool {
    let (word, after) = source[1..].split_at(source[1..].bytes().take_while(u8::is_ascii_lowercase).count());
    match word.as_bytes() {
        // No text has a backspace or a form feed directly before a word.
        [b'b' | b'f', _, ..] => true,
        [b'b'] => after.starts_with(|next: char| next.is_ascii_uppercase()),
        [] | [_] => false,
        _ if matches!(before.as_bytes(), [b'C'..=b'H' | b'c'..=b'h', b':']) => true,
        // `Option C:` may be followed by a real `\n`, so that counts as a path only if a file extension follows.
        [first, ..] if matches!(before.as_bytes(), [.., b' ', b'C'..=b'H', b':']) => {
            *first != b'n' || matches!(after.as_bytes(), [b'.', b'a'..=b'z', ..])
        }
        _ if TEX_COMMANDS.contains(&word) || is_in_path(before, source) => true,
        _ => SHORT_TEX_COMMANDS.contains(&word) && (after.starts_with('{') || is_in_formula(before, after)),
    }
}

/// Whether the backslash is in a Windows path: the string starts like `.\temp` or `\\server\new`, or has no spaces and
/// continues like `src\tests\run.py`.
fn is_in_path(before: &str, source: &str) -> bool {
    let is_name = |text: &str| {
        text.len() < NAME_REACH && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
    };
    let rest = source[..source.floor_char_boundary(NAME_REACH)].split_once('"').map_or("", |(rest, _)| rest);
    let ends_in_file = || {
        let (folders, extension) = rest.rsplit_once('.').unwrap_or_default();
        // Require a `\t`, because with only `\n` escapes this may be a list of names, one per line.
        folders.contains("\\t")
            && folders.matches('\\').count() > 1
            && folders.split('\\').all(is_name)
            && extension.starts_with(char::is_alphabetic)
    };
    matches!(before, "." | "..")
        || (before.strip_prefix('\\').is_some_and(is_name) && !rest.contains(' '))
        || (is_name(before) && ends_in_file())
}

/// Whether the position is inside `$…$` or `\(…\)`. A `$` directly before a word or number belongs to a variable or a
/// price, and does not close a formula.
fn is_in_formula(before: &str, after: &str) -> bool {
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(FORMULA_REACH))..];
    let after = &after[..after.floor_char_boundary(FORMULA_REACH)];
    let is_open =
        before.rsplit_once('$').is_some_and(|(_, formula)| !formula.starts_with(' ') && !formula.contains('\n'));
    let closes = |(formula, rest): (&str, &str)| {
        !formula.ends_with(' ') && !rest.starts_with(|next: char| next.is_alphanumeric() || matches!(next, '{' | '('))
    };
    (is_open && after.split_once('$').is_some_and(closes)) || (before.contains("\\(") && after.contains("\\)"))
}

/// A writer who left `\d` unescaped may have meant `\temp` or `\frac` as text too. Gives the offset
/// of an escape in this string's source that could be either.
pub(super) fn ambiguous(source: &str) -> Option<usize> {
    let mut escapes = Vec::new();
    let mut at = 0;
    while let Some(offset) = source[at..].find('\\') {
        let (escape, length) = read(&source[at + offset..]).unwrap_or((Escape::Unknown, 1));
        escapes.push((at + offset, matches!(escape, Escape::Unknown)));
        at += offset + length;
    }
    let has_drive = escapes.iter().any(|(at, _)| ends_with_drive(&source[..*at]));
    if !has_drive && !escapes.iter().any(|(_, unknown)| *unknown) {
        return None;
    }
    let mut after_folder = false;
    let mut previous = 0;
    for (index, &(at, unknown)) in escapes.iter().enumerate() {
        let (before, after) = (&source[..at], &source[at + 1..]);
        let word = &after[..after.bytes().take_while(u8::is_ascii_alphanumeric).count()];
        let lowercase = word.as_bytes().get(1).is_some_and(u8::is_ascii_lowercase);
        let is_name = |text: &str| {
            text.chars().all(|character| {
                character.is_alphanumeric() || "._-".contains(character) || (has_drive && character == ' ')
            })
        };
        let before_folder = lowercase && escapes.get(index + 1) == Some(&(at + 1 + word.len(), true));
        let in_path = ends_with_drive(before) || before_folder || (after_folder && is_name(&source[previous + 1..at]));
        let doubtful = match after.as_bytes() {
            _ if unknown => false,
            [b'b' | b'f' | b'x' | b'0' | b'v', ..] => true,
            [b'n', ..] => (in_path && word.len() > 1 && !before.ends_with('.')) || is_tex_command(word),
            [b't', ..] if before.ends_with("\\n") || before.ends_with("\\t") => false,
            [b't' | b'r', ..] => in_path || lowercase,
            // A UNC path such as `\\server\share`.
            [b'\\', host @ ..] if !before.ends_with(|last: char| !last.is_whitespace()) => {
                let length = host.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-').count();
                length > 1 && host.get(length) == Some(&b'\\')
            }
            _ => false,
        };
        if doubtful {
            return Some(at);
        }
        (after_folder, previous) = (unknown, at);
    }
    None
}

fn ends_with_drive(text: &str) -> bool {
    match text.as_bytes() {
        [.., before, _, b':'] if before.is_ascii_alphanumeric() => false,
        [.., letter, b':'] => letter.is_ascii_uppercase(),
        _ => false,
    }
}

fn is_tex_command(word: &str) -> bool {
    TEX_COMMANDS.contains(&word) || SHORT_TEX_COMMANDS.contains(&word)
}
