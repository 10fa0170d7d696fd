//! `halo_lang._native`. Only `load` does any work on the calling thread, and it releases the GIL for that.

mod doorbell;

use std::path::PathBuf;
use std::task::{Context, Poll};

use pyo3::exceptions::PyException;
use pyo3::prelude::*;

use self::doorbell::Doorbell;

pyo3::create_exception!(_native, Refusal, PyException, "Its argument is the JSON of a failed result.");

#[pyclass(frozen)]
struct Library(halo_embed::Library);

#[pymethods]
impl Library {
    fn start(&self, request: String, body: String) -> Run {
        Run(self.0.start(request, body))
    }
}

#[pyclass(frozen)]
struct Run(halo_embed::Run);

#[pymethods]
impl Run {
    /// The next message. If there is none yet, the doorbell will ring with this ticket.
    fn take(&self, doorbell: &Doorbell, ticket: usize) -> Option<(&'static str, String)> {
        match self.0.poll(&mut Context::from_waker(&doorbell.waker(ticket))) {
            Poll::Ready(message) => Some((message.kind, message.json)),
            Poll::Pending => None,
        }
    }

    fn reply(&self, id: u32, text: String, is_error: bool) {
        self.0.reply(id, if is_error { Err(text) } else { Ok(text) });
    }

    fn cancel(&self) {
        self.0.cancel();
    }
}

#[pyfunction]
#[pyo3(signature = (path, model, store))]
fn load(python: Python, path: PathBuf, model: Option<String>, store: Option<PathBuf>) -> PyResult<Library> {
    let loaded = python.detach(|| halo_embed::Library::load(&path, model.as_deref(), store.as_deref()));
    loaded.map(Library).map_err(Refusal::new_err)
}

#[pyfunction]
fn close() -> Run {
    Run(halo_embed::close())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Doorbell, Library, Refusal, Run, close, load};
}
