//! `halo.toml`, `.env` and the environment. Nothing here changes the process's own variables.

mod endpoint;
mod file;
mod models;
mod prices;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

pub(crate) use endpoint::{Api, Endpoint, web_url};
use file::File;
pub use models::ResolvedModels;
pub(crate) use prices::Tokens;

use crate::failure::{ErrorKind, Failure};
use crate::value::Value;

const FILE_NAME: &str = "halo.toml";

/// The default has no file, and reads the process's variables.
#[derive(Default)]
pub struct Config {
    path: Option<PathBuf>,
    file: File,
    variables: BTreeMap<String, String>,
    ignores_process: bool,
}

impl Config {
    /// Looks from `folder` upward. With no file, only the environment counts.
    pub fn discover(folder: &Path) -> Result<Self, Failure> {
        let folder = Path::new(".").join(folder);
        // A relative path has too few ancestors, and one with `..` has the wrong ones.
        let folder = folder.canonicalize().unwrap_or(folder);
        let Some(path) = folder.ancestors().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file()) else {
            return Ok(Self::default());
        };
        let file = File::parse(&read(&path)?, &path)?;
        let variables = read_variables(&path.with_file_name(".env"))?;
        Ok(Self { path: Some(path), file, variables, ignores_process: false })
    }

    /// From the text of a `halo.toml`, with no file and no `.env`.
    pub fn from_toml(text: &str) -> Result<Self, Failure> {
        Ok(Self { file: File::parse(text, Path::new(FILE_NAME))?, ..Self::default() })
    }

    /// With these variables alone, in place of the process's and those of `.env`.
    pub fn with_env<K: Into<String>, V: Into<String>>(self, variables: impl IntoIterator<Item = (K, V)>) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { variables, ignores_process: true, ..self }
    }

    /// Where the `halo.toml` was found.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The process's variable, else the one in `.env`. An empty one is not set.
    pub fn env(&self, name: &str) -> Option<String> {
        let own = if self.ignores_process { None } else { std::env::var(name).ok() };
        own.into_iter().chain(self.variables.get(name).cloned()).find(|value| !value.is_empty())
    }

    /// The providers that `halo.toml` has a table for.
    pub fn provider_names(&self) -> Vec<String> {
        self.file.providers.keys().cloned().collect()
    }

    /// From `[args.Pipeline]`, else from `[args]`.
    pub fn sample_argument(&self, pipeline: &str, parameter: &str) -> Option<Value> {
        let sample = |name| self.file.args.get(name).map(|sample| &sample.0);
        sample(pipeline).and_then(|own| own.get(parameter)).or_else(|| sample(parameter)).cloned()
    }
}

fn invalid(message: impl Into<String>) -> Failure {
    Failure::new(ErrorKind::InputError, message)
}

fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

fn read(path: &Path) -> Result<String, Failure> {
    std::fs::read_to_string(path).map_err(|error| {
        let failure = invalid(format!("cannot read {}: {error}", path.display()));
        if error.kind() == io::ErrorKind::InvalidData { failure.with_help("save it as UTF-8") } else { failure }
    })
}

fn read_variables(path: &Path) -> Result<BTreeMap<String, String>, Failure> {
    // `.env` is also a common name for a Python virtual environment.
    if !path.is_file() {
        return Ok(BTreeMap::new());
    }
    // dotenvy's iterator takes neither a BOM nor a last line that ends in a space.
    let text = format!("{}\n", read(path)?.trim_start_matches('\u{feff}'));
    dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>().map_err(|error| {
        // The line may hold a key, so the message gives only its number.
        let offset = if let dotenvy::Error::LineParse(piece, _) = &error { text.find(piece.as_str()) } else { None };
        let line = offset.map(|offset| format!(", line {}", line_of(&text, offset))).unwrap_or_default();
        invalid(format!("{}{line}: expected `NAME=value`", path.display()))
            .with_help("put a value that holds spaces or quotes between quotes")
    })
}
