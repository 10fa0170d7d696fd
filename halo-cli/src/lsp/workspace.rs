//! The open documents, laid over the disk, and what the checker last made of each.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use halo_check::ide::{Analyzer, Index};
use halo_check::ir::SourceFile;
use halo_check::{Checked, Diagnostic, Sources};
use halo_runtime::Config;
use halo_runtime::files::{self, Disk};
use halo_syntax::Span;
use lsp_types::{DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams, Location, Uri};
use serde_json::Value;

use super::document::{Text, file_path, file_uri};

pub struct Workspace {
    roots: Vec<PathBuf>,
    /// By the path that the checker knows each by.
    pub documents: BTreeMap<String, Document>,
    /// The documents whose diagnostics may have changed since they were last sent.
    pub stale: BTreeSet<String>,
}

pub struct Document {
    pub path: String,
    pub uri: Uri,
    pub version: i32,
    pub text: Text,
    pub analyzer: RefCell<Analyzer>,
    checked: OnceCell<Findings>,
    /// Made only when it is asked for, so that typing does not pay for it.
    indexed: OnceCell<(Files, Index)>,
}

pub struct Findings {
    pub files: Files,
    pub diagnostics: Vec<Diagnostic>,
    /// Why `halo.toml` could not be read.
    pub bad_settings: Option<String>,
}

/// The files of one program, which its spans point into.
pub struct Files {
    sources: Vec<SourceFile>,
    texts: Vec<OnceCell<Text>>,
}

impl Files {
    fn new(sources: Vec<SourceFile>) -> Self {
        Self { texts: sources.iter().map(|_| OnceCell::new()).collect(), sources }
    }

    pub fn path(&self, span: Span) -> &str {
        &self.sources[span.file.0 as usize].path
    }

    pub fn text(&self, span: Span) -> &Text {
        let index = span.file.0 as usize;
        self.texts[index].get_or_init(|| Text::new(self.sources[index].text.clone()))
    }

    fn includes(&self, path: &str) -> bool {
        self.sources.iter().any(|file| file.path == path)
    }
}

impl Workspace {
    /// `client` is the parameters of `initialize`.
    pub fn new(client: &Value) -> Self {
        let folders = client["workspaceFolders"].as_array().into_iter().flatten().map(|folder| &folder["uri"]);
        let roots: BTreeSet<_> =
            folders.chain([&client["rootUri"]]).filter_map(|uri| file_path(uri.as_str()?)).collect();
        Self { roots: roots.into_iter().collect(), documents: BTreeMap::new(), stale: BTreeSet::new() }
    }

    pub fn open(&mut self, DidOpenTextDocumentParams { text_document: opened }: DidOpenTextDocumentParams) {
        let (uri, version, text) = (opened.uri, opened.version, Text::new(opened.text));
        // A buffer that was never saved has only its URI to go by.
        let path = file_path(uri.as_str()).map_or_else(|| uri.as_str().to_owned(), |path| files::absolute(&path));
        let (analyzer, checked, indexed) = Default::default();
        self.documents.insert(path.clone(), Document { path, uri, version, text, analyzer, checked, indexed });
        self.forget_all();
    }

    pub fn edit(&mut self, params: DidChangeTextDocumentParams) {
        let Some(document) = self.documents.values_mut().find(|it| it.uri == params.text_document.uri) else { return };
        document.version = params.text_document.version;
        params.content_changes.into_iter().for_each(|change| document.text.apply(change));
        let path = document.path.clone();
        self.forget(|document| document.checked.get().is_none_or(|findings| findings.files.includes(&path)));
    }

    pub fn close(&mut self, params: DidCloseTextDocumentParams) {
        self.forget_all();
        self.documents.retain(|_, document| document.uri != params.text_document.uri);
    }

    /// Something changed that any document may depend on.
    pub fn forget_all(&mut self) {
        self.forget(|_| true);
    }

    fn forget(&mut self, is_affected: impl Fn(&Document) -> bool) {
        for document in self.documents.values_mut().filter(|document| is_affected(document)) {
            document.checked.take();
            document.indexed.take();
            self.stale.insert(document.path.clone());
        }
    }

    pub fn document(&self, uri: &Uri) -> Result<&Document, String> {
        let found = self.documents.values().find(|document| document.uri == *uri);
        found.ok_or_else(|| format!("`{}` is not open", uri.as_str()))
    }

    /// An open file goes by the URI that the editor gave it, which may lead through a link.
    pub fn uri(&self, path: &str) -> Option<Uri> {
        self.documents.get(path).map(|document| document.uri.clone()).or_else(|| file_uri(path))
    }

    pub fn location(&self, files: &Files, span: Span) -> Option<Location> {
        Some(Location::new(self.uri(files.path(span))?, files.text(span).range(span.range())))
    }

    pub fn findings<'a>(&self, document: &'a Document) -> &'a Findings {
        document.checked.get_or_init(|| {
            let sources = self.sources(&document.path);
            let Checked { files, diagnostics, .. } =
                document.analyzer.borrow_mut().check(&document.path, &document.text.content, &sources);
            Findings { files: Files::new(files), diagnostics, bad_settings: sources.config.err() }
        })
    }

    pub fn index<'a>(&self, document: &'a Document) -> &'a (Files, Index) {
        document
            .indexed
            .get_or_init(|| self.analyze(&mut document.analyzer.borrow_mut(), &document.path, &document.text.content))
    }

    pub fn analyze(&self, analyzer: &mut Analyzer, path: &str, text: &str) -> (Files, Index) {
        let (checked, index) = analyzer.analyze(path, text, &self.sources(path));
        (Files::new(checked.files), index)
    }

    /// The path and text of every file that could use what `document` declares.
    pub fn all_files(&self, document: &Document) -> impl Iterator<Item = (String, String)> {
        let path = Path::new(&document.path);
        // Outside any project, a file's neighbours are the likely users, but not all that lies below them.
        let outside = !self.roots.iter().any(|root| path.starts_with(files::absolute(root)));
        let neighbours = path.parent().filter(|_| outside).and_then(|folder| folder.read_dir().ok());
        let neighbours = neighbours.into_iter().flatten().flatten().map(|entry| entry.path());
        let on_disk = self.roots.iter().flat_map(|root| files::walk(root)).flatten();
        let on_disk = on_disk.chain(neighbours.filter(|path| files::is_source(path)));
        let paths: BTreeSet<_> =
            on_disk.map(|path| files::absolute(&path)).chain(self.documents.keys().cloned()).collect();
        let sources = self.sources(&document.path);
        paths.into_iter().filter_map(move |path| sources.read(&path).ok().map(|text| (path, text)))
    }

    /// What the program at `path` can import.
    pub fn sources(&self, path: &str) -> Overlay<'_> {
        let config = files::config_for(Path::new(path)).map_err(|failure| failure.message);
        Overlay { documents: &self.documents, trial: None, config }
    }
}

/// The disk, with unsaved text in place of what is saved.
pub struct Overlay<'a> {
    documents: &'a BTreeMap<String, Document>,
    /// Texts by path that come before even the documents, to try an edit out.
    pub trial: Option<&'a BTreeMap<String, String>>,
    config: Result<Config, String>,
}

impl Sources for Overlay<'_> {
    fn resolve(&self, from: &str, import: &str) -> Result<String, String> {
        Disk { config: &Config::default() }.resolve(from, import)
    }

    fn read(&self, path: &str) -> Result<String, String> {
        let unsaved =
            self.trial.and_then(|texts| texts.get(path)).or_else(|| Some(&self.documents.get(path)?.text.content));
        unsaved.map_or_else(
            || files::read_source(Path::new(path)).map_err(|error| error.to_string()),
            |text| Ok(text.clone()),
        )
    }

    fn declared(&self) -> Option<halo_check::model::Declared> {
        self.config.as_ref().ok().map(Config::declared)
    }
}
