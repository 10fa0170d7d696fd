//! Tokenizes a text, and splits its tokens into windows that the model can read.

use std::ops::Range;

use tokenizers::normalizers::{Lowercase, Sequence};

use super::settings::Settings;
use crate::error::{LoadError, one_line};

/// The tokens of each window.
type Windows = Vec<Vec<u32>>;

pub(super) struct Splitter {
    tokenizer: tokenizers::Tokenizer,
    /// The special tokens that open and close each window.
    opening: Vec<u32>,
    closing: Vec<u32>,
    /// How many of a text's tokens fit between them.
    room: usize,
}

impl Splitter {
    pub(super) fn new(tokenizer_json: &str, settings: &Settings) -> Result<Self, LoadError> {
        let mut tokenizer: tokenizers::Tokenizer = tokenizer_json.parse().map_err(unusable)?;
        // `[SEP]` in a text stays text.
        tokenizer.set_encode_special_tokens(true);
        tokenizer.with_padding(None).with_truncation(None).map_err(unusable)?;
        if settings.lowercase {
            let steps = [Lowercase.into()].into_iter().chain(tokenizer.get_normalizer().cloned());
            let lowercasing = Sequence::new(steps.collect());
            tokenizer.with_normalizer(Some(lowercasing));
        }
        let sample = tokenizer.encode("a", true).map_err(unusable)?;
        let (ids, is_special) = (sample.get_ids(), sample.get_special_tokens_mask());
        let opening = ids[..is_special.iter().take_while(|&&flag| flag == 1).count()].to_vec();
        let closing = ids[ids.len() - is_special.iter().rev().take_while(|&&flag| flag == 1).count()..].to_vec();
        if opening.is_empty() {
            return Err(LoadError::Unsupported("a tokenizer that puts no special token before a text".into()));
        }
        let room = settings.window.saturating_sub(opening.len() + closing.len());
        if room == 0 {
            return Err(LoadError::Unsupported(format!("a window of {} tokens", settings.window)));
        }
        Ok(Self { tokenizer, opening, closing, room })
    }

    /// Gives the byte range of each of the text's tokens, and at least one window.
    pub(super) fn split(&self, text: &str) -> Result<(Vec<Range<usize>>, Windows), LoadError> {
        let encoding = self.tokenizer.encode(text.trim(), false).map_err(unusable)?;
        let skipped = text.len() - text.trim_start().len();
        let span = |&(start, end): &(usize, usize)| {
            let (start, end) = (text.floor_char_boundary(skipped + start), text.ceil_char_boundary(skipped + end));
            // Some tokenizers count the space before a word as part of it.
            end - text.get(start..end).unwrap_or_default().trim_start().len()..end
        };
        let (ids, words) = (encoding.get_ids(), encoding.get_word_ids());
        let (mut windows, mut start) = (Vec::new(), 0);
        while start < ids.len() || windows.is_empty() {
            let end = start + self.first_window(&words[start..]);
            windows.push([&self.opening, &ids[start..end], &self.closing].concat());
            start = end;
        }
        Ok((encoding.get_offsets().iter().map(span).collect(), windows))
    }

    /// The length of the first window, given the word of each token. Windows are of about equal length, so that the last
    /// is not a scrap without context, and they end between words if a word ends in their second half.
    fn first_window(&self, words: &[Option<u32>]) -> usize {
        if words.len() <= self.room {
            return words.len();
        }
        let even = words.len().div_ceil(words.len().div_ceil(self.room));
        (even / 2 + 1..=even).rev().find(|&end| words[end - 1] != words[end]).unwrap_or(even)
    }

    /// The places of the text's own tokens in a window of this length.
    pub(super) fn own_tokens(&self, window_len: usize) -> Range<usize> {
        self.opening.len()..window_len - self.closing.len()
    }
}

fn unusable(error: tokenizers::Error) -> LoadError {
    LoadError::Damaged(format!("its tokenizer.json cannot be used: {}", one_line(error)))
}
