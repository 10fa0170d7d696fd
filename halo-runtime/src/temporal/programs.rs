//! A cache of the programs that this worker has checked, so that the rows of a batch share one check.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use halo_check::ir::Program;
use halo_core::Failure;
use halo_core::effect::Model;

use super::wire::{FORMAT, Start, digest, refusal};
use crate::mutex::lock;

const KEPT: usize = 64;

/// Reading this global keeps a workflow deterministic, because checking the sources again would give the same program.
static CHECKED: Mutex<BTreeMap<String, Loaded>> = Mutex::new(BTreeMap::new());

#[derive(Clone)]
pub struct Loaded {
    pub digest: String,
    pub program: Arc<Program>,
    pub models: Arc<[Model]>,
}

pub fn find(digest: &str) -> Option<Loaded> {
    lock(&CHECKED).get(digest).cloned()
}

pub fn load(Start { format, sources, plan }: &Start) -> Result<Loaded, Failure> {
    let other_version = |cause: &str| {
        refusal(format!("the worker cannot run this: {cause}"))
            .with_help("give workers and clients one version of Halo")
    };
    if *format != FORMAT {
        return Err(other_version(&format!("it reads format {FORMAT}, and the run has format {format}")));
    }
    let identity = serde_json::to_vec(&(sources, &plan.models)).map_err(|error| refusal(error.to_string()))?;
    let digest = digest([&identity[..]]);
    let loaded = match find(&digest) {
        Some(loaded) => loaded,
        None => {
            let program = halo_check::recheck(sources).program;
            let program = Arc::new(program.ok_or_else(|| other_version("the program does not pass its check"))?);
            let loaded = Loaded { digest: digest.clone(), program, models: plan.models.clone() };
            let mut checked = lock(&CHECKED);
            if checked.len() >= KEPT {
                checked.pop_first();
            }
            checked.insert(digest, loaded.clone());
            loaded
        }
    };
    if plan.pipeline.index() >= loaded.program.pipelines.len() || plan.models.len() != loaded.program.models.len() {
        return Err(other_version("it reads the program differently"));
    }
    Ok(loaded)
}
