//! Numbers, literals, and words without quotes.

use halo_check::NumberError;
use smol_str::SmolStr;

use super::quotes::{is_name_part, is_quote};
use super::reader::{Aborted, Reader};
use super::{SyntaxErrorKind, Transform, is_placeholder};
use crate::value::{Number, Value};

impl Reader<'_> {
    pub(super) fn number(&mut self) -> Result<Value, Aborted> {
        let rest = self.rest();
        // Letters belong to the token, so that `12kg` is one bad number and not 12 and a word.
        let in_token = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'+' | b'_');
        let token = &rest[..rest.bytes().take_while(in_token).count()];
        let number = match Number::parse(token) {
            Ok(number) => number,
            Err(NumberError::Malformed) => self.respelled_number(token, "")?,
            Err(error) => return self.stop(SyntaxErrorKind::Number(error)),
        };
        self.at += token.len();
        Ok(Value::Number(number))
    }

    #[cold]
    fn respelled_number(&mut self, token: &str, sign: &str) -> Result<Number, Aborted> {
        if is_non_finite(token.trim_start_matches(['-', '+'])) {
            return self.stop(SyntaxErrorKind::NonFinite);
        }
        match json5_number(&format!("{sign}{token}")) {
            Ok(number) if self.accept(Transform::NumberSpelling) => Ok(number),
            _ if token.starts_with("...") => self.stop(SyntaxErrorKind::Placeholder),
            _ if token.len() == self.rest().len() && !self.places.is_empty() => self.cut_off(),
            Ok(_) => self.stop(SyntaxErrorKind::Number(NumberError::Malformed)),
            Err(error) => self.stop(SyntaxErrorKind::Number(error)),
        }
    }

    /// Reads a literal such as `true`, or a string or number that does not start as JSON requires.
    pub(super) fn other_scalar(&mut self) -> Result<Value, Aborted> {
        let rest = self.rest();
        let word = &rest[..rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()];
        let literal = match word {
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            "null" => Value::Null,
            "True" | "TRUE" if self.accept(Transform::PythonLiteral) => Value::Bool(true),
            "False" | "FALSE" if self.accept(Transform::PythonLiteral) => Value::Bool(false),
            "None" | "Null" | "NULL" if self.accept(Transform::PythonLiteral) => Value::Null,
            "u" if self.pass_string_prefix() => return self.unusual_scalar(),
            _ if is_non_finite(word) => return self.stop(SyntaxErrorKind::NonFinite),
            _ if !word.is_empty() && word.len() == rest.len() && !self.places.is_empty() => return self.cut_off(),
            _ => return self.unusual_scalar(),
        };
        self.at += word.len();
        Ok(literal)
    }

    /// Skips the `u` of Python's `u'text'`, and returns whether it was there.
    fn pass_string_prefix(&mut self) -> bool {
        let found = self.rest().starts_with("u'") && self.tolerates(Transform::SingleQuotes);
        self.at += usize::from(found);
        found
    }

    fn unusual_scalar(&mut self) -> Result<Value, Aborted> {
        match self.rest().chars().next() {
            Some('+' | '.') => self.number(),
            Some('`') if let Some(text) = self.backticked() => Ok(Value::String(text)),
            Some(minus @ ('−' | '–')) if self.accept(Transform::WidePunctuation) => {
                self.at += minus.len_utf8();
                let start = self.at;
                self.number()?;
                self.respelled_number(&self.text[start..self.at], "-").map(Value::Number)
            }
            Some(quote) if is_quote(quote) && self.accept(quoting(quote)) => self.quoted(quote).map(Value::String),
            Some(quote) if is_quote(quote) => {
                self.met_data = true;
                self.expected("a string in straight double quotes")
            }
            Some(first) if first.is_alphabetic() && !self.places.is_empty() && self.tolerates(Transform::BareWord) => {
                self.bare_words()
            }
            _ => self.expected("a value"),
        }
    }

    /// Reads an unquoted string. Only plain words up to a separator are accepted, because other
    /// punctuation would make its end ambiguous.
    fn bare_words(&mut self) -> Result<Value, Aborted> {
        let rest = self.rest();
        let plain = |character: char| character.is_alphanumeric() || " _-.@'".contains(character);
        let after = rest.trim_start_matches(plain);
        let words = rest[..rest.len() - after.len()].trim_end();
        if after.is_empty() {
            return self.cut_off();
        }
        if !after.starts_with([',', '}', ']', '\n', '\r']) || words.ends_with('\'') {
            return self.expected("a value");
        }
        let last_item = self.text[..self.at].trim_end().strip_suffix(',');
        if is_placeholder(words, last_item.is_some_and(|item| item.ends_with(is_quote))) {
            return self.stop(SyntaxErrorKind::Placeholder);
        }
        self.accept(Transform::BareWord);
        self.at += words.len();
        Ok(words.into())
    }

    /// A key that is not in double quotes, and the change to note once its path is known.
    pub(super) fn other_key(&mut self) -> Result<(SmolStr, Option<Transform>), Aborted> {
        self.pass_string_prefix();
        let rest = self.rest();
        if let Some(quote) = rest.chars().next().filter(|first| is_quote(*first) && self.tolerates(quoting(*first))) {
            return Ok((self.quoted(quote)?, Some(quoting(quote))));
        }
        let name = &rest[..rest.len() - rest.trim_start_matches(is_name_part).len()];
        let json5 = !name.contains('-') && !name.starts_with(|first: char| first.is_ascii_digit());
        let tolerated = self.tolerates(if json5 { Transform::UnquotedKey } else { Transform::BareWord });
        if name.is_empty() || !tolerated {
            // `{name: …` counts as malformed data rather than prose, even if the tolerance does not allow the key.
            self.met_data |= super::quotes::starts_with_name(rest) || super::starts_with_key(rest);
            return self.expected("a key in double quotes");
        }
        self.at += name.len();
        Ok((name.into(), Some(Transform::UnquotedKey)))
    }
}

fn quoting(quote: char) -> Transform {
    if quote == '\'' { Transform::SingleQuotes } else { Transform::CurlyQuotes }
}

fn is_non_finite(word: &str) -> bool {
    ["nan", "inf", "infinity"].iter().any(|name| name.eq_ignore_ascii_case(word))
}

/// Parses a JSON5 number such as `+1`, `.5`, `5.` or `0xFF` by respelling it as JSON.
fn json5_number(token: &str) -> Result<Number, NumberError> {
    let sign = if token.starts_with('-') { "-" } else { "" };
    let unsigned = token.strip_prefix(['-', '+']).unwrap_or(token);
    if let Some(hex) = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X")) {
        if hex.is_empty() || !hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(NumberError::Malformed);
        }
        let integer = u64::from_str_radix(hex, 16).map_err(|_| NumberError::IntegerTooLong)?;
        return Number::parse(&format!("{sign}{integer}"));
    }
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    if matches!(mantissa, "" | ".") || mantissa.starts_with('-') {
        return Err(NumberError::Malformed);
    }
    let before = if mantissa.starts_with('.') { "0" } else { "" };
    let after = if mantissa.ends_with('.') { "0" } else { "" };
    Number::parse(&format!("{sign}{before}{mantissa}{after}{exponent}"))
}
