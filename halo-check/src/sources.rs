//! Where imported files come from.

use crate::ir::{Edition, SourceFile};
use crate::model::Declared;

/// The checker's only way to the outside.
pub trait Sources {
    /// The path of the file that `import`, written in the file `from`, leads to. One file has to
    /// get the same path however it is reached.
    fn resolve(&self, from: &str, import: &str) -> Result<String, String>;

    fn read(&self, path: &str) -> Result<String, String>;

    /// What `halo.toml` declares. With `None`, any provider is accepted.
    fn declared(&self) -> Option<Declared> {
        None
    }

    /// For the sources of a stored task, the edition that they were stored with.
    fn stored_edition(&self) -> Option<Edition> {
        None
    }
}

/// The files of an earlier check.
pub(crate) struct Stored<'a>(std::collections::HashMap<&'a str, &'a SourceFile>);

impl<'a> Stored<'a> {
    pub fn new(files: &'a [SourceFile]) -> Self {
        Self(files.iter().map(|file| (&*file.path, file)).collect())
    }
}

impl Sources for Stored<'_> {
    fn resolve(&self, from: &str, import: &str) -> Result<String, String> {
        let mut imports = self.0.get(from).into_iter().flat_map(|file| &file.imports);
        let found = imports.find(|(written, _)| written == import);
        let reason = "this program was given as text, with no files to import";
        found.map(|(_, path)| path.clone()).ok_or(reason.into())
    }

    fn read(&self, path: &str) -> Result<String, String> {
        let text = self.0.get(path).map(|file| file.text.clone());
        text.ok_or("it was not stored with the program".into())
    }

    fn stored_edition(&self) -> Option<Edition> {
        self.0.values().next().map(|file| file.edition)
    }
}
