//! Detects whether a batch's program has changed in a way that could affect its results.

use halo_check::ir::{Program, SourceFile};
use halo_core::digest::{Digest, Hasher};
use halo_core::effect::Model;
use halo_core::plan::Plan;
use halo_core::value::Value;
use smol_str::SmolStr;

use crate::store::Result;

/// Returns a digest of the sources' meaning, the pipeline, the models and the shared arguments. The digest is stored,
/// so the way it is computed must not change.
pub(crate) fn digest(program: &Program, plan: &Plan) -> Result<Digest> {
    let meaning =
        |file: &SourceFile| if file.is_data() { vec![file.text.clone()] } else { halo_syntax::meaning(&file.text) };
    let files: Vec<_> = program.files.iter().map(|file| (&file.path, meaning(file))).collect();
    let models: Vec<_> = plan.models.iter().map(Model::identity).collect();
    let essence = serde_json::to_vec(&(files, plan.pipeline, models, shared_arguments(plan)))?;
    Ok(Hasher::digest([&essence[..]]))
}

pub(crate) fn shared_arguments(plan: &Plan) -> Vec<&(SmolStr, Value)> {
    let mut shared: Vec<_> = plan.args.as_object().into_iter().flat_map(|args| args.entries()).collect();
    shared.sort_by_key(|(name, _)| name);
    shared
}
