//! Notes what a page draws: its characters, and how much of it is pictures.

use hayro::hayro_interpret::font::{Glyph, GlyphRun};
use hayro::hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, Paint, SoftMask,
};
use hayro::hayro_syntax::object::{self, Dict};
use hayro::kurbo::{Affine, BezPath, Point, Rect, Vec2};

use super::letters;
use super::spans::{Placed, Spans};
use crate::layout::WORD_GAP;
use crate::{guard, limits};

/// Images that cover less of a page than this are logos or icons.
const SCAN_COVERAGE: f64 = 0.1;
/// A page that is all image is a scan unless its body has this many characters, which is more than a stamp has.
/// A page that is partly image needs that part of them.
const SCAN_CHARACTERS: f64 = 300.0;
const STAMP_CHARACTERS: usize = 150;
/// The share of a page's width and height, at each edge, where headers, footers and page numbers go.
const MARGINS: (f64, f64) = (0.06, 0.12);
/// Text that was turned into outlines takes more segments than this, and a page's border takes fewer.
const OUTLINE_SEGMENTS: usize = 50;
/// The same for a page that also has a stamp, where a logo or a chart must not count.
const OUTLINED_PAGE_SEGMENTS: usize = 5000;
/// A font's coordinates are thousandths of its size.
const UNITS_PER_EM: f64 = 1000.0;

pub struct Marks {
    number: usize,
    area: Rect,
    spans: Spans,
    count: usize,
    characters: usize,
    /// Those that are not in the margins.
    body_characters: usize,
    /// Characters for which the font does not say what they are.
    unknown: usize,
    /// Whether the page already has the unseen text that a scanner's OCR lays over its image.
    has_text_layer: bool,
    image_area: f64,
    segments: usize,
    /// The first glyph of the last filled run. Text that is filled and stroked is given twice.
    filled: Option<Affine>,
    /// The depth of marked content, and the depth at which it gave a text to stand for its glyphs.
    depth: usize,
    replacement: Option<(usize, String)>,
}

impl Marks {
    pub fn new(number: usize, area: Rect) -> Self {
        Self {
            number,
            area,
            spans: Spans::default(),
            count: 0,
            characters: 0,
            body_characters: 0,
            unknown: 0,
            has_text_layer: false,
            image_area: 0.0,
            segments: 0,
            filled: None,
            depth: 0,
            replacement: None,
        }
    }

    pub fn add_field(&mut self, value: &str, start: Point) {
        const SIZE: f64 = 10.0;
        let text = value.split_whitespace().collect::<Vec<_>>().join(" ");
        self.count_characters(text.len(), start);
        let placed = Placed { start, direction: Vec2::new(1.0, 0.0), advance: SIZE, size: SIZE };
        self.spans.add(" ", &placed);
        self.spans.add(&text, &placed);
    }

    pub fn needs_ocr(&self) -> bool {
        let coverage = (self.image_area / self.area.area()).min(1.0);
        let looks_scanned = coverage > SCAN_COVERAGE && (self.body_characters as f64) < coverage * SCAN_CHARACTERS;
        let looks_outlined = self.segments > OUTLINED_PAGE_SEGMENTS && self.body_characters < STAMP_CHARACTERS;
        match self.characters {
            0 => self.image_area > 0.0 || self.segments > OUTLINE_SEGMENTS,
            _ => self.is_garbled() || (looks_scanned || looks_outlined) && !self.has_text_layer,
        }
    }

    pub fn into_text(self) -> String {
        if self.is_garbled() { String::new() } else { self.spans.into_text() }
    }

    fn is_garbled(&self) -> bool {
        self.unknown * 5 > self.characters
    }

    fn count_characters(&mut self, characters: usize, place: Point) {
        self.characters += characters;
        if self.area.inflate(-MARGINS.0 * self.area.width(), -MARGINS.1 * self.area.height()).contains(place) {
            self.body_characters += characters;
        }
    }

    fn count(&mut self, marks: usize) {
        self.count += marks;
        if let Err(error) = limits::check(self.count, limits::PAGE_MARKS, "characters and shapes on a page") {
            guard::abandon(error.within(format_args!("page {}", self.number)));
        }
    }

    fn add_glyph(&mut self, glyph: &Glyph, placed: &Placed) {
        let mut buffer = [0; 4];
        let unicode = match &mut self.replacement {
            Some((_, text)) => Some(BfString::String(std::mem::take(text))),
            None => glyph.as_unicode(),
        };
        let text = match &unicode {
            Some(BfString::Char(character)) => letters::known(*character).map(|it| &*it.encode_utf8(&mut buffer)),
            Some(BfString::String(text)) => Some(text.as_str()),
            None => None,
        };
        self.unknown += usize::from(text.is_none());
        let text = text.unwrap_or("\u{fffd}");
        self.count_characters(usize::from(!text.trim().is_empty()), placed.start);
        self.spans.add(text, placed);
    }
}

fn place(glyph: &Glyph, transform: Affine, mode: WritingMode) -> Placed {
    let width = match glyph {
        Glyph::Outline(glyph) => glyph.advance_width(),
        Glyph::Type3(glyph) => glyph.advance_width(),
    };
    let [a, b, c, d, x, y] = transform.as_coeffs();
    let (across, up) = (Vec2::new(a, b), Vec2::new(c, d));
    let (direction, width) = match mode {
        WritingMode::Horizontal => (across, width.map_or(UNITS_PER_EM / 2.0, f64::from)),
        WritingMode::Vertical => (-up, UNITS_PER_EM),
    };
    Placed { start: Point::new(x, y), direction, advance: width * direction.length(), size: UNITS_PER_EM * up.length() }
}

/// The gap that all of a run's glyphs have after them, as in a heading that is spaced out. It is no space.
fn letter_spacing(run: &GlyphRun, places: &[Placed]) -> f64 {
    let gaps = places.windows(2).map(|pair| pair[0].start.distance(pair[1].start) - pair[0].advance);
    let Some(gap) = gaps.reduce(f64::min).filter(|gap| *gap > f64::from(WORD_GAP) * places[0].size) else { return 0.0 };
    // A gap as wide as a space may be one, as in `1 2 3`, unless the run is a word or has spaces of its own.
    let is = |kind: fn(char) -> bool| move |glyph: &Glyph| matches!(glyph.as_unicode(), Some(BfString::Char(it)) if kind(it));
    let glyphs = || run.glyphs().iter().map(|glyph| &**glyph);
    let is_words = places.len() > 3 && (glyphs().all(is(char::is_alphabetic)) || glyphs().any(is(char::is_whitespace)));
    if gap < places[0].size * if is_words { 0.6 } else { 0.2 } { gap } else { 0.0 }
}

impl<'a> Device<'a> for Marks {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, mode: &DrawMode) {
        self.count(run.glyphs().len());
        let first = run.glyphs().first().map(|glyph| props.transform * glyph.transform());
        match mode {
            DrawMode::Stroke(_) if first == self.filled => return,
            DrawMode::Invisible => self.has_text_layer = true,
            _ => self.filled = first,
        }
        let places = run.glyphs().iter().map(|it| place(it, props.transform * it.transform(), run.writing_mode()));
        let places: Vec<_> = places.collect();
        let spacing = letter_spacing(run, &places);
        for (glyph, placed) in run.glyphs().iter().zip(places) {
            self.add_glyph(glyph, &Placed { advance: placed.advance + spacing, ..placed });
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        self.count(1);
        let pixels = Rect::new(0.0, 0.0, image.width().into(), image.height().into());
        self.image_area += props.transform.transform_rect_bbox(pixels).intersect(self.area).area();
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, _: &DrawMode) {
        self.count(1);
        self.segments += path.elements().len();
        // Some scanners and browsers paint an image as a shape's pattern.
        if self.characters == 0 && matches!(props.paint, Paint::Pattern(_)) {
            self.segments += OUTLINE_SEGMENTS;
        }
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        self.depth += 1;
        if self.replacement.is_none() {
            let text = properties.and_then(|properties| properties.get::<object::String>(b"ActualText"));
            self.replacement = text.map(|text| (self.depth, letters::text_string(text.as_bytes())));
        }
    }

    fn end_marked_content(&mut self) {
        self.replacement.take_if(|(depth, _)| *depth == self.depth);
        self.depth = self.depth.saturating_sub(1);
    }

    // Each form that a page draws is clipped, so this also bounds forms that only draw each other.
    fn push_clip_path(&mut self, _: &ClipPath) {
        self.count(1);
    }

    fn push_clip_rect(&mut self, _: &Rect) {
        self.count(1);
    }

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_clip(&mut self) {}

    fn pop_transparency_group(&mut self) {}
}
