//! Resource limits. Exceeding a size or depth limit fails at once, with an error that names the limit.

/// How deeply lists and objects may nest in a JSON value.
pub const NESTING: usize = 128;
/// The largest size, in bytes, of a reply, a tool's result, or a value that a program builds.
pub const VALUE_BYTES: usize = 32 << 20;
/// How deeply pipeline calls may nest.
pub const CALL_DEPTH: usize = 64;
/// The most mismatches that are reported for one value.
pub const ISSUES: usize = 1000;
/// How much work the lambdas and `#for` blocks of one expression may do. Reading a name costs 4, so this is about 100
/// million small steps, or a few seconds.
pub const WORK: u64 = 400_000_000;
