//! Many calls to one provider. Every bound on time is a lower one, which a slow machine cannot break.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;

use super::script::{APIS, Says};
use crate::support::{Reply, Sandbox, Server};

fn fan_out(head: &str, concurrency: usize) -> String {
    format!(
        "{head} agent A [openai/m]
         pipeline Main(xs: Array<Integer> = [1, 2, 3, 4, 5, 6]): xs |* each(x in xs, concurrency: {concurrency}) => A.prompt(x)"
    )
}

fn limited(server: &Server, source: &str, limit: &str) -> Sandbox {
    Sandbox::with(source).openai(server).file("halo.toml", format!("[providers.openai]\n{limit}"))
}

#[test]
fn a_connection_is_used_again() {
    for api in APIS {
        let (outcome, server, _) = api.run(&fan_out("", 1), [(); 6].map(|()| api.streams(Says::Text("Hi"))));
        outcome.exits(0);
        // The next request can start just before the last connection is back in the pool.
        assert!(server.requests().iter().all(|request| request.connection <= 1), "{api:?}");
    }
}

#[test]
fn concurrency_is_capped() {
    let (open, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let server = Server::new(move |_| {
        seen.fetch_max(open.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(100));
        open.fetch_sub(1, SeqCst);
        Reply::text("Hi")
    });
    limited(&server, &fan_out("", 6), "concurrency = 2").run(&[]).exits(0);
    assert!(most.load(SeqCst) <= 2);
}

#[test]
fn requests_are_spread_over_the_minute_and_the_wait_is_no_part_of_a_timeout() {
    let server = Server::new(|_| Reply::text("Hi"));
    let started = Instant::now();
    limited(&server, &fan_out("@timeout(4s)", 6), "requests_per_minute = 60").run(&[]).exits(0);
    assert!(started.elapsed() >= Duration::from_secs(5));
}

#[test]
fn one_429_holds_back_the_other_calls() {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let noted = arrivals.clone();
    let server = Server::new(move |_| {
        let mut arrivals = noted.lock().unwrap();
        arrivals.push(Instant::now());
        match arrivals.len() {
            1 => Reply::json(429, &json!({ "error": { "message": "slow down" } })).header("retry-after", "1"),
            _ => Reply::text("Hi"),
        }
    });
    // With one slot, the second call is waiting when the first meets the 429.
    limited(&server, &fan_out("", 6), "concurrency = 1").run(&[]).exits(0);
    let arrivals = arrivals.lock().unwrap();
    assert_eq!(arrivals.len(), 7);
    assert!(arrivals[1] - arrivals[0] >= Duration::from_secs(1));
}
