//! Turns a sheet's typed cells into the text that a clean CSV file would have.

use calamine::{DataRef, ExcelDateTime};
use serde::{Deserialize, Serialize};

/// Excel shows this many significant digits. Those beyond are the noise of binary fractions.
const SHOWN_DIGITS: usize = 15;
/// Below this, a double holds every whole number exactly.
const EXACT_BELOW: f64 = (1_u64 << 53) as f64;
/// From here on, a number is a measurement and not an identifier whose every digit counts.
const IDENTIFIERS_BELOW: f64 = 1e30;
/// The serial numbers of 29 February 1900, which only Excel has, and of the year 10000.
const FALSE_LEAP_DAY: f64 = 60.0;
const END_OF_DATES: f64 = 2_958_466.0;

/// What a sheet knows about a cell beyond its text.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::batch) enum Native {
    /// A number, with a decimal point and without the leading zeros that the text may have.
    Number(String),
    /// The cell has no usable value. The text completes the sentence "cell B4 …".
    Fault(String),
}

/// A cell's name, such as `B4`. The line is counted from 1, and the column from 0.
pub(in crate::batch) fn address(line: u64, column: usize) -> String {
    format!("{}{line}", rust_xlsxwriter::utility::column_number_to_name(column as u16))
}

type Read = (String, Option<Native>);

fn fault(text: String, cause: impl Into<String>) -> Read {
    (text, Some(Native::Fault(cause.into())))
}

pub(super) fn uncalculated() -> Read {
    fault(String::new(), "has a formula that was never calculated; open the workbook in a spreadsheet and save it")
}

/// Returns `None` for an empty cell. `format` is the cell's number format, such as `#,##0.00`.
pub(super) fn read(value: &DataRef, format: &str) -> Option<Read> {
    let text = |text: &str| Some(text.trim_ascii()).filter(|text| !text.is_empty()).map(|text| (text.into(), None));
    match value {
        DataRef::Empty => None,
        DataRef::SharedString(string) => text(string),
        DataRef::String(string) | DataRef::DurationIso(string) => text(string),
        DataRef::DateTimeIso(iso) if shows_time(format) => text(iso),
        DataRef::DateTimeIso(iso) => text(iso.trim_end_matches('Z').strip_suffix("T00:00:00").unwrap_or(iso)),
        DataRef::Bool(flag) => text(&flag.to_string()),
        DataRef::Int(whole) => Some(number(*whole as f64, format)),
        DataRef::Float(float) => Some(number(*float, format)),
        DataRef::DateTime(serial) if serial.is_duration() => Some(duration(serial.as_f64())),
        DataRef::DateTime(serial) => Some(date(serial, format)),
        DataRef::Error(error) => Some(fault(error.to_string(), format!("holds the error {error}"))),
    }
}

/// The characters of a format's first section, each with whether it is literal text. Colours, locales and padding are
/// left out.
fn symbols(format: &str) -> Vec<(char, bool)> {
    let (mut symbols, mut rest) = (Vec::new(), format.chars());
    while let Some(symbol) = rest.next() {
        match symbol {
            ';' => break,
            '"' => symbols.extend(rest.by_ref().take_while(|next| *next != '"').map(|literal| (literal, true))),
            '\\' => symbols.extend(rest.next().map(|literal| (literal, true))),
            '[' => _ = rest.find(|next| *next == ']'),
            '_' | '*' => _ = rest.next(),
            _ => symbols.push((symbol, false)),
        }
    }
    symbols
}

fn has_code(symbols: &[(char, bool)], codes: &str) -> bool {
    symbols.iter().any(|(symbol, is_literal)| !is_literal && codes.contains(symbol.to_ascii_lowercase()))
}

fn shows_time(format: &str) -> bool {
    has_code(&symbols(format), "hs")
}

/// A format adds the zeros that it shows, but never rounds, because that would alter the value.
fn number(value: f64, format: &str) -> Read {
    let is_exact = value.fract() == 0.0 && value.abs() < EXACT_BELOW;
    let shown = if is_exact { value } else { format!("{value:.*e}", SHOWN_DIGITS - 1).parse().unwrap_or(value) };
    if !value.is_finite() || shown != value && (EXACT_BELOW..IDENTIFIERS_BELOW).contains(&value.abs()) {
        return fault(value.to_string(), "holds a number with more digits than a sheet keeps; store it as text");
    }
    // Halo reads a whole number of more than 64 bits only if it has an exponent.
    if shown.abs() >= i64::MAX as f64 {
        let text = if shown.abs() < IDENTIFIERS_BELOW { shown.to_string() } else { format!("{shown:e}") };
        return (text, Some(Native::Number(format!("{shown:e}"))));
    }
    // Adding zero turns -0 into 0.
    let mut digits = (shown + 0.0).to_string();
    let symbols = symbols(format);
    if has_code(&symbols, "%e/") {
        return (digits.clone(), Some(Native::Number(digits)));
    }
    let after_point = symbols.iter().skip_while(|symbol| **symbol != ('.', false)).skip(1);
    let places = after_point.take_while(|symbol| **symbol == ('0', false)).count();
    let present = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    if places > present {
        digits.extend((present == 0).then_some('.').into_iter().chain(std::iter::repeat_n('0', places - present)));
    }
    (as_code(&digits, &symbols).unwrap_or_else(|| digits.clone()), Some(Native::Number(digits)))
}

/// Lays a whole number out in a format such as `00000` or `000-00-0000`, which is how sheets keep the leading zeros of
/// postal codes and the like.
fn as_code(digits: &str, symbols: &[(char, bool)]) -> Option<String> {
    let is_place = |symbol: &(char, bool)| *symbol == ('0', false);
    let places = symbols.iter().filter(|symbol| is_place(symbol)).count();
    let is_code = symbols.iter().all(|symbol| is_place(symbol) || symbol.1 || "-() ".contains(symbol.0));
    if !is_code || places < digits.len().max(2) || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let mut padded = std::iter::repeat_n('0', places - digits.len()).chain(digits.chars());
    symbols.iter().map(|symbol| if is_place(symbol) { padded.next() } else { Some(symbol.0) }).collect()
}

fn date(serial: &ExcelDateTime, format: &str) -> Read {
    let (value, symbols) = (serial.as_f64(), symbols(format));
    let (year, month, day, hour, minute, second, milli) = serial.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let fraction = if milli == 0 { String::new() } else { format!(".{milli:03}") };
    let time = format!("{hour:02}:{minute:02}:{second:02}{fraction}");
    let has_time = has_code(&symbols, "hs") || time != "00:00:00";
    if (0.0..1.0).contains(&value) && has_time && !has_code(&symbols, "dy") {
        return (time, None);
    }
    if !(1.0..END_OF_DATES).contains(&value) || year == 1900 && value.floor() == FALSE_LEAP_DAY {
        return fault(value.to_string(), format!("is formatted as a date, but {value} is not one"));
    }
    (if has_time { format!("{date}T{time}") } else { date }, None)
}

fn duration(days: f64) -> Read {
    if !(-END_OF_DATES..END_OF_DATES).contains(&days) {
        return fault(days.to_string(), format!("is formatted as a duration, but {days} days is too long for one"));
    }
    (jiff::SignedDuration::from_millis((days * 86_400_000.0).round() as i64).to_string(), None)
}
