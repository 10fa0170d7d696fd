//! Joins glyphs into words and spans. A PDF need not hold spaces: it only says where each glyph goes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hayro::kurbo::{Point, Vec2};

use super::letters;
use crate::layout::{self, CELL_GAP, Span, WORD_GAP};
use crate::markup;

/// A line within this many degrees of an axis is on it, as the text over a scan that is askew.
const SKEW_DEGREES: f64 = 8.0;

/// Where a glyph is on the page.
pub struct Placed {
    pub start: Point,
    pub direction: Vec2,
    pub advance: f64,
    pub size: f64,
}

/// The same, once the page is turned so that the glyph is upright.
#[derive(Default, Clone, Copy)]
struct Upright {
    angle: i32,
    left: f32,
    right: f32,
    baseline: f32,
    size: f32,
}

#[derive(Default)]
pub struct Spans {
    /// By the angle of the writing, in degrees. Each angle is laid out apart, so a watermark joins no line.
    by_angle: BTreeMap<i32, Vec<Span>>,
    /// The last two glyphs.
    recent: [Upright; 2],
    /// The width of the first space since the last glyph.
    space: Option<f32>,
}

impl Spans {
    pub fn add(&mut self, text: &str, glyph: &Placed) {
        let glyph @ Upright { angle, left, right, baseline, size } = upright(glyph);
        if !(left + right + baseline + size).is_finite() {
            return;
        }
        if !text.is_empty() && text.trim().is_empty() {
            self.space.get_or_insert((right - left).min(0.6 * size));
            return;
        }
        let (text, space, recent) = (letters::plain(text), self.space.take(), self.recent);
        self.recent = [recent[1], glyph];
        let spans = self.by_angle.entry(angle).or_default();
        let open_span = spans.last_mut().filter(|_| recent[1].angle == angle);
        if !open_span.is_some_and(|span| extend(span, recent, space, glyph, &text)) && !text.is_empty() {
            spans.push(Span { text: text.into_owned(), left, right, baseline, size });
        }
    }

    pub fn into_text(self) -> String {
        let mut groups: Vec<_> = self.by_angle.into_values().collect();
        groups.sort_by_cached_key(|spans| Reverse(spans.iter().map(|span| span.text.len()).sum::<usize>()));
        let mut text = String::new();
        for spans in groups {
            markup::append(&mut text, &layout::text(spans));
        }
        text
    }
}

/// Adds the glyph to the span if it follows on.
fn extend(span: &mut Span, [earlier, last]: [Upright; 2], space: Option<f32>, glyph: Upright, text: &str) -> bool {
    let (em, gap, drop) = (glyph.size.max(span.size), glyph.left - span.right, glyph.baseline - last.baseline);
    let is_script = glyph.size.min(last.size) < 0.9 * em;
    let is_on_line = drop.abs() < em * if is_script { 0.7 } else { 0.5 };
    if !is_on_line || gap <= -em || gap - space.unwrap_or(0.0) >= CELL_GAP * em {
        return false;
    }
    let narrowest = (glyph.right - glyph.left).min(last.right - last.left);
    let is_overprinted = last.right.min(glyph.right) - last.left.max(glyph.left) > 0.7 * narrowest;
    // Bold type may be each glyph drawn twice.
    if text.is_empty() || is_overprinted && drop.abs() < 0.1 * em && span.text.ends_with(text) {
        span.right = span.right.max(glyph.right);
        return true;
    }
    // TeX draws an accent and then its letter. A narrow accent may have looked as if a space came before it.
    if is_overprinted && let Some(letter) = letters::pop_accented(&mut span.text, text) {
        if span.text.ends_with(' ') && glyph.left.min(last.left) - earlier.right < WORD_GAP * em {
            span.text.pop();
        }
        span.text.push(letter);
        span.right = span.right.max(glyph.right);
        return true;
    }
    if glyph.left < last.left - 0.3 * em {
        return false;
    }
    // A footnote's mark or an exponent must not become a part of the number before it, or of the word after it.
    let is_mark_apart = || {
        let touches = text.starts_with(char::is_numeric) || drop > 0.0 && text.starts_with(char::is_alphabetic);
        drop.abs() > 0.2 * em && span.text.ends_with(char::is_numeric) && touches
    };
    if space.is_some() || gap > WORD_GAP * em || is_mark_apart() {
        span.text.push(' ');
    }
    span.text += text;
    span.right = span.right.max(glyph.right);
    // The line's measures are those of its text, and not of a raised mark before it.
    if glyph.size > 1.2 * span.size {
        (span.baseline, span.size) = (glyph.baseline, glyph.size);
    }
    true
}

fn upright(glyph: &Placed) -> Upright {
    let angle = angle(glyph.direction);
    let (sin, cos) = if angle == 0 { (0.0, 1.0) } else { f64::from(angle).to_radians().sin_cos() };
    let Point { x, y } = glyph.start;
    let (left, baseline) = ((x * cos + y * sin) as f32, (y * cos - x * sin) as f32);
    Upright { angle, left, right: left + glyph.advance.max(0.0) as f32, baseline, size: (glyph.size as f32).max(0.1) }
}

fn angle(direction: Vec2) -> i32 {
    if direction.y == 0.0 && direction.x > 0.0 {
        return 0;
    }
    let degrees = direction.atan2().to_degrees();
    let axis = (degrees / 90.0).round() * 90.0;
    (if (degrees - axis).abs() < SKEW_DEGREES { axis } else { degrees.round() } as i32).rem_euclid(360)
}
