//! Wakes Python through a socket, so that no thread of Halo's ever needs the GIL.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Wake, Waker};

use pyo3::prelude::*;

/// Becomes readable when some run has a message. All the runs of an event loop share one.
#[pyclass(frozen)]
pub struct Doorbell(Arc<Bell>);

struct Bell {
    reader: UnixStream,
    writer: UnixStream,
    tickets: Mutex<Vec<usize>>,
}

struct Button {
    bell: Arc<Bell>,
    ticket: usize,
}

#[pymethods]
impl Doorbell {
    #[new]
    fn new() -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        Ok(Self(Arc::new(Bell { reader, writer, tickets: Mutex::default() })))
    }

    fn fileno(&self) -> RawFd {
        self.0.reader.as_raw_fd()
    }

    /// The tickets that have rung since the last call.
    fn answer(&self) -> Vec<usize> {
        // The socket is emptied first, so that a ticket that comes in between leaves no ring unheard.
        drop((&self.0.reader).read(&mut [0; 16]));
        std::mem::take(&mut self.0.tickets.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Doorbell {
    pub fn waker(&self, ticket: usize) -> Waker {
        Arc::new(Button { bell: self.0.clone(), ticket }).into()
    }
}

impl Wake for Button {
    fn wake(self: Arc<Self>) {
        let is_first = {
            let mut tickets = self.bell.tickets.lock().unwrap_or_else(PoisonError::into_inner);
            tickets.push(self.ticket);
            tickets.len() == 1
        };
        if is_first {
            // Both ends live as long as this does, and a byte is read for each that is written, so it cannot fail.
            drop((&self.bell.writer).write_all(&[0]));
        }
    }
}
