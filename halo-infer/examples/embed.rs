//! Embeds texts for `bench/encoder.py`: `embed FOLDER THREADS`.
//!
//! Each line of input is a JSON list of texts, and is one call. Each line of output has that call's seconds and vectors.

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use halo_infer::Encoder;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, folder, threads] = &arguments[..] else { return Err("usage: embed FOLDER THREADS".into()) };
    let encoder = Encoder::load(Path::new(folder), threads.parse()?)?;
    for line in std::io::stdin().lines() {
        let texts: Vec<String> = serde_json::from_str(&line?)?;
        let started = Instant::now();
        let vectors = encoder.embed(&texts.iter().map(String::as_str).collect::<Vec<_>>())?;
        println!("{}", serde_json::json!({ "seconds": started.elapsed().as_secs_f64(), "vectors": vectors }));
    }
    Ok(())
}
