//! Reads `.env`. A value is taken as written, because keys, hashes and passwords are full of `$`, `#`
//! and `\`. The usual libraries expand `$name` as a shell does, which cuts such a value short.

use std::collections::BTreeMap;

/// Never includes the text of the line, because it may contain an API key.
pub(super) struct SyntaxError {
    pub line: usize,
    pub message: &'static str,
    pub help: &'static str,
}

/// An error message and its help text.
type Cause = (&'static str, &'static str);

const UNCLOSED: Cause = (
    "a quote opens the value and is not closed at its end",
    "if the quote is part of the value, put the other kind of quotes around the whole value",
);

/// If a name is assigned twice, the later line wins, as it does in a shell.
pub(super) fn parse(text: &str) -> Result<BTreeMap<String, String>, SyntaxError> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = text.lines().zip(1..);
    let mut variables = BTreeMap::new();
    while let Some((text, line)) = lines.next() {
        if is_blank_or_comment(text) {
            continue;
        }
        let at_line = |(message, help)| SyntaxError { line, message, help };
        let (name, written) = assignment(text)
            .ok_or(("expected `NAME=value`", "write one variable on each line, and start a comment with `#`"))
            .map_err(at_line)?;
        variables.insert(name.into(), value(written, lines.by_ref().map(|(text, _)| text)).map_err(at_line)?);
    }
    Ok(variables)
}

fn is_blank_or_comment(text: &str) -> bool {
    text.trim_start().chars().next().is_none_or(|first| first == '#')
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, written) = line.split_once('=')?;
    let name = name.trim();
    let name = name.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t'])).map_or(name, str::trim);
    let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|character| character.is_ascii_alphanumeric() || matches!(character, '_' | '.'));
    is_name.then_some((name, written))
}

fn value<'a>(written: &'a str, further: impl Iterator<Item = &'a str>) -> Result<String, Cause> {
    let start = written.trim_start();
    match start.chars().next() {
        Some('\'') => quoted(&start[1..], '\'', further),
        Some('"') => unescape(&quoted(&start[1..], '"', further)?),
        Some('“' | '„' | '‘') => Err((
            "the value starts with a typographic quote",
            "use straight quotes; put them around the whole value if this one is part of it",
        )),
        _ => {
            let mut hashes = written.match_indices('#').map(|(at, _)| at);
            let comment = hashes.find(|at| written[..*at].ends_with([' ', '\t']));
            Ok(written[..comment.unwrap_or(written.len())].trim().into())
        }
    }
}

/// Returns the text up to the closing quote, which may be on a later line.
fn quoted<'a>(mut line: &'a str, quote: char, mut further: impl Iterator<Item = &'a str>) -> Result<String, Cause> {
    let mut inside = String::new();
    loop {
        let mut characters = line.char_indices();
        while let Some((at, character)) = characters.next() {
            if character == quote {
                return if is_blank_or_comment(&line[at + 1..]) { Ok(inside + &line[..at]) } else { Err(UNCLOSED) };
            }
            if character == '\\' && quote == '"' {
                characters.next();
            }
        }
        inside.extend([line, "\n"]);
        // Stop at a line that looks like an assignment, so that an unclosed quote does not swallow the variables below
        // it. A line that merely ends in Base64's `=` padding does not count as an assignment.
        let is_variable = |line| assignment(line).is_some_and(|(_, rest)| !rest.trim_matches(['=', quote]).is_empty());
        line = further.next().filter(|line| !is_variable(*line)).ok_or(UNCLOSED)?;
    }
}

fn unescape(text: &str) -> Result<String, Cause> {
    let mut characters = text.chars();
    let mut value = String::new();
    while let Some(character) = characters.next() {
        value.push(match (character == '\\').then(|| characters.next()) {
            None => character,
            Some(Some('n')) => '\n',
            Some(Some(escaped @ ('\\' | '"' | '\'' | '$' | ' '))) => escaped,
            Some(_) => {
                return Err((
                    "a backslash between double quotes starts an escape, and this one is unknown",
                    "use single quotes or no quotes to keep every backslash",
                ));
            }
        });
    }
    Ok(value)
}
