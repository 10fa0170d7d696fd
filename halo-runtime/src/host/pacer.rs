//! Delays paid calls, so that concurrent calls overshoot a spending cap by only about the cost of one call.
//!
//! A call's cost is known only when it ends. Until then it is estimated as the highest cost seen at the same call site
//! and model, or more if its prompt is longer. The host does this rather than the machine, so that a cap does not
//! affect the order of the requests in a journal.

use std::collections::{BTreeMap, VecDeque};

use halo_check::ir::CallId;
use halo_core::effect::{Answer, EffectKey, Message, Request, Response};

/// An agent call in the program, and a model that answers it. Embeddings belong to no agent call.
type Source = (Option<CallId>, String);

#[derive(Default)]
struct Costs {
    /// The number of finished calls whose cost is known.
    known: usize,
    dearest: f64,
    dearest_per_byte: f64,
    running: usize,
    running_bytes: usize,
}

impl Costs {
    fn reserved(&self) -> f64 {
        match (self.running, self.known) {
            (0, _) => 0.0,
            (_, 0) => f64::INFINITY,
            _ => (self.dearest * self.running as f64).max(self.dearest_per_byte * self.running_bytes as f64),
        }
    }

    /// Whether another call may start. One cheap call says little about the next hundred, so the number allowed in
    /// flight grows with the number of known costs.
    fn has_room(&self) -> bool {
        self.running <= self.known
    }
}

struct Paid {
    source: Source,
    prompt_bytes: usize,
}

impl Paid {
    fn of(request: &Request) -> Option<Self> {
        let (call, model, prompt_bytes) = match request {
            Request::Model(request) => (Some(request.call), &request.model, request.messages.iter().map(bytes).sum()),
            Request::Driver(request) => (Some(request.call), &request.model, request.prompt.len()),
            Request::Tool(request) => (None, request.paid_encoder()?, request.args.to_text().len()),
            _ => return None,
        };
        (!model.kind.is_in_process()).then(|| Self { source: (call, model.id.clone()), prompt_bytes })
    }
}

fn bytes(message: &Message) -> usize {
    match message {
        Message::User(text) => text.len(),
        Message::Assistant(turn) => turn.text.len() + turn.calls.iter().map(|call| call.arguments.len()).sum::<usize>(),
        Message::ToolResults(results) => results.iter().map(|result| result.content.len()).sum(),
    }
}

/// What a call has cost, or `None` if nothing was paid for.
pub(crate) fn cost_of(response: &Response) -> Option<f64> {
    match response {
        // A reused reply says nothing about what the next paid call costs.
        Ok(Answer::Model(reply)) if reply.reused.is_some() => None,
        Ok(Answer::Model(reply)) => Some(reply.usage.cost.unwrap_or(0.0)),
        Ok(Answer::Driver(report)) => Some(report.usage.cost.unwrap_or(0.0)),
        Ok(Answer::Billed { usage, .. }) => Some(usage.cost.unwrap_or(0.0)),
        Ok(_) => None,
        // A call that failed at no cost says nothing about what a successful call costs.
        Err(fault) => fault.usage.cost.filter(|cost| *cost > 0.0),
    }
}

pub(crate) enum Release {
    Start(EffectKey, Request),
    /// The cap was reached while the call waited. It is to be answered with [`Answer::OverBudget`].
    Refuse(EffectKey),
}

#[derive(Default)]
pub(crate) struct Pacer {
    /// The remaining budget in US dollars. `None` in a run with no cap.
    left: Option<f64>,
    /// The keys of `held`, in arrival order. A key that is no longer in `held` has been cancelled.
    queue: VecDeque<EffectKey>,
    held: BTreeMap<EffectKey, (Paid, Request)>,
    running: BTreeMap<EffectKey, Paid>,
    costs: BTreeMap<Source, Costs>,
}

impl Pacer {
    pub fn set_budget(&mut self, left: f64) {
        self.left = Some(left);
    }

    /// Holds a paid call until [`Pacer::release`] returns it. Any other request, and every request in a run with no
    /// cap, is returned immediately.
    pub fn hold(&mut self, key: &EffectKey, request: Request) -> Option<Request> {
        let Some(paid) = self.left.and_then(|_| Paid::of(&request)) else { return Some(request) };
        self.queue.push_back(key.clone());
        self.held.insert(key.clone(), (paid, request));
        None
    }

    /// Returns the next held call that can be started or refused. If calls are held and none is running, this always
    /// returns one, so the run cannot stall.
    pub fn release(&mut self) -> Option<Release> {
        while self.queue.pop_front_if(|key| !self.held.contains_key(key)).is_some() {}
        let (left, (next, _)) = (self.left?, self.held.get(self.queue.front()?)?);
        let is_affordable = self.costs.values().map(Costs::reserved).sum::<f64>() < left
            && self.costs.get(&next.source).is_none_or(Costs::has_room);
        // Wait for the running calls before refusing, because a refusal ends the run and their cost would go
        // unrecorded.
        if !is_affordable && !self.running.is_empty() {
            return None;
        }
        let (key, (paid, mut request)) = self.held.remove_entry(&self.queue.pop_front()?)?;
        if !is_affordable {
            return Some(Release::Refuse(key));
        }
        if let Request::Driver(request) = &mut request {
            request.budget = Some(request.budget.map_or(left, |budget| budget.min(left)));
        }
        let costs = self.costs.entry(paid.source.clone()).or_default();
        costs.running += 1;
        costs.running_bytes += paid.prompt_bytes;
        self.running.insert(key.clone(), paid);
        Some(Release::Start(key, request))
    }

    pub fn answered(&mut self, key: &EffectKey, response: &Response) {
        self.end(key, cost_of(response));
    }

    /// What a running call is expected to cost. It is at least what `price` gives for its prompt's size in bytes.
    pub fn estimate(&self, key: &EffectKey, price: impl FnOnce(usize) -> Option<f64>) -> Option<f64> {
        let Paid { source, prompt_bytes } = self.running.get(key)?;
        Some(self.costs.get(source)?.dearest.max(price(*prompt_bytes).unwrap_or(0.0)))
    }

    pub fn cancel(&mut self, key: &EffectKey) {
        self.held.remove(key);
        self.end(key, None);
    }

    fn end(&mut self, key: &EffectKey, cost: Option<f64>) {
        let Some(Paid { source, prompt_bytes }) = self.running.remove(key) else { return };
        let costs = self.costs.entry(source).or_default();
        costs.running -= 1;
        costs.running_bytes -= prompt_bytes;
        if let Some(cost) = cost {
            costs.known += 1;
            costs.dearest = costs.dearest.max(cost);
            costs.dearest_per_byte = costs.dearest_per_byte.max(cost / prompt_bytes.max(1) as f64);
        }
    }
}
