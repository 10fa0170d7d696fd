//! Decides, before a run starts, which model each id stands for and whether it can do its calls.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use halo_check::ir::{ModelKind, PipelineId, Program, ToolProvider};
use halo_core::effect::Model;
use halo_core::plan::{max_spend, reachable_calls, reachable_index_uses};
use halo_core::{ErrorKind, Failure};

use crate::config::{Config, Endpoint};
use crate::providers::check_effort;

impl Config {
    /// Applies `--model` and `fallback_model`. Fails if a call that `entry` can reach has a missing
    /// key, a rule that its model cannot enforce, or no known price under `MaxSpend`.
    ///
    /// `checks_keys` is false when something other than this process's providers may answer the calls.
    /// Keys are then not checked, and the fallback is not used.
    pub(crate) fn resolve_models(
        &self,
        program: &Program,
        entry: PipelineId,
        model: Option<&str>,
        checks_keys: bool,
    ) -> Result<Arc<[Model]>, Failure> {
        let (mut models, may_fall_back) = (self.named_models(program, model)?, model.is_none());
        // An index's vectors are of no use with another encoder, so nothing replaces one.
        for tool in &program.tools {
            if let ToolProvider::Index { encoder, .. } = tool.provider {
                models[encoder.index()] = self.model(&program.models[encoder.index()])?;
            }
        }

        let calls: Vec<_> = reachable_calls(program, entry).collect();
        // The cap is on the whole run, so every model needs a price.
        let is_capped = max_spend(program, entry).is_some();
        let mut encoders = reachable_index_uses(program, entry).map(|it| &models[it.encoder.index()]);
        if let Some(encoder) = encoders.find(|encoder| is_capped && !encoder.priced) {
            return Err(unpriced(encoder));
        }
        let mut left_out = BTreeSet::new();
        let mut checked = BTreeSet::new();
        for (call, id) in calls.iter().flat_map(|(call, ids)| ids.iter().map(move |id| (*call, *id))) {
            let model = &mut models[id.index()];
            if checked.insert(id) {
                let at = program[call.agent].span;
                if checks_keys {
                    // A model named on the command line is never replaced by the fallback.
                    let notice = self.ensure_key(model, may_fall_back).map_err(|failure| failure.at(at))?;
                    model.notices.extend(notice);
                }
                if is_capped && !model.priced {
                    return Err(unpriced(model).at(at));
                }
            }
            if let Some(reason) = halo_check::model::unenforceable(call, model.kind) {
                let message = format!("`{}` cannot run `{}`: {reason}", model.id, call.step);
                return Err(Failure::new(ErrorKind::PolicyViolation, message).at(call.span));
            }
            // This only happens to a model that stands in for the program's own, which the checker has held to them.
            let dropped = halo_check::model::unsupported_settings(call, &model.provider, model.kind);
            let dropped: Vec<_> = dropped.map(|why| format!("{why}, so it is left out")).collect();
            model.notices.extend(dropped.into_iter().filter(|notice| left_out.insert(notice.clone())));
            if let Some(effort) = call.settings.effort
                && let Some(endpoint) = self.endpoint_of(model)?
            {
                check_effort(model, endpoint.api_of(&model.name), effort).map_err(|failure| failure.at(call.span))?;
            }
            if let Some(mode) = call.rules.structured
                && let Some(endpoint) = self.endpoint_of(model)?
            {
                endpoint.offers(mode, &model.id, &model.name).map_err(|failure| failure.at(call.span))?;
            }
        }
        for (call, ids) in &calls {
            let kinds: Vec<_> = ids.iter().map(|id| models[id.index()].kind).collect();
            let unused = halo_check::model::unused_setting(call, &kinds).map(|why| format!("{why}, so it is left out"));
            if let (Some(id), Some(notice)) = (ids.first(), unused.filter(|notice| left_out.insert(notice.clone()))) {
                models[id.index()].notices.push(notice);
            }
        }
        Ok(models.into())
    }

    /// What each of the program's ids stands for, or `model` for all of them.
    pub(crate) fn named_models(&self, program: &Program, model: Option<&str>) -> Result<Vec<Model>, Failure> {
        let chosen = model.map(|id| self.model_from(id, Path::new(""))).transpose()?;
        let folder = Path::new(program.files.first().map_or("", |file| &file.path)).with_file_name("");
        program.models.iter().map(|id| chosen.clone().map_or_else(|| self.model_from(id, &folder), Ok)).collect()
    }

    /// A learned model's name becomes its absolute path, so that a stored run resumes from any folder.
    fn model_from(&self, id: &str, folder: &Path) -> Result<Model, Failure> {
        let mut model = self.model(id)?;
        if model.kind == ModelKind::Learned {
            let path = folder.join(&model.name);
            model.name = std::path::absolute(&path).unwrap_or(path).display().to_string();
        }
        Ok(model)
    }

    fn endpoint_of(&self, model: &Model) -> Result<Option<Arc<Endpoint>>, Failure> {
        (model.kind == ModelKind::Api).then(|| self.endpoint(&model.provider)).transpose()
    }

    /// Checks that the model's key is set. Switches to the fallback, if there is one, when the key or
    /// the CLI is missing, and then returns a notice that says so.
    pub(crate) fn ensure_key(&self, model: &mut Model, may_fall_back: bool) -> Result<Option<String>, Failure> {
        let endpoint = self.endpoint_of(model)?;
        let access = endpoint.as_ref().map(|endpoint| &endpoint.access);
        let cause = match &access {
            Some(access) => access.missing().map(|names| format!("{names} is not set")),
            None => (may_fall_back && model.kind == ModelKind::Cli && crate::drivers::is_missing(self, model))
                .then(|| format!("`{}` is not installed", model.provider)),
        };
        let Some(cause) = cause else { return Ok(None) };
        let Some(fallback) = (if may_fall_back { self.fallback_model()? } else { None }) else {
            return access.map_or(Ok(()), |access| access.require(&model.id)).map(|()| None);
        };
        let notice =
            format!("{cause}, so `{fallback}` runs in place of `{}` (`fallback_model` in halo.toml)", model.id);
        *model = self.model_from(&fallback, &self.path().unwrap_or(Path::new("")).with_file_name(""))?;
        self.ensure_key(model, false)?;
        Ok(Some(notice))
    }
}

fn unpriced(model: &Model) -> Failure {
    let message = format!("`MaxSpend` cannot be enforced, because `{}` has no known price", model.id);
    Failure::new(ErrorKind::PolicyViolation, message).with_help(format!(
        "add `[prices.\"{}\"]` to halo.toml, with `input` and `output` in US dollars for a million tokens",
        model.id
    ))
}
