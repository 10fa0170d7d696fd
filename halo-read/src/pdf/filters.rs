//! Unpacks LZW and run-length data, and stops just past the limit, which the library's own filters do not.

use crate::limits::UNPACKED_BYTES;

pub fn run_length(mut data: &[u8]) -> Vec<u8> {
    let mut unpacked = Vec::new();
    while unpacked.len() <= UNPACKED_BYTES {
        data = match data {
            [length @ 0..=127, rest @ ..] => {
                let (literal, rest) = rest.split_at(rest.len().min(usize::from(*length) + 1));
                unpacked.extend_from_slice(literal);
                rest
            }
            [length @ 129..=255, byte, rest @ ..] => {
                unpacked.extend_from_slice(&[*byte; 128][..257 - usize::from(*length)]);
                rest
            }
            _ => break,
        };
    }
    unpacked
}

/// With `early_change`, the codes grow wider one code sooner.
pub fn lzw(data: &[u8], early_change: bool) -> Vec<u8> {
    const CLEAR: usize = 256;
    const END: usize = 257;
    const FIRST_ENTRY: usize = 258;
    const CODES: usize = 4096;
    // An entry is a range of the output: what one code gave, and the byte after it.
    let (mut unpacked, mut entries) = (Vec::new(), Vec::<(usize, usize)>::new());
    let (mut bytes, mut bits, mut bit_count) = (data.iter(), 0_usize, 0);
    while unpacked.len() <= UNPACKED_BYTES {
        let width = ((END + entries.len() + usize::from(early_change)).ilog2() + 1).min(12);
        while bit_count < width {
            let Some(byte) = bytes.next() else { return unpacked };
            (bits, bit_count) = (bits << 8 | usize::from(*byte), bit_count + 8);
        }
        bit_count -= width;
        let start = unpacked.len();
        match (bits >> bit_count) & ((1 << width) - 1) {
            CLEAR => {
                entries.clear();
                continue;
            }
            END => break,
            byte @ ..CLEAR => unpacked.push(byte as u8),
            code => {
                let Some(&(first, last)) = entries.get(code - FIRST_ENTRY) else { break };
                // The newest entry's last byte is the first that this copy writes.
                unpacked.extend_from_within(first..last);
                unpacked.push(unpacked[last]);
            }
        }
        if FIRST_ENTRY + entries.len() < CODES {
            entries.push((start, unpacked.len()));
        }
    }
    unpacked
}
