//! The files that a batch's rows name. Each is hashed before the batch starts, and read only when its row does.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use halo_core::digest::{Digest, Hasher};
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure};
use smol_str::SmolStr;

use super::columns::Binder;
use crate::documents::{Access, Documents, Lease, blocking, digest_of, digest_of_file, load, read_text};
use crate::mutex::lock;

/// So much of a row's digest comes from its values alone, so it is the same after its files have changed.
pub(super) const NAMING_BYTES: usize = 6;

pub(super) struct Files {
    binder: Binder,
    documents: Documents,
    /// Where paths start from.
    folder: PathBuf,
    /// A `String` parameter whose value is a path, and which gets that file's text.
    text_param: Option<SmolStr>,
    /// An input is read several times, and each time has to give the same rows.
    digests: Mutex<HashMap<String, Result<String, Failure>>>,
}

/// A row's own arguments, with paths in the place of documents.
pub(super) struct Unopened {
    files: Arc<Files>,
    own: Value,
    /// Each file's path and digest.
    named: Vec<(String, String)>,
}

impl Files {
    /// `None` if no row can name a file.
    pub fn new(
        binder: &Binder,
        documents: &Documents,
        folder: &Path,
        text_param: Option<SmolStr>,
    ) -> Option<Arc<Self>> {
        let takes_files = binder.params().iter().any(|param| binder.program.types.holds_document(param.ty));
        (takes_files || text_param.is_some()).then(|| {
            let (binder, documents) = (binder.clone(), documents.clone());
            Arc::new(Self { binder, documents, folder: folder.into(), text_param, digests: Mutex::default() })
        })
    }

    /// The paths among a row's own arguments.
    pub fn paths(&self, own: &Value) -> Vec<String> {
        let Binder { program, pipeline, .. } = &self.binder;
        match &self.text_param {
            Some(param) => own.get(param).and_then(Value::as_str).map(str::to_owned).into_iter().collect(),
            None => self.documents.paths((&program.types, &program[*pipeline]), own),
        }
    }

    /// Mixes the content of the row's files into its digest. Fails if one of them cannot be read.
    pub fn survey(self: &Arc<Self>, own: Value, paths: Vec<String>, digest: &mut Digest) -> Result<Unopened, Failure> {
        let mut known = lock(&self.digests);
        let hash = |path: &String| digest_of_file(&self.folder.join(path)).map_err(|error| error.named(path));
        let named = paths.into_iter().map(|path| {
            let content = known.entry(path.clone()).or_insert_with_key(hash).clone()?;
            Ok((path, content))
        });
        let named = named.collect::<Result<Vec<_>, Failure>>()?;
        if !named.is_empty() {
            let contents = named.iter().map(|(_, content)| content.as_bytes());
            let mixed = Hasher::digest(std::iter::once(&digest[..]).chain(contents));
            digest[NAMING_BYTES..].copy_from_slice(&mixed[NAMING_BYTES..]);
        }
        Ok(Unopened { files: self.clone(), own, named })
    }
}

impl Unopened {
    /// The row's arguments, validated, and the hold on their documents' bytes.
    pub async fn open(self) -> Result<(Value, Option<Lease>), Failure> {
        let Files { binder, documents, folder, text_param, .. } = &*self.files;
        if let (Some(param), [(name, _)]) = (text_param, &self.named[..]) {
            let (path, name) = (folder.join(name), name.clone());
            let read = move || load(&path).and_then(|bytes| Ok((read_text(&bytes[..])?, digest_of(&bytes))));
            let (text, digest) = blocking(move || read().map_err(|error| error.named(name))).await?;
            self.require_unchanged(&[digest])?;
            return Ok((binder.complete(&Value::object([(param.as_str(), text.as_str().into())]))?, None));
        }
        let pipeline = (&binder.program.types, &binder.program[binder.pipeline]);
        let (own, lease) = documents.lease_arguments(pipeline, &self.own, Access::Files(folder)).await?;
        self.require_unchanged(&lease.digests)?;
        Ok((binder.complete(&own)?, Some(lease)))
    }

    /// The result is stored under the content that was hashed, so it must not come from any other.
    fn require_unchanged(&self, read: &[String]) -> Result<(), Failure> {
        let Some((path, _)) = self.named.iter().find(|(_, digest)| !read.contains(digest)) else { return Ok(()) };
        Err(Failure::new(ErrorKind::InputError, format!("`{path}` has changed since the batch started"))
            .with_help("run the same command again"))
    }
}
