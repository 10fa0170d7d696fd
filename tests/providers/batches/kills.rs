//! Halo is killed at each of its requests to a batch API, both before and after the provider has acted on it.

use std::process::Child;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::*;

/// A service that kills the process in the slot at the first request that `is_fatal` picks.
fn deadly(
    is_fatal: impl Fn(&Request) -> bool + Send + Sync + 'static,
    is_served: bool,
    judge: fn(&Value) -> Fate,
) -> (Service, Arc<Mutex<Option<Child>>>) {
    let slot = Arc::<Mutex<Option<Child>>>::default();
    let victim = slot.clone();
    let front = move |sent: &Request, serve: &dyn Fn() -> Reply| {
        let mut victim = victim.lock().unwrap();
        let Some(mut child) = victim.take_if(|_| is_fatal(sent)) else { return serve() };
        drop(is_served.then(serve));
        child.kill().unwrap();
        child.wait().unwrap();
        Reply::Raw(Box::new(|_| Ok(())))
    };
    (Service::behind(front, judge), slot)
}

/// Runs the batch, and says whether it was killed before it could end.
fn is_killed(sandbox: &Sandbox, slot: &Mutex<Option<Child>>, flags: &[&str]) -> bool {
    let mut victim = slot.lock().unwrap();
    *victim = Some(sandbox.command(&command(flags)).spawn().unwrap());
    drop(victim);
    eventually("the kill or the end", || {
        slot.lock().unwrap().as_mut().is_none_or(|child| child.try_wait().unwrap().is_some()).then_some(())
    });
    slot.lock().unwrap().take().is_none()
}

fn creates(sent: &Request) -> bool {
    sent.method == "POST" && sent.path.ends_with("/batches")
}

fn kill_at_each_request(api: Api, is_served: bool) {
    let survives = |point: &usize| {
        let (point, count) = (*point, AtomicUsize::new(0));
        let (service, slot) = deadly(move |_| count.fetch_add(1, Ordering::SeqCst) == point, is_served, extend);
        let sandbox = rows(api, TWICE, &service, 3);
        let was_killed = is_killed(&sandbox, &slot, &[]);
        run(&sandbox, &[]).exits(0);
        assert_eq!((results(&sandbox), service.sizes()), (extended(3, "xx"), vec![3, 3]), "at request {point}");
        assert!(service.is_clean() && (spent(&sandbox) - 6.0 * CALL_COST).abs() < 1e-9, "at request {point}");
        was_killed
    };
    assert!((0..).take_while(survives).count() >= 15);
}

#[test]
fn before_openai_acts() {
    kill_at_each_request(Api::Chat, false);
}

#[test]
fn after_openai_has_acted() {
    kill_at_each_request(Api::Chat, true);
}

#[test]
fn before_anthropic_acts() {
    kill_at_each_request(Api::Anthropic, false);
}

#[test]
fn after_anthropic_has_acted() {
    kill_at_each_request(Api::Anthropic, true);
}

#[test]
fn a_batch_with_no_recorded_id_is_told_from_others_of_the_same_size() {
    for (api, is_served) in VENDORS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let (service, slot) = deadly(creates, is_served, extend);
        let sandbox = rows(api, ONCE, &service, 2);
        assert!(is_killed(&sandbox, &slot, &[]));
        // Three other users of the account submit a batch each, and are killed too.
        for _ in 0..3 {
            let other = rows(api, ONCE, &service, 0).file("rows.csv", "word\nw8\nw9\n");
            let before = service.sizes().len();
            service.account().is_stuck = true;
            let mut child = other.command(&command(&[])).spawn().unwrap();
            eventually("another batch", || (service.sizes().len() > before).then_some(()));
            child.kill().unwrap();
            child.wait().unwrap();
            service.account().batches[before].looks_left = 3;
        }
        service.account().is_stuck = false;
        run(&sandbox, &[]).exits(0);
        assert_eq!((results(&sandbox), service.sizes()), (extended(2, "x"), vec![2; 4]));
        let account = service.account();
        let mut others = account.batches.iter().filter(|batch| word(&batch.requests[0].1).as_str() >= "w8");
        assert!(others.all(|batch| !batch.is_deleted));
    }
}

#[test]
fn a_reply_is_read_as_its_request_was_adapted_before_the_kill() {
    let judge = |body: &Value| match body.get("messages") {
        Some(_) => Fate::Invalid("This model is only supported in v1/responses."),
        None => extend(body),
    };
    let (service, slot) = deadly(|sent| sent.path.ends_with("batch_2"), true, judge);
    let sandbox = rows(Api::Chat, TWICE, &service, 2);
    assert!(is_killed(&sandbox, &slot, &[]));
    run(&sandbox, &[]).exits(0);
    assert_eq!((results(&sandbox), service.sizes()), (extended(2, "xx"), vec![2, 2, 2]));
}

#[test]
fn a_waiting_batch_is_not_paid_for_again_without_the_flag_or_under_the_cache() {
    let (service, slot) = deadly(|sent| sent.path.ends_with("batch_1"), true, extend);
    let sandbox = rows(Api::Anthropic, TWICE, &service, 0).file("rows.csv", format!("word\n{}", "w1\n".repeat(12)));
    assert!(is_killed(&sandbox, &slot, &["--cache"]));
    sandbox.halo(&PLAIN).exits(2).says("paid for twice");

    let elsewhere = Service::new(extend);
    let mut moved = sandbox.command(&command(&["--cache"]));
    let moved = moved.env("ANTHROPIC_BASE_URL", elsewhere.server.url()).output().unwrap();
    Outcome::from(moved).exits(1).says("cannot find batch_1");
    assert!(elsewhere.sizes().is_empty());

    run(&sandbox, &["--cache"]).exits(0);
    assert_eq!((results(&sandbox), service.sizes()), (vec![json!("w1xx"); 12], vec![1, 1]));

    for (before, after) in [(&["--cache"][..], &[][..]), (&[], &["--cache"])] {
        let (service, slot) = deadly(creates, true, extend);
        let sandbox = rows(Api::Chat, ONCE, &service, 2);
        assert!(is_killed(&sandbox, &slot, before));
        run(&sandbox, after).exits(0);
        assert_eq!(service.sizes(), [2]);
    }
}

#[test]
fn the_batch_of_a_program_that_has_been_replaced_is_cancelled_and_deleted() {
    let (service, slot) = deadly(|sent| sent.path.ends_with("batch_0"), true, extend);
    service.account().is_stuck = true;
    let sandbox = rows(Api::Chat, ONCE, &service, 2);
    assert!(is_killed(&sandbox, &slot, &[]));
    service.account().is_stuck = false;
    run(&sandbox.file("main.halo", TWICE), &[]).exits(0).says("cancelling batch_0");
    assert!(service.is_clean());
}
