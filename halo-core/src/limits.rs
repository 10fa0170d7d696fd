//! Past one of these, the answer is a quick refusal that names it.

/// Of lists and objects in a JSON value.
pub const NESTING: usize = 128;
/// Of a reply, a tool's result, or a value that a program builds.
pub const VALUE_BYTES: usize = 32 << 20;
/// Of pipelines that call pipelines.
pub const CALL_DEPTH: usize = 64;
/// Mismatches reported for one value.
pub const ISSUES: usize = 1000;
