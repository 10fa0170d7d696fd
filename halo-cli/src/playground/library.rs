//! The programs that the page can open, the one that it can save, and what source typed there may import.

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use axum::http::StatusCode;
use halo_check::{Checked, Sources};
use halo_runtime::files::{self, Disk};
use halo_runtime::{Config, Value};
use serde::{Deserialize, Serialize};

use crate::CliError;
use crate::serve::refusal::HttpError;

/// By their paths under `examples/`.
const EXAMPLES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/examples.rs"));
/// Stands before the path of an embedded file, and before no absolute path.
const EMBEDDED: &str = "examples/";

const BYTE_ORDER_MARK: &str = "\u{feff}";

const WELCOME: &str = "Welcome";
const WELCOME_MESSAGE: &str = "Order 4182 came with a cracked screen. That is the second time! I want my money back.";
const WELCOME_REPLY: &str = "Sure! Here is the ticket:\n\n{\n  \"title\": \"Screen arrived cracked\",\n  \
    \"severity\": \"High\",\n  \"order\": \"4182\",\n  \"wantsRefund\": True,\n}";

pub struct Library {
    pub allows_tools: bool,
    /// Absolute.
    file: Option<PathBuf>,
    /// The file's, or else the working folder.
    folder: PathBuf,
    samples: Config,
    /// Held from comparing the file to replacing it, so that two tabs cannot both pass the comparison.
    saving: Mutex<()>,
}

#[derive(Default, Serialize)]
pub struct Document {
    name: String,
    source: String,
    /// Whether this is the user's file.
    is_file: bool,
    /// Why the file cannot be read now.
    problem: Option<String>,
    /// What the Repair tab starts with.
    reply: &'static str,
}

/// A document as it stands in the editor.
#[derive(Deserialize)]
pub struct Draft {
    document: String,
    pub source: String,
}

fn embedded(path: &str) -> Option<&'static str> {
    EXAMPLES.iter().find(|(own, _)| *own == path).map(|(_, text)| *text)
}

/// The editor has no byte order mark, and one kind of line end.
fn for_editor(text: &str) -> String {
    text.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n").replace('\r', "\n")
}

impl Library {
    pub fn new(file: Option<PathBuf>, allows_tools: bool) -> Result<Self, CliError> {
        let find = |path: &Path| {
            path.canonicalize().map_err(|error| CliError::usage(format!("cannot read `{}`: {error}", path.display())))
        };
        let file = file.as_deref().map(find).transpose()?;
        let folder = find(file.as_deref().and_then(Path::parent).unwrap_or(Path::new(".")))?;
        let samples = Config::from_toml(embedded("halo.toml").unwrap_or_default())?;
        let library = Self { allows_tools, file, folder, samples, saving: Mutex::default() };
        library.file().and_then(|file| file.problem).map_or(Ok(library), |problem| Err(CliError::usage(problem)))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The user's file as it is on disk now.
    pub fn file(&self) -> Option<Document> {
        let name = self.file_name()?;
        let (source, problem) = match files::read_source(self.file.as_ref()?) {
            Ok(text) => (for_editor(&text), None),
            Err(error) => (String::new(), Some(format!("cannot read `{name}`: {error}"))),
        };
        Some(Document { name, source, problem, is_file: true, reply: "" })
    }

    pub fn documents(&self) -> Vec<Document> {
        let example =
            |name: &str, source: &str| Document { name: name.into(), source: source.into(), ..<_>::default() };
        let welcome = Document { reply: WELCOME_REPLY, ..example(WELCOME, include_str!("welcome.halo")) };
        let examples = EXAMPLES.iter().filter(|(path, _)| !path.contains('/'));
        let examples = examples.filter_map(|(path, text)| Some(example(path.strip_suffix(".halo")?, text)));
        self.file().into_iter().chain([welcome]).chain(examples).collect()
    }

    /// Replaces the user's file, but only if it still has the text `base`. It keeps its byte order mark and line ends.
    pub fn save(&self, draft: &Draft, base: &str, config: &Config) -> Result<(), HttpError> {
        let (name, _turn) = (&draft.document, self.saving.lock().unwrap_or_else(PoisonError::into_inner));
        let file =
            self.file_of(draft).ok_or_else(|| HttpError::bad_request("only the file that was opened can be saved"))?;
        // What the saved file imports may be read, so saving must not be a way to add to that.
        let imports = self.imports(draft, config);
        self.check_with(draft, &imports);
        if imports.has_refused.get() {
            let message = format!("`{name}` was not saved, because it would import a file that it does not import now");
            return Err(HttpError::new(StatusCode::FORBIDDEN, message)
                .with_help("add the import in another editor, or start `halo playground` with `--allow-tools`"));
        } else if draft.source.len() > halo_syntax::MAX_SOURCE_BYTES {
            return Err(HttpError::bad_request(format!(
                "`{name}` was not saved, because it is too large to be read again"
            )));
        }
        let conflict = |message| HttpError::new(StatusCode::CONFLICT, message);
        let old = files::read_source(file).map_err(|error| conflict(format!("cannot read `{name}`: {error}")))?;
        if ![base, &draft.source].contains(&for_editor(&old).as_str()) {
            return Err(conflict(format!("`{name}` has been changed elsewhere, so it was not saved")));
        }
        let mark = if old.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
        let is_crlf = old.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n"));
        let text = if is_crlf { draft.source.replace('\n', "\r\n") } else { draft.source.clone() };
        files::replace(file, &[mark, &text].concat())
            .map_err(|error| HttpError::bad_request(format!("cannot write `{name}`: {error}")))
    }

    /// The `./` sets it apart from every example.
    fn file_name(&self) -> Option<String> {
        Some(format!("./{}", self.file.as_deref()?.file_name()?.display()))
    }

    /// The user's file, if this is a draft of it.
    fn file_of(&self, draft: &Draft) -> Option<&Path> {
        self.file.as_deref().filter(|_| self.file_name().as_ref() == Some(&draft.document))
    }

    /// Where a draft's runs say that they come from. It is never a real file's path, since the
    /// workers of `halo serve` would take those runs for their own.
    pub fn path_for(&self, document: &str) -> PathBuf {
        let stem = Path::new(document).file_stem().unwrap_or_default();
        self.folder.join(format!("{} (playground)", stem.display()))
    }

    pub fn check(&self, draft: &Draft, config: &Config) -> Checked {
        self.check_with(draft, &self.imports(draft, config))
    }

    fn check_with(&self, draft: &Draft, imports: &Imports) -> Checked {
        halo_check::check(&self.path_for(&draft.document).display().to_string(), &draft.source, imports)
    }

    fn imports<'a>(&'a self, draft: &Draft, config: &'a Config) -> Imports<'a> {
        let (saved, has_refused) = Default::default();
        Imports { library: self, file: self.file_of(draft), disk: Disk { config }, saved, has_refused }
    }

    pub fn sample(&self, draft: &Draft, config: &Config, pipeline: &str, parameter: &str) -> Option<Value> {
        match self.file_of(draft) {
            Some(_) => config.sample_argument(pipeline, parameter),
            None if draft.document == WELCOME => (parameter == "message").then(|| WELCOME_MESSAGE.into()),
            None => self.samples.sample_argument(pipeline, parameter),
        }
    }
}

/// An example imports embedded files, and the user's file what its saved text does.
struct Imports<'a> {
    library: &'a Library,
    file: Option<&'a Path>,
    disk: Disk<'a>,
    saved: OnceCell<Vec<String>>,
    has_refused: Cell<bool>,
}

impl Imports<'_> {
    fn is_imported_on_disk(&self, path: &str) -> bool {
        let imported = |file: &Path| {
            let checked = files::check(file, &files::read_source(file).ok()?, self.disk.config);
            Some(checked.files.into_iter().map(|file| file.path).collect())
        };
        self.saved.get_or_init(|| self.file.and_then(imported).unwrap_or_default()).iter().any(|it| it == path)
    }
}

impl Sources for Imports<'_> {
    fn resolve(&self, from: &str, import: &str) -> Result<String, String> {
        let beside = from.strip_prefix(EMBEDDED).map_or(PathBuf::new(), |from| Path::new(from).with_file_name(""));
        let wanted = beside.join(import.trim_start_matches("./"));
        if let Some((path, _)) = EXAMPLES.iter().find(|(path, _)| self.file.is_none() && wanted == **path) {
            return Ok(format!("{EMBEDDED}{path}"));
        }
        let path = self.disk.resolve(from, import)?;
        if self.library.allows_tools || self.is_imported_on_disk(&path) {
            Ok(path)
        } else {
            self.has_refused.set(true);
            Err("the playground reads other files only with `--allow-tools`".into())
        }
    }

    fn read(&self, path: &str) -> Result<String, String> {
        path.strip_prefix(EMBEDDED).and_then(embedded).map_or_else(|| self.disk.read(path), |text| Ok(text.into()))
    }

    fn declared(&self) -> Option<halo_check::model::Declared> {
        self.disk.declared()
    }
}
