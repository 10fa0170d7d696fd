//! `halo.toml`, `.env` and the environment. Nothing here changes the process's own variables.

mod access;
mod cloud;
mod dotenv;
mod endpoint;
mod extras;
mod file;
mod prices;
mod template;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use halo_check::model::Declared;
use halo_core::effect::Model;
use halo_core::value::Value;
use halo_core::{ErrorKind, Failure};

pub(crate) use cloud::Cloud;
pub(crate) use endpoint::{Api, Endpoint, web_url};
use file::File;
pub(crate) use prices::Tokens;

const FILE_NAME: &str = "halo.toml";
const DEFAULT_CACHE_MEGABYTES: u32 = 512;

/// The settings of a project: its `halo.toml`, its `.env` and the environment.
///
/// The default has no file, and reads the process's variables.
#[derive(Default)]
pub struct Config {
    path: Option<PathBuf>,
    file: File,
    variables: BTreeMap<String, String>,
    ignores_process: bool,
    /// The providers that lack nothing. Resolving one reads many variables, and each call needs it.
    endpoints: Mutex<BTreeMap<String, Arc<Endpoint>>>,
}

impl Config {
    /// Searches `folder` and its ancestors for `halo.toml`. A `.env` in `folder` overrides one beside that file.
    pub fn discover(folder: &Path) -> Result<Self, Failure> {
        let folder = Path::new(".").join(folder);
        // A relative path has too few ancestors, and one with `..` has the wrong ones.
        let folder = folder.canonicalize().unwrap_or(folder);
        let path = folder.ancestors().map(|folder| folder.join(FILE_NAME)).find(|path| path.is_file());
        let mut config = Self::default();
        if let Some(path) = &path {
            check_owner(path, &folder)?;
            config.file = File::parse(&read(path)?, path)?;
            config.variables = read_variables(&path.with_file_name(".env"), &folder)?;
        }
        let nearest = folder.join(".env");
        if nearest.is_file() && path.as_deref().and_then(Path::parent) != Some(&folder) {
            let variables = read_variables(&nearest, &folder)?;
            config.variables.extend(variables.into_iter().filter(|(_, value)| !value.is_empty()));
            return Ok(Self { path: Some(nearest), ..config });
        }
        Ok(Self { path, ..config })
    }

    /// Parses the text of a `halo.toml`, without reading any file or `.env`.
    pub fn from_toml(text: &str) -> Result<Self, Failure> {
        Ok(Self { file: File::parse(text, Path::new(FILE_NAME))?, ..Self::default() })
    }

    /// Uses only these variables, ignoring the process's environment and `.env`.
    pub fn with_env<K: Into<String>, V: Into<String>>(self, variables: impl IntoIterator<Item = (K, V)>) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { variables, ignores_process: true, endpoints: Mutex::default(), ..self }
    }

    /// The `halo.toml` that was read or, if one was found nearer to the program, the `.env`. Two
    /// programs with the same path here have the same settings.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Looks a variable up in the process's environment, and then in `.env`. An empty value counts as unset.
    pub fn env(&self, name: &str) -> Option<String> {
        let own = if self.ignores_process { None } else { std::env::var(name).ok() };
        own.into_iter().chain(self.variables.get(name).cloned()).find(|value| !value.is_empty())
    }

    /// Every variable that [`Self::env`] would find.
    fn all_variables(&self) -> crate::credentials::Variables {
        let own = (!self.ignores_process).then(std::env::vars_os).into_iter().flatten();
        let own = own.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let all = self.variables.clone().into_iter().chain(own).map(|(name, value)| (name, value.trim().to_owned()));
        all.filter(|(_, value)| !value.is_empty()).collect()
    }

    /// Like [`Self::env`], without the spaces and line ends that a pasted value often has around it.
    fn trimmed(&self, name: &str) -> Option<String> {
        self.env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// Resolves a model id or an alias, without checking that its API key is set.
    pub fn model(&self, id: &str) -> Result<Model, Failure> {
        let aliased = self.file.models.get(id).map(|aliased| aliased.fill(self)).transpose();
        let aliased = aliased.map_err(|unset| unset.failure(&format!("`{id}` under `[models]`")))?;
        let id = aliased.as_deref().unwrap_or(id);
        let (provider, name, kind) = self.file.split(id).map_err(invalid)?;
        let reports_cost = kind.is_in_process() || matches!(provider, "claude" | "openrouter");
        let priced = reports_cost || self.price(provider, name).is_some();
        Ok(Model {
            id: id.into(),
            provider: provider.into(),
            name: name.into(),
            kind,
            priced,
            max_spend: None,
            notices: Vec::new(),
            revision: None,
        })
    }

    pub(crate) fn fallback_model(&self) -> Result<Option<String>, Failure> {
        let id = self.file.fallback_model.as_ref().map(|id| id.fill(self)).transpose();
        id.map_err(|unset| unset.failure("`fallback_model`"))
    }

    /// The most that the reply cache may hold.
    pub(crate) fn cache_bytes(&self) -> u64 {
        u64::from(self.file.cache.max_megabytes.map_or(DEFAULT_CACHE_MEGABYTES, Into::into)) << 20
    }

    /// The providers and the model aliases of `halo.toml`, for the checker.
    pub fn declared(&self) -> Declared {
        let aliases = self.file.models.iter().map(|(name, id)| (name.clone(), id.fill(self).ok()));
        Declared { providers: self.file.providers.keys().cloned().collect(), aliases: aliases.collect() }
    }

    /// A parameter's sample value, from `[args.Pipeline]` or else from `[args]`.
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

/// Rejects a settings file unless it belongs to the current user, root or the owner of the program's
/// folder. The upward search can reach a shared folder such as `/tmp`, where anyone could plant a file
/// that sends the user's keys to another server.
fn check_owner(path: &Path, program_folder: &Path) -> Result<(), Failure> {
    let owner = |path: &Path| path.metadata().ok().map(|about| about.uid());
    // SAFETY: `geteuid` has no preconditions and cannot fail.
    let trusted = [Some(unsafe { libc::geteuid() }), Some(0), owner(program_folder), None];
    if trusted.contains(&owner(path)) {
        return Ok(());
    }
    Err(invalid(format!("{} belongs to another user, who could send your keys anywhere", path.display()))
        .with_help("keep the program in a folder of your own, with a halo.toml; an empty one is enough"))
}

fn read(path: &Path) -> Result<String, Failure> {
    let unreadable = |cause: &dyn Display| invalid(format!("cannot read {}: {cause}", path.display()));
    let bytes = std::fs::read(path).map_err(|error| unreadable(&error))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, true) => {
            Err(unreadable(&format!("it is not {} text", encoding.name())).with_help("save it as UTF-8"))
        }
    }
}

fn read_variables(path: &Path, program_folder: &Path) -> Result<BTreeMap<String, String>, Failure> {
    // `.env` is also a common name for a Python virtual environment.
    if !path.is_file() {
        return Ok(BTreeMap::new());
    }
    check_owner(path, program_folder)?;
    dotenv::parse(&read(path)?).map_err(|dotenv::SyntaxError { line, message, help }| {
        invalid(format!("{}, line {line}: {message}", path.display())).with_help(help)
    })
}
