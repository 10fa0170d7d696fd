//! The programs that the page can open, and what source typed there may import.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use halo_check::{Checked, Sources};
use halo_runtime::files::{self, Disk};
use halo_runtime::{Config, ErrorKind, Failure, Value};
use serde::{Deserialize, Serialize};

use crate::CliError;

/// By their paths under `examples/`.
const EXAMPLES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/examples.rs"));
/// Stands before the path of an embedded file, and before no absolute path.
const EMBEDDED: &str = "examples/";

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
}

#[derive(Serialize)]
pub struct Document {
    name: String,
    source: String,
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

impl Library {
    pub fn new(file: Option<PathBuf>, allows_tools: bool) -> Result<Self, CliError> {
        let find = |path: &Path| {
            path.canonicalize().map_err(|error| CliError::usage(format!("cannot read `{}`: {error}", path.display())))
        };
        let file = file.as_deref().map(find).transpose()?;
        let folder = find(file.as_deref().and_then(Path::parent).unwrap_or(Path::new(".")))?;
        let samples = Config::from_toml(embedded("halo.toml").unwrap_or_default())?;
        let library = Self { allows_tools, file, folder, samples };
        library.documents().map_err(|failure| CliError { code: 2, ..failure.into() })?;
        Ok(library)
    }

    /// The file is read each time, so that reloading the page shows what was saved elsewhere.
    pub fn documents(&self) -> Result<Vec<Document>, Failure> {
        let mut documents = Vec::new();
        if let (Some(file), Some(name)) = (&self.file, self.file_name()) {
            let unreadable = |error| Failure::new(ErrorKind::InputError, format!("cannot read `{name}`: {error}"));
            let source = files::read_source(file).map_err(unreadable)?;
            documents.push(Document { source: source.trim_start_matches('\u{feff}').into(), name, reply: "" });
        }
        documents.push(Document {
            name: WELCOME.into(),
            source: include_str!("welcome.halo").into(),
            reply: WELCOME_REPLY,
        });
        let examples = EXAMPLES.iter().filter(|(path, _)| !path.contains('/'));
        documents.extend(examples.filter_map(|(path, text)| {
            Some(Document { name: path.strip_suffix(".halo")?.into(), source: (*text).into(), reply: "" })
        }));
        Ok(documents)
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
        let imports =
            Imports { library: self, file: self.file_of(draft), disk: Disk { config }, saved: OnceCell::new() };
        halo_check::check(&self.path_for(&draft.document).display().to_string(), &draft.source, &imports)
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
