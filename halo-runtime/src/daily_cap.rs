//! A cap on what all the runs of a store may spend in a day.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use halo_core::effect::{EffectError, EffectKey, Model, Request, Response};
use halo_core::{ErrorKind, Failure};
use tokio::sync::oneshot;

use crate::config::Tokens;
use crate::host::Next;
use crate::host::pacer::{Pacer, Release, cost_of};
use crate::job::Job;
use crate::mutex::lock;
use crate::providers::estimate_tokens;
use crate::runtime::Runtime;
use crate::store::{Result, Sql, Store, now};

const DAY_MILLISECONDS: i64 = 86_400_000;

/// A limit in US dollars on the paid calls of a day, from midnight UTC. The day's total is kept in the store, so it
/// survives a restart. Clones pace their calls together.
#[derive(Clone)]
pub struct DailyCap {
    dollars: f64,
    store: Store,
    calls: Arc<Mutex<Calls>>,
}

#[derive(Default)]
struct Calls {
    pacer: Pacer,
    /// The calls that the pacer holds. Each is given back its request, or refused.
    held: HashMap<EffectKey, oneshot::Sender<Result<Request, Failure>>>,
    count: u64,
}

/// A call's place with the pacer, until it is dropped.
struct Place<'a> {
    cap: &'a DailyCap,
    key: EffectKey,
    /// The call's estimated cost, while the provider may be working on it.
    owed: Option<f64>,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        // A provider charges for a cancelled call too, and never says how much.
        drop(self.owed.map(|estimate| self.cap.add(estimate)));
        let mut calls = lock(&self.cap.calls);
        calls.held.remove(&self.key);
        calls.pacer.cancel(&self.key);
        self.cap.release(&mut calls);
    }
}

impl Runtime {
    /// Fails each paid call with a `PolicyViolation` once the cap is reached, and each call of a model with no price.
    #[must_use]
    pub fn with_daily_cap(self, cap: DailyCap) -> Self {
        self.with_cache(move |request, next| cap.clone().pass(request, next))
    }
}

impl DailyCap {
    pub fn new(store: Store, dollars: f64) -> Self {
        Self { dollars, store, calls: Arc::default() }
    }

    pub fn dollars(&self) -> f64 {
        self.dollars
    }

    pub fn spent_today(&self) -> Result<f64> {
        let sql = "SELECT cost FROM daily_spend WHERE day = ?";
        Ok(self.store.read(|db| db.one(sql, [now() / DAY_MILLISECONDS], |row| Ok(row.get(0)?)))?.unwrap_or(0.0))
    }

    pub fn time_to_reset() -> Duration {
        Duration::from_millis((DAY_MILLISECONDS - now() % DAY_MILLISECONDS).unsigned_abs())
    }

    /// Refuses a job that can call a model with no known price.
    pub fn check_prices(job: &Job) -> Result<(), Failure> {
        job.models_and_encoders().try_for_each(check_price)
    }

    /// Why this job should not start now, if it can call a paid model and the cap has been reached.
    pub fn refusal(&self, job: &Job) -> Result<Option<Failure>> {
        let is_paid = job.models_and_encoders().any(|model| !model.kind.is_in_process());
        Ok((is_paid && self.spent_today()? >= self.dollars).then(|| self.reached()))
    }

    fn reached(&self) -> Failure {
        let message = format!("today's spending has reached the daily cap of ${}", self.dollars);
        Failure::new(ErrorKind::PolicyViolation, message).with_help("the next day starts at midnight UTC")
    }

    fn add(&self, cost: f64) -> impl Future<Output = Result<usize>> + use<> {
        let sql = "INSERT INTO daily_spend VALUES (?1, ?2) ON CONFLICT DO UPDATE SET cost = cost + ?2";
        self.store
            .hub()
            .write(move |transaction| transaction.db.change(sql, (transaction.now / DAY_MILLISECONDS, cost)))
    }

    async fn pass(self, request: Request, next: Next) -> Response {
        let model = match &request {
            Request::Model(call) => &call.model,
            Request::Driver(call) => &call.model,
            Request::Tool(call) if let Some(encoder) = call.paid_encoder() => encoder,
            _ => return next.run(request).await,
        };
        check_price(model).map_err(EffectError::fatal)?;
        // A CLI agent's own call has been let through, with what is left as its budget, and is waiting for this one.
        if model.kind.is_in_process() || next.context().is_bridged {
            return next.run(request).await;
        }
        let (model, config) = (model.clone(), &next.context().services.config);
        let price = |bytes| config.cost(&model, Tokens { input: estimate_tokens(bytes), ..Tokens::default() });
        let (mut place, turn) = self.hold(request);
        let request = turn.await.unwrap_or_else(|_| Err(self.reached())).map_err(EffectError::fatal)?;
        place.owed = lock(&self.calls).pacer.estimate(&place.key, price);
        let response = next.run(request).await;
        place.owed = None;
        if let Some(cost) = cost_of(&response) {
            // The reply is paid for, so it is passed on. A store that cannot be written fails the run's next write.
            self.add(cost).await.ok();
        }
        lock(&self.calls).pacer.answered(&place.key, &response);
        response
    }

    fn hold(&self, request: Request) -> (Place<'_>, oneshot::Receiver<Result<Request, Failure>>) {
        let (sender, turn) = oneshot::channel();
        let mut calls = lock(&self.calls);
        calls.count += 1;
        let key = EffectKey(calls.count.to_string());
        calls.pacer.set_budget(self.dollars);
        calls.pacer.hold(&key, request);
        calls.held.insert(key.clone(), sender);
        self.release(&mut calls);
        (Place { cap: self, key, owed: None }, turn)
    }

    /// Starts or refuses the calls that need not wait any longer.
    fn release(&self, calls: &mut Calls) {
        if calls.held.is_empty() {
            return;
        }
        let spent = self.spent_today();
        calls.pacer.set_budget(spent.as_ref().map_or(0.0, |spent| self.dollars - spent));
        while let Some(release) = calls.pacer.release() {
            let (key, outcome) = match release {
                Release::Start(key, request) => (key, Ok(request)),
                Release::Refuse(key) => (key, Err(spent.clone().map_or_else(Failure::from, |_| self.reached()))),
            };
            calls.held.remove(&key).map(|held| held.send(outcome));
        }
    }
}

fn check_price(model: &Model) -> Result<(), Failure> {
    crate::job::check_price(model, "the daily cap")
}
