//! Turns what a caller uploads into documents. Nothing that a caller sends may lead to bytes that it did not send.

use halo_check::ir::{PipelineId, TYPE_FIELD};
use halo_core::limits::VALUE_BYTES;
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure};

use crate::documents::Access;
use crate::program::Program;
use crate::runtime::Runtime;

/// Lets go of a request's files when it is dropped, unless a task has taken them.
#[derive(Default)]
pub struct Uploaded(Option<(Runtime, Value)>);

impl Uploaded {
    /// Call it just before the job is stored.
    pub fn leave_to_task(mut self) {
        self.0 = None;
    }
}

impl Drop for Uploaded {
    fn drop(&mut self) {
        self.0.iter().for_each(|(runtime, args)| runtime.release_documents(args));
    }
}

/// The arguments with each upload read as a `Document`.
pub async fn open(
    program: &Program,
    pipeline: PipelineId,
    args: Value,
    access: Access<'_>,
) -> Result<(Value, Uploaded), Failure> {
    refuse_digests(&args)?;
    if !takes_documents(program, pipeline) {
        return Ok((args, Uploaded::default()));
    }
    let args = program.open_documents(pipeline, &args, access).await?;
    let uploaded = Uploaded(Some((program.runtime().clone(), args.clone())));
    // An upload may be larger than a value, but what is left of it has to be read back from the store.
    if args.to_string().len() > VALUE_BYTES {
        let limit = VALUE_BYTES >> 20;
        let message = format!("the arguments, with their documents' text, are larger than the limit of {limit} MiB");
        return Err(Failure::new(ErrorKind::InputError, message));
    }
    Ok((args, uploaded))
}

pub fn takes_documents(program: &Program, pipeline: PipelineId) -> bool {
    let ir = program.ir();
    ir[pipeline].params.iter().any(|param| ir.types.holds_document(param.ty))
}

/// Refuses a value with anything in it that names stored bytes and could become a `Document`. This goes by shape and
/// not by type, because a program may give an `Any` or an answer its type later.
pub fn refuse_digests(value: &Value) -> Result<(), Failure> {
    match value {
        Value::Object(_) if names_stored_bytes(value) => {
            Err(Failure::new(ErrorKind::InputError, "a request may not name a stored document by its `digest`")
                .with_help("upload the file as `{ name, data }`, or give `{ name, text }`"))
        }
        Value::Object(object) => object.entries().iter().try_for_each(|(_, member)| refuse_digests(member)),
        Value::Array(items) => items.iter().try_for_each(refuse_digests),
        _ => Ok(()),
    }
}

/// Bytes are looked up only for a page with an `origin`, so a caller's own object with a `digest` passes.
fn names_stored_bytes(value: &Value) -> bool {
    let is_marked = matches!(value.get(TYPE_FIELD).and_then(Value::as_str), Some("Document" | "Page"));
    let pages = value.get("pages").and_then(Value::as_array).unwrap_or_default();
    value.get("digest").and_then(Value::as_str).is_some()
        && (is_marked || pages.iter().any(|page| page.get("origin").is_some()))
}
