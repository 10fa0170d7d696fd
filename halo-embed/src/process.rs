//! State that belongs to one process. A server may fork after it has loaded a program, and the child has none of its
//! parent's threads and may use none of its connections.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use halo_runtime::{ErrorKind, Failure};
use tokio::runtime::{Builder, Runtime};

/// A run mostly waits, and a backend already has a process for each core.
const MAX_THREADS: usize = 4;

static EXECUTOR: PerProcess<Runtime> = PerProcess::new();

/// A value that each process makes for itself when it first needs it.
pub struct PerProcess<T>(Mutex<Option<(u32, Arc<T>)>>);

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub fn get_or_make(&self, make: impl FnOnce() -> Result<Arc<T>, Failure>) -> Result<Arc<T>, Failure> {
        let mut slot = self.own();
        match &*slot {
            Some((_, value)) => Ok(value.clone()),
            None => Ok(slot.insert((std::process::id(), make()?)).1.clone()),
        }
    }

    fn own(&self) -> MutexGuard<'_, Option<(u32, Arc<T>)>> {
        let mut slot = lock(&self.0);
        // Dropping the parent's value would wait for its threads, and close its connections and tool servers.
        std::mem::forget(slot.take_if(|(owner, _)| *owner != std::process::id()));
        slot
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        drop(self.own());
    }
}

/// Runs `work` on this process's threads, which start with the first call.
pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Result<(), Failure> {
    let executor = EXECUTOR.get_or_make(|| {
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
        let built = Builder::new_multi_thread().worker_threads(threads).thread_name("halo").enable_all().build();
        built.map(Arc::new).map_err(|error| Failure::new(ErrorKind::EvaluationError, format!("cannot start: {error}")))
    });
    executor.map(|executor| drop(executor.spawn(work)))
}

/// A panic fails one call, so it must not poison a lock for the others.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
