//! The two output streams: stdout carries results, and stderr all the rest.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use crate::CliError;

/// Writes a result: as it is, or to a terminal [`printable`]. A reader that has gone away is no fault.
pub fn out(text: &str) -> Result<(), CliError> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { printable(text) } else { text.into() };
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(CliError::failed(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a result as one line of JSON.
pub fn out_json(value: &impl serde::Serialize) -> Result<(), CliError> {
    let line = serde_json::to_string(value).map_err(|error| CliError::failed(error.to_string()))?;
    out(&printable_json(&(line + "\n")))
}

/// Stdout for a batch's lines, which a terminal gets as [`printable_json`].
pub fn rows() -> Box<dyn Write + Send> {
    if io::stdout().is_terminal() { Box::new(Screen(Vec::new())) } else { Box::new(io::stdout()) }
}

/// Holds an unfinished line back, since a write may end inside a character.
struct Screen(Vec<u8>);

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (lines, rest) = bytes.split_at(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        if !lines.is_empty() {
            self.0.extend(lines);
            let whole = std::mem::take(&mut self.0);
            io::stdout().write_all(printable_json(&String::from_utf8_lossy(&whole)).as_bytes())?;
        }
        self.0.extend(rest);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

/// Writes to stderr. If that fails, there is nowhere left to say so.
pub fn err(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

/// A line such as `note: …` on stderr.
pub fn labelled(label: &str, message: &str) {
    let message = printable(message);
    let colour = match label {
        "error" => 31,
        "warning" => 33,
        _ => 36,
    };
    if color() {
        err(&format!("\x1b[1;{colour}m{label}\x1b[0m: {message}\n"))
    } else {
        err(&format!("{label}: {message}\n"))
    }
}

impl CliError {
    /// Prints the error, and gives the exit code.
    pub fn report(self) -> u8 {
        labelled("error", &self.message);
        if let Some(help) = &self.help {
            labelled("help", help);
        }
        self.code
    }
}

/// Whether stderr takes colour.
pub fn color() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Whether there is a person to ask.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Spells out control characters, so that a model's text cannot steer the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    spell_out(text, |character| character.escape_default().to_string())
}

/// The same for JSON, which keeps its value. Its own rules let U+007F to U+009F stand raw.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    spell_out(json, |character| format!("\\u{:04x}", u32::from(character)))
}

fn spell_out(text: &str, spelling: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(steers) {
        return text.into();
    }
    let mut spelled = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        if steers(character) && !text[at..].starts_with("\r\n") {
            spelled += &spelling(character);
        } else {
            spelled.push(character);
        }
    }
    spelled.into()
}

/// The two overrides of direction would show `500` as `005`.
fn steers(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t') || matches!(character, '\u{202d}' | '\u{202e}')
}

/// Such as `1 error` or `3 errors`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
