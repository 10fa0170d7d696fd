//! A host that wraps the live host and records the run in its journal. No effect is started, no event is shown and no
//! result is returned until everything that led to it is stored. A resumed run is first given its stored answers, and
//! the events that they produce are suppressed.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use halo_check::ir::ModelKind;
use halo_core::Failure;
use halo_core::document::digests;
use halo_core::effect::{Answer, EffectKey, Model, Question, Request, Response};
use halo_core::event::{Event, Record};
use halo_core::host::{Delivery, Host, drive};
use halo_core::machine::{Machine, StepMark};
use halo_core::plan::Ending;
use tokio::sync::Notify;

use super::journal::{Entry, Lines, Part, Position};
use super::matching::ReplayError;
use super::replay::{Past, Recalled};
use super::requests::{self, PendingRequest};
use super::run::{Hold, Progress};
use super::{Error, NonRepeatable, Result, Setup, Store, check_answer, wants_retry};
use crate::config::Config;
use crate::documents::{Documents, Lease, Staging};
use crate::host::LiveHost;
use crate::mutex::lock;
use crate::stream::{Listener, Stream};

const READ_DIFFERENTLY: &str =
    "this version of Halo reads a stored reply differently, so the run goes on from that reply";

/// Where one run is recorded, and for a resumed run, what it has done so far.
pub(crate) struct Journal {
    pub(super) store: Store,
    pub(super) id: Arc<str>,
    pub(super) setup: Arc<Setup>,
    pub(super) hold: Hold,
    /// Signals that another caller has filed an answer or a cancellation.
    pub(super) wake: Arc<Notify>,
    pub(super) position: Position,
    /// The entries that the first write will store.
    pub(super) entries: Lines,
    /// Of the documents that those entries name.
    pub(super) digests: Vec<String>,
    /// `None` until the task has started for the first time.
    pub(super) past: Option<Past>,
    pub(super) filed: Vec<PendingRequest>,
}

impl Journal {
    /// Whether the task has started before. One that was only queued has not.
    pub fn is_resumed(&self) -> bool {
        self.past.is_some()
    }

    /// Runs the machine on the host that `live` creates, which must publish its events to the given stream. The
    /// listener receives each event after it is stored, except that transient events are passed on immediately.
    pub async fn drive(
        self,
        machine: Machine,
        live: impl FnOnce(Stream) -> LiveHost,
        listener: Listener,
        keys: Option<Arc<Config>>,
        documents: &Documents,
    ) -> Result<Ending> {
        let Self { store, id, setup, hold, wake, position, entries, digests, past, filed } = self;
        store.lend_documents(documents);
        let records = Arc::<Mutex<Vec<Record>>>::default();
        let reported = Arc::new(Notify::new());
        let gather = {
            let (records, reported, listener) = (records.clone(), reported.clone(), listener.clone());
            move |record: &Record| {
                if record.event.is_transient() {
                    return listener(record);
                }
                lock(&records).push(record.clone());
                reported.notify_one();
            }
        };
        let host = JournalHost {
            live: live(Stream::new(&id, position.last_seq, Arc::new(gather))),
            store,
            id,
            setup,
            unchecked: keys.filter(|_| past.is_some()),
            listener,
            hold: Some(hold),
            is_quiet: past.is_some(),
            past,
            withheld: None,
            has_left_its_course: false,
            position,
            entries,
            lease: documents.staging.adopt(digests),
            staging: documents.staging.clone(),
            records,
            handled: Vec::new(),
            unstarted: Vec::new(),
            working: HashSet::new(),
            questions: Vec::new(),
            questions_changed: false,
            unknown: HashMap::new(),
            filed: filed.into(),
            wake,
            reported,
            error: None,
        };
        host.run(machine).await
    }
}

struct JournalHost {
    store: Store,
    id: Arc<str>,
    setup: Arc<Setup>,
    live: LiveHost,
    /// Set for a resumed run, because this process has not yet checked that its API keys are present.
    unchecked: Option<Arc<Config>>,
    listener: Listener,
    /// `None` while a write to the store is in progress and owns it.
    hold: Option<Hold>,
    /// Present in a resumed run.
    past: Option<Past>,
    /// True while the machine is replaying a stored answer. The events that it emits are already stored, so they are
    /// suppressed.
    is_quiet: bool,
    /// The most recent suppressed event.
    withheld: Option<Event>,
    has_left_its_course: bool,
    position: Position,
    /// The entries that the next write will store.
    entries: Lines,
    /// The documents that those entries name. Once they are stored, their bytes are no longer staged.
    lease: Lease,
    staging: Arc<Staging>,
    records: Arc<Mutex<Vec<Record>>>,
    handled: Vec<EffectKey>,
    /// Effects that the machine has requested. They start after the next write to the store.
    unstarted: Vec<(EffectKey, Request)>,
    /// The effects in progress, other than questions, deadlines and calls that wait for a provider's batch.
    working: HashSet<EffectKey>,
    questions: Vec<(EffectKey, Question)>,
    questions_changed: bool,
    /// The writes that a crash interrupted. They wait here until a person decides whether to retry them.
    unknown: HashMap<EffectKey, (Request, NonRepeatable)>,
    filed: VecDeque<PendingRequest>,
    /// Signals that an answer or a cancellation has been filed.
    wake: Arc<Notify>,
    /// Signals a new event, which may come from an effect that is still running.
    reported: Arc<Notify>,
    /// The first error. After an error nothing more is stored or shown, so the task can be resumed from its last stored
    /// state.
    error: Option<Error>,
}

impl JournalHost {
    async fn run(mut self, machine: Machine) -> Result<Ending> {
        let ending = drive(machine, &mut self).await;
        self.live.shut_down().await;
        self.error.take().map_or(Ok(()), Err)?;
        if let Some(past) = self.past.as_ref().filter(|_| self.is_quiet) {
            past.matcher.allow_early_end().map_err(|stop| past.refuse(stop))?;
            self.leave_course();
            self.withheld.take().into_iter().for_each(|last| self.live.emit(last));
        }
        if let Ending::Failed(Failure { blame: Some(blame), .. }) = &ending {
            self.entries.push(&Entry::Failed(Cow::Borrowed(blame)))?;
        }
        self.write(Some(&ending)).await?;
        if let Some(Hold::Held(claim)) = self.hold {
            claim.complete();
        }
        Ok(ending)
    }

    fn note(&mut self, entry: &Entry) {
        let noted = self.entries.push(entry);
        self.keep_error(noted);
    }

    fn keep_error<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.error.get_or_insert(error)).ok()
    }

    async fn deliver(&mut self) -> Result<Delivery> {
        if let Some(past) = &mut self.past {
            let stored = past.next();
            self.is_quiet = stored.is_some();
            if let Some(delivery) = stored {
                return Ok(delivery);
            }
            match past.matcher.allow_new_work() {
                Ok(()) => {}
                Err(ReplayError::Fails(failure)) => {
                    self.note(&Entry::Broken(Cow::Borrowed(&failure)));
                    return Ok(Delivery::Broken(failure));
                }
                Err(stop) => return Err(past.refuse(stop)),
            }
        }
        loop {
            if let Some(delivery) = self.take_filed() {
                return Ok(delivery);
            }
            self.write(None).await?;
            self.check_keys()?;
            for (key, request) in std::mem::take(&mut self.unstarted) {
                if !matches!(request, Request::Ask(_) | Request::Deadline(_)) && !self.live.is_batched(&request) {
                    self.working.insert(key.clone());
                }
                self.live.start(key, request);
            }
            let since = Instant::now();
            let delivery = tokio::select! {
                biased;
                () = self.wake.notified() => {
                    self.filed = self.store.read(|db| requests::filed(db, &self.id))?.into();
                    None
                }
                () = self.reported.notified() => None,
                delivery = self.live.next() => Some(delivery),
            };
            if !self.working.is_empty() {
                self.position.worked += since.elapsed();
            }
            if let Some(delivery) = delivery.and_then(|delivery| self.accept(delivery)) {
                return Ok(delivery);
            }
        }
    }

    /// Checks that the API keys for the pending model calls are set. A missing key is an error of the resume and not of
    /// the run, so that resuming from a shell without the key does not fail the task permanently.
    fn check_keys(&self) -> Result<()> {
        let Some(config) = &self.unchecked else { return Ok(()) };
        for (_, request) in &self.unstarted {
            if let Request::Model(request) = request
                && let Model { kind: ModelKind::Api, provider, id, .. } = &request.model
            {
                let endpoint = config.endpoint(provider).map_err(|failure| Error::Invalid(Box::new(failure)))?;
                if let Some(names) = endpoint.access.missing() {
                    let help = format!("set it, and go on with `halo task resume {}`", self.id);
                    return Err(Error::invalid(format!("`{id}` needs a key in {names}"), help));
                }
            }
        }
        Ok(())
    }

    fn recall_or_begin(&mut self, key: EffectKey, request: Request) -> Result<()> {
        let recalled = match &mut self.past {
            Some(past) => past.recall(&self.setup.program, &key, request)?,
            None => Recalled::New(request),
        };
        match recalled {
            Recalled::Answered => {}
            Recalled::Unanswered(request) => match NonRepeatable::of(&self.setup.program, &request) {
                // The write may or may not have happened, so ask a person instead of repeating it.
                Some(write) => {
                    let task = self.store.find(&self.id)?;
                    let write = write.after(&key, &self.store.read(|db| requests::answers(db, &task))?);
                    self.begin(key.clone(), Request::Ask(write.question()));
                    self.unknown.insert(key, (request, write));
                }
                None => self.begin(key, request),
            },
            Recalled::New(request) => {
                if self.is_quiet && self.past.as_ref().is_some_and(|past| past.matcher.is_in_doubt()) {
                    self.leave_course();
                }
                // An answer already filed under this key was meant for a different question, so discard it.
                if let Some(stale) = self.filed.iter().position(|filed| filed.key == key) {
                    self.handled.extend(self.filed.remove(stale).map(|filed| filed.key));
                }
                self.entries.push(&Entry::request(&key, &request)?)?;
                self.begin(key, request);
            }
        }
        Ok(())
    }

    fn leave_course(&mut self) {
        if !std::mem::replace(&mut self.has_left_its_course, true) {
            self.live.emit(Event::Notice { message: READ_DIFFERENTLY.into() });
        }
    }

    fn begin(&mut self, key: EffectKey, request: Request) {
        if let Request::Ask(question) = &request {
            self.questions.push((key.clone(), question.clone()));
            self.questions_changed = true;
        }
        self.unstarted.push((key, request));
    }

    fn question(&self, key: &EffectKey) -> Option<&Question> {
        self.questions.iter().find(|(asked, _)| asked == key).map(|(_, question)| question)
    }

    fn take_filed(&mut self) -> Option<Delivery> {
        while let Some(PendingRequest { key, answer }) = self.filed.pop_front() {
            let Some(answer) = answer else { return self.accept(Delivery::Cancelled) };
            self.handled.push(key.clone());
            if self.question(&key).is_some()
                && let Some(delivery) = self.accept(Delivery::Answer(key, Ok(Answer::Value(answer))))
            {
                return Some(delivery);
            }
        }
        None
    }

    /// Records a delivery in the journal, and returns what to pass on to the machine, if anything.
    fn accept(&mut self, delivery: Delivery) -> Option<Delivery> {
        match delivery {
            Delivery::Answer(key, response) => {
                let response = self.settle(&key, response)?;
                if let Ok(Answer::Value(value) | Answer::Masked(value)) = &response {
                    self.lease.digests.extend(digests(value));
                }
                self.note(&Entry::Answer(Cow::Borrowed(&key), Cow::Borrowed(&response)));
                return Some(Delivery::Answer(key, response));
            }
            Delivery::Paused(_) => return Some(Delivery::Paused(self.questions.clone())),
            Delivery::Cancelled => self.note(&Entry::Cancelled),
            Delivery::Broken(ref failure) => self.note(&Entry::Broken(Cow::Borrowed(failure))),
        }
        Some(delivery)
    }

    /// Returns the response to give the machine, or `None` if the effect is still open because the answer was unusable
    /// or asked to retry a write.
    fn settle(&mut self, key: &EffectKey, response: Response) -> Option<Response> {
        let (Some(question), Ok(Answer::Value(answer))) = (self.question(key).cloned(), &response) else {
            self.working.remove(key);
            return Some(response);
        };
        if let Err(failure) = check_answer(&question, answer) {
            self.emit(Event::Notice { message: format!("{}; the question stays open", failure.message) });
            return None;
        }
        let cut_short = self.unknown.remove(key);
        self.cancel(key);
        let Some((request, write)) = cut_short else { return Some(response) };
        self.emit(write.answered(key, answer));
        if wants_retry(answer) == Ok(true) {
            self.emit(write.repeated());
            self.begin(key.clone(), request);
            return None;
        }
        Some(Err(write.given_up()))
    }

    /// Stores everything gathered since the last write, and then passes the stored events to the listener.
    async fn write(&mut self, ending: Option<&Ending>) -> Result<()> {
        let records = std::mem::take(&mut *lock(&self.records));
        let questions_changed = std::mem::take(&mut self.questions_changed);
        if ending.is_none()
            && records.is_empty()
            && self.entries.is_empty()
            && self.handled.is_empty()
            && !questions_changed
        {
            return Ok(());
        }
        let mut events = Lines::default();
        records.iter().try_for_each(|record| events.push(record))?;
        self.position.parts += 1;
        self.position.last_seq += records.len() as u64;
        let result =
            ending.filter(|ending| !matches!(ending, Ending::Paused(_))).map(serde_json::to_string).transpose()?;
        let is_asking = !self.questions.is_empty() && result.is_none();
        // It is held here too, because a reader finds the stored bytes only after the commit.
        let lease = Arc::new(std::mem::replace(&mut self.lease, self.staging.adopt(Vec::new())));
        let progress = Progress {
            part: Part { position: self.position, entries: std::mem::take(&mut self.entries), events },
            records,
            lease: lease.clone(),
            questions: is_asking.then(|| serde_json::to_string(&self.questions)).transpose()?,
            handled: std::mem::take(&mut self.handled),
            ending: ending.map(|ending| (ending.status(), result)),
        };
        // Sync to disk before starting a write effect. If a power failure lost the record of intent, a resumed run
        // would repeat the write without asking.
        let synced =
            self.unstarted.iter().any(|(_, request)| NonRepeatable::of(&self.setup.program, request).is_some());
        let hold =
            self.hold.take().ok_or_else(|| Error::Storage("an earlier write of this run was given up".into()))?;
        let setup = self.setup.clone();
        let stored = self.store.hub().send(synced, move |transaction| progress.store(transaction, hold, &setup));
        let (claim, records) = stored.await?;
        self.hold = Some(Hold::Held(claim));
        records.iter().for_each(|record| (self.listener)(record));
        Ok(())
    }
}

impl Host for JournalHost {
    fn start(&mut self, key: EffectKey, request: Request) {
        let begun = self.recall_or_begin(key, request);
        self.keep_error(begun);
    }

    fn cancel(&mut self, key: &EffectKey) {
        self.questions_changed |= self.question(key).is_some();
        self.questions.retain(|(asked, _)| asked != key);
        self.unstarted.retain(|(waiting, _)| waiting != key);
        self.working.remove(key);
        self.unknown.remove(key);
        self.live.cancel(key);
    }

    fn emit(&mut self, event: Event) {
        if let Some(past) = &mut self.past {
            past.matcher.observe(&event);
        }
        if self.is_quiet { self.withheld = Some(event) } else { self.live.emit(event) }
    }

    fn mark(&mut self, step: EffectKey, mark: StepMark) {
        match mark {
            StepMark::Ended(_) | StepMark::Cancelled if self.is_quiet => self.live.forget_step(&step),
            mark => self.live.mark(step, mark),
        }
    }

    fn set_budget(&mut self, left: f64) {
        self.live.set_budget(left);
    }

    async fn next(&mut self) -> Delivery {
        if self.error.is_some() {
            return Delivery::Cancelled;
        }
        let delivery = self.deliver().await;
        self.keep_error(delivery).unwrap_or(Delivery::Cancelled)
    }
}
