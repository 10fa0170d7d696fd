//! Opens the documents among a run's arguments.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::FutureExt;
use futures::future::BoxFuture;
use halo_check::ir::{Pipeline, Type, TypeId, Types};
use halo_core::Failure;
use halo_core::document::Document;
use halo_core::limits::VALUE_BYTES;
use halo_core::value::Value;

use super::{Documents, Lease, input_error};
use crate::mutex::lock;

/// How a caller may give a `Document`. Anyone may give `{ name, data }`, with the bytes in base64, or `{ name?, text }`.
#[derive(Clone, Copy)]
pub enum Access<'a> {
    /// A string is also the path of a file, from this folder. It is for a person at this machine.
    Files(&'a Path),
    /// A string is also the path of a file in this folder, and of no other. It is for a program that a model steers.
    Within(&'a Path),
    /// Nothing names a file or a stored document. It is for a request from elsewhere.
    Uploads,
}

struct Opener<'a> {
    documents: &'a Documents,
    types: &'a Types,
    access: Access<'a>,
    /// Holds what has been read, so that nothing stays behind if a later document cannot be.
    lease: Mutex<Lease>,
    /// If present, paths are only collected here, and nothing is read.
    paths: Option<Mutex<Vec<String>>>,
}

impl Documents {
    /// The arguments with a `Document` in each place where the pipeline takes one. All else is left for validation.
    pub async fn open_arguments(
        &self,
        pipeline: (&Types, &Pipeline),
        args: &Value,
        access: Access<'_>,
    ) -> Result<Value, Failure> {
        self.lease_arguments(pipeline, args, access).await.map(super::keep)
    }

    /// The same, but the bytes go with the lease.
    pub async fn lease_arguments(
        &self,
        (types, pipeline): (&Types, &Pipeline),
        args: &Value,
        access: Access<'_>,
    ) -> Result<(Value, Lease), Failure> {
        let opener = self.opener(types, access);
        let opened = opener.arguments(pipeline, args).await?;
        let lease = std::mem::replace(&mut *lock(&opener.lease), self.staging.adopt(Vec::new()));
        // Each document is within the limit of a value, but a store has to read them back as one.
        if !lease.digests.is_empty() && opened.to_string().len() > VALUE_BYTES {
            let limit = VALUE_BYTES >> 20;
            return Err(input_error(format!(
                "the arguments, with their documents' text, are larger than the limit of {limit} MiB"
            )));
        }
        Ok((opened, lease))
    }

    /// The paths that stand for documents among the arguments.
    pub fn paths(&self, (types, pipeline): (&Types, &Pipeline), args: &Value) -> Vec<String> {
        let opener = Opener { paths: Some(Mutex::default()), ..self.opener(types, Access::Uploads) };
        // With nothing to read, the walk neither waits nor fails.
        drop(opener.arguments(pipeline, args).now_or_never());
        opener.paths.map(|paths| lock(&paths).clone()).unwrap_or_default()
    }

    fn opener<'a>(&'a self, types: &'a Types, access: Access<'a>) -> Opener<'a> {
        Opener { documents: self, types, access, lease: self.staging.adopt(Vec::new()).into(), paths: None }
    }
}

/// Follows links first. A file that is missing is refused in the same words, so they tell nothing of other folders.
fn within(folder: &Path, path: &str) -> Result<PathBuf, Failure> {
    let find = || {
        let (folder, file) = (folder.canonicalize().ok()?, folder.join(path).canonicalize().ok()?);
        let is_hidden = file.strip_prefix(folder).ok()?.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
        (!is_hidden && file.is_file()).then_some(file)
    };
    find().ok_or_else(|| input_error(format!("`{path}` is not a visible file in `{}`", folder.display())))
}

impl Opener<'_> {
    async fn arguments(&self, pipeline: &Pipeline, args: &Value) -> Result<Value, Failure> {
        self.members(args, |name| pipeline.params.iter().find(|param| param.name == name).map(|param| param.ty)).await
    }

    fn hold(&self, (document, lease): (Value, Lease)) -> Value {
        lock(&self.lease).join(lease);
        document
    }

    async fn members(&self, value: &Value, type_of: impl Fn(&str) -> Option<TypeId>) -> Result<Value, Failure> {
        let Some(object) = value.as_object() else { return Ok(value.clone()) };
        let mut members = object.entries().to_vec();
        for (name, member) in &mut members {
            if let Some(ty) = type_of(name).filter(|ty| self.types.holds_document(*ty)) {
                *member = self.open(ty, member).await?;
            }
        }
        Ok(Value::Object(members.into_iter().collect()))
    }

    fn open<'a>(&'a self, ty: TypeId, value: &'a Value) -> BoxFuture<'a, Result<Value, Failure>> {
        let types = self.types;
        async move {
            match (&types[types.without_null(ty)], value) {
                (_, Value::Null) => Ok(Value::Null),
                _ if types.is_document(ty) => self.document(value).await,
                (Type::Array(item), Value::Array(items)) => {
                    let mut opened = Vec::with_capacity(items.len());
                    for value in items.iter() {
                        opened.push(self.open(*item, value).await?);
                    }
                    Ok(Value::Array(opened.into()))
                }
                (Type::Map(member), _) => self.members(value, |_| Some(*member)).await,
                (Type::Schema(id), _) => {
                    self.members(value, |name| {
                        types[*id].fields.iter().find(|field| field.name == name).map(|field| field.ty)
                    })
                    .await
                }
                (Type::Union(branches), _) => {
                    let fits = |branch: &TypeId| halo_core::eval::validate::validate(types, *branch, value).is_ok();
                    let (holders, others): (Vec<TypeId>, Vec<_>) =
                        branches.iter().partition(|branch| types.holds_document(**branch));
                    let is_list =
                        |branch: &&TypeId| matches!(types[**branch], Type::Array(_)) == value.as_array().is_some();
                    match holders.iter().find(is_list) {
                        Some(holder) if !others.iter().any(fits) => self.open(*holder, value).await,
                        _ => Ok(value.clone()),
                    }
                }
                _ => Ok(value.clone()),
            }
        }
        .boxed()
    }

    async fn document(&self, value: &Value) -> Result<Value, Failure> {
        if let Some(paths) = &self.paths {
            lock(paths).extend(value.as_str().filter(|path| !path.is_empty()).map(str::to_owned));
            return Ok(Value::Null);
        }
        let field = |name| value.get(name).and_then(Value::as_str);
        let only = |names: &[&str]| {
            value.as_object().is_some_and(|object| object.entries().iter().all(|(key, _)| names.contains(&&**key)))
        };
        match (value, self.access, field("name")) {
            (Value::String(path), Access::Files(folder), _) if !path.is_empty() => {
                Ok(self.hold(self.documents.read_file(folder.join(&**path)).await?))
            }
            (Value::String(path), Access::Within(folder), _) => {
                Ok(self.hold(self.documents.read_file(within(folder, path)?).await?))
            }
            (_, _, Some(name))
                if only(&["name", "data"])
                    && let Some(data) = field("data") =>
            {
                let bytes = BASE64_STANDARD
                    .decode(data)
                    .map_err(|error| input_error(format!("`data` of `{name}` is not base64: {error}")))?;
                Ok(self.hold(self.documents.read(name.into(), || Ok(bytes)).await?))
            }
            (_, _, name)
                if only(&["name", "text"])
                    && let Some(text) = field("text") =>
            {
                Ok(Document { name: name.unwrap_or_default(), media_type: "text/plain", text, ..Document::default() }
                    .to_value())
            }
            (Value::Object(_), Access::Files(_), _) => Ok(value.clone()),
            (_, access, _) => {
                let path = if matches!(access, Access::Uploads) { "" } else { "a file's path, " };
                Err(input_error(format!("{} is not a `Document`", value.describe())).with_help(format!(
                    "give {path}`{{ name, data }}` with the file's bytes in base64, or `{{ name, text }}`"
                )))
            }
        }
    }
}
