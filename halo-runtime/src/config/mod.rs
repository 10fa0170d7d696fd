//! `halo.toml`, `.env` and the environment.
#![allow(unused)]
use crate::{Failure, effect::Model, value::Value};
use halo_check::ir::{PipelineId, Program};
use std::{path::Path, sync::Arc};
#[derive(Default)]
pub struct Config {}
pub struct ResolvedModels {
    pub models: Arc<[Model]>,
    pub notices: Vec<String>,
}
impl Config {
    /// Looks from `folder` upward. With no file, only the environment counts.
    pub fn discover(folder: &Path) -> Result<Self, Failure> {
        todo!()
    }
    /// The process's variable, else the one in `.env`. An empty one is not set.
    pub fn env(&self, name: &str) -> Option<String> {
        todo!()
    }
    pub fn provider_names(&self) -> Vec<String> {
        todo!()
    }
    pub fn sample_argument(&self, pipeline: &str, parameter: &str) -> Option<Value> {
        todo!()
    }
    /// Applies `--model` and `fallback_model`. For the calls that `entry` can reach it refuses a
    /// missing key, a rule that the model cannot enforce, and `MaxSpend` with no known price.
    pub fn resolve_models(
        &self,
        program: &Program,
        entry: PipelineId,
        model: Option<&str>,
    ) -> Result<ResolvedModels, Failure> {
        todo!()
    }
}
