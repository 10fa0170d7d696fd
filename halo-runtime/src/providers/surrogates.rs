//! Mends a character that a server has split between two pieces of a reply.
//!
//! A server whose strings are UTF-16 may end one piece with `\ud83d` and begin the next with `\ude00`. Neither is a string
//! by itself, so the first half is moved over to the second before the JSON is read.

/// The length of `\ud83d`.
const ESCAPE: usize = 6;

#[derive(Default)]
pub(super) struct Surrogates {
    /// The document that ends a string with a first half, and those that have come since.
    held: Vec<Vec<u8>>,
}

impl Surrogates {
    /// Adds the documents that can now be read to `ready`, in their order.
    pub fn push(&mut self, mut document: Vec<u8>, ready: &mut Vec<Vec<u8>>) {
        if let Some(first) = self.held.first_mut() {
            // There are several of each where a piece is given twice, as OpenRouter gives reasoning.
            let seconds = second_halves(&document);
            if seconds.is_empty() {
                return self.held.push(document);
            }
            let firsts = first_halves(first);
            let half = firsts.first().map(|at| first[*at..at + ESCAPE].to_vec()).unwrap_or_default();
            *first = spliced(first, &firsts, ESCAPE, &[]);
            document = spliced(&document, &seconds, 0, &half);
            ready.append(&mut self.held);
        }
        if first_halves(&document).is_empty() { ready.push(document) } else { self.held.push(document) }
    }

    /// The documents after a half that was never completed, unchanged, so that they fail to be read.
    pub fn finish(self) -> Vec<Vec<u8>> {
        self.held
    }
}

fn first_halves(document: &[u8]) -> Vec<usize> {
    escapes(document, b"89ab").filter(|at| document.get(at + ESCAPE) == Some(&b'"')).collect()
}

fn second_halves(document: &[u8]) -> Vec<usize> {
    escapes(document, b"cdef").filter(|at| document[..*at].ends_with(b"\"")).collect()
}

/// The places of the escapes that begin with `\ud` and one of these digits.
fn escapes(document: &[u8], digits: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memmem::find_iter(document, br"\u").filter(move |at| {
        let is_escaped = document[..*at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1;
        !is_escaped
            && matches!(document[at + 2..], [b'd' | b'D', digit, ..] if digits.contains(&digit.to_ascii_lowercase()))
    })
}

/// Replaces `length` bytes at each of the places.
fn spliced(document: &[u8], places: &[usize], length: usize, replacement: &[u8]) -> Vec<u8> {
    let starts = std::iter::once(0).chain(places.iter().map(|at| at + length));
    let ends = places.iter().copied().chain([document.len()]);
    starts.zip(ends).map(|(start, end)| &document[start..end]).collect::<Vec<_>>().join(replacement)
}
