//! The variables that say where models are kept, where they come from and how they run.
//!
//! Those of the hub have the meaning that `huggingface_hub` gives them, so that both share one cache.

use std::path::{Path, PathBuf};

use super::error::Error;
use crate::config::Config;

pub(super) struct Environment {
    pub threads: usize,
    /// The hub's cache of downloads.
    pub cache: PathBuf,
    /// Halo's own folder, for converted models.
    pub prepared: PathBuf,
    pub endpoint: String,
    pub token: Option<String>,
    /// The variable that forbids downloads, if one does.
    pub offline: Option<&'static str>,
}

impl Environment {
    pub(super) fn read(config: &Config) -> Result<Self, Error> {
        let first = |names: &[&'static str]| names.iter().find_map(|&name| Some((name, config.env(name)?)));
        let user = std::env::home_dir().unwrap_or_default();
        let path = |names: &[&'static str]| {
            let (_, path) = first(names)?;
            Some(Path::new(&path).strip_prefix("~").map_or_else(|_| PathBuf::from(&path), |rest| user.join(rest)))
        };
        let switched_on = |names: &[&'static str]| {
            let (name, value) = first(names)?;
            ["1", "ON", "YES", "TRUE"].contains(&value.to_uppercase().as_str()).then_some(name)
        };
        let caches = path(&["XDG_CACHE_HOME"]).unwrap_or_else(|| user.join(".cache"));
        let home = path(&["HF_HOME"]).unwrap_or_else(|| caches.join("huggingface"));
        let saved_token =
            || std::fs::read_to_string(path(&["HF_TOKEN_PATH"]).unwrap_or_else(|| home.join("token"))).ok();
        let token = first(&["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"]).map(|(_, token)| token).or_else(saved_token);
        let sends_token = switched_on(&["HF_HUB_DISABLE_IMPLICIT_TOKEN"]).is_none();
        let endpoint = config.env("HF_ENDPOINT");
        Ok(Self {
            threads: threads(config)?,
            cache: path(&["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"]).unwrap_or_else(|| home.join("hub")),
            prepared: home.join("halo"),
            endpoint: endpoint.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').into(),
            token: token.map(|token| token.trim().to_owned()).filter(|token| sends_token && !token.is_empty()),
            offline: switched_on(&["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"]),
        })
    }
}

fn threads(config: &Config) -> Result<usize, Error> {
    match config.env("HALO_LOCAL_THREADS") {
        Some(text) => text.parse().ok().filter(|count| (1..=1024).contains(count)).ok_or(Error::BadThreads(text)),
        None => Ok(std::thread::available_parallelism().map_or(1, usize::from)),
    }
}
