//! The journal as a host around the live one. Nothing is started, shown or returned until all
//! that led to it is stored. A resumed run is first fed its past, with its events kept quiet.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use halo_check::ir::ModelKind;
use tokio::sync::Notify;

use super::journal::{Entry, Lines, Part, Position};
use super::replay::Past;
use super::requests::{self, Filed, check_answer};
use super::run::{Hold, Progress};
use super::writer::lock;
use super::{Error, Result, Session, Setup, Store, Write, wants_retry};
use crate::config::Config;
use crate::effect::{Answer, EffectKey, Model, Question, Request, Response};
use crate::event::{Event, Listener, Record, Stream};
use crate::host::{Delivery, Host, LiveHost, RunContext, drive};
use crate::machine::Machine;
use crate::plan::Ending;
use crate::value::Value;

pub(super) struct JournalHost<'a> {
    store: &'a Store,
    id: &'a str,
    setup: Arc<Setup>,
    live: LiveHost,
    /// Present in a resumed run, whose keys nothing has checked in this process.
    unchecked: Option<Arc<Config>>,
    listener: Listener,
    /// `None` while a write has it.
    hold: Option<Hold>,
    /// Present until the machine has caught up with the journal.
    past: Option<Past>,
    position: Position,
    /// What the next write stores.
    entries: Lines,
    records: Arc<Mutex<Vec<Record>>>,
    handled: Vec<EffectKey>,
    /// Asked for, and waiting for that write.
    unstarted: Vec<(EffectKey, Request)>,
    /// Started, and neither a question nor a deadline.
    working: HashSet<EffectKey>,
    questions: Vec<(EffectKey, Question)>,
    questions_changed: bool,
    /// The writes that a crash cut short, while a person decides about them.
    unknown: HashMap<EffectKey, (Request, Write)>,
    filed: VecDeque<Filed>,
    /// Signals a filed request.
    wake: Arc<Notify>,
    /// Signals an event, which may come from inside an effect.
    reported: Arc<Notify>,
    /// After one, nothing more is stored or shown, so the task can be resumed as it was.
    error: Option<Error>,
}

impl<'a> JournalHost<'a> {
    pub fn new(
        store: &'a Store,
        id: &'a str,
        setup: Arc<Setup>,
        session: Session,
        hold: Hold,
        wake: Arc<Notify>,
        position: Position,
    ) -> Self {
        let Session { services, asker, cancellation, listener } = session;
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
        let stream = Stream::new(id, position.last_seq, Arc::new(gather));
        let unchecked = (position.last_seq > 0).then(|| services.config.clone());
        let context = RunContext { services, program: setup.program.clone(), models: setup.models.clone(), stream };
        Self {
            store,
            id,
            setup,
            live: LiveHost::new(context, asker, cancellation),
            unchecked,
            listener,
            hold: Some(hold),
            past: None,
            position,
            entries: Lines::default(),
            records,
            handled: Vec::new(),
            unstarted: Vec::new(),
            working: HashSet::new(),
            questions: Vec::new(),
            questions_changed: false,
            unknown: HashMap::new(),
            filed: VecDeque::new(),
            wake,
            reported,
            error: None,
        }
    }

    pub fn after(self, past: Past, filed: Vec<Filed>) -> Self {
        Self { past: Some(past).filter(Past::has_begun), filed: filed.into(), ..self }
    }

    pub async fn run(mut self, args: Value) -> Result<Ending> {
        let ending = drive(Machine::new(self.setup.program.clone(), self.setup.plan(args)), &mut self).await;
        self.live.shut_down().await;
        if let Some(error) =
            self.error.take().or_else(|| Some(self.past.as_ref()?.diverged("the run ends earlier now")))
        {
            return Err(error);
        }
        self.write(Some(&ending)).await?;
        if let Some(Hold::Held(claim)) = self.hold {
            claim.complete();
        }
        Ok(ending)
    }

    pub fn note(&mut self, entry: &Entry) {
        let noted = self.entries.push(entry);
        self.keep_error(noted);
    }

    fn keep_error<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.error.get_or_insert(error)).ok()
    }

    async fn deliver(&mut self) -> Result<Delivery> {
        if let Some(past) = &mut self.past {
            if let Some(delivery) = past.next()? {
                if let Delivery::Answer(key, _) = &delivery {
                    self.cancel(key);
                }
                return Ok(delivery);
            }
            self.past = None;
            self.hold_back_writes();
        }
        loop {
            if let Some(delivery) = self.take_filed() {
                return Ok(delivery);
            }
            self.write(None).await?;
            self.check_keys()?;
            for (key, request) in std::mem::take(&mut self.unstarted) {
                if !matches!(request, Request::Ask(_) | Request::Deadline(_)) {
                    self.working.insert(key.clone());
                }
                self.live.start(key, request);
            }
            let since = Instant::now();
            let delivery = tokio::select! {
                biased;
                () = self.wake.notified() => {
                    self.filed = self.store.read(|db| requests::filed(db, self.id))?.into();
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

    /// Resuming from a shell that lacks a key must not fail the task for good.
    fn check_keys(&self) -> Result<()> {
        let Some(config) = &self.unchecked else { return Ok(()) };
        for (_, request) in &self.unstarted {
            if let Request::Model(request) = request
                && let Model { kind: ModelKind::Api, provider, id, .. } = &request.model
            {
                let endpoint = config.endpoint(provider).map_err(|failure| Error::Invalid(Box::new(failure)))?;
                if endpoint.lacks_key() {
                    let help = format!("set it, and go on with `halo task resume {}`", self.id);
                    return Err(Error::invalid(format!("`{id}` needs a key in {}", endpoint.key_names()), help));
                }
            }
        }
        Ok(())
    }

    /// An unanswered write may or may not have taken place, so a question takes its place.
    fn hold_back_writes(&mut self) {
        for (key, request) in std::mem::take(&mut self.unstarted) {
            let Some(write) = Write::of(&self.setup.program, &request) else {
                self.unstarted.push((key, request));
                continue;
            };
            self.begin(key.clone(), Request::Ask(write.question()));
            self.unknown.insert(key, (request, write));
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
        while let Some(Filed { key, answer }) = self.filed.pop_front() {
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

    /// Notes what has happened, and gives what the machine is to hear of it.
    fn accept(&mut self, delivery: Delivery) -> Option<Delivery> {
        match delivery {
            Delivery::Answer(key, response) => {
                let response = self.settle(&key, response)?;
                self.note(&Entry::Answer(Cow::Borrowed(&key), Cow::Borrowed(&response)));
                return Some(Delivery::Answer(key, response));
            }
            Delivery::Paused(_) => return Some(Delivery::Paused(self.questions.clone())),
            Delivery::Cancelled => self.note(&Entry::Cancelled),
            Delivery::Broken(ref failure) => self.note(&Entry::Broken(Cow::Borrowed(failure))),
        }
        Some(delivery)
    }

    /// `None` if the effect is still open: its answer was unusable, or was to run a write again.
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
        if wants_retry(answer) == Ok(true) {
            self.emit(write.repeated());
            self.begin(key.clone(), request);
            return None;
        }
        Some(Err(write.given_up()))
    }

    /// Stores all that has gathered, and then shows its events.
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
        let progress = Progress {
            part: Part { position: self.position, entries: std::mem::take(&mut self.entries), events },
            records,
            questions: is_asking.then(|| serde_json::to_string(&self.questions)).transpose()?,
            handled: std::mem::take(&mut self.handled),
            ending: ending.map(|ending| (ending.status(), result)),
        };
        // Were the intent lost with the power, the write would be repeated without a question.
        let synced = self.unstarted.iter().any(|(_, request)| Write::of(&self.setup.program, request).is_some());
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

impl Host for JournalHost<'_> {
    fn start(&mut self, key: EffectKey, request: Request) {
        let request = match &mut self.past {
            Some(past) => past.recognise(&key, request),
            None => Entry::request(&key, &request).and_then(|entry| self.entries.push(&entry)).map(|()| request),
        };
        if let Some(request) = self.keep_error(request) {
            self.begin(key, request);
        }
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
        if self.past.is_none() {
            self.live.emit(event);
        }
    }

    async fn next(&mut self) -> Delivery {
        if self.error.is_some() {
            return Delivery::Cancelled;
        }
        let delivery = self.deliver().await;
        self.keep_error(delivery).unwrap_or(Delivery::Cancelled)
    }
}
