//! Times `serde_json` on the reply in a file, and prints the median with the value.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    let reply = std::fs::read_to_string(std::env::args().nth(1).ok_or("give the file that holds the reply")?)?;
    let mut times = Vec::new();
    while times.len() < 5 || times.iter().sum::<Duration>() < Duration::from_secs(1) {
        let started = Instant::now();
        drop(black_box(serde_json::from_str::<Value>(black_box(&reply))?));
        times.push(started.elapsed());
    }
    times.sort();
    let value: Value = serde_json::from_str(&reply)?;
    println!("{}", json!({"ms": times[times.len() / 2].as_secs_f64() * 1000.0, "value": value}));
    Ok(())
}
