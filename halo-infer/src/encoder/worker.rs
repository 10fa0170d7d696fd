//! The encoder's own thread, which runs the waiting windows of all callers together.

use std::sync::mpsc::{Receiver, Sender};

use crate::compute::Bert;
use crate::pool::Pool;

/// Short windows are grouped up to this many tokens, so that they share each reading of the weights.
pub(super) const GROUP_TOKENS: usize = 132;

pub(super) struct Job {
    pub(super) tokens: usize,
    pub(super) input: Vec<f32>,
    /// Receives the last hidden state of each token.
    pub(super) answer: Sender<Vec<f32>>,
}

/// Returns when the encoder has been dropped.
pub(super) fn serve(model: &Bert, threads: usize, jobs: &Receiver<Job>) {
    let pool = Pool::new(threads);
    while let Ok(first) = jobs.recv() {
        let groups = grouped([first].into_iter().chain(jobs.try_iter()));
        // Threads that each have a group of their own never wait for each other. The groups that are left over, such as
        // a single query, are shared by all threads.
        let (own, shared) = groups.split_at(groups.len() - groups.len() % threads);
        pool.run(own.len(), &|index| run(model, &Pool::new(1), &own[index]));
        shared.iter().for_each(|group| run(model, &pool, group));
    }
}

fn grouped(jobs: impl Iterator<Item = Job>) -> Vec<Vec<Job>> {
    let mut groups: Vec<Vec<Job>> = Vec::new();
    for job in jobs {
        match groups.last_mut() {
            Some(group) if group.iter().map(|job| job.tokens).sum::<usize>() + job.tokens <= GROUP_TOKENS => {
                group.push(job);
            }
            _ => groups.push(vec![job]),
        }
    }
    groups
}

fn run(model: &Bert, pool: &Pool, group: &[Job]) {
    let states = model.forward(pool, &group.iter().map(|job| &job.input[..]).collect::<Vec<_>>());
    let mut start = 0;
    for job in group {
        // A caller that met an error no longer listens.
        job.answer.send(states[start..][..job.input.len()].to_vec()).ok();
        start += job.input.len();
    }
}
