//! Where the reader met each part of a value, and each departure from JSON. All ranges are in bytes.

use std::ops::Range;

use super::Transform;

#[derive(Default)]
pub(crate) struct Trace {
    /// Each part's path.
    pub parts: Vec<(String, Range<usize>)>,
    /// Each change's transform and path.
    pub changes: Vec<(&'static str, String, Range<usize>)>,
    /// The changes to the token that is being read, whose end is not known yet.
    open: Vec<(&'static str, String)>,
}

impl Trace {
    /// With no range, the change is to the token that is being read.
    pub(super) fn change(&mut self, transform: Transform, path: String, range: Option<Range<usize>>) {
        match range {
            Some(range) => self.changes.push((transform.name(), path, range)),
            None => self.open.push((transform.name(), path)),
        }
    }

    /// A key or a value has been read.
    pub(super) fn token(&mut self, range: Range<usize>) {
        self.changes.extend(self.open.drain(..).map(|(transform, path)| (transform, path, range.clone())));
    }
}
