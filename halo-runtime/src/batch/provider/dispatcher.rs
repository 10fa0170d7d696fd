//! Gathers the rows' requests, decides when to submit which, and hands each row its outcome.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use futures::future::LocalBoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::Instant;

use super::Door;
use super::records::{Submission, Submitted};
use super::submission::{Courier, Ending, describe, stop};
use crate::config::{Config, Tokens};
use crate::mutex::lock;
use crate::providers::batch::{BatchError, Line, Outcome, PRICE_FACTOR, Route, WaitingCall};
use crate::store::Result;

/// How long nothing has to happen before the rows count as all waiting.
const QUIET: Duration = Duration::from_millis(200);
/// How long a request waits for rows that are still at work, with slow tools or documents, before it is submitted anyway.
const LINGER: Duration = Duration::from_secs(600);
/// The length that a reply is taken to have, if its call has no `max_tokens` and has had no reply yet.
const UNKNOWN_REPLY_TOKENS: u64 = 4096;

/// A submission that has not ended, and the calls that wait for it, each with its position there.
struct Flight {
    route: Route,
    /// The submission's id, if an earlier run made it.
    resumes: Option<i64>,
    calls: Vec<(usize, WaitingCall)>,
}

pub(super) struct Dispatcher<'a> {
    courier: &'a Courier<'a>,
    door: &'a Door,
    config: &'a Config,
    /// The submissions of earlier runs that no call has asked for yet, by their ids.
    unopened: HashMap<i64, Submission>,
    queues: BTreeMap<Route, VecDeque<Line>>,
    /// Since when lines have been queued and no submission has been considered.
    unconsidered_since: Option<Instant>,
    flights: HashMap<usize, Flight>,
    flight_count: usize,
    under_way: FuturesUnordered<LocalBoxFuture<'a, (usize, Result<Ending>)>>,
    /// By the ids of ended submissions, the outcomes that no call has taken.
    outcomes: HashMap<i64, HashMap<usize, Outcome>>,
    /// The most requests that a route may have under way, once its provider has refused more.
    allowances: BTreeMap<Route, usize>,
    /// The estimated cost of calls that were cancelled after they were submitted. No row counts it.
    abandoned: f64,
}

impl<'a> Dispatcher<'a> {
    pub fn new(courier: &'a Courier<'a>, door: &'a Door, config: &'a Config) -> Result<Self> {
        Ok(Self {
            courier,
            door,
            config,
            unopened: courier.records.all()?.into_iter().map(|record| (record.id, record)).collect(),
            queues: BTreeMap::new(),
            unconsidered_since: None,
            flights: HashMap::new(),
            flight_count: 0,
            under_way: FuturesUnordered::new(),
            outcomes: HashMap::new(),
            allowances: BTreeMap::new(),
            abandoned: 0.0,
        })
    }

    /// Returns only when the budget allows nothing more, or a provider cannot be used.
    pub async fn run(&mut self, mut lines: UnboundedReceiver<Line>) -> Result<()> {
        loop {
            tokio::select! {
                biased;
                Some(line) = lines.recv() => self.receive(line)?,
                Some((flight, ending)) = self.under_way.next() => self.land(flight, ending?)?,
                () = tokio::time::sleep(QUIET) => {
                    // What has been spent is known only while no row is at work.
                    let is_idle = self.door.desk.is_idle();
                    let is_due = |since: Instant| is_idle || self.door.budget.is_none() && since.elapsed() > LINGER;
                    if self.unconsidered_since.is_some_and(is_due) {
                        self.unconsidered_since = None;
                        self.dispatch()?;
                    }
                    if is_idle && self.flights.is_empty() && self.is_out_of_budget() {
                        return Ok(());
                    }
                }
            }
        }
    }

    /// The submissions all of whose outcomes the rows have been given.
    pub fn collected(&self) -> Result<Vec<Submission>> {
        let all = self.courier.records.all()?.into_iter();
        Ok(all.filter(|submission| self.outcomes.get(&submission.id).is_some_and(HashMap::is_empty)).collect())
    }

    /// Call it with nothing under way, when only the budget can have kept a line back.
    fn is_out_of_budget(&self) -> bool {
        let next = self.queues.values().flatten().next().filter(|_| self.door.budget.is_some());
        if let Some(line) = next {
            let estimate = self.estimate(&line.call);
            (self.courier.note)(&format!("the next request may cost ${estimate:.6}, and --max-spend leaves less"));
        }
        next.is_some() || self.door.is_shut.get()
    }

    fn receive(&mut self, line: Line) -> Result<()> {
        let earlier = line.call.names.iter().find_map(|name| self.courier.records.find(*name).transpose());
        let unsent = match earlier.transpose()? {
            Some(earlier) => self.rejoin(line, earlier),
            None => Some(line),
        };
        if let Some(line) = unsent {
            self.unconsidered_since.get_or_insert_with(Instant::now);
            self.queues.entry(line.route.clone()).or_default().push_back(line);
        }
        Ok(())
    }

    /// Has a call wait for what an earlier run submitted for it. Gives the line back if that outcome has been used.
    fn rejoin(&mut self, line: Line, Submitted { submission, position, quirks }: Submitted) -> Option<Line> {
        let flight = self.flights.values_mut().find(|flight| flight.resumes == Some(submission));
        let ended = self.outcomes.get_mut(&submission).filter(|left| left.contains_key(&position));
        if flight.is_none() && ended.is_none() && !self.unopened.contains_key(&submission) {
            return Some(line);
        }
        let Line { route, call, .. } = line;
        if quirks != call.quirks {
            call.answer.send(Outcome::Again(quirks)).ok();
        } else if let Some(outcome) = ended.and_then(|left| left.remove(&position)) {
            call.answer.send(outcome).ok();
        } else if let Some(flight) = flight {
            flight.calls.push((position, call));
        } else if let Some(record) = self.unopened.remove(&submission) {
            let flight = Flight { route, resumes: Some(submission), calls: vec![(position, call)] };
            self.launch(flight, self.courier.resume(record).boxed_local());
        }
        None
    }

    fn launch(&mut self, flight: Flight, journey: LocalBoxFuture<'a, Result<Ending>>) {
        self.flight_count += 1;
        let number = self.flight_count;
        self.flights.insert(number, flight);
        self.under_way.push(journey.map(move |ending| (number, ending)).boxed_local());
    }

    /// Submits as much of the queues as the budget and the providers allow.
    fn dispatch(&mut self) -> Result<()> {
        let mut left = self.door.budget.as_ref().map(|budget| {
            let waiting = self.flights.values().flat_map(|flight| &flight.calls);
            budget.cap - (budget.spent)() - self.abandoned - waiting.map(|(_, call)| self.estimate(call)).sum::<f64>()
        });
        for (route, mut queue) in std::mem::take(&mut self.queues) {
            let api = self.courier.api(&route.provider)?;
            queue.retain(|line| !line.call.answer.is_closed());
            while !queue.is_empty() {
                let capacity = api.capacity(queue.iter().map(|line| line.body.as_str()));
                if capacity == 0 {
                    queue.pop_front().into_iter().for_each(|line| refuse(line.call, "no batch can hold this request"));
                    continue;
                }
                let room =
                    self.allowances.get(&route).map_or(usize::MAX, |most| most.saturating_sub(self.load(&route)));
                let is_affordable = |line: &&Line| {
                    let after = left.map(|left| left - self.estimate(&line.call));
                    let fits = after.is_none_or(|after| after >= 0.0);
                    left = if fits { after } else { left };
                    fits
                };
                let count = queue.iter().take(capacity.min(room)).take_while(is_affordable).count();
                if count == 0 {
                    break;
                }
                let (bodies, calls): (Vec<_>, Vec<_>) = queue.drain(..count).map(|line| (line.body, line.call)).unzip();
                let names = calls.iter().map(|call| (call.names.clone(), call.quirks.clone())).collect();
                let flight = Flight { route: route.clone(), resumes: None, calls: (0..).zip(calls).collect() };
                self.launch(flight, self.courier.submit(route.clone(), names, bodies).boxed_local());
            }
            self.queues.insert(route, queue);
        }
        Ok(())
    }

    /// How many requests of a route are under way.
    fn load(&self, route: &Route) -> usize {
        self.flights.values().filter(|flight| flight.route == *route).map(|flight| flight.calls.len()).sum()
    }

    fn estimate(&self, call: &WaitingCall) -> f64 {
        let longest = || lock(&self.door.desk.longest_replies).get(&call.site).copied();
        let output = call.max_tokens.map(u64::from).or_else(longest).unwrap_or(UNKNOWN_REPLY_TOKENS);
        let tokens = Tokens { input: call.input_tokens, output, ..Tokens::default() };
        self.config.cost(&call.model, tokens).unwrap_or(0.0) * PRICE_FACTOR
    }

    fn land(&mut self, flight: usize, ending: Ending) -> Result<()> {
        let Some(Flight { route, mut calls, .. }) = self.flights.remove(&flight) else { return Ok(()) };
        // What the budget or an allowance has kept back may go now.
        self.unconsidered_since.get_or_insert_with(Instant::now);
        match ending {
            Ending::Results(submission, outcomes) => {
                let mut left: HashMap<_, _> = (0..).zip(outcomes).collect();
                for (position, call) in calls {
                    if call.answer.is_closed() {
                        self.abandoned += self.estimate(&call);
                    }
                    call.answer.send(left.remove(&position).unwrap_or(Outcome::Again(call.quirks))).ok();
                }
                left.shrink_to_fit();
                self.outcomes.insert(submission, left);
                return Ok(());
            }
            Ending::NotRun(None | Some(BatchError::Busy(_))) => {}
            Ending::NotRun(Some(BatchError::TooLarge(why))) if calls.len() == 1 => {
                calls.drain(..).for_each(|(_, call)| refuse(call, &why));
            }
            Ending::NotRun(Some(error @ (BatchError::TooLarge(_) | BatchError::QueueFull(_))))
                if calls.len() + self.load(&route) > 1 =>
            {
                let most = self.load(&route) + calls.len() / 2;
                let why = describe(&route.provider, &error);
                (self.courier.note)(&format!("{why}; going on with {most} at a time"));
                self.allowances.insert(route, most);
            }
            Ending::NotRun(Some(error)) => return Err(stop(&route.provider, &error)),
        }
        for (_, call) in calls {
            call.answer.send(Outcome::Again(call.quirks)).ok();
        }
        Ok(())
    }
}

/// Fails a call whose request is too large.
fn refuse(call: WaitingCall, why: &str) {
    call.answer.send(Outcome::Rejected { status: Some(413), body: why.into() }).ok();
}
