//! Follows one run until it ends or pauses.

use halo_core::plan::Ending;
use halo_core::value::Value;

use super::Client;
use super::client::{GLANCE, PATIENCE, State};
use super::wire::{End, Line, Questions, View};
use crate::store::{Error, Result, StoredEvent, answers};

/// Reads one run's events in order, passing on each event once.
pub struct Follower<'a> {
    client: &'a Client,
    id: &'a str,
    seen: usize,
}

impl Client {
    /// Returns a follower that reads this run's events from the beginning.
    pub fn follow<'a>(&'a self, id: &'a str) -> Follower<'a> {
        Follower { client: self, id, seen: 0 }
    }
}

impl Follower<'_> {
    /// Passes the new events to `show`, and returns the open questions. A run that has ended needs no worker, unless
    /// its events were too large to fit in its result.
    pub async fn catch_up(&mut self, show: &mut impl FnMut(StoredEvent)) -> Result<Questions> {
        match self.client.state(self.id).await? {
            State::Queued => Ok(Vec::new()),
            State::Ended => self.finish(self.client.end(self.id).await?, show).await.map(|_| Vec::new()),
            State::Running | State::Paused => Ok(self.ask_worker(show).await?.0),
        }
    }

    /// Skips the events so far, and answers the question whose id is `named`, or else the oldest open question.
    pub async fn answer(&mut self, named: Option<&str>, answer: Value) -> Result<()> {
        let (client, id, mut events) = (self.client, self.id, Vec::new());
        let questions = self.catch_up(&mut |event| events.push(event.json)).await?;
        if questions.is_empty() {
            let status = client.task(id).await?.status;
            return Err(Error::Conflict(format!("task {id} is {status}, and waits for no answer")));
        }
        let earlier = answers::given(events.iter().map(String::as_str));
        client.answer(id, answers::addressed(&questions, named, &answer, &earlier)?, answer).await
    }

    /// Passes events to `show` as they arrive, until the run ends or pauses.
    pub async fn settled(&mut self, show: &mut impl FnMut(StoredEvent)) -> Result<Ending> {
        match self.client.state(self.id).await? {
            State::Ended => self.finish(self.client.end(self.id).await?, show).await,
            _ => self.until_settled(false, show).await,
        }
    }

    /// Waits until the run ends or pauses. If `is_quiet` is set, the events are shown only at that point, so the
    /// workers are not queried in the meantime.
    pub(super) async fn until_settled(&mut self, is_quiet: bool, show: &mut impl FnMut(StoredEvent)) -> Result<Ending> {
        let (client, id) = (self.client, self.id);
        let pause = async {
            loop {
                if is_quiet {
                    until_memo_says_paused(client, id).await?;
                }
                // The memo may still show a pause that has been answered, so ask a worker for the current state.
                if let (questions, true) = self.ask_worker(show).await?
                    && !questions.is_empty()
                {
                    return Ok::<_, Error>(Ending::Paused(questions));
                }
                tokio::time::sleep(GLANCE).await;
            }
        };
        let end = tokio::select! {
            end = client.end(id) => end?,
            paused = pause => return paused,
        };
        self.finish(end, show).await
    }

    /// Shows the new events, and returns the open questions and whether the run is paused.
    async fn ask_worker(&mut self, show: &mut impl FnMut(StoredEvent)) -> Result<(Questions, bool)> {
        loop {
            match self.client.view(self.id, self.seen).await? {
                View::Events(lines) => self.show(&lines, show),
                View::Waiting { questions, is_paused } => return Ok((questions, is_paused)),
            }
        }
    }

    async fn finish(&mut self, end: End, show: &mut impl FnMut(StoredEvent)) -> Result<Ending> {
        match &end.events {
            Some(lines) => self.show(lines.get(self.seen..).unwrap_or_default(), show),
            None => drop(self.ask_worker(show).await?),
        }
        Ok(end.into_ending())
    }

    fn show(&mut self, lines: &[Line], show: &mut impl FnMut(StoredEvent)) {
        for line in lines {
            self.seen += 1;
            show(StoredEvent { seq: self.seen as u64, json: line.get().into() });
        }
    }
}

async fn until_memo_says_paused(client: &Client, id: &str) -> Result<()> {
    let mut wait = PATIENCE / 4;
    loop {
        tokio::time::sleep(wait).await;
        match client.state(id).await? {
            State::Paused => return Ok(()),
            State::Queued if wait == PATIENCE => (client.on_no_worker)(),
            _ => {}
        }
        wait = PATIENCE.min(wait * 2);
    }
}
