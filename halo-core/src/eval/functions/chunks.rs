//! `chunks`: a long text in pieces that remember their place.

use text_splitter::{Characters, ChunkCharIndex, ChunkConfig, TextSplitter};

use super::{Call, Outcome};
use crate::document::{Document, Page};
use crate::eval::error;
use crate::screen;

/// The position of the argument that the checker adds: what the program calls the whole.
const NAME: usize = 3;
const CHUNKS_IN_WINDOW: usize = 4;

impl Call<'_> {
    pub(super) fn chunks(&self) -> Outcome {
        let whole = match Document::of(&self.values[0]) {
            Some(document) => document,
            None => Document { media_type: "text/plain", text: self.text(0)?, ..Document::default() },
        };
        whole.require_text()?;
        let (size, overlap) = (self.integer(1)?, if self.is_given(2) { self.integer(2)? } else { 0 });
        let sizes =
            usize::try_from(size).ok().zip(usize::try_from(overlap).ok()).filter(|(size, overlap)| overlap < size);
        let config = sizes.and_then(|(size, overlap)| ChunkConfig::new(size).with_overlap(overlap).ok());
        let config = config
            .ok_or_else(|| error(format!("`chunks` needs 0 <= overlap < size, but these are {overlap} and {size}")))?;
        let name = self.written.get(NAME).and_then(Option::as_ref).map(|name| self.scope.text(name)).transpose()?;
        let source = whole.source.or(name.as_deref());

        let chunk = |(offset, text)| {
            let start = whole.start + offset;
            let pages = pages_in(&whole.pages, text, start);
            Document { text, pages, start, source, digest: None, name: whole.name, media_type: whole.media_type }
                .to_value()
        };
        self.collect(split_text(config, whole.text).into_iter().map(chunk))
    }
}

/// The pieces of a text, each with its offset in code points.
pub(crate) fn split_text(config: ChunkConfig<Characters>, text: &str) -> Vec<(usize, &str)> {
    split(config, &fused(text)).map(|it| (it.char_offset, &text[it.byte_offset..][..it.chunk.len()])).collect()
}

/// The text with each stretch that `Block` or `Redact` could find made into one word, so that no cut hides it from them.
/// Each character keeps its length in bytes, so offsets hold for the original.
fn fused(text: &str) -> String {
    const LETTER_OF_LENGTH: [char; 4] = ['x', 'é', 'ḁ', '𝐚'];
    let mut ranges = screen::indivisible(text);
    ranges.sort_unstable_by_key(|range| range.start);
    let mut fused = String::with_capacity(text.len());
    for range in ranges {
        fused.push_str(&text[fused.len()..range.start.max(fused.len())]);
        let inside = &text[fused.len()..range.end.max(fused.len())];
        fused.extend(inside.chars().map(|character| LETTER_OF_LENGTH[character.len_utf8() - 1]));
    }
    let rest = &text[fused.len()..];
    fused + rest
}

/// For each chunk of a text with no line ends, the splitter looks at all that is left. So it is given a few chunks' worth
/// at a time, which keeps the cost linear. A window's last chunk may have been cut short, and so starts the next window.
fn split(config: ChunkConfig<Characters>, text: &str) -> impl Iterator<Item = ChunkCharIndex<'_>> {
    let width = config.capacity().max().saturating_mul(CHUNKS_IN_WINDOW);
    let (splitter, mut rest, mut passed) = (TextSplitter::new(config), text, 0);
    let windows = std::iter::from_fn(move || {
        let window = &rest[..rest.char_indices().nth(width).map_or(rest.len(), |(end, _)| end)];
        let mut chunks: Vec<_> = (!window.is_empty()).then(|| splitter.chunk_char_indices(window).collect())?;
        let unfinished = chunks.pop_if(|last| window.len() < rest.len() && last.byte_offset > 0);
        let done = unfinished.map_or(window, |last| &window[..last.byte_offset]);
        for chunk in &mut chunks {
            chunk.char_offset += passed;
            chunk.byte_offset += text.len() - rest.len();
        }
        (rest, passed) = (&rest[done.len()..], passed + done.chars().count());
        Some(chunks)
    });
    windows.flatten()
}

/// The part of each page that lies in a chunk, which starts at the code point `start`.
fn pages_in<'v>(pages: &[Page<'v>], text: &'v str, start: usize) -> Vec<Page<'v>> {
    let end = start + text.chars().count();
    let first = pages.partition_point(|page| page.start <= start).saturating_sub(1);
    let inside = &pages[first..first.max(pages.partition_point(|page| page.start < end))];
    let (mut rest, mut at) = (text, start);
    let clipped = |(position, page): (usize, &Page<'v>)| {
        let (from, to) = (at, inside.get(position + 1).map_or(end, |next| next.start.clamp(at, end)));
        let own;
        (own, rest) = rest.split_at(rest.char_indices().nth(to - from).map_or(rest.len(), |(offset, _)| offset));
        at = to;
        Page { text: own.trim_end(), start: from, ..*page }
    };
    inside.iter().enumerate().map(clipped).collect()
}
