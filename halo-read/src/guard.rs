//! Keeps a library's panic on a bad file from ending the process, or from being printed.

use std::cell::Cell;
use std::panic;
use std::sync::Once;
use std::thread::{self, Scope};

use crate::error::{ReadError, Result};

/// The libraries recurse into nested content, and the caller's thread may have little stack.
const STACK_BYTES: usize = 32 << 20;

thread_local! {
    static IS_READER: Cell<bool> = const { Cell::new(false) };
}

pub fn run<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| spawn(scope, work)())
}

/// Starts the work on a thread of its own, and gives a function that waits for it.
pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> Result<T> + Send + 'scope,
) -> impl FnOnce() -> Result<T> {
    static SILENCE_READERS: Once = Once::new();
    SILENCE_READERS.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_READER.get() {
                report(panic);
            }
        }));
    });
    let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || {
        IS_READER.set(true);
        work()
    });
    || match thread {
        Ok(thread) => thread.join().unwrap_or_else(|panic| match panic.downcast::<ReadError>() {
            Ok(error) => Err(*error),
            Err(panic) => {
                let message = panic.downcast_ref::<String>().map(String::as_str);
                let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no cause given");
                Err(ReadError::damaged(format_args!("its reader failed ({message})")))
            }
        }),
        Err(error) => Err(ReadError::past_limit(format_args!("this machine's threads or memory: {error}"))),
    }
}

/// Ends the reading from inside a library's callback, which has no way to return an error.
pub fn abandon(error: ReadError) -> ! {
    panic::resume_unwind(Box::new(error))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_error_with_its_message() {
        let error = super::run::<()>(|| panic!("index {} is out of bounds", 7)).unwrap_err();
        assert_eq!(error.message, "it is damaged: its reader failed (index 7 is out of bounds)");
    }
}
