//! The exit codes of the `halo` command. The manual's table of them is made from these comments.

/// The command did its work. A run completed, even if a `@check` flagged its result.
pub const SUCCESS: u8 = 0;
/// A run failed, a program has check errors, a test failed, or the command could not do its work.
pub const FAILED: u8 = 1;
/// The command was used wrongly: a file, a flag or an argument is missing, or an argument has the wrong type.
pub const USAGE: u8 = 2;
/// A run was halted by a gate, a precheck, the cap on a loop's cycles or a refused `yield`.
pub const HALTED: u8 = 3;
/// A run is paused, and waits for a person or an event.
pub const PAUSED: u8 = 4;
/// Ctrl-C or SIGTERM stopped the command. Halo stops its child processes first.
pub const INTERRUPTED: u8 = 130;
