//! A thread pool for steps that last microseconds, on a machine that may be busy with other work.
//!
//! A job never waits for a thread that has not joined it: the caller and whichever workers are running claim tasks
//! until none is left. A waiting thread spins only briefly and then sleeps, which frees its core for a thread that the
//! operating system has preempted.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long a thread spins before it sleeps. This is longer than the gaps inside one forward pass, and far shorter than
/// the operating system's time slice.
const SPIN: Duration = Duration::from_micros(100);

// `Shared::state` packs, from the lowest bit up: the number of workers inside the current job, the `OPEN` and
// `CLOSING_DOWN` flags, and the job's sequence number.
const INSIDE: u64 = 0xffff;
const OPEN: u64 = 1 << 16;
const CLOSING_DOWN: u64 = 1 << 17;
const ONE_JOB: u64 = 1 << 18;

/// Runs one job at a time: the `Cell` marker keeps a pool from being shared between callers.
pub(crate) struct Pool {
    shared: Arc<Shared>,
    one_caller: PhantomData<std::cell::Cell<()>>,
}

struct Shared {
    state: AtomicU64,
    job: AtomicPtr<Job<'static>>,
    /// The next task of each thread's share. Shares are contiguous, so each thread reads memory in order.
    cursors: Vec<Cursor>,
    panicked: AtomicBool,
    opened: Signal,
    emptied: Signal,
}

#[derive(Default)]
#[repr(align(128))]
struct Cursor(AtomicUsize);

struct Job<'a> {
    count: usize,
    task: &'a (dyn Fn(usize) + Sync),
}

impl Pool {
    /// `threads` includes the calling thread. If a worker cannot be spawned, the others take over its share.
    pub(crate) fn new(threads: usize) -> Self {
        let threads = threads.clamp(1, INSIDE as usize);
        let shared = Arc::new(Shared {
            state: AtomicU64::new(0),
            job: AtomicPtr::default(),
            cursors: (0..threads).map(|_| Cursor::default()).collect(),
            panicked: AtomicBool::new(false),
            opened: Signal::default(),
            emptied: Signal::default(),
        });
        for thread in 1..threads {
            let shared = Arc::clone(&shared);
            let _ = std::thread::Builder::new().name("halo-compute".into()).spawn(move || shared.serve(thread));
        }
        Self { shared, one_caller: PhantomData }
    }

    /// Calls `task` once for each index below `count`, and returns when all have finished.
    pub(crate) fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        let shared = &*self.shared;
        // Shares are cut at `count * thread / threads`. If that wrapped, two threads could be given one index.
        assert!(count.checked_mul(shared.cursors.len() + 1).is_some(), "too many tasks");
        if count < 2 || shared.cursors.len() == 1 {
            return (0..count).for_each(task);
        }
        let job = Job { count, task };
        for (thread, cursor) in shared.cursors.iter().enumerate() {
            cursor.0.store(count * thread / shared.cursors.len(), Relaxed);
        }
        shared.job.store(std::ptr::from_ref(&job).cast_mut().cast(), Relaxed);
        shared.state.fetch_add(ONE_JOB | OPEN, SeqCst);
        shared.opened.notify();
        shared.work(&job, 0);
        shared.state.fetch_and(!OPEN, SeqCst);
        shared.emptied.wait_until(|| shared.state.load(SeqCst) & INSIDE == 0);
        assert!(!shared.panicked.swap(false, Relaxed), "a compute task panicked");
    }

    /// Splits `values` into rows of `width`, and calls `task` in parallel with the index and contents of each row.
    pub(crate) fn for_rows<T: Send>(&self, values: &mut [T], width: usize, task: impl Fn(usize, &mut [T]) + Sync) {
        let count = values.len() / width;
        let values = Disjoint::new(values);
        // SAFETY: each index is run once, and owns its row.
        self.run(count, &|row| task(row, unsafe { values.part(row * width, width) }));
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.state.fetch_or(CLOSING_DOWN, SeqCst);
        self.shared.opened.notify();
    }
}

impl Shared {
    fn serve(&self, thread: usize) {
        let mut last_job = 0;
        loop {
            let is_new = |state: u64| state & OPEN != 0 && state / ONE_JOB != last_job;
            self.opened.wait_until(|| {
                let state = self.state.load(SeqCst);
                is_new(state) || state & CLOSING_DOWN != 0
            });
            match self.state.fetch_update(SeqCst, SeqCst, |state| is_new(state).then_some(state + 1)) {
                Ok(state) => {
                    last_job = state / ONE_JOB;
                    // SAFETY: `run` keeps the job alive until no worker is inside it.
                    self.work(unsafe { &*self.job.load(Relaxed) }, thread);
                    self.state.fetch_sub(1, SeqCst);
                    self.emptied.notify();
                }
                Err(state) if state & CLOSING_DOWN != 0 => return,
                Err(_) => {}
            }
        }
    }

    /// Works through the thread's own share, then through what is left of the others'.
    fn work(&self, job: &Job, thread: usize) {
        let threads = self.cursors.len();
        // Unwinding out of `run` would free the job while other threads use it.
        let finished = catch_unwind(AssertUnwindSafe(|| {
            for share in (thread..threads).chain(0..thread) {
                let end = job.count * (share + 1) / threads;
                while let index = self.cursors[share].0.fetch_add(1, Relaxed)
                    && index < end
                {
                    (job.task)(index);
                }
            }
        }));
        if finished.is_err() {
            self.panicked.store(true, Relaxed);
        }
    }
}

#[derive(Default)]
struct Signal {
    sleepers: AtomicUsize,
    lock: Mutex<()>,
    changed: Condvar,
}

impl Signal {
    fn wait_until(&self, ready: impl Fn() -> bool) {
        let start = Instant::now();
        while start.elapsed() < SPIN {
            for _ in 0..16 {
                if ready() {
                    return;
                }
                std::hint::spin_loop();
            }
        }
        let guard = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        self.sleepers.fetch_add(1, SeqCst);
        drop(self.changed.wait_while(guard, |()| !ready()));
        self.sleepers.fetch_sub(1, SeqCst);
    }

    fn notify(&self) {
        if self.sleepers.load(SeqCst) > 0 {
            // A waiter holds the lock from its last check until it sleeps, so taking the lock prevents a lost wakeup.
            drop(self.lock.lock());
            self.changed.notify_all();
        }
    }
}

/// A slice whose parts are written by different tasks.
pub(crate) struct Disjoint<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: the callers of `part` give each value to one thread.
unsafe impl<T: Send> Sync for Disjoint<'_, T> {}

impl<'a, T> Disjoint<'a, T> {
    pub(crate) fn new(values: &'a mut [T]) -> Self {
        Self { start: values.as_mut_ptr(), len: values.len(), borrow: PhantomData }
    }

    /// # Safety
    /// Parts that are alive together must not overlap.
    #[inline(always)]
    pub(crate) unsafe fn part(&self, start: usize, len: usize) -> &'a mut [T] {
        assert!(start <= self.len && len <= self.len - start, "a part lies outside its slice");
        // SAFETY: in bounds by the assertion, and unshared by the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(start), len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_with_more_threads_than_cores() {
        let pool = Pool::new(9);
        for count in (0..300).map(|round| round % 37) {
            let mut runs = vec![0; count];
            pool.for_rows(&mut runs, 1, |index, row| row[0] += index + 1);
            assert_eq!(runs, (1..=count).collect::<Vec<_>>());
        }
    }

    #[test]
    #[should_panic(expected = "outside its slice")]
    fn an_offset_that_would_wrap_is_refused() {
        let mut values = [0_u8; 8];
        // SAFETY: no other part is alive.
        unsafe { Disjoint::new(&mut values).part(usize::MAX, 2) };
    }

    #[test]
    #[should_panic(expected = "too many tasks")]
    fn a_count_that_would_wrap_is_refused() {
        Pool::new(2).run(usize::MAX, &|_| panic!("a task ran"));
    }
}
