//! Guesses whether a quote ends its string, or is part of the text and lacks its backslash.
//!
//! A quote followed by JSON punctuation ends the string, so valid JSON never involves a guess. Inner quotes must come
//! in pairs. If two interpretations remain, the string is rejected.

use super::is_blank;

/// How many characters to look ahead for the end of a key. The limit keeps parsing linear.
const LONGEST_KEY: usize = 80;

/// Maps a quote to the representative of all quotes that can pair with it. Editors and models mix up opening, closing
/// and straight quotes, so those form one family.
fn family(character: char) -> Option<char> {
    match character {
        '"' | '“' | '”' | '„' | '＂' => Some('"'),
        '\'' | '‘' | '’' => Some('\''),
        '«' | '»' => Some('«'),
        '「' | '」' => Some('「'),
        _ => None,
    }
}

pub(super) fn is_quote(character: char) -> bool {
    family(character).is_some()
}

fn is_single(quote: char) -> bool {
    family(quote) == Some('\'')
}

pub(super) fn can_pair(opening: char, other: char) -> bool {
    family(opening) == family(other)
}

pub(super) fn is_name_part(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '$' | '-')
}

fn starts_with_colon(text: &str) -> bool {
    text.trim_start_matches([' ', '\t']).starts_with([':', '：'])
}

/// Whether the text starts with a quoted key and a colon.
pub(crate) fn starts_with_key(text: &str) -> bool {
    let mut characters = text.chars();
    let Some(opening) = characters.next().filter(|first| is_quote(*first)) else { return false };
    let closed = characters.by_ref().take(LONGEST_KEY).any(|next| can_pair(opening, next));
    closed && starts_with_colon(characters.as_str())
}

/// Whether the text starts with an unquoted key and a colon.
pub(crate) fn starts_with_name(text: &str) -> bool {
    let after = text.trim_start_matches(is_name_part);
    after.len() < text.len() && starts_with_colon(after)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Container {
    List,
    Object,
}

/// How much the text after a quote looks like the text after a string.
#[derive(PartialEq, Eq)]
enum Lookahead {
    Structure,
    /// It could follow a string, but is also common inside a sentence. A comma is an example.
    Either,
    Text,
}

impl Container {
    #[inline(always)]
    pub(super) fn surely_ends_before(self, next: Option<&u8>) -> bool {
        next == Some(&b',') || next == Some(if self == Self::List { &b']' } else { &b'}' })
    }

    fn lookahead(self, after: &str, quote: char) -> Lookahead {
        let next = after.trim_start_matches(is_blank);
        let gap = &after[..after.len() - next.len()];
        let closer = if self == Self::List { ']' } else { '}' };
        let begins_another = |text: &str| match self {
            Self::List => text.starts_with(|first| is_quote(first) || matches!(first, '{' | '[')),
            Self::Object => starts_with_key(text),
        };
        if let Some(next) = next.strip_prefix([',', '，']) {
            let next = next.trim_start_matches(is_blank);
            return if next.starts_with(closer) || begins_another(next) {
                Lookahead::Structure
            } else {
                Lookahead::Either
            };
        }
        if next.is_empty() || next.starts_with(closer) {
            return Lookahead::Structure;
        }
        if begins_another(next) && (self == Self::Object || !gap.is_empty()) {
            return if self == Self::Object || gap.contains('\n') { Lookahead::Structure } else { Lookahead::Either };
        }
        let comment = ["//", "/*", "#"].iter().any(|start| next.starts_with(start));
        // In `href="//host"` and `href="#top"` no comment starts, as the matching quote on the same line shows.
        let paired = || next.chars().find(|found| *found == quote || *found == '\n') == Some(quote);
        if gap.contains('\n')
            || (comment && !(gap.is_empty() && paired()))
            || (self == Self::List && next.starts_with(')'))
        {
            return Lookahead::Either;
        }
        Lookahead::Text
    }
}

pub(super) enum Role {
    End,
    Text,
    Unclear,
}

/// The quotes met so far in one string.
pub(super) struct InnerQuotes {
    within: Container,
    guessed: bool,
    /// `Some` while an inner quotation is open. It holds true if the quotation is code, where a space before the
    /// closing quote is normal, as in `" "`.
    open: Option<bool>,
    /// A quote that looked like the end was taken as text, because it stood inside brackets.
    passed_structure: bool,
    /// How many braces and brackets are open in the first `counted` bytes of the string. Inside them, the string is
    /// quoting JSON or code.
    braces: usize,
    brackets: usize,
    counted: usize,
}

impl InnerQuotes {
    pub(super) fn new(within: Container) -> Self {
        Self { within, guessed: false, open: None, passed_structure: false, braces: 0, brackets: 0, counted: 0 }
    }

    /// `before` is the string's text so far, and `rest` starts with the quote.
    pub(super) fn role(&mut self, before: &str, rest: &str) -> Role {
        let mut characters = rest.chars();
        let quote = characters.next().unwrap_or('"');
        let after = characters.as_str();
        let lookahead = self.within.lookahead(after, quote);
        if self.open.is_none() && lookahead != Lookahead::Text {
            let next = after.trim_start_matches([' ', '\t']);
            // After a guess, the end is unclear if it also needs a missing comma, or leaves a bracket unclosed.
            let in_doubt =
                (self.guessed && next.starts_with(is_quote)) || (self.passed_structure && self.in_brackets(before));
            return if in_doubt { Role::Unclear } else { Role::End };
        }
        let (last, next) = (before.chars().next_back().unwrap_or(' '), characters.next().unwrap_or(' '));
        if is_single(quote) && last.is_alphanumeric() && next.is_alphabetic() && !starts_with_key(rest) {
            return self.text();
        }
        let in_brackets = self.in_brackets(before);
        if let Some(is_code) = self.open.take() {
            self.passed_structure |= lookahead == Lookahead::Structure;
            let could_end = lookahead == Lookahead::Structure && !in_brackets;
            return if could_end || (last.is_whitespace() && !is_code) { Role::Unclear } else { self.text() };
        }
        // After `"a": "x, ` a key means that the string has lost its closing quote.
        if !in_brackets && starts_with_key(rest) && follows_separator(before) {
            return Role::Unclear;
        }
        // Some quotes have no partner, as in `27" screen` and `the parents' group`.
        let stands_alone = if is_single(quote) { last == 's' } else { last.is_ascii_digit() };
        if stands_alone
            && (matches!(next, ' ' | ')' | '.') || (next == quote && self.ends_at(characters.as_str(), quote)))
        {
            return self.text();
        }
        let is_code = matches!(last, '(' | '=' | '[' | '{');
        let opens = if last.is_ascii_alphanumeric() {
            next.is_alphanumeric()
        } else {
            is_code || !(next.is_whitespace() || matches!(next, '+' | '|' | ':' | ';' | ']' | '}' | '"'))
        };
        if opens {
            self.open = Some(is_code);
            return self.text();
        }
        if self.guessed { Role::Unclear } else { Role::End }
    }

    fn ends_at(&self, after: &str, quote: char) -> bool {
        self.within.lookahead(after, quote) == Lookahead::Structure
    }

    fn text(&mut self) -> Role {
        self.guessed = true;
        Role::Text
    }

    fn in_brackets(&mut self, text: &str) -> bool {
        for byte in &text.as_bytes()[self.counted..] {
            match byte {
                b'{' => self.braces += 1,
                b'[' => self.brackets += 1,
                b'}' => self.braces = self.braces.saturating_sub(1),
                b']' => self.brackets = self.brackets.saturating_sub(1),
                _ => {}
            }
        }
        self.counted = text.len();
        self.braces + self.brackets > 0
    }
}

fn follows_separator(before: &str) -> bool {
    before.trim_end_matches([' ', '\t']).ends_with([',', '，', '\n'])
}
