//! Writes the dates that a text mentions in ISO form.

use std::ops::{Range, RangeInclusive};

use halo_core::evidence::{DateMention, dates};
use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::passages::overlaps;

/// The years that two digits may stand for. Others, such as `58`, are as likely a birth as a maturity.
const SHORT_YEARS: RangeInclusive<i16> = 1970..=2039;

/// Learned models store this.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// The dates of one text. Each has its range, and its day unless the text leaves that open.
pub(super) struct Calendar(Vec<(Range<usize>, Option<Date>)>);

impl Calendar {
    /// `assumed` holds if no date of the text shows an order.
    pub(super) fn new(text: &str, assumed: Option<DateOrder>) -> Self {
        let mentions: Vec<_> = dates(text).collect();
        let known = mentions.iter().filter_map(|mention| {
            unanimous(mention.readings.iter().map(|date| DateOrder::of(&text[mention.range.clone()], *date))).flatten()
        });
        let mut known = known.peekable();
        let usual = if known.peek().is_some() { unanimous(known) } else { assumed };
        let settle = |DateMention { range, mut readings }| {
            if unanimous(readings.iter().map(|date| date.year())).is_none() {
                readings.retain(|date| SHORT_YEARS.contains(&date.year()));
            }
            if readings.len() > 1 {
                readings.retain(|date| usual.is_some() && DateOrder::of(&text[range.clone()], *date) == usual);
            }
            (range, unanimous(readings.into_iter()))
        };
        Self(mentions.into_iter().map(settle).collect())
    }

    /// The date that a span touches. `None` unless there is exactly one.
    pub(super) fn date_in(&self, span: &Range<usize>) -> Option<(Range<usize>, Option<Date>)> {
        let first = self.0.partition_point(|(range, _)| range.end <= span.start);
        let mut touched = self.0[first..].iter().take_while(|(range, _)| overlaps(range, span));
        touched.next().filter(|_| touched.next().is_none()).cloned()
    }
}

fn unanimous<T: PartialEq>(mut all: impl Iterator<Item = T>) -> Option<T> {
    all.next().filter(|first| all.all(|other| other == *first))
}

impl DateOrder {
    /// The order that gives this reading. A date with a month's name or a leading year says nothing about it.
    pub(crate) fn of(written: &str, date: Date) -> Option<Self> {
        let first: i8 = written.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok()?;
        let says_something = !written.contains(char::is_alphabetic) && date.day() != date.month();
        says_something.then_some(if first == date.day() { Self::DayFirst } else { Self::MonthFirst })
    }
}

/// The time that follows a date, as in ISO 8601, and how many bytes of `after` it takes. A time with no zone is not
/// one, because its offset would have to be made up.
pub(super) fn zoned_time(after: &str) -> Option<(String, usize)> {
    let iso = after.strip_prefix('T');
    let start = iso.unwrap_or_else(|| after.trim_start_matches([',', ' ']).trim_start_matches("at "));
    let (clock, rest) = start.split_at(start.find(|next: char| !next.is_ascii_digit() && !":.".contains(next))?);
    let named = ["Z", "UTC", "GMT"].iter().find_map(|name| rest.trim_start_matches(' ').strip_prefix(name));
    let (offset, rest) = match named {
        Some(rest) if !rest.starts_with(|next: char| next.is_alphanumeric() || "+-".contains(next)) => ("Z", rest),
        // Outside the ISO form, `14:30-15:30` is a period.
        _ => rest.split_at_checked("+00:00".len()).filter(|_| iso.is_some())?,
    };
    let (hour, minutes) = clock.split_once(':')?;
    let time = format!("T{hour:0>2}:{minutes}{}{offset}", if minutes.contains(':') { "" } else { ":00" });
    format!("2000-01-01{time}").parse::<Timestamp>().is_ok().then_some((time, after.len() - rest.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(text: &str) -> Option<String> {
        Calendar::new(text, None).0[0].1.map(|date| date.to_string())
    }

    #[test]
    fn only_the_other_dates_settle_an_order() {
        assert_eq!(first("03/04/2018"), None);
        assert_eq!(first("03/04/2018, 25 May 2018, 2018-05-25, 05/05/2018"), None);
        assert_eq!(first("03/04/2018 to 25/04/2018").unwrap(), "2018-04-03");
        assert_eq!(first("03/04/18 to 04/25/18").unwrap(), "2018-03-04");
        assert_eq!(first("03/04/2018 to 25/04/2018 or 04/26/2018"), None);
        assert_eq!(first("25/12/99").unwrap(), "1999-12-25");
        assert_eq!(first("25/12/58"), None);
    }

    #[test]
    fn a_time_needs_its_zone() {
        let time = |after| zoned_time(after).map(|(time, _)| time);
        assert_eq!(time(" at 9:30 UTC.").unwrap(), "T09:30:00Z");
        assert_eq!(time("T09:30:15+02:00 and").unwrap(), "T09:30:15+02:00");
        for after in [" at 9:30.", " 14:30-15:30", " 9:30 UTC+2", " 9:30 pm UTC", " 25:00 UTC"] {
            assert_eq!(time(after), None, "{after}");
        }
    }
}
