//! Reads each file that is named, and prints a line of JSON with its text and the median time once the code is loaded.
//! `bench/documents.py` runs it.

use std::error::Error;
use std::time::{Duration, Instant};

fn main() -> Result<(), Box<dyn Error>> {
    for path in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        let (started, mut times) = (Instant::now(), Vec::new());
        let outcome = loop {
            let run = Instant::now();
            let outcome = halo_read::read(&path, &std::fs::read(&path)?, &halo_read::Options::default());
            times.push(run.elapsed());
            if outcome.is_err() || times.len() >= 3 && started.elapsed() > Duration::from_millis(300) {
                break outcome;
            }
        };
        times.sort();
        let (text, error) = match outcome {
            Ok(document) if document.pages.iter().any(|page| page.source == halo_read::TextSource::Missing) => {
                (String::new(), Some("a page needs OCR".into()))
            }
            Ok(document) => (document.text, None),
            Err(error) => (String::new(), Some(error.message)),
        };
        let seconds = times[times.len() / 2].as_secs_f64();
        println!("{}", serde_json::json!({ "text": text, "error": error, "seconds": seconds }));
    }
    Ok(())
}
