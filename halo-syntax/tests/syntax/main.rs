//! Source text in; trees, errors and formatted text out.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod errors;
mod format;
mod limits;
mod properties;
mod tree;

use halo_syntax::{FileId, Parsed};

const EVERYTHING: &str = include_str!("everything.halo");

fn parse(text: &str) -> Parsed {
    halo_syntax::parse(FileId(0), text)
}
