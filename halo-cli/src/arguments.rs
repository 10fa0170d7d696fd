//! A pipeline's arguments, from flags, sample values and the keyboard.

use std::io::Read;

use halo_check::ir::{Param, Pipeline, Program, TypeId, Types};
use halo_runtime::data::{VALUE_BYTES, read_json, validate};
use halo_runtime::{Config, Value};

use crate::{CliError, console};

#[derive(clap::Args, Default)]
pub struct Flags {
    /// An argument, read by its parameter's type; `@FILE` reads a file, `@-` stdin, and `@@` is a literal `@`
    #[arg(long = "arg", value_name = "NAME=VALUE")]
    pub pairs: Vec<String>,
    /// Arguments as one JSON object, or `@FILE`
    #[arg(long = "args", value_name = "JSON")]
    pub object: Option<String>,
}

/// Arguments by name, in the order given.
#[derive(Clone, Default)]
pub struct Given(pub Vec<(String, Value)>);

impl Flags {
    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty() && self.object.is_none()
    }

    pub fn read(&self, program: &Program, pipeline: &Pipeline) -> Result<Given, CliError> {
        let mut given = Given::default();
        let mut stdin_is_read = false;
        if let Some(text) = &self.object {
            let object = read_json(&expand(text, &mut stdin_is_read)?);
            let object = object.map_err(|error| CliError::usage(format!("--args is not JSON: {error}")))?;
            let not_object = || CliError::usage(format!("--args takes a JSON object, not {}", object.describe()));
            let entries = object.as_object().ok_or_else(not_object)?.entries();
            given.0.extend(entries.iter().map(|(name, value)| (name.to_string(), value.clone())));
        }
        for pair in &self.pairs {
            let (name, text) =
                pair.split_once('=').ok_or_else(|| CliError::usage(format!("--arg takes NAME=VALUE, not `{pair}`")))?;
            if given.has(name) {
                return Err(CliError::usage(format!("the argument `{name}` is given twice")));
            }
            // An unknown name is refused with all the other faults, once the arguments are complete.
            let ty = pipeline.params.iter().find(|param| param.name == name).map_or(TypeId::STRING, |param| param.ty);
            given.0.push((name.into(), from_text(&program.types, ty, &expand(text, &mut stdin_is_read)?)));
        }
        Ok(given)
    }
}

impl Given {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(given, _)| given == name)
    }

    pub fn to_value(&self) -> Value {
        Value::object(self.0.iter().map(|(name, value)| (name.as_str(), value.clone())))
    }

    /// Fills each argument that was left out and has no default from the samples, or else by asking.
    pub fn complete(
        mut self,
        program: &Program,
        pipeline: &Pipeline,
        samples: Option<&Config>,
    ) -> Result<Value, CliError> {
        // A misspelt name must be reported, not papered over.
        if self.0.iter().any(|(name, _)| pipeline.params.iter().all(|param| param.name != name)) {
            return Ok(self.to_value());
        }
        for param in &pipeline.params {
            if self.has(&param.name) || param.default.is_some() {
                continue;
            }
            let value = match samples.and_then(|config| config.sample_argument(&pipeline.name, &param.name)) {
                Some(sample) => {
                    console::labelled(
                        "note",
                        &format!("using the sample argument in halo.toml for `{}`: {sample}", param.name),
                    );
                    sample
                }
                None if console::is_interactive() && !program.types.is_optional(param.ty) => {
                    ask(&program.types, param)?
                }
                None => continue,
            };
            self.0.push((param.name.to_string(), value));
        }
        Ok(self.to_value())
    }
}

/// Reads what a person typed as a value of the type. What fits no reading is left for validation to refuse.
pub fn from_text(types: &Types, ty: TypeId, text: &str) -> Value {
    let as_text = Value::from(text);
    if types.plain(ty) == TypeId::STRING {
        return as_text;
    }
    let fits = |value: &Value| validate(types, ty, value).is_ok();
    let word = text.trim();
    let parsed = read_json(word).ok();
    // Spreadsheets write `TRUE`.
    let flag = word.to_ascii_lowercase().parse().ok().map(Value::Bool);
    let readings = parsed.clone().into_iter().chain([as_text.clone(), word.into()]).chain(flag);
    readings.into_iter().find(fits).or(parsed).unwrap_or(as_text)
}

fn expand(text: &str, stdin_is_read: &mut bool) -> Result<String, CliError> {
    let (name, source): (_, std::io::Result<Box<dyn Read>>) = match text.strip_prefix('@') {
        None => return Ok(text.into()),
        Some(literal) if literal.starts_with('@') => return Ok(literal.into()),
        Some("-") if std::mem::replace(stdin_is_read, true) => {
            return Err(CliError::usage("only one argument can read stdin"));
        }
        Some("-") => ("stdin".to_owned(), Ok(Box::new(std::io::stdin()))),
        Some(path) => (format!("`{path}`"), std::fs::File::open(path).map(|file| Box::new(file) as _)),
    };
    let content = source.and_then(|source| std::io::read_to_string(source.take(VALUE_BYTES as u64 + 1)));
    let content = content.map_err(|error| {
        let stop = CliError::usage(format!("cannot read {name}: {error}"));
        if error.kind() == std::io::ErrorKind::NotFound {
            stop.with_help("write `@@` for a value that starts with `@`")
        } else {
            stop
        }
    })?;
    if content.len() > VALUE_BYTES {
        return Err(CliError::usage(format!("{name} is larger than the limit of {} MiB", VALUE_BYTES >> 20)));
    }
    Ok(content.strip_prefix('\u{feff}').unwrap_or(&content).into())
}

fn ask(types: &Types, param: &Param) -> Result<Value, CliError> {
    loop {
        console::err(&console::printable(&format!("{} ({}): ", param.name, types.display(param.ty))));
        let Some(Ok(line)) = std::io::stdin().lines().next() else {
            console::err("\n");
            return Err(CliError::usage(format!("no value was given for `{}`", param.name)));
        };
        let value = from_text(types, param.ty, &line);
        match validate(types, param.ty, &value) {
            Ok(_) => return Ok(value),
            Err(issues) => issues.iter().for_each(|issue| console::labelled("error", &issue.to_string())),
        }
    }
}
